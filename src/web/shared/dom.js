// Building elements. A string child always becomes text, never markup.

import { icon } from "./icons.js";

/**
 * @import { IconName } from "./icons.js"
 * @typedef {Node | string | false | undefined} Child
 */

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

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
