// Asking before something that cannot be undone.

import { button, h, messageOf, note } from "../shared/dom.js";
import { box, field, formOf, submitButton, textInput } from "./parts.js";

/**
 * The dialog stays open while `act` runs, and shows its error.
 * @param {object} question
 * @param {string} question.title
 * @param {string} question.text
 * @param {string} question.verb
 * @param {string} [question.mustType]
 * @param {() => Promise<void>} [question.act]
 * @returns {Promise<boolean>} Whether it was confirmed, and done.
 */
export function confirmAction({ title, text, verb, mustType, act }) {
  const { promise, resolve } = Promise.withResolvers();
  const typed = textInput("confirmation", "");
  const [accept, cancel] = [submitButton(verb, "danger"), button("Cancel", () => dialog.close())];
  const problem = h("div", { role: "alert" });
  const enable = () => {
    accept.disabled = mustType !== undefined && typed.value.trim() !== mustType.trim();
  };
  const submit = async () => {
    accept.disabled = cancel.disabled = typed.disabled = true;
    try {
      await act?.();
      resolve(true);
      dialog.close();
    } catch (error) {
      problem.replaceChildren(note(messageOf(error), "bad"));
      cancel.disabled = typed.disabled = false;
      enable();
      cancel.focus();
    }
  };
  const form = formOf(
    "stack",
    submit,
    h("h2", {}, title),
    h("p", {}, text),
    mustType !== undefined && field(`Type ${mustType} to confirm`, typed),
    problem,
    box("actions", cancel, accept),
  );
  const dialog = h("dialog", { ariaLabel: title }, form);
  typed.oninput = enable;
  dialog.oncancel = () => !cancel.disabled;
  dialog.onclose = () => {
    dialog.remove();
    resolve(false);
  };
  enable();
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}
