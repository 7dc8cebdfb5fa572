// Building elements. A string child always becomes text, never markup.

import { icon } from "./icons.js";

/**
 * @import { IconName } from "./icons.js"
 * @typedef {Node | string | false | undefined} Child
 */

const INVISIBLE = /[\u200b\p{Bidi_Control}\u{e0000}-\u{e007f}]/gu;
const SIZE_UNITS = ["B", "KB", "MB", "GB"];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {IconName} name @param {string} label @param {() => void} onclick */
export function iconButton(name, label, onclick) {
  return h(
    "button",
    { type: "button", className: "icon-button", ariaLabel: label, title: label, onclick },
    icon(name),
  );
}

/** @param {string} label @param {() => void} onclick @param {string} [look] */
export function button(label, onclick, look = "") {
  return h("button", { type: "button", className: `button ${look}`, onclick }, label);
}

/** For a control that may appear where another was just clicked. @param {HTMLElement} element */
export function ignoreSecondClicks(element) {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail > 1) event.stopImmediatePropagation();
  };
  element.addEventListener("click", ignore, { capture: true });
}

/** @param {string} href @param {Child[]} children */
export function outwardLink(href, ...children) {
  return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/** @param {string} text @param {"bad" | ""} [look] */
export function note(text, look = "") {
  return h("p", { className: `note ${look}` }, icon("alert"), h("span", {}, text));
}

/** Writes characters that would hide or reorder a text as JSON escapes them. @param {string} text */
export function visible(text) {
  const escaped = (/** @type {string} */ unit) =>
    `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (found) => found.split("").map(escaped).join(""));
}

/** @param {string} text */
export async function copyText(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served over plain HTTP has only the older way.
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

/** @param {number} bytes */
export function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), SIZE_UNITS.length - 1);
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${SIZE_UNITS[power]}`;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** Switches between the system's colour scheme and the other one. Gives the choice, which is empty for the system's. */
export function switchScheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  const { style } = document.documentElement;
  style.colorScheme = style.colorScheme === opposite ? "" : opposite;
  return style.colorScheme;
}
