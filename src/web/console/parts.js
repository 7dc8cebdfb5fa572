// The pieces that every view is built from.

import { button, copyText, h, iconButton, messageOf } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { hrefOf, navigate } from "./route.js";

/**
 * @import { Child } from "../shared/dom.js"
 * @import { IconName } from "../shared/icons.js"
 * @import { Route } from "./route.js"
 */

/** The words and the tone of each status of a turn, a call or a question. */
export const STATUSES = /** @type {const} */ ({
  completed: ["Completed", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", ""],
  waiting: ["Waiting", "warn"],
  running: ["Running", "info"],
  done: ["Done", "good"],
  not_run: ["Not run", ""],
  outcome_unknown: ["Outcome unknown", "warn"],
  approved: ["Approved", "good"],
  submitted: ["Answered", "good"],
  declined: ["Denied", "bad"],
  expired: ["Expired", ""],
});

export const toasts = h("div", { className: "toasts", role: "status" });

/** The cursor of the page before each page that was seen. The API pages forward only. */
const previousCursors = /** @type {Map<string, string>} */ (new Map());

/** @param {string} className @param {Child[]} children */
export function box(className, ...children) {
  return h("div", { className }, ...children);
}

/** Shows a short message, which a screen reader also speaks. @param {string} text */
export function toast(text) {
  const shown = box("toast", text);
  toasts.replaceChildren(shown);
  setTimeout(() => shown.remove(), 5000);
}

/** @param {string} text @param {string} [tone] */
export function badge(text, tone = "") {
  return h("span", { className: `badge ${tone}` }, text);
}

/** @param {keyof typeof STATUSES} status */
export function statusBadge(status) {
  const [text, tone] = STATUSES[status];
  return badge(text, `status ${tone}`);
}

/** Short facts on one line. @param {Child[]} children */
export function facts(...children) {
  return box("facts", ...children.map((child) => (child ? h("span", {}, child) : undefined)));
}

/** @param {string} title @param {string} about @param {Child[]} actions */
export function pageHeader(title, about, ...actions) {
  const refresh = h("button", { id: "refresh", className: "button" }, icon("refresh"), "Refresh");
  refresh.onclick = () => navigate();
  const text = box("", h("h1", { tabIndex: -1 }, title), about !== "" && h("p", {}, about));
  return h("header", { className: "page-header" }, text, box("actions", ...actions, refresh));
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section", { className: "card", ariaLabel: title }, header, ...children);
}

/** @param {IconName} name @param {string} title @param {string} text @param {Child} [action] */
export function emptyState(name, title, text, action) {
  return box("empty", icon(name), h("strong", {}, title), h("p", {}, text), action);
}

/**
 * A place that shows what `load` gives, a placeholder until then, and its error with a retry.
 * @param {() => Promise<Node>} load
 */
export function loadingArea(load) {
  const area = h("div", { className: "area", tabIndex: -1 });
  let latest = 0;
  const reload = async () => {
    const attempt = ++latest;
    area.ariaBusy = "true";
    const content = await load().catch((error) => {
      const failure = emptyState("alert", "This did not load", messageOf(error));
      failure.append(button("Try again", start));
      return h("div", { className: "failure", role: "alert" }, failure);
    });
    if (attempt !== latest) return;
    show(content);
    area.ariaBusy = null;
  };
  const show = (/** @type {Node} */ content) => {
    if (area.contains(document.activeElement)) area.focus({ preventScroll: true });
    area.replaceChildren(content);
  };
  const start = () => {
    const label = h("span", { className: "unseen" }, "Loading");
    show(h("div", { className: "skeleton", role: "status" }, label, h("i"), h("i"), h("i")));
    reload();
  };
  start();
  return Object.assign(area, { reload });
}

/** Its content is made when it is first opened. @param {Child} label @param {() => Node} content */
export function disclosure(label, content) {
  const details = h("details", {}, h("summary", {}, icon("chevron"), label));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

/**
 * @template Row
 * @param {string} label
 * @param {[heading: string, look: string, cell: (row: Row) => Child][]} columns
 * @param {Row[]} rows
 */
export function dataTable(label, columns, rows) {
  const headings = columns.map(([text, className]) => h("th", { scope: "col", className }, text));
  const body = h("tbody");
  for (const row of rows) {
    const cells = columns.map(([, className, cell]) => h("td", { className }, cell(row)));
    body.append(h("tr", {}, ...cells));
  }
  const head = h("thead", {}, h("tr", {}, ...headings));
  return box("table", h("table", { ariaLabel: label }, head, body));
}

/** @param {Route} route @param {string | null} next */
export function pager({ section, params }, next) {
  const link = (/** @type {string} */ text, /** @type {string} */ cursor) =>
    h("a", { className: "button", href: hrefOf(section, { ...params, cursor }) }, text);
  const current = params.cursor ?? "";
  if (next) previousCursors.set(next, current);
  if (!next && !current) return undefined;
  const previous = previousCursors.get(current);
  return h(
    "nav",
    { className: "pager", ariaLabel: "Pages" },
    current !== "" && link(previous === undefined ? "First page" : "Previous", previous ?? ""),
    next !== null && link("Next", next),
  );
}

/** @param {string} label @param {HTMLElement} control Must have an `id`. */
export function field(label, control) {
  return box("field", h("label", { htmlFor: control.id }, label), control);
}

/** @param {string} name @param {string | undefined} value @param {Partial<HTMLInputElement>} [more] */
export function textInput(name, value, more) {
  const plain = { autocapitalize: "off", spellcheck: false };
  return h("input", { id: name, name, value: value ?? "", autocomplete: "off", ...plain, ...more });
}

/**
 * @param {string} className
 * @param {(values: Record<string, string>) => void} submit Gets the values, trimmed.
 * @param {Child[]} children
 */
export function formOf(className, submit, ...children) {
  const form = h("form", { className }, ...children);
  form.onsubmit = (event) => {
    event.preventDefault();
    const values = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    submit(Object.fromEntries(values));
  };
  return form;
}

/** @param {string} label @param {string} [look] */
export function submitButton(label, look = "") {
  return h("button", { id: `submit-${label}`, className: `button ${look}` }, label);
}

/** @param {string} label @param {string} text @param {IconName} [name] */
export function copyButton(label, text, name = "copy") {
  const copy = () =>
    copyText(text).then(
      () => toast("Copied"),
      () => toast("The browser did not allow copying."),
    );
  return iconButton(name, label, copy);
}
