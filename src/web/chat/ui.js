// What every part of one chat shares: its options and words, its notices, and its way to the host.

import { h, iconButton } from "../shared/dom.js";
import { explain } from "./errors.js";
import { Memory } from "./memory.js";
import { ENGLISH } from "./strings/english.js";
import { FRENCH } from "./strings/french.js";
import { GERMAN } from "./strings/german.js";
import { SPANISH } from "./strings/spanish.js";

/**
 * @import { StringKey } from "./strings/english.js"
 *
 * @typedef {object} ChatOptions
 * @property {string} agent
 * @property {boolean} isBubble
 * @property {string} lang
 * @property {string} logo
 * @property {Record<string, string>} strings
 */

/** @type {Record<string, Record<string, string>>} */
const TRANSLATIONS = { de: GERMAN, es: SPANISH, fr: FRENCH };

export class Ui {
  /** Whose things the browser's memory holds. Known once a token has been had. */
  user = "";
  /** The host's text for the header. */
  heading = "";
  announcer = h("div", { className: "unseen", ariaLive: "polite" });
  #host;
  /** @type {Record<string, string | undefined>} */
  #strings;
  #problemText = h("span", { dir: "auto" });
  #advised = new Set();
  #removal = new AbortController();
  /** Fires when the chat is removed. */
  signal = this.#removal.signal;

  /** @param {HTMLElement} host @param {ChatOptions} options */
  constructor(host, options) {
    this.#host = host;
    this.options = options;
    const language = options.lang.toLowerCase().split("-")[0] ?? "";
    this.#strings = { ...ENGLISH, ...TRANSLATIONS[language], ...options.strings };
    this.problem = h(
      "div",
      { className: "notice bad", role: "alert", hidden: true },
      this.#problemText,
      iconButton("close", this.t("dismiss"), () => this.clearProblem()),
    );
    for (const key of Object.keys(options.strings)) {
      if (!(key in ENGLISH || key.startsWith("tool.")))
        this.advise(`\`strings\` has the unknown key "${key}".`);
    }
  }

  /** @param {StringKey} key @param {Record<string, string | number>} [values] */
  t(key, values = {}) {
    const template = String(this.#strings[key] ?? ENGLISH[key]);
    return template.replace(/\{(\w+)\}/g, (mark, name) => String(values[name] ?? mark));
  }

  /** Without a title, `app__list_invoices` reads "List invoices". @param {string} name @param {string} [title] */
  toolTitle(name, title) {
    const words = name
      .replace(/^.+?__/, "")
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .replace(/[_-]+/g, " ");
    const key = `tool.${name}`;
    const own = this.options.strings[key] ?? title ?? this.#strings[key];
    return own ?? words.charAt(0).toUpperCase() + words.slice(1).toLowerCase();
  }

  /** @template T @param {"localStorage" | "sessionStorage"} area @param {string} name @returns {Memory<T>} */
  memory(area, name) {
    return new Memory(area, `${this.user}:${this.options.agent}:${name}`);
  }

  /** Has screen readers say it. @param {string} text */
  announce(text) {
    this.announcer.replaceChildren(h("p", {}, text));
  }

  /** @param {unknown} error */
  showProblem(error) {
    if (this.signal.aborted) return;
    this.problem.hidden = false;
    this.#problemText.textContent = explain(this, error);
  }

  clearProblem() {
    this.problem.hidden = true;
  }

  /** Tells the engineer, once, what is set up wrongly. @param {string} advice */
  advise(advice) {
    if (!this.#advised.has(advice)) console.error(`turnwire-chat: ${advice}`);
    this.#advised.add(advice);
  }

  /** False if a listener called `preventDefault`. @param {string} name @param {unknown} detail */
  emit(name, detail) {
    const init = { detail, bubbles: true, composed: true, cancelable: true };
    return this.#host.dispatchEvent(new CustomEvent(`turnwire-${name}`, init));
  }

  /** Whether the keyboard's focus fell away with a control that was removed. */
  get hasLostFocus() {
    return document.activeElement === document.body;
  }

  remove() {
    this.#removal.abort();
  }
}
