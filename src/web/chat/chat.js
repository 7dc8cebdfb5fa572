// The open conversation: joins the connection to the transcript, the composer and the header.

import { h, iconButton } from "../shared/dom.js";
import { Composer } from "./composer.js";
import { titleFrom } from "./directory.js";
import { PlainError } from "./errors.js";
import { Renderer } from "./markdown.js";
import { OwnTurn } from "./own-turn.js";
import { Sessions } from "./sessions.js";
import { Transcript } from "./transcript.js";
import { logo, Welcome } from "./welcome.js";

/**
 * @import { Connection, Conversation, Draft, Message, Session, TurnEvent } from "../client.js"
 * @import { Attachment } from "./attachment.js"
 * @import { Written } from "./composer.js"
 * @import { Directory } from "./directory.js"
 * @import { Memory } from "./memory.js"
 * @import { Host } from "./panel.js"
 * @import { Sidebar } from "./sidebar.js"
 * @import { Ui } from "./ui.js"
 *
 * @typedef {object} Visit One stay on a conversation, so that late replies to an earlier one can be told apart.
 * @property {string} [conversationId] Absent until a new chat's first message.
 * @property {Promise<unknown>} [opening]
 * @property {Conversation} [conversation]
 * @property {OwnTurn} [ownTurn]
 * @property {string} [title]
 * @property {boolean} [isLoading]
 * @property {boolean} [isSending]
 * @property {boolean} [stopWanted]
 * @property {(value?: unknown) => void} [stopWaiting] Ends a message's wait for the conversation to open.
 * @property {boolean} [endedBadly] The last turn failed or was stopped.
 */

/** A title model answers a moment after the turn, and no event says so. */
const TITLE_WAIT_MS = 4000;

export class Chat {
  #ui;
  #parts;
  #sessions;
  #transcript;
  #composer;
  #welcome;
  #heading = h("h2", { dir: "auto" });
  #model;
  /** @type {Visit} */
  #visit = {};
  #agentName = "";
  /** What the host was last told of the conversation. */
  #told = "";

