// The frame of the chat: a bubble that opens, or a box in the page. It connects when it is first seen.

import { Connection } from "../client.js";
import { h, iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { Chat } from "./chat.js";
import { Directory } from "./directory.js";
import { Memory } from "./memory.js";
import { SERVER } from "./server.js";
import { Sidebar } from "./sidebar.js";
import { StatusNotice } from "./status.js";
import { Tokens } from "./tokens.js";

/**
 * @import { HostTools } from "./own-turn.js"
 * @import { TokenSettings } from "./tokens.js"
 * @import { Ui } from "./ui.js"
 *
 * @typedef {object} Host What the app around the chat provides.
 * @property {HostTools} tools
 * @property {() => Promise<object | undefined>} context
 * @property {() => TokenSettings} tokenSettings
 * @property {() => void} onOtherUser
 */

/** Keys that the host may have. With the others, people write and move in a text. */
const HOST_KEYS = /^(Escape|Tab|F\d+|Alt|Control|Meta|Shift)$/;
/** With Ctrl or ⌘: all but select, copy, paste, cut, redo and undo. */
const HOST_SHORTCUTS = /^[^acvxyz]$/i;

export class Panel {
  #ui;
  #host;
  #tokens;
  #frame;
  #launcher;
  #phone = matchMedia("(width < 560px), (height < 480px)");
  /** @type {Memory<boolean>} */
  #wasOpen;
  /** @type {{connection: Connection, chat: Chat, sidebar: Sidebar} | undefined} */
  #parts;
  /** Undefined for the one that this tab had open. @type {string | null | undefined} */
  #firstConversation;
  #knowsUser = false;

  /** @param {Ui} ui @param {Host} host */
  constructor(ui, host) {
    this.#ui = ui;
    this.#host = host;
    this.#tokens = new Tokens(host.tokenSettings, (user) => this.#noteUser(user));
    const { isBubble, lang, agent } = ui.options;
    this.#wasOpen = new Memory("sessionStorage", `open:${agent}`);
    const properties = { className: "panel", tabIndex: -1 };
    this.#frame = isBubble ? h("dialog", properties) : h("section", properties);
    this.#launcher = h(
      "button",
      { type: "button", className: "launcher", ariaHasPopup: "dialog", hidden: !isBubble },
      icon("chat"),
      icon("chevron"),
    );
    this.#launcher.onclick = () => (this.#isOpen ? this.close() : this.open());
    this.element = h("div", { className: "root", lang }, this.#launcher, this.#frame);
    this.#labelLauncher();
    this.#listen();
  }

  get conversationId() {
    return this.#parts ? this.#parts.chat.conversationId : this.#firstConversation;
  }

  /** The conversation that was asked for and not yet opened, if it is this agent's. @param {string} agent */
  wishFor(agent) {
    return !this.#parts && agent === this.#ui.options.agent ? this.#firstConversation : undefined;
  }

  get #isOpen() {
    return !(this.#frame instanceof HTMLDialogElement) || this.#frame.open;
  }

  /** Call once the element is in the document. @param {string | null} [conversationId] @param {boolean} [isOpen] */
  start(conversationId, isOpen) {
    this.#firstConversation = conversationId;
    if (isOpen) this.open();
    else if (!this.#ui.options.isBubble) this.#connect();
    else if (isOpen === false) this.#wasOpen.set(undefined);
    else if (this.#wasOpen.get()) this.#show();
  }

  open() {
    if (!this.#isOpen) this.#wake();
    this.#show();
    this.focus();
  }

  focus() {
    if (!this.#isOpen) this.#launcher.focus();
    else if (!this.#parts?.chat.focus()) this.#frame.focus();
  }

  close() {
    if (!(this.#frame instanceof HTMLDialogElement) || !this.#frame.open) return;
    const hadFocus = this.#frame.matches(":focus-within");
    this.#frame.close();
    this.#wasOpen.set(undefined);
    this.#labelLauncher();
    if (hadFocus) this.#launcher.focus();
  }

  /** @param {string | null} conversationId */
  showConversation(conversationId) {
    if (!this.#parts) this.#firstConversation = conversationId;
    else if (conversationId !== this.conversationId) this.#parts.chat.open(conversationId);
  }

  /** @param {string} heading */
  setHeading(heading) {
    this.#ui.heading = heading;
    this.#frame.ariaLabel = heading || this.#ui.t("chat");
    this.#parts?.chat.showTitle();
  }

  /** @param {string} accent */
  setAccent(accent) {
    const isColour = CSS.supports("color", accent);
    if (accent && !isColour) this.#ui.advise(`accent="${accent}" is not a CSS colour.`);
    this.element.style.setProperty("--turnwire-accent", isColour ? accent : "");
  }

  /** The token's source has changed, and with it perhaps the user. */
  checkToken() {
    this.#tokens.forget();
    const connection = this.#parts?.connection;
    if (connection?.status !== "open") connection?.reconnect();
    else this.#tokens.current().catch(() => connection.reconnect());
  }

  remove() {
    this.#ui.remove();
    this.#parts?.connection.close();
    this.element.remove();
  }

  /** On a phone it covers the page, and so is modal. Elsewhere it leaves the focus where it is. */
  #show() {
    if (this.#frame instanceof HTMLDialogElement) {
      this.#frame.close();
      if (this.#phone.matches) this.#frame.showModal();
      else this.#frame.open = true;
      this.#wasOpen.set(true);
      this.#labelLauncher();
    }
    this.#connect();
  }

  #labelLauncher() {
    this.#launcher.ariaExpanded = String(this.#isOpen);
    this.#launcher.ariaLabel = this.#ui.t(this.#isOpen ? "close" : "open");
  }

  #connect() {
    if (this.#parts) return;
    const ui = this.#ui;
    const ready = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
    let refusals = 0;
    const connection = new Connection({
      url: SERVER.url,
      token: () => this.#tokens.current(),
      onStatus: (status, reason) => {
        // A token may have expired on its way, so one refusal gets a second try.
        if (status === "unauthorized" && refusals++ === 0) return this.checkToken();
        notice.show(status, reason, this.#tokens.failure);
        if (status === "offline") this.#tokens.forget();
        if (status !== "open") return;
        refusals = 0;
        ready.resolve();
        sidebar.refresh();
      },
    });
    const notice = new StatusNotice(ui, () => {
      this.#tokens.forget();
      connection.reconnect();
    });
    const directory = new Directory(ui, connection);
    const sidebar = new Sidebar(ui, directory, (id) => chat.open(id, { focus: true }));
    const host = this.#host;
    const chat = new Chat(ui, { connection, directory, sidebar, host, ready: ready.promise });
    chat.notices.prepend(notice.element);
    if (ui.options.isBubble)
      chat.header.append(iconButton("close", ui.t("close"), () => this.close()));
    this.#frame.append(h("div", { className: "columns" }, ...sidebar.beside(chat.element)));
    this.#parts = { connection, chat, sidebar };
    chat.open(this.#firstConversation);
  }

  /** Nothing of one user stays on the page once they have signed out. @param {string} [user] */
  #noteUser(user) {
    if (this.#ui.signal.aborted) return;
    if (this.#knowsUser && user !== this.#ui.user) return this.#host.onOtherUser();
    if (user === undefined) return;
    this.#knowsUser = true;
    this.#ui.user = user;
  }

  /** While the chat was out of sight, its user may have signed out, here or in another tab. */
  #wake() {
    const status = this.#parts?.connection.status;
    if (status === "offline" || status === "unauthorized") this.checkToken();
    if (status !== "open") return;
    this.#parts?.sidebar.refresh();
    this.#tokens.forget();
    // A source of tokens that fails is no reason to give up a good socket.
    this.#tokens.current().catch(() => {});
  }

  #listen() {
    const { signal } = this.#ui;
    const wake = () => this.#wake();
    addEventListener("online", wake, { signal });
    document.addEventListener("visibilitychange", () => document.hidden || wake(), { signal });
    this.#phone.addEventListener("change", () => this.#wasOpen.get() && this.#show(), { signal });
    this.#frame.oncancel = (event) => {
      if (event.target !== this.#frame) return;
      event.preventDefault();
      this.close();
    };
    this.#frame.onkeydown = (event) => this.#onKey(event);
    this.#frame.onclick = (event) => this.#onClick(event);
    // The host cannot see that the target is a text box, and would take its keys for its shortcuts.
    for (const type of /** @type {const} */ (["keydown", "keypress", "keyup"])) {
      this.#frame.addEventListener(type, (event) => {
        const isShortcut = (event.ctrlKey || event.metaKey) && HOST_SHORTCUTS.test(event.key);
        if (!isShortcut && !HOST_KEYS.test(event.key)) event.stopPropagation();
      });
    }
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.defaultPrevented || event.isComposing) return;
    const key = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
    if (event.key === "Escape" && this.#ui.options.isBubble) this.close();
    else if (key === "k" && !event.shiftKey) this.#parts?.sidebar.focusSearch();
    else if (key === "o" && event.shiftKey) this.#parts?.chat.open(null, { focus: true });
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** A link into the host app is offered to its router first. @param {MouseEvent} event */
  #onClick(event) {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    if (!link || link.target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (this.#phone.matches) this.close();
    if (!this.#ui.emit("navigate", { url: link.href })) event.preventDefault();
  }
}
