// A button that copies text.

import { iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const COPIED_MS = 1500;

/** @param {import("./ui.js").Ui} ui @param {string} label @param {() => string} text */
export function copyButton(ui, label, text) {
  const element = iconButton("copy", label, async () => {
    await copy(text());
    ui.announce(ui.t("copied"));
    element.replaceChildren(icon("check"));
    setTimeout(() => element.replaceChildren(icon("copy")), COPIED_MS);
  });
  return element;
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served over plain HTTP has only the older way.
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}
