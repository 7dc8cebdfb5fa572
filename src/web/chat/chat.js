// The open conversation: joins the connection to the transcript, the composer and the header.

import { Composer } from "./composer.js";
import { titleFrom } from "./directory.js";
import { button, byId, clearProblem, h, showProblem } from "./dom.js";
import { Renderer } from "./markdown.js";
import { Memory } from "./memory.js";
import { Transcript } from "./transcript.js";

/**
 * @import { Connection, Conversation, Message, Session, TurnEvent } from "../client.js"
 * @import { Attachment } from "./attachment.js"
 * @import { Directory } from "./directory.js"
 * @import { Sessions } from "./sessions.js"
 * @import { Sidebar } from "./sidebar.js"
 *
 * @typedef {object} Visit One stay on a conversation, so that late replies to an earlier one can be told apart.
 * @property {string} [conversationId] Absent until a new chat's first message.
 * @property {Promise<unknown>} [opening]
 * @property {Conversation} [conversation]
 * @property {string} [title]
 * @property {boolean} [isLoading]
 * @property {boolean} [isSending]
 * @property {boolean} [stopWanted]
 */

/** A title model answers a moment after the turn, and no event says so. */
const TITLE_WAIT_MS = 4000;
const SAMPLE_CSV = "region,units,revenue\nNorth,120,8400\nSouth,95,6650\nWest,143,10010\n";

export class Chat {
  #parts;
  #transcript;
  #composer = new Composer({ onSend: () => this.#send(), onStop: () => this.#stop() });
  #model = byId("model", HTMLSelectElement);
  /** @type {Memory<string>} */
  #pickedModel = new Memory("localStorage", "model");
  /** @type {Visit} */
  #visit = {};
  #agentName = "";

  /** @param {{connection: Connection, sessions: Sessions, directory: Directory, sidebar: Sidebar}} parts */
  constructor(parts) {
    this.#parts = parts;
    this.#transcript = new Transcript(new Renderer(parts.connection));
    parts.sidebar.onListed = () => this.#showTitle();
    this.#model.onchange = () => this.#pickedModel.set(this.#model.value);
    byId("starters", HTMLElement).append(
      button("Try it with a sample file", () => {
        this.#composer.attach([new File([SAMPLE_CSV], "sales.csv", { type: "text/csv" })]);
        this.#say("What is in this file?");
      }),
      button("What can the demo do?", () => this.#say("What can the demo do?")),
    );
  }

  /** Opens a conversation, or a new chat. @param {string} [conversationId] */
  open(conversationId) {
    this.#visit.conversation?.close();
    /** @type {Visit} */
    const visit = { conversationId, isLoading: Boolean(conversationId) };
    this.#visit = visit;
    clearProblem();
    this.#transcript.clear();
    this.#composer.detach(this.#composer.attachments);
    this.#composer.loadDraft(conversationId);
    this.#parts.sidebar.select(conversationId);
    this.#showTitle();
    this.#showState();
    visit.opening = this.#load(visit).catch((error) => {
      visit.isLoading = false;
      this.#showState();
      if (visit === this.#visit) showProblem(error);
    });
  }

  /** @param {Visit} visit */
  async #load(visit) {
    const { sessions } = this.#parts;
    const session = await (visit.conversationId
      ? sessions.resume(visit.conversationId)
      : sessions.sample());
    if (visit !== this.#visit) return;
    if (!session) return this.#leave("That conversation no longer exists, or is not yours.");
    this.#showAgent(session);
    if (visit.conversationId) this.#follow(visit, session);
  }

