// Finds sessions, and makes as few as it can: the server stores each one.

import { TurnwireError } from "../client.js";
import { Memory } from "./memory.js";

/** @import { Connection, Session } from "../client.js" */

const SUPPORTS = ["choice_chips", "identity_form"];
const MAX_REMEMBERED = 500;

export class Sessions {
  #connection;
  #agentId;
  /** A session that tells the agent's name and models, and whether its conversation is still unused. @type {Memory<{sessionId: string, unused: boolean}>} */
  #sample;
  /** Pairs of conversation id and session id, newest first. @type {Memory<[string, string][]>} */
  #known = new Memory("localStorage", "sessions");

  /** @param {Connection} connection @param {string} agentId */
  constructor(connection, agentId) {
    this.#connection = connection;
    this.#agentId = agentId;
    this.#sample = new Memory("localStorage", `sample:${agentId}`);
  }

  /** Any session with the agent, to show its name and models before there is a conversation. */
  async sample() {
    const found = await this.#find(this.#sample.get()?.sessionId);
    if (found) return found;
    const session = await this.#create();
    this.#sample.set({ sessionId: session.sessionId, unused: true });
    return session;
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
      agentId: this.#agentId,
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
