// Says when the chat is not connected: to the user in plain words, and to the engineer by setting.

import { button, h } from "../shared/dom.js";
import { explain, PlainError } from "./errors.js";
import { SERVER } from "./server.js";

/**
 * @import { Status } from "../client.js"
 * @import { Ui } from "./ui.js"
 */

export class StatusNotice {
  #ui;
  #text = h("span", { dir: "auto" });
  #retry;
  #wasOpen = false;

  /** @param {Ui} ui @param {() => void} retry */
  constructor(ui, retry) {
    this.#ui = ui;
    this.#retry = button(ui.t("retry"), retry);
    this.element = h("div", { className: "notice status", role: "status" }, this.#text);
    this.element.append(this.#retry);
    this.show("connecting", "");
  }

  /** @param {Status} status @param {string} reason @param {PlainError} [tokenFailure] */
  show(status, reason, tokenFailure) {
    this.#wasOpen ||= status === "open";
    this.element.hidden = status === "open" || status === "closed";
    if (this.element.hidden) return;
    this.element.dataset.status = status;
    this.#retry.hidden = status === "connecting";
    const failure = (status === "offline" && tokenFailure) || this.#failure(status, reason);
    const text = explain(this.#ui, failure);
    // Screen readers would repeat it at each attempt.
    if (this.#text.textContent !== text) this.#text.textContent = text;
  }

  /** @param {Status} status @param {string} reason */
  #failure(status, reason) {
    if (status === "connecting") return new PlainError("connecting");
    if (status === "refused")
      return new PlainError("unavailable", `The server refused ${location.origin}. ${reason}`);
    if (status === "unauthorized") {
      return new PlainError(
        "unavailable",
        `${reason} Check that \`token-url\` or \`token\` gives a token that fits the server's TURNWIRE_JWT_SECRET or --jwks-url.`,
      );
    }
    if (this.#wasOpen) return new PlainError("offline");
    const { origin } = SERVER.url;
    return new PlainError(
      "unavailable",
      `No connection to ${origin}. Check that the page's connect-src allows it and ${origin.replace("http", "ws")}, and that proxies pass WebSockets. ${reason}`,
    );
  }
}
