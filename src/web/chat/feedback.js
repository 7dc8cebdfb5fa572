// Thumbs on an answer, and the comment that may follow a thumb down.

import { h, iconButton } from "../shared/dom.js";

/**
 * @import { Ui } from "./ui.js"
 * @typedef {"up" | "down" | null} Rating
 */

const COMMENT_CHARS = 4000;

/**
 * @param {Ui} ui @param {Rating} rating
 * @param {(rating: Rating, comment?: string) => Promise<void>} store
 */
export function feedbackControls(ui, rating, store) {
  const followUp = h("div", { className: "follow-up" });
  const show = () => {
    up.ariaPressed = String(rating === "up");
    down.ariaPressed = String(rating === "down");
  };
  /** @param {Rating} wanted @param {string} [comment] */
  const rate = async (wanted, comment) => {
    try {
      await store(wanted, comment);
    } catch (error) {
      return ui.showProblem(error);
    }
    rating = wanted;
    show();
    if (wanted === "down" && comment === undefined) return followUp.replaceChildren(commentForm());
    if (comment !== undefined) down.focus();
    followUp.replaceChildren(...(comment === undefined ? [] : [ui.t("thanks")]));
    if (wanted) ui.announce(ui.t("thanks"));
  };
  const commentForm = () => {
    const label = ui.t("comment");
    const field = h("input", { placeholder: label, ariaLabel: label, maxLength: COMMENT_CHARS });
    const form = h("form", { className: "field" }, field);
    form.append(h("button", { className: "button" }, ui.t("submit")));
    form.onsubmit = (event) => {
      event.preventDefault();
      rate("down", field.value.trim());
    };
    return form;
  };
  const up = iconButton("thumb", ui.t("helpful"), () => rate(rating === "up" ? null : "up"));
  const down = iconButton("thumb", ui.t("unhelpful"), () =>
    rate(rating === "down" ? null : "down"),
  );
  down.classList.add("upside-down");
  show();
  return { thumbs: [up, down], followUp };
}