  /** @param {Visit} visit @param {Session} session */
  #follow(visit, session) {
    const conversation = this.#parts.connection.follow(session, {
      onHistory: (messages) => {
        this.#transcript.showHistory(conversation, messages);
        visit.isLoading = false;
        if (messages[0]) this.#nameAfter(messages[0]);
        this.#showState();
      },
      onEvent: (event) => this.#apply(conversation, event),
      onDeleted: () => this.#leave("That conversation was deleted."),
      onError: showProblem,
    });
    visit.conversation = conversation;
    return conversation;
  }

  /** @param {Conversation} conversation @param {TurnEvent} event */
  #apply(conversation, event) {
    this.#transcript.apply(conversation, event);
    if (event.type === "stream_token" || event.type === "stream_reasoning") return;
    this.#showState();
    if (event.type === "immediate_response") {
      this.#nameAfter(event.data.message);
      this.#parts.directory.noteMessage(event.conversationId, event.data.message);
    }
    if (event.type === "pause_resolved" && document.activeElement === document.body)
      this.#composer.focus();
    if (event.type === "eventual_response")
      setTimeout(() => this.#parts.sidebar.refresh(), TITLE_WAIT_MS);
  }

  /** @param {string} reason */
  #leave(reason) {
    if (this.#visit.conversationId) this.#parts.directory.forget(this.#visit.conversationId);
    history.replaceState(null, "", location.pathname + location.search);
    this.open();
    showProblem(reason);
  }

  /** @param {string} text */
  #say(text) {
    this.#composer.text = text;
    this.#send();
  }

  async #send() {
    const [visit, text, attachments] = [
      this.#visit,
      this.#composer.text,
      [...this.#composer.attachments],
    ];
    const model = this.#model.hidden ? undefined : this.#model.value;
    Object.assign(visit, { isSending: true, stopWanted: false });
    clearProblem();
    this.#composer.text = "";
    const unsent = this.#transcript.showUnsent(text);
    this.#showState();
    try {
      await visit.opening;
      const conversation = visit.conversation ?? (await this.#begin(visit));
      await Promise.all(
        attachments.map((one) => one.upload(this.#parts.connection, conversation.session)),
      );
      if (visit.stopWanted) throw new Error("The message was not sent.");
      if (attachments.some((one) => !one.link))
        throw new Error("The message was not sent, because a file was not uploaded.");
      await conversation.send({
        message: text,
        model,
        context: { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone },
        images: linksOf(attachments, true),
        files: linksOf(attachments, false),
      });
      this.#composer.detach(attachments);
      if (visit.stopWanted) await conversation.cancel();
    } catch (error) {
      this.#composer.restore(text, visit.conversationId);
      showProblem(error);
    }
    unsent.remove();
    visit.isSending = false;
    this.#showState();
  }

  /** @param {Visit} visit */
  async #begin(visit) {
    if (visit.conversationId)
      throw new Error("This conversation could not be opened. Reload the page to try again.");
    const session = await this.#parts.sessions.start();
    if (visit !== this.#visit)
      throw new Error("The message was not sent, because you left its chat.");
    visit.conversationId = session.conversationId;
    history.replaceState(null, "", `#c=${session.conversationId}`);
    this.#composer.moveDraft(session.conversationId);
    this.#parts.sidebar.select(session.conversationId);
    return this.#follow(visit, session);
  }

  #stop() {
    if (!this.#visit.isSending) return void this.#visit.conversation?.cancel();
    this.#visit.stopWanted = true;
    for (const attachment of this.#composer.attachments) attachment.stop();
  }

  #showState() {
    const { isLoading = false, isSending } = this.#visit;
    this.#composer.show(isSending ? "sending" : this.#transcript.activity);
    byId("welcome", HTMLElement).hidden = isLoading || !this.#transcript.isEmpty;
    byId("messages", HTMLElement).ariaBusy = String(isLoading);
  }

  /** @param {Session} session */
  #showAgent({ agentName, models = [] }) {
    this.#agentName = agentName;
    this.#composer.address(agentName);
    const picked = this.#pickedModel.get();
    this.#model.replaceChildren(
      ...models.map((name) => h("option", { value: name, selected: name === picked }, name)),
    );
    this.#model.hidden = models.length < 2;
    for (const id of ["demo", "starters"]) byId(id, HTMLElement).hidden = models[0] !== "demo";
    this.#showTitle();
  }

  /** @param {Message} message */
  #nameAfter(message) {
    this.#visit.title ??= titleFrom(message);
    this.#showTitle();
  }

  #showTitle() {
    const { conversationId, title: provisional } = this.#visit;
    const title = (conversationId && this.#parts.sidebar.titleOf(conversationId)) || provisional;
    byId("title", HTMLElement).textContent = title ?? (this.#agentName || "Chat");
    document.title = [title, this.#agentName].filter(Boolean).join(" · ") || "Chat";
  }
}

/** @param {Attachment[]} attachments @param {boolean} ofImages */
function linksOf(attachments, ofImages) {
  return attachments.flatMap(({ isImage, link }) => (link && isImage === ofImages ? [link] : []));
}
