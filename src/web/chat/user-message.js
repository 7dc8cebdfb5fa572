// A message of the user, and the editing of it.

import { button, h, iconButton, note } from "../shared/dom.js";
import { fitForUser } from "./errors.js";
import { fileList } from "./files.js";
import { textBox } from "./text-box.js";

/**
 * @import { Draft, Message } from "../client.js"
 * @import { Ui } from "./ui.js"
 * @typedef {(turnId: string, draft?: Draft) => Promise<boolean>} Replace Says whether the server took it.
 */

/** @param {Ui} ui @param {Message} message @param {Replace} replace */
export function userMessage(ui, message, replace) {
  const { turnId, content, images = [], files = [], skipped = [] } = message;
  const edit = iconButton("edit", ui.t("edit"), () => {
    const editor = messageEditor(ui, content.text, {
      canBeEmpty: images.length + files.length > 0,
      onSave: (text) => replace(turnId, { message: text, images, files }),
      onCancel: () => {
        editor.replaceWith(row);
        edit.focus();
      },
    });
    row.replaceWith(editor);
    editor.querySelector("textarea")?.focus();
  });
  const row = h("div", { className: "said" }, bubble(content.text), edit);
  const skips = skipped.map(({ field, reason }) => {
    const key = field === "images" ? "imageSkipped" : "fileSkipped";
    const sentence = fitForUser(reason).replace(/^./, (first) => first.toUpperCase());
    return note(ui.t(key, { reason: sentence }), "bad");
  });
  return h(
    "article",
    { className: "from-user", ariaLabel: ui.t("you") },
    fileList(ui, [...images, ...files]),
    row,
    ...skips,
  );
}

/** A message that the server has yet to take. @param {Ui} ui @param {string} text */
export function unsentMessage(ui, text) {
  const label = h("small", {}, ui.t("sending"));
  return h("article", { className: "from-user unsent" }, bubble(text), label);
}

/** @param {string} text */
function bubble(text) {
  return text.trim() !== "" && h("div", { className: "bubble", dir: "auto" }, text);
}

/**
 * @param {Ui} ui @param {string} text
 * @param {{canBeEmpty: boolean, onSave(text: string): unknown, onCancel(): void}} options
 */
function messageEditor(ui, text, { canBeEmpty, onSave, onCancel }) {
  const save = () => void ((canBeEmpty || box.text.trim()) && onSave(box.text));
  const box = textBox(ui.t("edit"), { onEnter: save, onEscape: () => onCancel() ?? true });
  box.text = text;
  const actions = [button(ui.t("cancel"), onCancel), button(ui.t("save"), save, "primary")];
  return h(
    "div",
    { className: "editor" },
    box.element,
    h("small", { className: "muted" }, ui.t("editWarning")),
    h("div", { className: "actions" }, ...actions),
  );
}
