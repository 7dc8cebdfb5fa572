// Finds sessions, and makes as few as it can: the server stores each one.

import { TurnwireError } from "../client.js";

/**
 * @import { Connection, Session } from "../client.js"
 * @import { Memory } from "./memory.js"
 * @import { Ui } from "./ui.js"
 */

const SUPPORTS = ["choice_chips", "identity_form"];
const MAX_REMEMBERED = 500;

export class Sessions {
  #ui;
  #connection;

  /** @param {Ui} ui @param {Connection} connection */
  constructor(ui, connection) {
    this.#ui = ui;
    this.#connection = connection;
  }

  /** A session that tells the agent's name and models, and whether its conversation is still unused. @returns {Memory<{sessionId: string, unused: boolean}>} */
  get #sample() {
    return this.#ui.memory("localStorage", "sample");
  }

  /** Pairs of conversation id and session id, newest first. @returns {Memory<[string, string][]>} */
  get #known() {
    return this.#ui.memory("localStorage", "sessions");
  }

  /** Any session with the agent, to show its name and models before there is a conversation. */
  async sample() {
    const found = await this.#find(this.#sample.get()?.sessionId);
    // A conversation keeps its agent, even once the one that was asked for has been set up.
    if (found && !this.#isMisdirected(found)) return found;
    const session = await this.#create();
    this.#sample.set({ sessionId: session.sessionId, unused: true });
    if (this.#isMisdirected(session)) {
      this.#ui.advise(
        `agent="${this.#ui.options.agent}" names no [agents.NAME] table of turnwire.toml, so the agent "${session.fallbackAgentId}" answers.`,
      );
    }
    return session;
  }

  /** @param {Session} session */
  #isMisdirected({ fallbackAgentId }) {
    return fallbackAgentId !== undefined && this.#ui.options.agent !== "default";
  }

  /** A session on an empty conversation, which no other tab will take. */
  async start() {
    const sample = this.#sample.get();
    if (sample?.unused) this.#sample.set({ ...sample, unused: false });
    const spare = sample?.unused ? await this.#find(sample.sessionId) : undefined;
    return this.#remember(spare ?? (await this.#create()));
  }

  /** Gives nothing for a conversation that is gone, or is someone else's. @param {string} conversationId */
  async resume(conversationId) {
    const found = await this.#find(new Map(this.#known.get()).get(conversationId));
    if (found) return found;
    const session = await this.#create(conversationId);
    if (session.conversationId === conversationId) return this.#remember(session);
    // The server has started a new conversation in place of the unknown one.
    await this.#connection.request("delete_conversation", {
      conversationId: session.conversationId,
    });
    return undefined;
  }

  /** @param {string} [conversationId] */
  #create(conversationId) {
    return this.#connection.createSession({
      agentId: this.#ui.options.agent,
      conversationId,
      supports: SUPPORTS,
    });
  }

  /** @param {string | undefined} sessionId @returns {Promise<Session | undefined>} */
  async #find(sessionId) {
    try {
      return sessionId ? await this.#connection.request("get_session", { sessionId }) : undefined;
    } catch (error) {
      if (error instanceof TurnwireError && error.code === "SESSION_NOT_FOUND") return undefined;
      throw error;
    }
  }

  /** @param {Session} session */
  #remember(session) {
    const others = (this.#known.get() ?? []).filter(([id]) => id !== session.conversationId);
    this.#known.set([
      [session.conversationId, session.sessionId],
      ...others.slice(0, MAX_REMEMBERED),
    ]);
    return session;
  }
}