  /**
   * @param {Ui} ui
   * @param {{connection: Connection, directory: Directory, sidebar: Sidebar, host: Host, ready: Promise<void>}} parts
   */
  constructor(ui, parts) {
    this.#ui = ui;
    this.#parts = parts;
    this.#sessions = new Sessions(ui, parts.connection);
    this.#composer = new Composer(ui, {
      onSend: (written) => this.#send(written),
      onStop: () => this.#stop(),
      isCalling: () => this.#transcript.isCalling,
    });
    this.#welcome = new Welcome(ui, (text, files) => this.#composer.say(text, files));
    this.#transcript = new Transcript(ui, new Renderer(parts.connection), (turnId, draft) =>
      this.#replace(turnId, draft),
    );
    this.#transcript.element.prepend(this.#welcome.element);
    this.#model = h("select", { ariaLabel: ui.t("model"), hidden: true });
    this.#model.onchange = () => this.#pickedModel.set(this.#model.value);
    const startNew = iconButton("compose", ui.t("newChat"), () => this.open(null, { focus: true }));
    startNew.classList.add("narrow-only");
    const brand = Boolean(ui.options.logo) && logo(ui);
    this.header = h("div", { className: "top" }, parts.sidebar.menu, brand, this.#heading);
    this.header.append(this.#model, startNew);
    this.notices = h("div", { className: "bottom column" }, this.#transcript.toEnd, ui.problem);
    this.notices.append(this.#composer.element);
    this.element = h("div", { className: "main" }, this.header, this.#welcome.banner);
    this.element.append(this.#transcript.element, this.notices, ui.announcer);
    this.#composer.acceptFilesIn(this.element);
    parts.sidebar.onListed = () => this.showTitle();
  }

  get conversationId() {
    return this.#visit.conversationId ?? null;
  }

  /** @returns {Memory<string>} */
  get #pickedModel() {
    return this.#ui.memory("localStorage", "model");
  }

  /** @returns {Memory<string>} */
  get #lastOpened() {
    return this.#ui.memory("sessionStorage", "conversation");
  }

  focus() {
    return this.#composer.focus();
  }

  /**
   * Opens a conversation; a new chat for null; and for undefined, what this tab had open.
   * @param {string | null | undefined} conversationId @param {{focus?: boolean}} [options]
   */
  open(conversationId, { focus } = {}) {
    this.#visit.conversation?.close();
    /** @type {Visit} */
    const visit = { conversationId: conversationId ?? undefined };
    visit.isLoading = Boolean(conversationId);
    this.#visit = visit;
    this.#ui.clearProblem();
    this.#transcript.clear();
    this.#composer.leave();
    this.showTitle();
    this.#showState();
    if (focus) this.focus();
    visit.opening = this.#load(visit, conversationId === undefined).catch((error) => {
      visit.isLoading = false;
      this.#showState();
      if (visit === this.#visit) this.#ui.showProblem(error);
    });
  }

  /** @param {Visit} visit @param {boolean} takesLast */
  async #load(visit, takesLast) {
    // What the browser remembers belongs to a user, who is known once we are connected.
    await this.#parts.ready;
    if (visit !== this.#visit) return;
    if (takesLast) visit.conversationId = this.#lastOpened.get();
    visit.isLoading = Boolean(visit.conversationId);
    this.#enter(visit);
    this.#composer.loadDraft(visit.conversationId);
    this.#showState();
    const session = await (visit.conversationId
      ? this.#sessions.resume(visit.conversationId)
      : this.#sessions.sample());
    if (visit !== this.#visit) return;
    if (!session) return this.#leave(takesLast ? undefined : "gone");
    this.#showAgent(session);
    if (visit.conversationId) this.#follow(visit, session);
  }

  /** @param {Visit} visit */
  #enter({ conversationId }) {
    this.#lastOpened.set(conversationId);
    this.#parts.sidebar.select(conversationId);
    this.showTitle();
  }

  /** @param {Visit} visit @param {Session} session */
  #follow(visit, session) {
    const conversation = this.#parts.connection.follow(session, {
      onHistory: (messages) => {
        this.#transcript.showHistory(conversation, messages);
        visit.isLoading = false;
        if (messages[0]) this.#nameAfter(messages[0]);
        visit.ownTurn?.noteHistory(messages);
        this.#showState();
      },
      onEvent: (event) => this.#apply(visit, conversation, event),
      onDeleted: () => this.#leave("deleted"),
      onError: (error) => this.#ui.showProblem(error),
    });
    visit.conversation = conversation;
    visit.ownTurn = new OwnTurn(this.#ui, this.#parts.host.tools, conversation);
    return conversation;
  }

  /** @param {Visit} visit @param {Conversation} conversation @param {TurnEvent} event */
  #apply(visit, conversation, event) {
    const { type } = event;
    this.#transcript.apply(conversation, event);
    visit.ownTurn?.note(event);
    this.#ui.emit("event", event);
    if (type === "stream_token" || type === "stream_reasoning") return;
    visit.endedBadly = type === "cancelled" || type === "error";
    this.#showState();
    if (type === "immediate_response") {
      this.#nameAfter(event.data.message);
      this.#parts.directory.changed();
    }
    if (type === "eventual_response")
      setTimeout(() => this.#parts.sidebar.refresh(), TITLE_WAIT_MS);
  }

  /** @param {"gone" | "deleted"} [reason] */
  #leave(reason) {
    if (this.#visit.conversationId) this.#parts.directory.forget(this.#visit.conversationId);
    this.open(null);
    if (reason) this.#ui.showProblem(new PlainError(reason));
  }

  /** @param {Written} written */
  async #send(written) {
    const { text } = written;
    const visit = this.#visit;
    const unsent = this.#transcript.showUnsent(text);
    const isSent = await this.#startTurn(visit, async (session) => {
      const { connection } = this.#parts;
      await Promise.all(written.attachments.map((one) => one.upload(connection, session)));
      // The user may have removed some of them meanwhile.
      const { attachments } = written;
      const isEmpty = !text.trim() && attachments.length === 0;
      if (visit.stopWanted || isEmpty) throw new PlainError("notSent");
      if (attachments.some((one) => !one.link)) throw new PlainError("notUploaded");
      const [images, files] = [linksOf(attachments, true), linksOf(attachments, false)];
      return { message: text, images, files };
    });
    if (isSent) this.#composer.forget(written, visit.conversationId);
    else this.#composer.restore(written);
    unsent.remove();
    this.#showState();
  }

  /** Edits a turn, or regenerates it. @param {string} turnId @param {Draft} [draft] */
  async #replace(turnId, draft) {
    if (this.#visit.isSending) return false;
    const isSent = await this.#startTurn(this.#visit, async () => ({ ...draft, replaces: turnId }));
    this.#showState();
    if (isSent) this.#transcript.goToEnd();
    if (this.#ui.hasLostFocus) this.focus();
    return isSent;
  }

  /**
   * Says whether the server took the message.
   * @param {Visit} visit @param {(session: Session) => Promise<Draft & {replaces?: string}>} prepare
   */
  async #startTurn(visit, prepare) {
    Object.assign(visit, { isSending: true, stopWanted: false });
    this.#ui.clearProblem();
    this.#showState();
    try {
      const stopped = new Promise((resolve) => {
        visit.stopWaiting = resolve;
      });
      await Promise.race([visit.opening, stopped]);
      if (visit.stopWanted) throw new PlainError("notSent");
      const conversation = visit.conversation ?? (await this.#begin(visit));
      const draft = await prepare(conversation.session);
      const model = this.#model.hidden ? undefined : this.#model.value;
      await visit.ownTurn?.send({ ...draft, model, context: await this.#context() });
      if (visit.stopWanted) await conversation.cancel();
      return true;
    } catch (error) {
      visit.endedBadly = true;
      this.#ui.showProblem(error);
      return false;
    } finally {
      visit.isSending = false;
    }
  }

  async #context() {
    const ofHost = await this.#parts.host.context().catch((error) => {
      throw new PlainError("wentWrong", `The \`context\` function failed: ${error}`);
    });
    return { timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, ...ofHost };
  }

  /** @param {Visit} visit */
  async #begin(visit) {
    const session = await (visit.conversationId
      ? this.#sessions.resume(visit.conversationId)
      : this.#sessions.start());
    if (!session) throw new PlainError("gone");
    if (visit !== this.#visit) throw new PlainError("notSent");
    visit.conversationId = session.conversationId;
    this.#composer.moveDraft(session.conversationId);
    this.#enter(visit);
    return this.#follow(visit, session);
  }

  #stop() {
    if (!this.#visit.isSending) return void this.#visit.conversation?.cancel();
    this.#visit.stopWanted = true;
    this.#visit.stopWaiting?.();
    for (const attachment of this.#composer.attachments) attachment.stop();
  }

  #showState() {
    const { isLoading = false, isSending, endedBadly = false } = this.#visit;
    const activity = isSending ? "sending" : this.#transcript.activity;
    this.element.dataset.activity = activity;
    this.#welcome.element.hidden = isLoading || !this.#transcript.isEmpty;
    this.#transcript.isLoading = isLoading;
    this.#composer.show(activity, this.#transcript.warning, endedBadly);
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
    this.#welcome.showDemo(models[0] === "demo");
    this.showTitle();
  }

  /** Only the first message names a conversation. @param {Message} message */
  #nameAfter(message) {
    if (this.#visit.conversation?.hasOlder) return;
    this.#visit.title ??= titleFrom(message);
    this.showTitle();
  }

  showTitle() {
    const { conversationId = null, title: provisional = "" } = this.#visit;
    const title = (conversationId && this.#parts.sidebar.titleOf(conversationId)) || provisional;
    const agentName = this.#agentName;
    this.#heading.textContent = this.#ui.heading || title || agentName || this.#ui.t("chat");
    const detail = { conversationId, title, agentName };
    if (JSON.stringify(detail) === this.#told) return;
    this.#told = JSON.stringify(detail);
    this.#ui.emit("conversation", detail);
  }
}

/** @param {Attachment[]} attachments @param {boolean} ofImages */
function linksOf(attachments, ofImages) {
  return attachments.flatMap(({ isImage, link }) => (link && isImage === ofImages ? [link] : []));
}
