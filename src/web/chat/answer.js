// One answer, built from live events or from history: reasoning, text and tool calls in their order, then what came with it.

import { button, h, iconButton, note, outwardLink } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { copyButton } from "./copy.js";
import { explain } from "./errors.js";
import { feedbackControls } from "./feedback.js";
import { fileList, sentFiles, webAddress } from "./files.js";
import { approvalCard, formCard } from "./forms.js";
import { MarkdownView } from "./markdown.js";
import { ToolCallView } from "./tool-call.js";

/**
 * @import { Conversation, Extras, Failure, Message, TurnEvent } from "../client.js"
 * @import { Renderer } from "./markdown.js"
 * @import { StringKey } from "./strings/english.js"
 * @import { Ui } from "./ui.js"
 * @typedef {{renderer: Renderer, conversation: Conversation, turnId: string, regenerate(): void}} AnswerParts
 */

const STOP_NOTES = /** @type {const} */ ({ length: "cutShort", refused: "refused" });
const ANNOUNCED_CHARS = 1000;
/** What a screen reader would spell out: the targets of links, and Markdown's marks. */
const MARKS = /\]\([^)]*\)|[*#`|[]|-{3,}/g;

export class AnswerView {
  /** @type {"running" | "waiting" | "ended"} */
  state = "running";
  /** What a new message would do to the question that waits. @type {StringKey | undefined} */
  warning;
  #ui;
  #parts;
  /** @type {MarkdownView[]} */
  #texts = [];
  /** @type {Map<string, ToolCallView>} */
  #calls = new Map();
  /** What the current model step has shown so far. @type {{text?: MarkdownView, reasoning?: ReasoningView}} */
  #step = {};

  /** @param {Ui} ui @param {AnswerParts} parts */
  constructor(ui, parts) {
    this.#ui = ui;
    this.#parts = parts;
    this.element = h("article", { className: "answer", ariaLabel: ui.t("answer"), tabIndex: -1 });
    this.#enter("running");
  }

  /** Whether a tool is at work, whose outcome a stop would leave unknown. */
  get isCalling() {
    return [...this.#calls.values()].some((call) => !call.isOver);
  }

  get drawn() {
    return Promise.all(this.#texts.map((text) => text.drawn));
  }

  /** @param {Message} message */
  fill(message) {
    for (const { reasoning, text, toolCalls = [] } of message.steps ?? []) {
      if (reasoning) this.#reasoning().append(reasoning);
      if (text) this.#text().finish(text);
      this.#step.text = undefined;
      this.#endStep();
      for (const call of toolCalls) {
        const view = this.#call(call.callId, call.name, call.arguments);
        view.entitle(call.title);
        if (call.resolution) view.resolve(call.resolution);
        view.end(call);
      }
    }
    const { outcome, stopReason } = message;
    const why = outcome === "cancelled" ? "stopped" : stopReason && STOP_NOTES[stopReason];
    const stopped = why && note(this.#ui.t(why));
    this.#end(message, message.error ? this.#failure(message.error) : stopped);
  }

  /** @param {TurnEvent} event */
  apply(event) {
    const [ui, { conversation }] = [this.#ui, this.#parts];
    switch (event.type) {
      case "stream_reasoning":
        return this.#reasoning().append(event.token);
      case "stream_token":
        this.#step.reasoning?.finish();
        return this.#text().append(event.token);
      case "stream_reset":
        return this.#discardStep();
      case "stream_chunk": {
        const { toolCall, toolResult } = event.data.state.rawResponse;
        if (toolCall)
          this.#call(toolCall.callId, toolCall.name, toolCall.arguments).entitle(toolCall.title);
        if (toolResult) this.#calls.get(toolResult.callId)?.end(toolResult);
        return;
      }
      case "write_confirmation_required": {
        const call = event.data.data;
        this.warning = call.approver ? "sendingWithdraws" : "sendingDenies";
        return this.#ask(
          this.#call(call.callId, call.toolId, call.arguments),
          approvalCard(ui, conversation, call),
        );
      }
      case "interaction_required": {
        const form = event.data.data;
        this.warning = "sendingSkips";
        return this.#ask(
          this.#call(form.callId, `request_${form.kind}`, form.arguments),
          formCard(ui, conversation, form),
        );
      }
      case "tool_progress":
        return this.#calls.get(event.data.callId)?.showProgress(event.data.message);
      case "pause_resolved":
        this.#calls.get(event.data.callId)?.resolve(event.data);
        return this.#enter("running");
      case "eventual_response": {
        const { stopReason, responseParts } = event.data.data.response;
        const spoken = responseParts.join(" ").slice(0, ANNOUNCED_CHARS).replace(MARKS, "");
        ui.announce(`${ui.t("answer")}: ${spoken}`);
        return this.#end(event.data.data, stopReason && note(ui.t(STOP_NOTES[stopReason])));
      }
      case "cancelled":
        ui.announce(ui.t("stopped"));
        return this.#end({}, note(ui.t("stopped")));
      case "error": {
        const failure = this.#failure(event.error);
        ui.announce(failure.firstChild?.textContent ?? "");
        return this.#end({}, failure);
      }
    }
  }

  /** @param {Failure} error */
  #failure(error) {
    const retry = button(this.#ui.t("retry"), this.#parts.regenerate, "again");
    return h("div", { className: "failure" }, note(explain(this.#ui, error), "bad"), retry);
  }

  /** @param {AnswerView["state"]} state */
  #enter(state) {
    this.state = state;
    this.element.dataset.state = state;
    this.element.ariaBusy = String(state === "running");
  }

  #text() {
    if (!this.#step.text) {
      this.#step.text = new MarkdownView(this.#ui, this.#parts.renderer);
      this.#texts.push(this.#step.text);
      this.element.append(this.#step.text.element);
    }
    return this.#step.text;
  }

  #reasoning() {
    if (!this.#step.reasoning) {
      this.#step.reasoning = new ReasoningView(this.#ui);
      this.element.insertBefore(this.#step.reasoning.element, this.#step.text?.element ?? null);
    }
    return this.#step.reasoning;
  }

  /** An id may come again after a summary, so one whose call is over names a new call. @param {string} id @param {string} name @param {string} json */
  #call(id, name, json) {
    this.#endStep();
    const known = this.#calls.get(id);
    if (known && !known.isOver) return known;
    const call = new ToolCallView(this.#ui, name, json);
    this.#calls.set(id, call);
    this.element.append(call.element);
    return call;
  }

  /** @param {ToolCallView} call @param {HTMLElement} card */
  #ask(call, card) {
    call.ask(card);
    this.#enter("waiting");
    this.#ui.announce(this.#ui.t("waitingForYou", { question: card.ariaLabel ?? "" }));
  }

  #endStep() {
    this.#step.text?.finish();
    this.#step.reasoning?.finish();
    this.#step = {};
  }

  #discardStep() {
    const { text, reasoning } = this.#step;
    text?.element.remove();
    reasoning?.element.remove();
    this.#texts = this.#texts.filter((kept) => kept !== text);
    this.#step = {};
  }

  /** @param {Extras & Pick<Message, "feedback">} extras @param {HTMLElement} [remark] */
  #end({ directive, citations = [], feedback }, remark) {
    const [ui, { conversation, turnId, regenerate }] = [this.#ui, this.#parts];
    this.#endStep();
    for (const call of this.#calls.values()) call.stop();
    const source = () => this.#texts.map(({ text }) => text).join("\n\n");
    const { thumbs, followUp } = feedbackControls(ui, feedback?.rating ?? null, (rating, comment) =>
      conversation.rate(turnId, rating, comment || undefined),
    );
    const again = iconButton("refresh", ui.t("regenerate"), regenerate);
    again.classList.add("again");
    const copy = this.#texts.length > 0 && copyButton(ui, ui.t("copyAnswer"), source);
    const parts = [
      fileList(ui, sentFiles(directive)),
      citations.length > 0 && sourceList(ui, citations),
      remark,
      !remark?.matches(".failure") && h("footer", {}, copy, ...thumbs, again, followUp),
    ];
    this.element.append(...parts.filter((part) => part instanceof Node));
    this.#enter("ended");
  }
}

class ReasoningView {
  #ui;
  #title;
  #text = new Text();

  /** @param {Ui} ui */
  constructor(ui) {
    this.#ui = ui;
    this.#title = h("span", { className: "thinking" }, ui.t("thinking"));
    this.element = h(
      "details",
      { className: "fold reasoning" },
      h("summary", {}, this.#title, icon("chevron")),
      h("div", { className: "fold-body", dir: "auto" }, this.#text),
    );
  }

  /** @param {string} more */
  append(more) {
    this.#text.appendData(more);
  }

  finish() {
    if (this.#title.className)
      Object.assign(this.#title, { className: "", textContent: this.#ui.t("reasoning") });
  }
}

/** @param {Ui} ui @param {NonNullable<Extras["citations"]>} citations */
function sourceList(ui, citations) {
  const items = citations.map(({ title, snippet, url }) => {
    const href = webAddress(url)?.href;
    return h(
      "li",
      {},
      h("strong", {}, href ? outwardLink(href, title) : title),
      h("p", {}, snippet),
    );
  });
  const summary = h("summary", {}, ui.t("sources", { count: citations.length }), icon("chevron"));
  return h(
    "details",
    { className: "fold sources" },
    summary,
    h("ol", { className: "fold-body" }, ...items),
  );
}
