// A text area that grows with its text, and in which Enter sends.

import { h } from "../shared/dom.js";

export const HAS_KEYBOARD = matchMedia("(pointer: fine), (pointer: none)");

/**
 * @param {string} label
 * @param {{onInput?(): void, onEnter(): void, onEscape(): boolean}} handlers `onEscape` says whether it acted.
 */
export function textBox(label, { onInput, onEnter, onEscape }) {
  const element = h("textarea", { rows: 1, ariaLabel: label, dir: "auto" });
  const fit = () => {
    element.style.height = "";
    if (element.value && element.scrollHeight) element.style.height = `${element.scrollHeight}px`;
  };
  let width = 0;
  new ResizeObserver(() => {
    if (element.offsetWidth !== width) requestAnimationFrame(fit);
    width = element.offsetWidth;
  }).observe(element);
  element.oninput = () => {
    fit();
    onInput?.();
  };
  element.onkeydown = (event) => {
    // Safari ends a composition before it reports the Enter that ended it.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape" && onEscape()) event.preventDefault();
    if (event.key !== "Enter" || event.shiftKey || !HAS_KEYBOARD.matches) return;
    event.preventDefault();
    onEnter();
  };
  return {
    element,
    get text() {
      return element.value;
    },
    set text(text) {
      element.value = text;
      fit();
    },
  };
}
