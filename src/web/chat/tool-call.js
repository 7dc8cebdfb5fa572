// One tool call: its state, its arguments and result, and the card that asks about it.

import { h, visible } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { IS_OPERATOR } from "./server.js";

/**
 * @import { Resolution, ToolResult } from "../client.js"
 * @import { Ui } from "./ui.js"
 */

/** Each state's icon and label. */
const STATES = /** @type {const} */ ({
  running: ["spinner", "running"],
  waiting: ["shield", "waiting"],
  done: ["check", "done"],
  approved: ["check", "approved"],
  submitted: ["check", "submitted"],
  failed: ["alert", "failed"],
  declined: ["close", "declined"],
  expired: ["close", "expired"],
  not_run: ["close", "notRun"],
  outcome_unknown: ["alert", "outcomeUnknown"],
});
const FORM_TOOLS = ["request_choices", "request_identity_intake"];
/** The server cuts results at this length. */
const RESULT_CHARS = 500;
const HINT_CHARS = 120;
const HINT_PARTS = 5;

export class ToolCallView {
  element = h("div", { className: "tool" });
  isOver = false;
  #ui;
  #name;
  #isForm;
  #mark = h("span", { className: "tool-mark" });
  #title = h("span", { className: "tool-name" });
  #label = h("span", { className: "tool-state" });
  #hint = h("span", { className: "tool-hint" });
  #progress = h("p", { className: "tool-progress", role: "status" });
  #body = h("div", { className: "fold-body" });
  /** @type {HTMLElement | undefined} */
  #card;
  /** @type {Resolution["decision"] | undefined} */
  #decision;

  /** @param {Ui} ui @param {string} name @param {string} json */
  constructor(ui, name, json) {
    this.#ui = ui;
    this.#name = name;
    this.#isForm = FORM_TOOLS.includes(name);
    // SQL tells most people nothing.
    const [first] = Object.entries(fieldsOf(json) ?? {});
    if (!this.#isForm && first?.[0] !== "sql") this.#hint.textContent = visible(gist(first?.[1]));
    this.entitle();
    const summary = h("summary", {}, this.#mark, this.#title, this.#hint, this.#label);
    summary.append(icon("chevron"));
    const details = h("details", { className: "fold" }, summary, this.#body);
    // Arguments may hold a whole file, so they are drawn only when someone looks.
    const draw = () => {
      const list = argumentList(json);
      if (list) this.#body.prepend(h("h4", {}, ui.t("arguments")), list);
    };
    details.addEventListener("toggle", draw, { once: true });
    this.element.append(details, this.#progress);
    this.#show("running");
  }

  /** @param {string} [title] */
  entitle(title) {
    this.#title.textContent = this.#ui.toolTitle(this.#name, title);
  }

  /** @param {HTMLElement} card */
  ask(card) {
    this.#card = card;
    this.element.append(card);
    this.#show("waiting");
  }

  /** @param {string} message */
  showProgress(message) {
    this.#progress.textContent = message;
  }

  /** @param {Resolution} resolution */
  resolve({ decision }) {
    // The result of a client tool also counts as submitted.
    if (decision !== "submitted" || this.#isForm) this.#decision = decision;
    this.#show(decision === "approved" || decision === "submitted" ? "running" : decision);
  }

  /** @param {Omit<ToolResult, "callId" | "isError">} outcome */
  end({ result, status }) {
    if (this.isOver) return;
    this.isOver = true;
    this.#progress.remove();
    // Why a call failed is written for the model and the operator.
    if (result !== undefined && (status === "done" || IS_OPERATOR)) {
      this.#body.append(
        h("h4", {}, this.#ui.t("result")),
        h("pre", {}, result, [...result].length >= RESULT_CHARS && "…"),
      );
    }
    if (this.#decision === "submitted")
      this.#hint.textContent = gist(fieldsOf(result ?? "")?.values);
    if (this.#decision === "declined" || this.#decision === "expired") this.#show(this.#decision);
    else this.#show(status === "done" ? (this.#decision ?? status) : status);
  }

  /** For a call that has no result when its turn ends. */
  stop() {
    this.end({ status: this.element.dataset.state === "running" ? "outcome_unknown" : "not_run" });
  }

  /** @param {keyof typeof STATES} state */
  #show(state) {
    if (state !== "waiting") this.#card?.remove();
    this.element.dataset.state = state;
    this.#mark.replaceChildren(icon(STATES[state][0]));
    this.#label.textContent = this.#ui.t(STATES[state][1]);
  }
}

/** @param {string} json */
export function argumentList(json) {
  const fields = fieldsOf(json);
  if (!fields) return h("pre", {}, visible(json));
  const entries = Object.entries(fields);
  if (entries.length === 0) return undefined;
  const rows = entries.flatMap(([name, value]) => [
    h("dt", { title: name }, visible(name).replace(/(?<=\w)_(?=\w)/g, " ")),
    h("dd", {}, visible(textOf(value))),
  ]);
  return h("dl", { className: "arguments" }, ...rows);
}

/** Gives nothing where only the JSON itself is faithful. @param {string} json @returns {Record<string, unknown> | undefined} */
function fieldsOf(json) {
  // Parsing may round a number of more than 15 digits.
  if (/\d[\d.]{16}/.test(json)) return undefined;
  try {
    const parsed = JSON.parse(json, (_, value) => {
      if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER)
        throw new RangeError("rounded");
      return value;
    });
    return parsed && typeof parsed === "object" && !Array.isArray(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** A value on one line, without its structure. @param {unknown} value @returns {string} */
function gist(value) {
  if (typeof value !== "object" || !value) return String(value ?? "").slice(0, HINT_CHARS);
  const { header, ...rest } = /** @type {Record<string, unknown>} */ (value);
  const parts = Object.values(rest).slice(0, HINT_PARTS).map(gist).join(", ");
  return typeof header === "string" ? `${header}: ${parts}` : parts;
}

/** @param {unknown} value */
function textOf(value) {
  if (typeof value === "string") return value;
  const compact = JSON.stringify(value);
  return compact.length > 60 ? JSON.stringify(value, null, 2) : compact;
}
