// The messages of the open conversation, and the scrolling that follows them.

import { AnswerView } from "./answer.js";
import { byId, h, note, showProblem } from "./dom.js";
import { fileList } from "./files.js";

/**
 * @import { Conversation, Message, TurnEvent } from "../client.js"
 * @import { Renderer } from "./markdown.js"
 */

const NEAR_END_PX = 40;
/** How long history waits for its Markdown before it shows without. */
const DRAW_PATIENCE_MS = 400;

export class Transcript {
  #renderer;
  #scroller = byId("scroller", HTMLElement);
  #list = byId("messages", HTMLElement);
  #older = byId("older", HTMLButtonElement);
  #toEnd = byId("to-end", HTMLButtonElement);
  /** @type {Conversation | undefined} */
  #conversation;
  /** The user message of each turn that is shown. @type {Map<string, HTMLElement>} */
  #asked = new Map();
  /** @type {Map<string, AnswerView>} */
  #running = new Map();
  #followsEnd = true;
  #olderIsNear = new IntersectionObserver(
    (seen) => seen.at(-1)?.isIntersecting && this.#showOlder(),
    {
      root: this.#scroller,
      rootMargin: "600px",
    },
  );

  /** @param {Renderer} renderer */
  constructor(renderer) {
    this.#renderer = renderer;
    this.#older.onclick = () => this.#showOlder();
    this.#toEnd.onclick = () => this.#goToEnd();
    let lastTop = 0;
    this.#scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
      const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      // Growing content also leaves us short of the end, but only the user scrolls up.
      if (atEnd || scrollTop < lastTop) this.#followsEnd = atEnd;
      lastTop = scrollTop;
      this.#toEnd.hidden = this.#followsEnd;
    };
    const sizes = new ResizeObserver(() => this.#followsEnd && this.#goToEnd());
    sizes.observe(this.#list);
    sizes.observe(this.#scroller);
  }

  get activity() {
    return [...this.#running.values()].at(-1)?.state ?? "ended";
  }

  get isEmpty() {
    return !this.#list.hasChildNodes();
  }

  clear() {
    this.#conversation = undefined;
    this.#asked.clear();
    this.#running.clear();
    this.#list.replaceChildren();
    this.#offerOlder();
    this.#goToEnd();
  }

  /** @param {Conversation} conversation @param {Message[]} messages */
  async showHistory(conversation, messages) {
    const unsent = this.#list.querySelectorAll(".unsent");
    this.clear();
    this.#conversation = conversation;
    const { elements, drawn } = this.#build(messages);
    this.#list.append(...elements, ...unsent);
    this.#list.classList.toggle("drawing", messages.length > 0);
    await drawn;
    this.#list.classList.remove("drawing");
    this.#offerOlder();
  }

  /** Shows a message that the server has yet to take, until the caller removes it. @param {string} text */
  showUnsent(text) {
    const element = h(
      "article",
      { className: "from-user unsent" },
      bubble(text),
      h("small", {}, "Sending…"),
    );
    this.#list.append(element);
    this.#goToEnd();
    return element;
  }

  /** @param {Conversation} conversation @param {TurnEvent} event */
  apply(conversation, event) {
    if (event.type === "immediate_response" && !this.#asked.has(event.turnId)) {
      const { message } = event.data;
      if (message.replaces) this.#removeFrom(message.replaces);
      this.#add(this.#userMessage(message));
    }
    let answer = this.#running.get(event.turnId);
    if (!answer) {
      answer = new AnswerView(this.#renderer);
      this.#running.set(event.turnId, answer);
      this.#add(answer.element);
    }
    answer.apply(event, conversation);
    if (answer.state === "ended") this.#running.delete(event.turnId);
  }

  /** A turn that is not shown lies before all that are. @param {string} turnId */
  #removeFrom(turnId) {
    const shown = [...this.#list.querySelectorAll(":scope > :not(.unsent)")];
    const first = this.#asked.get(turnId);
    for (const element of shown.slice(first ? shown.indexOf(first) : 0)) element.remove();
  }

  /** @param {HTMLElement} element */
  #add(element) {
    this.#list.insertBefore(element, this.#list.querySelector(":scope > .unsent"));
  }

  /** @param {Message[]} messages */
  #build(messages) {
    /** @type {Promise<unknown>[]} */
    const drawings = [];
    const elements = messages.map((message) => {
      if (message.direction === "inbound") return this.#userMessage(message);
      const answer = new AnswerView(this.#renderer);
      answer.fill(message);
      drawings.push(answer.drawn);
      return answer.element;
    });
    const patience = new Promise((resolve) => setTimeout(resolve, DRAW_PATIENCE_MS));
    return { elements, drawn: Promise.race([Promise.all(drawings), patience]) };
  }

  /** @param {Message} message */
  #userMessage({ turnId, content, images = [], files = [], skipped = [] }) {
    const skips = skipped.map(({ field, reason }) =>
      note(`${field === "images" ? "An image" : "A file"} was skipped: ${reason}`, "bad"),
    );
    const element = h(
      "article",
      { className: "from-user", ariaLabel: "You" },
      fileList([...images, ...files]),
      bubble(content.text),
      ...skips,
    );
    this.#asked.set(turnId, element);
    return element;
  }

  #offerOlder() {
    this.#older.hidden = !this.#conversation?.hasOlder;
    this.#older.disabled = false;
    // Observing anew reports at once, should the button still be in reach.
    this.#olderIsNear.disconnect();
    if (!this.#older.hidden) this.#olderIsNear.observe(this.#older);
  }

  async #showOlder() {
    const [conversation, anchor] = [this.#conversation, this.#list.firstElementChild];
    if (!conversation || !anchor || this.#older.disabled) return;
    this.#older.disabled = true;
    try {
      const { elements, drawn } = this.#build(await conversation.older());
      await drawn;
      if (!anchor.isConnected) return;
      const { top } = anchor.getBoundingClientRect();
      this.#list.prepend(...elements);
      this.#offerOlder();
      this.#scroller.scrollBy(0, anchor.getBoundingClientRect().top - top);
    } catch (error) {
      this.#older.disabled = false;
      showProblem(error);
    }
  }

  #goToEnd() {
    this.#followsEnd = true;
    this.#toEnd.hidden = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }
}

/** @param {string} text */
function bubble(text) {
  return text.trim() !== "" && h("div", { className: "bubble", dir: "auto" }, text);
}
