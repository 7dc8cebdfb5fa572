// One tool call: its state, its arguments and result, and the card that asks about it.

import { h, icon } from "./dom.js";

/** @import { Resolution, ToolResult } from "../client.js" */

/** Each state's icon and label. */
const STATES = /** @type {const} */ ({
  running: ["spinner", "Running"],
  waiting: ["shield", "Waiting"],
  done: ["check", "Done"],
  approved: ["check", "Approved"],
  submitted: ["check", "Answered"],
  failed: ["alert", "Failed"],
  declined: ["close", "Declined"],
  expired: ["close", "Expired"],
  not_run: ["close", "Not run"],
  outcome_unknown: ["alert", "Outcome unknown"],
});
const FORM_TOOLS = new Map([
  ["request_choices", "Asked you to choose"],
  ["request_identity_intake", "Asked for your details"],
]);
/** The server cuts results at this length. */
const RESULT_CHARS = 500;
const HINT_CHARS = 120;
const HINT_PARTS = 5;
/** Characters that would hide or reorder what is shown. */
const INVISIBLE = /[\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu;

export class ToolCallView {
  element = h("div", { className: "tool" });
  isOver = false;
  #mark = h("span", { className: "tool-mark" });
  #label = h("span", { className: "tool-state" });
  #hint = h("span", { className: "tool-hint" });
  #body = h("div", { className: "fold-body" });
  /** @type {HTMLElement | undefined} */
  #card;
  /** @type {Resolution["decision"] | undefined} */
  #decision;

  /** @param {string} name @param {string} json */
  constructor(name, json) {
    const formTitle = FORM_TOOLS.get(name);
    if (!formTitle) this.#hint.textContent = gist(Object.values(fieldsOf(json) ?? {})[0]);
    const title = h("span", { className: "tool-name" }, formTitle ?? name);
    const summary = h("summary", {}, this.#mark, title, this.#hint, this.#label, icon("chevron"));
    const details = h("details", { className: "fold" }, summary, this.#body);
    // Arguments may hold a whole file, so they are drawn only when someone looks.
    details.addEventListener(
      "toggle",
      () => this.#body.prepend(h("h3", {}, "Arguments"), argumentList(json)),
      { once: true },
    );
    this.element.append(details);
    this.#show("running");
  }

  /** @param {HTMLElement} card */
  ask(card) {
    this.#card = card;
    this.element.append(card);
    this.#show("waiting");
  }

  /** @param {string} message */
  showProgress(message) {
    this.#hint.textContent = message;
  }

  /** @param {Resolution} resolution */
  resolve({ decision }) {
    this.#decision = decision;
    this.#show(decision === "approved" || decision === "submitted" ? "running" : decision);
  }

  /** @param {Omit<ToolResult, "callId" | "isError">} outcome */
  end({ result, status }) {
    if (this.isOver) return;
    this.isOver = true;
    if (result !== undefined) {
      this.#body.append(
        h("h3", {}, "Result"),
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
    this.#label.textContent = STATES[state][1];
  }
}

/** @param {string} json */
export function argumentList(json) {
  const fields = fieldsOf(json);
  if (!fields) return h("pre", {}, visible(json));
  const entries = Object.entries(fields);
  if (entries.length === 0) return h("p", { className: "muted" }, "No arguments");
  const rows = entries.flatMap(([name, value]) => [
    h("dt", {}, visible(name)),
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

/** @param {string} text */
function visible(text) {
  return text.replace(INVISIBLE, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}
