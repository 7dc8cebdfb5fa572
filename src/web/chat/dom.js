// Building elements. A string child always becomes text, never markup.

/** @typedef {Node | string | false | undefined} Child */

const SVG = "http://www.w3.org/2000/svg";
const COPIED_MS = 1500;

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

/** @template {HTMLElement} T @param {string} id @param {new () => T} kind @returns {T} */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`The page has no ${kind.name} #${id}.`);
  return element;
}

/** @param {string} name */
export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#i-${name}`);
  return svg;
}

/** @param {string} name @param {string} label @param {() => void} onclick */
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

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const element = iconButton("copy", label, async () => {
    await copy(text());
    announce("Copied");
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

/** @param {string} href @param {Child[]} children */
export function outwardLink(href, ...children) {
  return h("a", { href, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/** @param {string} text @param {"bad" | ""} [look] */
export function note(text, look = "") {
  return h("p", { className: `note ${look}` }, icon("alert"), h("span", {}, text));
}

/** Has screen readers say it. @param {string} text */
export function announce(text) {
  byId("announcer", HTMLElement).textContent = text;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {unknown} error */
export function showProblem(error) {
  byId("problem", HTMLElement).hidden = false;
  byId("problem-text", HTMLElement).textContent = messageOf(error);
}

export function clearProblem() {
  byId("problem", HTMLElement).hidden = true;
}
