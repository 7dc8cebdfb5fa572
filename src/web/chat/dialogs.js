// A question that covers the chat, and leaves the page around it alone.

import { button, h } from "../shared/dom.js";

/**
 * Resolves to whether the user went ahead.
 * @param {HTMLElement} covered
 * @param {{title: string, action: string, cancel: string, danger?: boolean}} labels
 * @param {HTMLElement} content
 * @returns {Promise<boolean>}
 */
export function ask(covered, { title, action, cancel, danger }, content) {
  const { promise, resolve } = Promise.withResolvers();
  const asker = covered.querySelector(":focus");
  const end = (/** @type {boolean} */ goesAhead) => {
    backdrop.remove();
    covered.inert = false;
    if (asker instanceof HTMLElement) asker.focus();
    resolve(goesAhead);
  };
  const back = button(cancel, () => end(false));
  const ahead = h("button", { className: `button ${danger ? "danger" : "primary"}` }, action);
  const form = h("form", {}, h("h3", {}, title), content);
  form.append(h("div", { className: "actions" }, back, ahead));
  form.onsubmit = (event) => {
    event.preventDefault();
    end(true);
  };
  const backdrop = h("div", { className: "ask", role: "dialog", ariaLabel: title }, form);
  backdrop.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    end(false);
  };
  covered.after(backdrop);
  covered.inert = true;
  (form.querySelector("input") ?? back).focus();
  return promise;
}
