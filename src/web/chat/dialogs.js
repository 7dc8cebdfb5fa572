// Modal questions.

import { button, h } from "./dom.js";

/**
 * Resolves to whether the user went ahead.
 * @param {{title: string, action: string, danger?: boolean}} labels
 * @param {import("./dom.js").Child[]} content
 * @returns {Promise<boolean>}
 */
export function ask({ title, action, danger }, ...content) {
  const actions = h(
    "div",
    { className: "actions" },
    button("Cancel", () => dialog.close()),
    h("button", { className: `button ${danger ? "danger" : "primary"}` }, action),
  );
  const form = h("form", {}, h("h2", {}, title), ...content, actions);
  const dialog = h("dialog", { ariaLabel: title }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
