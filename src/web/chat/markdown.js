// Shows Markdown that the server has rendered and sanitized. Of a growing text, only the last block is sent again.

import { h } from "../shared/dom.js";
import { blocksOf } from "./html.js";

/**
 * @import { Connection } from "../client.js"
 * @import { Ui } from "./ui.js"
 * @typedef {{settled: string, settledLength: number, open: string, inCode: boolean}} Rendered
 */

const BATCH_TEXTS = 100;
const BATCH_CHARS = 150_000;
const SHORTEST_PAUSE_MS = 50;
/** A long block is sent less often, which bounds the traffic whatever its size. */
const CHARS_PER_MS = 100;
const RETRY_MS = 2000;
const FENCE = /^\s*(```|~~~)/m;

/** Joins the texts that are asked for at one moment into one request. */
export class Renderer {
  #connection;
  /** @type {{text: string, reply: PromiseWithResolvers<Rendered | undefined>}[]} */
  #queue = [];

  /** @param {Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** Gives nothing for a text that the server will never take, and fails if it may later. @param {string} text */
  render(text) {
    /** @type {PromiseWithResolvers<Rendered | undefined>} */
    const reply = Promise.withResolvers();
    if (this.#queue.push({ text: text.toWellFormed(), reply }) === 1)
      queueMicrotask(() => this.#flush());
    return reply.promise;
  }

  #flush() {
    while (this.#queue.length) {
      let chars = 0;
      const tooMuch = this.#queue.findIndex(({ text }, index) => {
        chars += text.length;
        return index === BATCH_TEXTS || (index > 0 && chars > BATCH_CHARS);
      });
      const batch = this.#queue.splice(0, tooMuch < 0 ? Infinity : tooMuch);
      const all = this.#post(batch.map(({ text }) => text));
      for (const [index, { reply }] of batch.entries())
        reply.resolve(all.then((rendered) => rendered[index]));
    }
  }

  /** @param {string[]} texts @returns {Promise<Rendered[]>} */
  async #post(texts) {
    if (this.#connection.status !== "open") throw new Error("offline");
    const response = await this.#connection.fetch("v1/markdown", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ texts }),
      signal: AbortSignal.timeout(15_000),
    });
    if (response.status === 400 || response.status === 413) return [];
    if (!response.ok) throw new Error(response.statusText);
    return (await response.json()).rendered;
  }
}

export class MarkdownView {
  element = h("div", { className: "markdown", dir: "auto" });
  text = "";
  /** Settles once the text has first been drawn, in whatever form. */
  drawn = Promise.resolve();
  #ui;
  #renderer;
  #settledLength = 0;
  #settledNodes = 0;
  #shownLength = 0;
  /** The code block that new text goes straight into. @type {Element | null | undefined} */
  #openCode;
  #complete = false;
  #busy = false;

  /** @param {Ui} ui @param {Renderer} renderer */
  constructor(ui, renderer) {
    this.#ui = ui;
    this.#renderer = renderer;
  }

  /** @param {string} more */
  append(more) {
    this.text += more;
    this.#update();
  }

  /** Renders the whole once more, since a late link definition can change an early block. @param {string} [rest] */
  finish(rest = "") {
    this.#complete = true;
    this.append(rest);
  }

  async #update() {
    if (this.#busy) return;
    this.#busy = true;
    let finished = false;
    while (!finished && (this.#complete || this.#shownLength < this.text.length)) {
      const whole = this.#complete;
      let pause = SHORTEST_PAUSE_MS;
      if (whole || !this.#extendCode()) {
        const attempt = this.#draw(whole);
        this.drawn = attempt.then(() => {});
        const succeeded = await attempt;
        finished = whole && succeeded;
        pause = succeeded
          ? Math.max(pause, (this.text.length - this.#settledLength) / CHARS_PER_MS)
          : RETRY_MS;
      }
      if (finished) break;
      await new Promise((resolve) => setTimeout(resolve, pause));
      if (pause === RETRY_MS && !this.element.isConnected) break;
    }
    this.#busy = false;
  }

  #extendCode() {
    const lineStart = this.text.lastIndexOf("\n", this.#shownLength - 1) + 1;
    if (!this.#openCode || FENCE.test(this.text.slice(lineStart))) return false;
    this.#openCode.append(this.text.slice(this.#shownLength));
    this.#shownLength = this.text.length;
    return true;
  }

  /** Says whether the server answered. Until it does, the text shows as it is. @param {boolean} whole */
  async #draw(whole) {
    const [start, end] = [whole ? 0 : this.#settledLength, this.text.length];
    const rendered = await this.#renderer.render(this.text.slice(start)).catch(() => null);
    this.#openCode = undefined;
    if (!rendered) {
      const plain = h("p", { className: "plain" }, this.text.slice(this.#settledLength));
      if (this.#shownLength < end) patch(this.element, [plain], this.#settledNodes);
      if (rendered === undefined) this.#shownLength = end;
      return rendered === undefined;
    }
    const [settled, kept] = [blocksOf(this.#ui, rendered.settled), whole ? 0 : this.#settledNodes];
    patch(this.element, [...settled, ...blocksOf(this.#ui, rendered.open)], kept);
    this.#settledNodes = kept + settled.length;
    this.#settledLength = start + rendered.settledLength;
    this.#shownLength = end;
    if (rendered.inCode) this.#openCode = this.element.lastElementChild?.querySelector("code");
    return true;
  }
}

/**
 * Makes the children from `start` on equal `fresh`. What is unchanged stays, with its selection and scroll position.
 * @param {Node} parent @param {Node[]} fresh @param {number} start
 */
function patch(parent, fresh, start) {
  /** @type {ChildNode | null} */
  let old = parent.childNodes[start] ?? null;
  for (const node of fresh) {
    const next = old?.nextSibling ?? null;
    if (!old) parent.appendChild(node);
    else if (!old.isEqualNode(node)) morph(old, node);
    old = next;
  }
  while (old?.nextSibling) old.nextSibling.remove();
  old?.remove();
}

/** @param {ChildNode} old @param {Node} fresh */
function morph(old, fresh) {
  if (old instanceof Text && fresh instanceof Text && fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.length));
  } else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode())) {
    patch(old, [...fresh.childNodes], 0);
  } else {
    old.replaceWith(fresh);
  }
}
