// A button that copies text.

import { copyText, iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const COPIED_MS = 1500;

/** @param {import("./ui.js").Ui} ui @param {string} label @param {() => string} text */
export function copyButton(ui, label, text) {
  const element = iconButton("copy", label, async () => {
    await copyText(text());
    ui.announce(ui.t("copied"));
    element.replaceChildren(icon("check"));
    setTimeout(() => element.replaceChildren(icon("copy")), COPIED_MS);
  });
  return element;
}
