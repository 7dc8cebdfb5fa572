// The turn that this tab sent. Only this tab runs its client tools and hands on its directive,
// and it does so after a reload too.

import { randomId } from "../client.js";
import { Memory } from "./memory.js";

/**
 * @import { ClientTool, Conversation, Extras, Message, TurnEvent } from "../client.js"
 * @import { Ui } from "./ui.js"
 * @typedef {{description?: string, parameters?: object}} ToolDefinition
 * @typedef {(args: Record<string, unknown>) => unknown} ToolHandler
 * @typedef {Map<string, ToolDefinition & {handler: ToolHandler}>} HostTools
 * @typedef {{turnId: string, tools: string[], startedCalls: string[]}} SentTurn
 * @typedef {{sender?: Ui, results: Map<string, Promise<unknown>>}} TurnOnPage
 */

/** A page that has just loaded may not have registered its tools yet. */
const REGISTRATION_WAIT_MS = 5000;
const REGISTRATION_POLL_MS = 100;
const TAB_ID = identifyTab();
/**
 * By conversation, the chat that sent its turn from this page, and what the turn's calls gave. These
 * outlive the chat, since a tool may well make the host remove the element and add it again.
 * @type {Map<string, TurnOnPage>}
 */
const turnsOfPage = new Map();

/** The same after a reload. A duplicated tab gets a copy of our storage, but must run no tool again. */
function identifyTab() {
  /** @type {Memory<{id: string, isShown: boolean}>} */
  const memory = new Memory("sessionStorage", "tab");
  const known = memory.get();
  const [load] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  // A page that crashed or was discarded could not say that it went.
  const isCopy =
    known?.isShown && load?.type !== "reload" && !Reflect.get(document, "wasDiscarded");
  const id = known && !isCopy ? known.id : randomId();
  memory.set({ id, isShown: true });
  addEventListener("pageshow", () => memory.set({ id, isShown: true }));
  addEventListener("pagehide", () => memory.set({ id, isShown: false }));
  return id;
}

export class OwnTurn {
  #ui;
  #hostTools;
  #conversation;
  #conversationId;
  /** @type {Memory<SentTurn>} */
  #memory;
  /** A quick turn may end before its sender learns its id. @type {Map<string, Extras>} */
  #endings = new Map();

  /** @param {Ui} ui @param {HostTools} hostTools @param {Conversation} conversation */
  constructor(ui, hostTools, conversation) {
    this.#ui = ui;
    this.#hostTools = hostTools;
    this.#conversation = conversation;
    this.#conversationId = conversation.session.conversationId;
    this.#memory = ui.memory("sessionStorage", `sent:${TAB_ID}:${this.#conversationId}`);
  }

  /** @returns {TurnOnPage} */
  get #onPage() {
    const turn = turnsOfPage.get(this.#conversationId) ?? { results: new Map() };
    turnsOfPage.set(this.#conversationId, turn);
    return turn;
  }

  /** Of two chats on a page that show the turn, it belongs to the one that sent it. @param {string} turnId */
  #sentHere(turnId) {
    const sent = this.#memory.get();
    if (sent?.turnId !== turnId) return undefined;
    const { sender = this.#ui } = this.#onPage;
    return sender === this.#ui || sender.signal.aborted ? sent : undefined;
  }

  /** @param {Parameters<Conversation["send"]>[0]} draft */
  async send(draft) {
    const names = [...this.#hostTools.keys()];
    const tools = names.map((name) => this.#tool(name));
    const turnId = await this.#conversation.send({ ...draft, tools });
    const startedCalls = this.#memory.get()?.startedCalls ?? [];
    this.#memory.set({ turnId, tools: names, startedCalls });
    this.#onPage.sender = this.#ui;
    const ending = this.#endings.get(turnId);
    if (ending) this.#end(turnId, ending);
  }

  /** @param {Message[]} messages */
  noteHistory(messages) {
    for (const message of messages) if (message.outcome) this.#end(message.turnId, message);
  }

  /** @param {TurnEvent} event */
  note(event) {
    const { turnId, type } = event;
    if (type === "eventual_response") this.#end(turnId, event.data.data);
    else if (type === "cancelled" || type === "error") this.#end(turnId, {});
    else if (type === "client_tool_call") {
      const sent = this.#sentHere(turnId);
      if (!sent) return;
      this.#conversation.resumeTools(
        turnId,
        sent.tools.map((name) => this.#tool(name)),
      );
    }
  }

  /** @param {string} turnId @param {Extras} ending */
  #end(turnId, ending) {
    this.#endings = new Map([[turnId, ending]]);
    if (!this.#sentHere(turnId)) return;
    this.#memory.set(undefined);
    turnsOfPage.delete(this.#conversationId);
    if (ending.directive) this.#ui.emit("directive", ending.directive);
  }

  /** @param {string} name @returns {ClientTool} */
  #tool(name) {
    const { description, parameters } = this.#hostTools.get(name) ?? {};
    return { name, description, parameters, run: (args, id) => this.#run(name, args, id) };
  }

  /** @param {string} name @param {Record<string, unknown>} args @param {string} callId */
  async #run(name, args, callId) {
    const deadline = Date.now() + REGISTRATION_WAIT_MS;
    const { results } = this.#onPage;
    while (!results.has(callId) && !this.#hostTools.has(name) && Date.now() < deadline)
      await new Promise((resolve) => setTimeout(resolve, REGISTRATION_POLL_MS));
    // A chat that was rebuilt meanwhile runs the call itself.
    this.#ui.signal.throwIfAborted();
    if (results.has(callId)) return results.get(callId);
    const sent = this.#memory.get() ?? { turnId: "", tools: [], startedCalls: [] };
    if (sent.startedCalls.includes(callId))
      throw new Error("The page was reloaded while this ran, so its outcome is unknown.");
    const tool = this.#hostTools.get(name);
    if (!tool) throw new Error("The page that is open now does not have this tool.");
    this.#memory.set({ ...sent, startedCalls: [...sent.startedCalls, callId] });
    const result = (async () => tool.handler(args))();
    results.set(callId, result);
    return result;
  }
}
