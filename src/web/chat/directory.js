// The user's conversations, kept in step between tabs.

import { TurnwireError } from "../client.js";
import { Memory } from "./memory.js";
import { SERVER } from "./server.js";

/**
 * @import { Connection, Message, Summary } from "../client.js"
 * @import { Ui } from "./ui.js"
 * @typedef {{conversations: Summary[], nextCursor: string | null}} Listing
 */

const TITLE_CHARS = 60;

/** What a conversation is called until it has a title. @param {Message} message */
export function titleFrom({ content, files = [], images = [] }) {
  const text = content.text.trim() || [...files, ...images][0]?.name || "";
  const letters = [...text.slice(0, 2 * TITLE_CHARS)];
  return letters.slice(0, TITLE_CHARS).join("") + (letters.length > TITLE_CHARS ? "…" : "");
}

export class Directory {
  /** Called when the list has changed, here or in another tab. */
  onChange = () => {};
  #ui;
  #connection;
  #tabs = new BroadcastChannel(`turnwire:${SERVER.url}`);
  /** Before visitors had tokens, the browser kept their list. The server cannot list those. @type {Memory<Summary[]>} */
  #tokenless = new Memory("localStorage", "conversations");

  /** @param {Ui} ui @param {Connection} connection */
  constructor(ui, connection) {
    this.#ui = ui;
    this.#connection = connection;
    this.#tabs.onmessage = () => this.onChange();
    ui.signal.addEventListener("abort", () => this.#tabs.close());
  }

  /** @param {string} query @param {number} limit @param {string | null} cursor @returns {Promise<Listing>} */
  async list(query, limit, cursor) {
    /** @type {Listing} */
    const listing = await this.#connection.request("list_conversations", { query, limit, cursor });
    const matches = (/** @type {Summary} */ { title }) =>
      title.toLowerCase().includes(query.toLowerCase());
    if (this.#ui.user.startsWith("visitor") && !listing.nextCursor)
      listing.conversations.push(...(this.#tokenless.get() ?? []).filter(matches));
    return listing;
  }

  /** @param {string} conversationId @param {string} wish */
  async rename(conversationId, wish) {
    /** @type {{title: string}} */
    const { title } = await this.#connection.request("rename_conversation", {
      conversationId,
      title: wish,
    });
    const renamed = (/** @type {Summary} */ one) =>
      one.conversationId === conversationId ? { ...one, title } : one;
    this.#tokenless.set(this.#tokenless.get()?.map(renamed));
    this.changed();
  }

  /** @param {string} conversationId */
  async delete(conversationId) {
    await this.#connection.request("delete_conversation", { conversationId }).catch((error) => {
      if (!(error instanceof TurnwireError && error.code === "CONVERSATION_NOT_FOUND")) throw error;
    });
    this.forget(conversationId);
  }

  /** @param {string} conversationId */
  forget(conversationId) {
    const others = this.#tokenless.get()?.filter((one) => one.conversationId !== conversationId);
    this.#tokenless.set(others);
    this.changed();
  }

  changed() {
    if (this.#ui.signal.aborted) return;
    this.#tabs.postMessage(null);
    this.onChange();
  }
}
