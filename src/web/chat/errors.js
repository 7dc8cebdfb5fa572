// An error has two readers: the user gets plain words, and the console gets the cause.

import { IS_OPERATOR } from "./server.js";

/**
 * @import { Failure } from "../client.js"
 * @import { StringKey } from "./strings/english.js"
 * @import { Ui } from "./ui.js"
 */

/** @type {Record<string, StringKey>} */
const WORDS_FOR_CODE = {
  AGENT_NOT_AUTHORIZED: "unavailable",
  LLM_UNAVAILABLE: "unavailable",
  ORIGIN_NOT_ALLOWED: "unavailable",
  UNAUTHENTICATED: "signedOut",
  RATE_LIMITED: "limitReached",
  TOO_LARGE: "tooLarge",
  TURN_IN_PROGRESS: "busy",
  SESSION_NOT_FOUND: "gone",
  CONVERSATION_NOT_FOUND: "gone",
  ABORTED: "stopped",
};
/** These limits come as a `VALIDATION_ERROR`. */
const SIZE_LIMIT = /\(--max-(message-chars|attachments)\)/;
const NAMES_A_SETTING = /--[a-z]|`|TURNWIRE_/;
/** The operator finds the cause by it, so the user gets it in any wording. */
const ERROR_ID = / \(Error id: ([\w-]+)\)$/;

/** A failure that the chat itself has words for. */
export class PlainError extends Error {
  /** @param {StringKey} key @param {string} [advice] For the console. */
  constructor(key, advice = "") {
    super(advice);
    this.key = key;
  }
}

/** What to tell the user. @param {Ui} ui @param {unknown} error */
export function explain(ui, error) {
  if (error instanceof PlainError) {
    if (error.message) ui.advise(error.message);
    return ui.t(error.key);
  }
  const { code = "", message = String(error) } = /** @type {Partial<Failure>} */ (error ?? {});
  if (code === "AGENT_NOT_AUTHORIZED") {
    ui.advise(
      `agent="${ui.options.agent}" was refused. It must name an [agents.NAME] table of turnwire.toml whose \`allow\` admits this user; for visitors it needs \`public = true\`. ${message}`,
    );
  } else if (code !== "CLOSED") console.warn(`turnwire-chat: ${code} ${message}`);
  const [mention = "", id] = ERROR_ID.exec(message) ?? [];
  const reason = fitForUser(message.replace(mention, "")) || ui.t("wentWrong");
  if (IS_OPERATOR && code && !["ABORTED", "AGENT_ERROR"].includes(code)) return message;
  const key = WORDS_FOR_CODE[code] ?? (SIZE_LIMIT.test(message) ? "tooLarge" : "wentWrong");
  const words = code === "AGENT_ERROR" ? ui.t("answerFailed", { reason }) : ui.t(key);
  return id ? `${words} ${ui.t("errorId", { id })}` : words;
}

/** The server's own words, unless they are meant for its operator. @param {string} text */
export function fitForUser(text) {
  return IS_OPERATOR || !NAMES_A_SETTING.test(text) ? text : "";
}
