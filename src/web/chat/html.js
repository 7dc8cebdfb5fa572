// Turns the HTML of `POST /v1/markdown` into nodes, by hand. A host that requires Trusted Types
// closes the browser's own parsers to us, and one that forbids inline styles would break formulas.

import { h, outwardLink } from "../shared/dom.js";
import { copyButton } from "./copy.js";

/** @import { Ui } from "./ui.js" */

const MATHML = "http://www.w3.org/1998/Math/MathML";
const TAG_OR_TEXT = /<(\/?)(\w+)([^>]*)>|[^<]+/g;
const ATTRIBUTE = /([\w-]+)="([^"]*)"/g;
const HTML_TAG =
  /^(a|b|blockquote|br|code|del|em|h\d|hr|i|input|li|ol|p|pre|s|span|strong|table|tbody|td|th|thead|tr|u|ul)$/;
const MATH_TAG = /^m(?!a|et|enu)|^math$/;
const EMPTY_TAG = /^(br|hr|input)$/;
const HTML_ATTRIBUTE = /^(align|checked|data-language|disabled|href|start|title|type)$/;
const UNSAFE_MATH_ATTRIBUTE = /^(on|href|id$)/;
const SAFE_ADDRESS = /^(https?:|mailto:|[/#?])/i;
const DEEPEST = 100;
/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"' };
/** A closing bracket belongs to a link only if the link has opened it. */
const BARE_LINK = /(https?:\/\/[^\s<>"]*(?:[^\s<>".,;:!?'()[\]]|(?<=\([^\s<>"()]*)\)))/;
/** 2026-01-15, 15 January 2026, 15. Jan. 2026, 15 de enero de 2026 and January 15, 2026. */
const DATE =
  /(\b\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b|\b\d\d?\.?[ -](?:de )?\p{L}{3,10}\.?[ -](?:de )?\d{4}\b|\b\p{Lu}\p{L}{2,8}\.? \d\d?,? \d{4}\b)/u;
/** A cell up to this long stays on one line. */
const SHORT_CELL_CHARS = 20;

/** The top-level blocks, with what the chat adds to them. @param {Ui} ui @param {string} html */
export function blocksOf(ui, html) {
  const blocks = parse(html);
  wrapMatches(blocks, BARE_LINK, (address) => outwardLink(address, address));
  for (const link of blocks.querySelectorAll("a")) {
    const leaves = link.origin !== location.origin;
    Object.assign(link, leaves ? { target: "_blank", rel: "noopener noreferrer" } : { target: "" });
  }
  for (const cell of blocks.querySelectorAll("td")) {
    cell.className = cell.textContent.length > SHORT_CELL_CHARS ? "long" : "unbroken";
    if (cell.className === "long")
      wrapMatches(cell, DATE, (date) => h("span", { className: "unbroken" }, date));
  }
  for (const table of blocks.querySelectorAll("table")) {
    const frame = h("div", { className: "table", tabIndex: 0, role: "group" });
    frame.ariaLabel = ui.t("table");
    table.replaceWith(frame);
    frame.append(table);
  }
  for (const pre of blocks.querySelectorAll("pre")) {
    const frame = h("div", { className: "code", dir: "ltr" });
    const code = () => frame.querySelector("pre")?.textContent.replace(/\n$/, "") ?? "";
    const language = h("span", {}, pre.querySelector("code")?.dataset.language);
    const copy = copyButton(ui, ui.t("copyCode"), code);
    pre.replaceWith(frame);
    frame.append(h("div", { className: "code-head" }, language, copy), pre);
  }
  return [...blocks.children];
}

/** The server escapes all text and closes every tag. Only known tags and attributes are made. @param {string} html */
function parse(html) {
  const root = h("div");
  /** @type {Element[]} */
  const open = [root];
  for (const [whole, isEnd, tag, attributes = ""] of html.matchAll(TAG_OR_TEXT)) {
    const parent = open[Math.min(open.length - 1, DEEPEST)] ?? root;
    if (!tag) parent.append(decode(whole));
    else if (isEnd) open.splice(Math.max(open.length - 1, 1));
    else {
      const element = parent.appendChild(elementOf(tag, attributes));
      if (!EMPTY_TAG.test(tag) && !attributes.endsWith("/")) open.push(element);
    }
  }
  return root;
}

/** @param {string} tag @param {string} attributes */
function elementOf(tag, attributes) {
  const isMath = MATH_TAG.test(tag);
  const element = isMath
    ? document.createElementNS(MATHML, tag)
    : document.createElement(HTML_TAG.test(tag) ? tag : "span");
  for (const [, name = "", escaped = ""] of attributes.matchAll(ATTRIBUTE)) {
    const value = decode(escaped);
    if (name === "href" && !SAFE_ADDRESS.test(value)) continue;
    if (isMath && name === "style") element.style.cssText = value;
    else if (isMath ? !UNSAFE_MATH_ATTRIBUTE.test(name) : HTML_ATTRIBUTE.test(name))
      element.setAttribute(name, value);
  }
  return element;
}

/** @param {string} text */
function decode(text) {
  return text.replace(/&(?:#(x[\da-f]+|\d+)|(amp|lt|gt|quot));/gi, (entity, number, name) =>
    number ? String.fromCodePoint(Number(`0${number}`)) : (ENTITIES[name] ?? entity),
  );
}

/** @param {Element} within @param {RegExp} pattern With one group. @param {(match: string) => Node} wrap */
function wrapMatches(within, pattern, wrap) {
  const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
  /** @type {Text[]} */
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  for (const text of texts) {
    if (!pattern.test(text.data) || text.parentElement?.closest("a, code, math")) continue;
    const parts = text.data.split(pattern);
    text.replaceWith(...parts.map((part, index) => (index % 2 ? wrap(part) : part)));
  }
}
