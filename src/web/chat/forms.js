// The cards with which a paused turn asks its user: an approval, choices, or contact details.

import { button, h, ignoreSecondClicks, messageOf, note } from "./dom.js";
import { argumentList } from "./tool-call.js";

/**
 * @import { Approval, Conversation, FieldError, Form, IdentityField, Question } from "../client.js"
 * @typedef {{name: string, label: string, element: HTMLElement, value(): unknown}} Field
 */

const IDENTITY = /** @type {const} */ ({
  name: { label: "Name", type: "text", autocomplete: "name" },
  email: { label: "Email", type: "email", autocomplete: "email" },
  phone: { label: "Phone", type: "tel", autocomplete: "tel" },
});

/** @param {Conversation} conversation @param {Approval} approval */
export function approvalCard(conversation, approval) {
  const { toolId, callId, arguments: json, actionDescription, approver } = approval;
  const decide = (/** @type {boolean} */ approved) =>
    card.run(() => conversation.confirm(callId, approved));
  // A tool without words of its own is described by its arguments, which the card lists anyway.
  const isWorded = !actionDescription.startsWith(`Run ${toolId} with `);
  const card = new Card(
    isWorded ? actionDescription : `Allow ${toolId} to run?`,
    [argumentList(json)],
    approver
      ? [h("span", { className: "muted" }, "Somebody else has to approve this.")]
      : [button("Deny", () => decide(false)), button("Approve", () => decide(true), "primary")],
  );
  return card.element;
}

/** @param {Conversation} conversation @param {Form} form */
export function formCard(conversation, form) {
  const fields =
    form.kind === "choices"
      ? form.spec.questions.map(questionField)
      : form.spec.fields.map(identityField);
  const values = () =>
    form.kind === "choices"
      ? { answers: fields.map((field) => field.value()) }
      : Object.fromEntries(fields.map((field) => [field.name, field.value()]));
  const card = new Card(
    form.kind === "choices" ? "Your choice" : "Your details",
    [
      Boolean(form.reason) && h("p", { className: "muted reason" }, form.reason),
      ...fields.map((field) => field.element),
    ],
    [
      button("Skip", () => card.run(() => conversation.submit(form))),
      h("button", { className: "button primary" }, "Submit"),
    ],
  );
  card.element.onsubmit = async (event) => {
    event.preventDefault();
    showErrors(card, fields, (await card.run(() => conversation.submit(form, values()))) ?? []);
  };
  return card.element;
}

class Card {
  #controls;

  /** @param {string} title @param {import("./dom.js").Child[]} content @param {HTMLElement[]} actions */
  constructor(title, content, actions) {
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
    this.#controls.disabled = true;
    try {
      return await answer();
    } catch (error) {
      this.actions.before(alertNote(messageOf(error)));
      return undefined;
    } finally {
      this.#controls.disabled = false;
    }
  }
}

/** @param {Card} card @param {Field[]} fields @param {FieldError[]} errors */
function showErrors(card, fields, errors) {
  for (const { name, label, element } of fields) {
    const error = errors.find(({ field }) => field === name);
    for (const input of element.querySelectorAll("input"))
      input.ariaInvalid = String(Boolean(error));
    if (error) element.after(alertNote(`${label} ${error.message}.`));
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

/** @param {IdentityField} field @returns {Field} */
function identityField({ key, required, label = IDENTITY[key].label }) {
  const { type, autocomplete } = IDENTITY[key];
  const input = h("input", { type, autocomplete, required });
  const caption = h(
    "span",
    {},
    label,
    !required && h("span", { className: "muted" }, " (optional)"),
  );
  return {
    name: key,
    label,
    element: h("label", { className: "field" }, caption, input),
    value: () => input.value,
  };
}

/** @param {Question} question @param {number} index @returns {Field} */
function questionField({ question, header, options, multiSelect }, index) {
  const other = h("input", {
    type: "text",
    placeholder: "Something else…",
    ariaLabel: `Another answer for ${header}`,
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
