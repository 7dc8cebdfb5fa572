// The cards with which a paused turn asks its user: an approval, choices, or contact details.

import { button, h, ignoreSecondClicks, note } from "../shared/dom.js";
import { explain } from "./errors.js";
import { ENGLISH } from "./strings/english.js";
import { argumentList } from "./tool-call.js";

/**
 * @import { Approval, Conversation, FieldError, Form, IdentityField, Question } from "../client.js"
 * @import { Ui } from "./ui.js"
 * @typedef {{name: string, label: string, element: HTMLElement, value(): unknown}} Field
 */

const INPUT_KINDS = /** @type {const} */ ({
  name: { type: "text", autocomplete: "name" },
  email: { type: "email", autocomplete: "email" },
  phone: { type: "tel", autocomplete: "tel" },
});

/** The strings with which the server begins the approval of a write that an edit would repeat. */
const REPEAT_WARNINGS = /** @type {const} */ (["ranBefore", "ranOtherwise"]);

/** The tool's own words, with the server's put into the user's language. @param {Ui} ui @param {Approval} approval */
function approvalQuestion(ui, { toolId, actionDescription }) {
  const warning = REPEAT_WARNINGS.find((key) => actionDescription.startsWith(ENGLISH[key]));
  const question = actionDescription.slice(warning ? ENGLISH[warning].length + 1 : 0);
  // A tool without words of its own is described by its arguments, which the card lists anyway.
  const again = warning && /^Run (.+) again\?$/.exec(question)?.[1];
  const isWorded = !again && !question.startsWith(`Run ${toolId} with `);
  const tool = ui.toolTitle(toolId, again && again !== toolId ? again : undefined);
  const worded = isWorded ? question : ui.t("allow", { tool });
  return warning ? `${ui.t(warning)} ${worded}` : worded;
}

/** @param {Ui} ui @param {Conversation} conversation @param {Approval} approval */
export function approvalCard(ui, conversation, approval) {
  const { callId, arguments: json, approver } = approval;
  const decide = (/** @type {boolean} */ approved) =>
    card.run(() => conversation.confirm(callId, approved));
  const card = new Card(
    ui,
    approvalQuestion(ui, approval),
    [argumentList(json)],
    approver
      ? [h("span", { className: "muted" }, ui.t("othersApprove"))]
      : [
          button(ui.t("deny"), () => decide(false)),
          button(ui.t("approve"), () => decide(true), "primary"),
        ],
  );
  return card.element;
}

/** @param {Ui} ui @param {Conversation} conversation @param {Form} form */
export function formCard(ui, conversation, form) {
  const fields =
    form.kind === "choices"
      ? form.spec.questions.map((question, index) => questionField(ui, question, index))
      : form.spec.fields.map((field) => identityField(ui, field));
  const values = () =>
    form.kind === "choices"
      ? { answers: fields.map((field) => field.value()) }
      : Object.fromEntries(fields.map((field) => [field.name, field.value()]));
  const card = new Card(
    ui,
    form.kind === "choices" ? ui.t("yourChoice") : ui.t("yourDetails"),
    [
      Boolean(form.reason) && h("p", { className: "muted reason" }, form.reason),
      ...fields.map((field) => field.element),
    ],
    [
      button(ui.t("skip"), () => card.run(() => conversation.submit(form))),
      h("button", { className: "button primary" }, ui.t("submit")),
    ],
  );
  card.element.onsubmit = async (event) => {
    event.preventDefault();
    showErrors(ui, card, fields, (await card.run(() => conversation.submit(form, values()))) ?? []);
  };
  return card.element;
}

class Card {
  #ui;
  #controls;

  /** @param {Ui} ui @param {string} title @param {import("../shared/dom.js").Child[]} content @param {HTMLElement[]} actions */
  constructor(ui, title, content, actions) {
    this.#ui = ui;
    this.actions = h("div", { className: "actions" }, ...actions);
    ignoreSecondClicks(this.actions);
    this.#controls = h("fieldset", {}, h("h3", {}, title), ...content, this.actions);
    // The server checks the values, and its word is the one that counts.
    this.element = h(
      "form",
      { className: "card", ariaLabel: title, noValidate: true },
      this.#controls,
    );
  }

  /** Locks the card while its answer is under way. @template T @param {() => Promise<T>} answer */
  async run(answer) {
    for (const old of this.element.querySelectorAll(".note")) old.remove();
    // A control that is disabled or removed would drop the keyboard's focus on the host's page.
    if (this.element.matches(":focus-within"))
      this.element.closest("article")?.focus({ preventScroll: true });
    this.#controls.disabled = true;
    try {
      return await answer();
    } catch (error) {
      this.actions.before(alertNote(explain(this.#ui, error)));
      return undefined;
    } finally {
      this.#controls.disabled = false;
    }
  }
}

/** @param {Ui} ui @param {Card} card @param {Field[]} fields @param {FieldError[]} errors */
function showErrors(ui, card, fields, errors) {
  for (const { name, label, element } of fields) {
    const error = errors.find(({ field }) => field === name);
    for (const input of element.querySelectorAll("input"))
      input.ariaInvalid = String(Boolean(error));
    if (error) element.after(alertNote(ui.t("invalid", { label, reason: error.message })));
  }
  for (const { field, message } of errors) {
    if (!fields.some(({ name }) => name === field)) card.actions.before(alertNote(message));
  }
  /** @type {HTMLElement | null} */ (card.element.querySelector("[aria-invalid=true]"))?.focus();
}

/** @param {string} text */
function alertNote(text) {
  return Object.assign(note(text, "bad"), { role: "alert" });
}

/** @param {Ui} ui @param {IdentityField} field @returns {Field} */
function identityField(ui, { key, required, label = ui.t(key) }) {
  const input = h("input", { ...INPUT_KINDS[key], required });
  const caption = required ? label : ui.t("optional", { label });
  return {
    name: key,
    label,
    element: h("label", { className: "field" }, caption, input),
    value: () => input.value,
  };
}

/** @param {Ui} ui @param {Question} question @param {number} index @returns {Field} */
function questionField(ui, { question, header, options, multiSelect }, index) {
  const other = h("input", {
    type: "text",
    placeholder: ui.t("other"),
    ariaLabel: ui.t("otherFor", { label: header }),
  });
  const boxes = options.map(({ label }) =>
    h("input", { type: multiSelect ? "checkbox" : "radio", name: `q${index}`, value: label }),
  );
  const choices = options.map(({ label, description }, at) =>
    h(
      "label",
      { className: "choice" },
      boxes[at],
      h("span", {}, label, description && h("small", {}, description)),
    ),
  );
  const element = h(
    "fieldset",
    { className: "question" },
    h("legend", {}, question),
    ...choices,
    other,
  );
  // A typed answer counts as a pick, so where only one is allowed it replaces the other.
  element.oninput = ({ target }) => {
    if (multiSelect) return;
    if (target !== other) other.value = "";
    else for (const box of boxes) box.checked = false;
  };
  const value = () => ({
    header,
    options: boxes.filter((box) => box.checked).map((box) => box.value),
    other: other.value,
  });
  return { name: header, label: header, element, value };
}
