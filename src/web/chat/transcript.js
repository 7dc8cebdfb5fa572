// The messages of the open conversation, and the scrolling that follows them.

import { button, h, iconButton } from "../shared/dom.js";
import { AnswerView } from "./answer.js";
import { unsentMessage, userMessage } from "./user-message.js";

/**
 * @import { Conversation, Message, TurnEvent } from "../client.js"
 * @import { Renderer } from "./markdown.js"
 * @import { Ui } from "./ui.js"
 * @import { Replace } from "./user-message.js"
 */

const NEAR_END_PX = 40;
/** How long history waits for its Markdown before it shows without. */
const DRAW_PATIENCE_MS = 400;

export class Transcript {
  #ui;
  #renderer;
  #replace;
  #scroller = h("div", { className: "scroller" });
  element = this.#scroller;
  #list;
  #older;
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

  /** @param {Ui} ui @param {Renderer} renderer @param {Replace} replace */
  constructor(ui, renderer, replace) {
    this.#ui = ui;
    this.#renderer = renderer;
    this.#replace = replace;
    // A live log would read out each token. Answers are announced when they are whole.
    this.#list = h("div", { className: "messages", role: "log", ariaLive: "off" });
    this.#list.ariaLabel = ui.t("messages");
    this.#list.dataset.loading = ui.t("loading");
    this.#older = button(ui.t("earlier"), () => this.#showOlder(), "quiet older");
    this.toEnd = iconButton("down", ui.t("latest"), () => this.goToEnd());
    this.toEnd.classList.add("to-end");
    this.#scroller.append(h("div", { className: "column" }, this.#older, this.#list));
    let lastTop = 0;
    this.#scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
      const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      // Growing content also leaves us short of the end, but only the user scrolls up.
      if (atEnd || scrollTop < lastTop) this.#followsEnd = atEnd;
      lastTop = scrollTop;
      this.toEnd.hidden = this.#followsEnd;
    };
    const sizes = new ResizeObserver(() => this.#followsEnd && this.goToEnd());
    sizes.observe(this.#list);
    sizes.observe(this.#scroller);
  }

  get #latestRunning() {
    return [...this.#running.values()].at(-1);
  }

  get activity() {
    return this.#latestRunning?.state ?? "ended";
  }

  get isCalling() {
    return this.#latestRunning?.isCalling ?? false;
  }

  /** What a new message would do to the question that waits. */
  get warning() {
    const key = this.#latestRunning?.warning;
    return key ? this.#ui.t(key) : "";
  }

  /** @param {boolean} isLoading */
  set isLoading(isLoading) {
    this.#list.ariaBusy = String(isLoading);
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
    this.goToEnd();
  }

  /** @param {Conversation} conversation @param {Message[]} messages */
  async showHistory(conversation, messages) {
    const unsent = this.#list.querySelectorAll(".unsent");
    this.clear();
    this.#conversation = conversation;
    const { elements, drawn } = this.#build(conversation, messages);
    this.#list.append(...elements, ...unsent);
    this.#list.classList.toggle("drawing", messages.length > 0);
    await drawn;
    this.#list.classList.remove("drawing");
    this.#offerOlder();
  }

  /** Shows a message that the server has yet to take, until the caller removes it. @param {string} text */
  showUnsent(text) {
    const element = unsentMessage(this.#ui, text);
    this.#list.append(element);
    this.goToEnd();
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
      answer = this.#answer(conversation, event.turnId);
      this.#running.set(event.turnId, answer);
      this.#add(answer.element);
    }
    answer.apply(event);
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

  /** @param {Conversation} conversation @param {Message[]} messages */
  #build(conversation, messages) {
    /** @type {Promise<unknown>[]} */
    const drawings = [];
    const elements = messages.map((message) => {
      if (message.direction === "inbound") return this.#userMessage(message);
      const answer = this.#answer(conversation, message.turnId);
      answer.fill(message);
      drawings.push(answer.drawn);
      return answer.element;
    });
    const patience = new Promise((resolve) => setTimeout(resolve, DRAW_PATIENCE_MS));
    return { elements, drawn: Promise.race([Promise.all(drawings), patience]) };
  }

  /** @param {Message} message */
  #userMessage(message) {
    const element = userMessage(this.#ui, message, this.#replace);
    this.#asked.set(message.turnId, element);
    return element;
  }

  /** @param {Conversation} conversation @param {string} turnId */
  #answer(conversation, turnId) {
    const regenerate = () => void this.#replace(turnId);
    return new AnswerView(this.#ui, { renderer: this.#renderer, conversation, turnId, regenerate });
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
      const { elements, drawn } = this.#build(conversation, await conversation.older());
      await drawn;
      if (!anchor.isConnected) return;
      const { top } = anchor.getBoundingClientRect();
      this.#list.prepend(...elements);
      this.#offerOlder();
      this.#scroller.scrollBy(0, anchor.getBoundingClientRect().top - top);
    } catch (error) {
      this.#older.disabled = false;
      this.#ui.showProblem(error);
    }
  }

  goToEnd() {
    this.#followsEnd = true;
    this.toEnd.hidden = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
  }
}
