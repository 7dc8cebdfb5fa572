// The user's conversations. The server cannot tell one visitor from another, so the browser keeps a visitor's list.

import { TurnwireError } from "../client.js";
import { Memory } from "./memory.js";
import { currentToken } from "./token.js";

/**
 * @import { Connection, Message, Summary } from "../client.js"
 * @typedef {{conversations: Summary[], nextCursor: string | null}} Listing
 */

const TITLE_CHARS = 60;

/** What a conversation is called until it has a title. @param {Message} message */
export function titleFrom({ content, files = [], images = [] }) {
  const letters = [
    ...(content.text.trim() || [...files, ...images][0]?.name || "Untitled").slice(
      0,
      2 * TITLE_CHARS,
    ),
  ];
  return letters.slice(0, TITLE_CHARS).join("") + (letters.length > TITLE_CHARS ? "…" : "");
}

export class Directory {
  /** Called when the list has changed, here or in another tab. */
  onChange = () => {};
  #connection;
  #tabs = new BroadcastChannel(`turnwire:${location.pathname}`);
  /** @type {Memory<Summary[]>} */
  #visited = new Memory("localStorage", "conversations");

  /** @param {Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#tabs.onmessage = () => this.onChange();
  }

  /** @param {string} query @param {number} limit @param {string | null} cursor @returns {Promise<Listing>} */
  async list(query, limit, cursor) {
    /** @type {Listing} */
    const listing = await this.#connection.request("list_conversations", { query, limit, cursor });
    if (!isVisitor()) return listing;
    // What this socket made is listed, with the titles that a model has given since.
    const titles = new Map(
      listing.conversations.map((listed) => [listed.conversationId, listed.title]),
    );
    const all = this.#edit((kept) =>
      kept.map((one) => ({ ...one, title: titles.get(one.conversationId) ?? one.title })),
    );
    const wanted = query.toLowerCase();
    const found = all.filter(
      (one) => titles.has(one.conversationId) || one.title.toLowerCase().includes(wanted),
    );
    return {
      conversations: found.sort((a, b) => b.updatedAt.localeCompare(a.updatedAt)),
      nextCursor: null,
    };
  }

  /** @param {string} conversationId @param {Message} message */
  noteMessage(conversationId, message) {
    this.#edit((kept) => {
      const title =
        kept.find((one) => one.conversationId === conversationId)?.title ?? titleFrom(message);
      return [
        { conversationId, title, updatedAt: message.createdAt },
        ...without(kept, conversationId),
      ];
    });
    this.#changed();
  }

  /** @param {string} conversationId @param {string} wish */
  async rename(conversationId, wish) {
    /** @type {{title: string}} */
    const { title } = await this.#connection.request("rename_conversation", {
      conversationId,
      title: wish,
    });
    this.#edit((kept) =>
      kept.map((one) => (one.conversationId === conversationId ? { ...one, title } : one)),
    );
    this.#changed();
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
    this.#edit((kept) => without(kept, conversationId));
    this.#changed();
  }

  /** @param {(kept: Summary[]) => Summary[]} change */
  #edit(change) {
    if (!isVisitor()) return [];
    const before = this.#visited.get() ?? [];
    const after = change(before);
    // A needless write could undo what another tab has just written.
    if (JSON.stringify(after) !== JSON.stringify(before)) this.#visited.set(after);
    return after;
  }

  #changed() {
    this.#tabs.postMessage(null);
    this.onChange();
  }
}

function isVisitor() {
  return document.documentElement.dataset.admitsVisitors === "true" && !currentToken();
}

/** @param {Summary[]} conversations @param {string} id */
function without(conversations, id) {
  return conversations.filter((one) => one.conversationId !== id);
}
