// <turnwire-chat>: its attributes, properties and methods.

import baseCss from "./base.css" with { type: "css" };
import composerCss from "./composer.css" with { type: "css" };
import layoutCss from "./layout.css" with { type: "css" };
import markdownCss from "./markdown.css" with { type: "css" };
import messagesCss from "./messages.css" with { type: "css" };
import { Panel } from "./panel.js";
import { Ui } from "./ui.js";

/**
 * @import { HostTools, ToolDefinition, ToolHandler } from "./own-turn.js"
 * @import { TokenFunction } from "./tokens.js"
 * @import { ChatOptions } from "./ui.js"
 */

const TOOL_NAME = /^[\w-]{1,64}$/;
const PROPERTIES = /** @type {const} */ (["token", "strings", "conversationId"]);
/** `readyState` cannot tell this: it is the same before the page's modules have run, and after. */
const HOST_SCRIPTS_RAN = new Promise((resolve) => {
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  if (load?.domContentLoadedEventStart !== 0 || document.readyState === "complete") resolve(null);
  for (const type of ["DOMContentLoaded", "load"]) addEventListener(type, resolve);
});

export class TurnwireChat extends HTMLElement {
  static observedAttributes = "agent token-url heading accent mode logo greeting lang".split(" ");

  /**
   * What the page shows, or a function that gives it. It goes with each message.
   * @type {object | (() => object | Promise<object>) | undefined}
   */
  context = Reflect.get(this, "context");
  #root = this.attachShadow({ mode: "open" });
  /** @type {HostTools} */
  #tools = new Map();
  /** @type {TokenFunction | undefined} */
  #token;
  /** @type {Record<string, string>} */
  #strings = {};
  /** @type {Panel | undefined} */
  #panel;
  /** What the panel was built from. */
  #builtFrom = "";
  /** What the host asked for before there was a panel. @type {{conversationId?: string | null, isOpen?: boolean}} */
  #wishes = {};
  #timer = 0;

  constructor() {
    super();
    this.#root.adoptedStyleSheets = [baseCss, layoutCss, messagesCss, markdownCss, composerCss];
    // A property that was set before this class was defined hides its setter.
    for (const name of PROPERTIES.filter((name) => Object.hasOwn(this, name))) {
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
  }

  get token() {
    return this.#token;
  }

  set token(token) {
    if (token && typeof token !== "function")
      throw new TypeError("turnwire-chat: `token` must be a function that gives a token.");
    if (token === this.#token) return;
    this.#token = token;
    this.#panel?.checkToken();
  }

  get strings() {
    return this.#strings;
  }

  set strings(strings) {
    this.#strings = strings ?? {};
    this.#updateSoon();
  }

  /** The open conversation, or null for a new chat. @returns {string | null} */
  get conversationId() {
    return this.#panel?.conversationId ?? this.#wishes.conversationId ?? null;
  }

  set conversationId(id) {
    this.#catchUp();
    if (this.#panel) this.#panel.showConversation(id || null);
    else this.#wishes.conversationId = id || null;
  }

  /**
   * Lets the model act on the page. Gives a function that takes the tool away again.
   * @param {string} name @param {ToolDefinition} definition @param {ToolHandler} handler
   */
  tool(name, { description, parameters }, handler) {
    if (!TOOL_NAME.test(name) || typeof handler !== "function") {
      throw new TypeError(
        "turnwire-chat: tool(name, definition, handler) takes a name of up to 64 letters, digits, _ and -, and a function.",
      );
    }
    const tool = { description, parameters, handler };
    this.#tools.set(name, tool);
    return () => void (this.#tools.get(name) === tool && this.#tools.delete(name));
  }

  open() {
    this.#catchUp();
    if (this.#panel) this.#panel.open();
    else this.#wishes.isOpen = true;
  }

  close() {
    this.#catchUp();
    if (this.#panel) this.#panel.close();
    else this.#wishes.isOpen = false;
  }

  connectedCallback() {
    this.#updateSoon();
  }

  disconnectedCallback() {
    this.#updateSoon();
  }

  /** @param {string} name @param {string | null} before @param {string | null} now */
  attributeChangedCallback(name, before, now) {
    if (name === "token-url" && before !== now) this.#panel?.checkToken();
    this.#updateSoon();
  }

  /** The host's own scripts get to set properties first, and a move in the document changes nothing. */
  #updateSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => HOST_SCRIPTS_RAN.then(() => this.#update()));
  }

  /** A call that follows a change of `agent` is meant for the new panel. */
  #catchUp() {
    if (this.#panel && this.isConnected) this.#update();
  }

  #update() {
    const options = this.#options();
    const builtFrom = this.isConnected ? JSON.stringify(options) : "";
    if (builtFrom !== this.#builtFrom) {
      this.#builtFrom = builtFrom;
      this.#rebuild(options);
    }
    this.#panel?.setAccent(this.getAttribute("accent") ?? "");
    this.#panel?.setHeading(this.getAttribute("heading") ?? "");
  }

  /** The new panel finds its conversation and draft in the browser's memory. @param {ChatOptions} options */
  #rebuild(options) {
    const hadFocus = this.#root.activeElement !== null;
    this.#wishes = { conversationId: this.#panel?.wishFor(options.agent), ...this.#wishes };
    this.#panel?.remove();
    this.#panel = undefined;
    if (!this.isConnected) return;
    const { conversationId, isOpen } = this.#wishes;
    this.#wishes = {};
    this.#panel = new Panel(new Ui(this, options), {
      tools: this.#tools,
      context: async () => (typeof this.context === "function" ? this.context() : this.context),
      tokenSettings: () => ({ token: this.#token, tokenUrl: this.getAttribute("token-url") ?? "" }),
      onOtherUser: () => {
        this.#builtFrom = "other user";
        this.#update();
      },
    });
    this.#root.append(this.#panel.element);
    this.#panel.start(conversationId, isOpen);
    if (hadFocus) this.#panel.focus();
  }

  /** @returns {ChatOptions} */
  #options() {
    const read = (/** @type {string} */ name) => this.getAttribute(name) ?? "";
    const greeting = read("greeting");
    return {
      agent: read("agent") || "default",
      isBubble: read("mode") !== "inline",
      lang: (this.closest("[lang]") ?? document.documentElement).getAttribute("lang") || "en",
      logo: read("logo"),
      strings: { ...(greeting && { greeting }), ...this.#strings },
    };
  }
}

if (!customElements.get("turnwire-chat")) customElements.define("turnwire-chat", TurnwireChat);
