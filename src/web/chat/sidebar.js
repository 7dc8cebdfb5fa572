// The conversation list, with search, rename and delete. In a narrow chat it is a drawer.

import { button, h, iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { ask } from "./dialogs.js";

/**
 * @import { Summary } from "../client.js"
 * @import { Directory } from "./directory.js"
 * @import { StringKey } from "./strings/english.js"
 * @import { Ui } from "./ui.js"
 */

const PAGE = 50;
const TYPING_PAUSE_MS = 150;
const DAY_MS = 86_400_000;
/** Each heading, with how many days before today it reaches back. @type {[StringKey, number][]} */
const AGES = [
  ["today", 0],
  ["yesterday", 1],
  ["lastWeek", 7],
  ["lastMonth", 30],
];

export class Sidebar {
  /** Called when titles may have changed. */
  onListed = () => {};
  #ui;
  #directory;
  #onOpen;
  #element;
  #newChat;
  #search;
  #list = h("div", { className: "conversations" });
  /** What the drawer covers. @type {HTMLElement | undefined} */
  #main;
  /** @type {Map<string, string>} */
  #titles = new Map();
  #pages = 1;
  #refreshes = 0;
  #drawn = "";
  /** @type {string | undefined} */
  #current;

  /** @param {Ui} ui @param {Directory} directory @param {(conversationId: string | null) => void} onOpen */
  constructor(ui, directory, onOpen) {
    this.#ui = ui;
    this.#directory = directory;
    this.#onOpen = onOpen;
    directory.onChange = () => this.refresh();
    this.#newChat = button(ui.t("newChat"), () => this.#open(null), "new-chat");
    this.#newChat.prepend(icon("compose"));
    const label = ui.t("search");
    this.#search = h("input", { type: "search", placeholder: label, ariaLabel: label });
    let typing = 0;
    this.#search.oninput = () => {
      clearTimeout(typing);
      this.#pages = 1;
      typing = setTimeout(() => this.refresh(), TYPING_PAUSE_MS);
    };
    this.menu = iconButton("menu", ui.t("showConversations"), () => this.#setDrawer(true));
    this.menu.classList.add("narrow-only");
    this.menu.ariaExpanded = "false";
    this.#element = h(
      "nav",
      { className: "sidebar", ariaLabel: ui.t("conversations") },
      this.#newChat,
      h("label", { className: "search" }, icon("search"), this.#search),
      this.#list,
      h("slot", { name: "sidebar" }),
    );
    this.#element.onkeydown = (event) => {
      if (event.key !== "Escape" || !this.#main?.inert) return;
      event.preventDefault();
      this.#setDrawer(false);
    };
    new ResizeObserver(() => this.#isDrawer || this.#setDrawer(false)).observe(this.menu);
  }

  /** The style sheet decides this, by the width of the chat. */
  get #isDrawer() {
    return this.menu.offsetWidth > 0;
  }

  /** The elements of the list and of `main`, in their order. @param {HTMLElement} main */
  beside(main) {
    this.#main = main;
    const scrim = h("div", { className: "scrim", onclick: () => this.#setDrawer(false) });
    return [this.#element, scrim, main];
  }

  /** @param {string} conversationId */
  titleOf(conversationId) {
    return this.#titles.get(conversationId);
  }

  /** @param {string | undefined} conversationId */
  select(conversationId) {
    this.#current = conversationId;
    for (const link of this.#list.querySelectorAll("button"))
      link.ariaCurrent = link.value === conversationId ? "true" : null;
  }

  focusSearch() {
    this.#setDrawer(this.#isDrawer);
    this.#search.focus();
  }

  refresh() {
    this.#attempt(this.#load());
  }

  /** @param {Promise<void>} work */
  #attempt(work) {
    work.catch((error) => this.#ui.showProblem(error));
  }

  /** @param {string | null} conversationId */
  #open(conversationId) {
    this.#setDrawer(false);
    this.#onOpen(conversationId);
  }

  async #load() {
    const [refresh, query] = [++this.#refreshes, this.#search.value.trim()];
    /** @type {Summary[]} */
    const found = [];
    /** @type {string | null} */
    let cursor = null;
    for (let page = 0; page < this.#pages && (page === 0 || cursor); page++) {
      const listing = await this.#directory.list(query, PAGE, cursor);
      if (refresh !== this.#refreshes) return;
      found.push(...listing.conversations);
      cursor = listing.nextCursor;
    }
    for (const { conversationId, title } of found) this.#titles.set(conversationId, title);
    this.#draw(found, cursor !== null, this.#ui.t(query ? "noMatches" : "noConversations"));
    this.onListed();
  }

  /** @param {Summary[]} conversations @param {boolean} hasMore @param {string} whenEmpty */
  #draw(conversations, hasMore, whenEmpty) {
    // Drawing the same list again would take away the keyboard's focus.
    const drawn = JSON.stringify([
      conversations.map((one) => [one.conversationId, one.title, ageOf(one)]),
      hasMore,
      whenEmpty,
    ]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const groups = [...Map.groupBy(conversations, ageOf)].flatMap(([age, group]) => [
      h("h3", {}, this.#ui.t(age)),
      h("ul", {}, ...group.map((one) => this.#row(one))),
    ]);
    this.#list.replaceChildren(...(groups.length ? groups : [h("p", {}, whenEmpty)]));
    const showMore = () => {
      this.#pages++;
      this.refresh();
    };
    if (hasMore) this.#list.append(button(this.#ui.t("showMore"), showMore, "quiet"));
    this.select(this.#current);
  }

  /** @param {Summary} conversation */
  #row(conversation) {
    const { conversationId, title } = conversation;
    const link = button(title, () => this.#open(conversationId));
    const [rename, remove] = [
      this.#ui.t("renameOne", { title }),
      this.#ui.t("deleteOne", { title }),
    ];
    return h(
      "li",
      {},
      Object.assign(link, { className: "listed", value: conversationId, title, dir: "auto" }),
      iconButton("edit", rename, () => this.#attempt(this.#rename(conversation))),
      iconButton("trash", remove, () => this.#attempt(this.#delete(conversation))),
    );
  }

  /** @param {Summary} conversation */
  async #rename({ conversationId, title }) {
    const field = h("input", { value: title, required: true, maxLength: 60 });
    field.onfocus = () => field.select();
    const label = h("label", { className: "field" }, this.#ui.t("title"), field);
    if (await this.#ask("rename", "rename", label))
      await this.#directory.rename(conversationId, field.value);
  }

  /** @param {Summary} conversation */
  async #delete({ conversationId, title }) {
    const warning = h("p", {}, this.#ui.t("deleteWarning", { title }));
    if (!(await this.#ask("deleteQuestion", "delete", warning))) return;
    if (conversationId === this.#current) this.#onOpen(null);
    if (this.#main?.inert) this.#newChat.focus();
    await this.#directory.delete(conversationId);
  }

  /** @param {StringKey} title @param {StringKey} action @param {HTMLElement} content */
  #ask(title, action, content) {
    const ui = this.#ui;
    const labels = { title: ui.t(title), action: ui.t(action), cancel: ui.t("cancel") };
    const covered = this.#element.parentElement ?? this.#element;
    return ask(covered, { ...labels, danger: action === "delete" }, content);
  }

  /** @param {boolean} open */
  #setDrawer(open) {
    if (!this.#main || this.#main.inert === open) return;
    this.#element.classList.toggle("open", open);
    this.menu.ariaExpanded = String(open);
    this.#main.inert = open;
    (open ? this.#newChat : this.menu).focus();
  }
}

/** @param {Summary} conversation */
function ageOf({ updatedAt }) {
  const days = (new Date().setHours(0, 0, 0, 0) - Date.parse(updatedAt)) / DAY_MS;
  return AGES.find(([, reach]) => days <= reach)?.[0] ?? "older";
}
