// The conversation list, with search, rename and delete. On a phone it is a drawer.

import { ask } from "./dialogs.js";
import { button, byId, h, iconButton, showProblem } from "./dom.js";

/**
 * @import { Summary } from "../client.js"
 * @import { Directory } from "./directory.js"
 */

const PAGE = 50;
const TYPING_PAUSE_MS = 150;
const DAY_MS = 86_400_000;
/** Each heading, with how many days before today it reaches back. @type {[string, number][]} */
const AGES = [
  ["Today", 0],
  ["Yesterday", 1],
  ["Previous 7 days", 7],
  ["Previous 30 days", 30],
];

export class Sidebar {
  /** Called when titles may have changed. */
  onListed = () => {};
  #directory;
  #list = byId("conversations", HTMLElement);
  #search = byId("search", HTMLInputElement);
  #menu = byId("menu", HTMLButtonElement);
  #narrow = matchMedia("(width < 48rem)");
  /** @type {Map<string, string>} */
  #titles = new Map();
  #pages = 1;
  #refreshes = 0;
  #drawn = "";
  /** @type {string | undefined} */
  #current;

  /** @param {Directory} directory */
  constructor(directory) {
    this.#directory = directory;
    directory.onChange = () => this.refresh();
    let typing = 0;
    this.#search.oninput = () => {
      clearTimeout(typing);
      this.#pages = 1;
      typing = setTimeout(() => this.refresh(), TYPING_PAUSE_MS);
    };
    this.#menu.onclick = () => this.#setDrawer(true);
    byId("scrim", HTMLElement).onclick = () => this.#setDrawer(false);
    byId("sidebar", HTMLElement).onkeydown = ({ key }) =>
      void (key === "Escape" && this.#setDrawer(false));
    this.#narrow.onchange = () => this.#setDrawer(false);
  }

  /** @param {string} conversationId */
  titleOf(conversationId) {
    return this.#titles.get(conversationId);
  }

  /** @param {string | undefined} conversationId */
  select(conversationId) {
    this.#current = conversationId;
    for (const link of this.#list.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === `#c=${conversationId}` ? "page" : null;
    }
  }

  closeDrawer() {
    this.#setDrawer(false);
  }

  focusSearch() {
    this.#setDrawer(this.#narrow.matches);
    this.#search.focus();
  }

  refresh() {
    this.#load().catch(showProblem);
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
    this.#draw(
      found,
      cursor !== null,
      query ? "Nothing matches." : "Your conversations will appear here.",
    );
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
      h("h2", {}, age),
      h("ul", {}, ...group.map((one) => this.#row(one))),
    ]);
    this.#list.replaceChildren(...(groups.length ? groups : [h("p", {}, whenEmpty)]));
    const showMore = () => {
      this.#pages++;
      this.refresh();
    };
    if (hasMore) this.#list.append(button("Show more", showMore, "quiet"));
    this.select(this.#current);
  }

  /** @param {Summary} conversation */
  #row(conversation) {
    const { conversationId, title } = conversation;
    return h(
      "li",
      {},
      h(
        "a",
        { href: `#c=${conversationId}`, title, dir: "auto", onclick: () => this.closeDrawer() },
        title,
      ),
      iconButton("edit", `Rename ${title}`, () => this.#rename(conversation).catch(showProblem)),
      iconButton("trash", `Delete ${title}`, () => this.#delete(conversation).catch(showProblem)),
    );
  }

  /** @param {Summary} conversation */
  async #rename({ conversationId, title }) {
    const field = h("input", {
      value: title,
      required: true,
      maxLength: 60,
      onfocus: () => field.select(),
    });
    const label = h("label", { className: "field" }, "Title", field);
    if (await ask({ title: "Rename conversation", action: "Rename" }, label)) {
      await this.#directory.rename(conversationId, field.value);
    }
  }

  /** @param {Summary} conversation */
  async #delete({ conversationId, title }) {
    const warning = h("p", {}, h("strong", {}, title), " and its files will be deleted for good.");
    if (await ask({ title: "Delete conversation?", action: "Delete", danger: true }, warning)) {
      if (conversationId === this.#current) location.hash = "";
      await this.#directory.delete(conversationId);
    }
  }

  /** @param {boolean} open */
  #setDrawer(open) {
    if (document.body.classList.contains("drawer-open") === open) return;
    document.body.classList.toggle("drawer-open", open);
    this.#menu.ariaExpanded = String(open);
    byId("main", HTMLElement).inert = open;
    (open ? byId("new-chat", HTMLElement) : this.#menu).focus();
  }
}

/** @param {Summary} conversation */
function ageOf({ updatedAt }) {
  const days = (new Date().setHours(0, 0, 0, 0) - Date.parse(updatedAt)) / DAY_MS;
  return AGES.find(([, reach]) => days <= reach)?.[0] ?? "Older";
}
