// One answer, built from live events or from history: reasoning, text and tool calls in their order, then what came with it.

import { announce, copyButton, h, icon, note, outwardLink } from "./dom.js";
import { fileList, sentFiles, webAddress } from "./files.js";
import { approvalCard, formCard } from "./forms.js";
import { MarkdownView } from "./markdown.js";
import { ToolCallView } from "./tool-call.js";

/**
 * @import { Conversation, Extras, Message, TurnEvent } from "../client.js"
 * @import { Renderer } from "./markdown.js"
 */

const STOP_NOTES = {
  length: "The answer was cut short at the model's length limit.",
  refused: "The model declined to go on.",
};
const ANNOUNCED_CHARS = 1000;

export class AnswerView {
  element = h("article", { className: "answer", ariaLabel: "Answer" });
  /** @type {"running" | "waiting" | "ended"} */
  state = "running";
  #renderer;
  /** @type {MarkdownView[]} */
  #texts = [];
  /** @type {Map<string, ToolCallView>} */
  #calls = new Map();
  /** What the current model step has shown so far. @type {{text?: MarkdownView, reasoning?: ReasoningView}} */
  #step = {};

  /** @param {Renderer} renderer */
  constructor(renderer) {
    this.#renderer = renderer;
    this.#enter("running");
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
        if (call.resolution) view.resolve(call.resolution);
        view.end(call);
      }
    }
    const stopped = message.outcome === "cancelled" ? note("Stopped") : undefined;
    this.#end(message, message.error ? note(message.error.message, "bad") : stopped);
  }

  /** @param {TurnEvent} event @param {Conversation} conversation */
  apply(event, conversation) {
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
        if (toolCall) this.#call(toolCall.callId, toolCall.name, toolCall.arguments);
        if (toolResult) this.#calls.get(toolResult.callId)?.end(toolResult);
        return;
      }
      case "write_confirmation_required": {
        const call = event.data.data;
        return this.#ask(
          this.#call(call.callId, call.toolId, call.arguments),
          approvalCard(conversation, call),
        );
      }
      case "interaction_required": {
        const form = event.data.data;
        return this.#ask(
          this.#call(form.callId, `request_${form.kind}`, form.arguments),
          formCard(conversation, form),
        );
      }
      case "tool_progress":
        return this.#calls.get(event.data.callId)?.showProgress(event.data.message);
      case "pause_resolved":
        this.#calls.get(event.data.callId)?.resolve(event.data);
        return this.#enter("running");
      case "eventual_response": {
        const { stopReason, responseParts } = event.data.data.response;
        announce(`Answer: ${responseParts.join(" ").slice(0, ANNOUNCED_CHARS)}`);
        return this.#end(event.data.data, stopReason && note(STOP_NOTES[stopReason]));
      }
      case "cancelled":
        announce("Stopped");
        return this.#end({}, note("Stopped"));
      case "error":
        announce(event.error.message);
        return this.#end({}, note(event.error.message, "bad"));
    }
  }

  /** @param {AnswerView["state"]} state */
  #enter(state) {
    this.state = state;
    this.element.dataset.state = state;
    this.element.ariaBusy = String(state === "running");
  }

  #text() {
    if (!this.#step.text) {
      this.#step.text = new MarkdownView(this.#renderer);
      this.#texts.push(this.#step.text);
      this.element.append(this.#step.text.element);
    }
    return this.#step.text;
  }

  #reasoning() {
    if (!this.#step.reasoning) {
      this.#step.reasoning = new ReasoningView();
      this.element.insertBefore(this.#step.reasoning.element, this.#step.text?.element ?? null);
    }
    return this.#step.reasoning;
  }

  /** An id is unique only within its step, so one whose call is over names a new call. @param {string} id @param {string} name @param {string} json */
  #call(id, name, json) {
    this.#endStep();
    const known = this.#calls.get(id);
    if (known && !known.isOver) return known;
    const call = new ToolCallView(name, json);
    this.#calls.set(id, call);
    this.element.append(call.element);
    return call;
  }

  /** @param {ToolCallView} call @param {HTMLElement} card */
  #ask(call, card) {
    call.ask(card);
    this.#enter("waiting");
    announce(`Waiting for you: ${card.ariaLabel}`);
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

  /** @param {Extras} extras @param {HTMLElement} [remark] */
  #end({ directive, citations = [], usage }, remark) {
    this.#endStep();
    for (const call of this.#calls.values()) call.stop();
    const source = () => this.#texts.map(({ text }) => text).join("\n\n");
    const foot = h(
      "footer",
      {},
      this.#texts.length > 0 && copyButton("Copy answer", source),
      usage && usageLine(usage),
    );
    const parts = [
      fileList(sentFiles(directive)),
      citations.length > 0 && sourceList(citations),
      remark,
      foot,
    ];
    this.element.append(...parts.filter((part) => part instanceof Node));
    this.#enter("ended");
  }
}

class ReasoningView {
  #title = h("span", { className: "thinking" }, "Thinking…");
  #text = new Text();
  element = h(
    "details",
    { className: "fold reasoning" },
    h("summary", {}, this.#title, icon("chevron")),
    h("div", { className: "fold-body", dir: "auto" }, this.#text),
  );

  /** @param {string} more */
  append(more) {
    this.#text.appendData(more);
  }

  finish() {
    if (this.#title.className)
      Object.assign(this.#title, { className: "", textContent: "Reasoning" });
  }
}

/** @param {NonNullable<Extras["usage"]>} usage */
function usageLine({ promptTokens, completionTokens, costUsd }) {
  const dollars = costUsd?.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    maximumSignificantDigits: 2,
  });
  const tokens = `${promptTokens.toLocaleString()} tokens in · ${completionTokens.toLocaleString()} out`;
  return h("span", {}, tokens, dollars && ` · ${dollars}`);
}

/** @param {NonNullable<Extras["citations"]>} citations */
function sourceList(citations) {
  const items = citations.map(({ title, snippet, url }) => {
    const href = webAddress(url)?.href;
    return h(
      "li",
      {},
      h("strong", {}, href ? outwardLink(href, title) : title),
      h("p", {}, snippet),
    );
  });
  const summary = h(
    "summary",
    {},
    citations.length === 1 ? "1 source" : `${citations.length} sources`,
    icon("chevron"),
  );
  return h(
    "details",
    { className: "fold sources" },
    summary,
    h("ol", { className: "fold-body" }, ...items),
  );
}
