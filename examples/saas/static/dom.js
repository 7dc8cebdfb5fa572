/** @param {string} selector */
export const find = (selector) => /** @type {HTMLFormElement} */ (document.querySelector(selector));

/** Strings become text, never markup. @param {string} tag @param {(Node | string)[]} children */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} label @param {() => unknown} act */
export function button(label, act) {
  const made = element("button", label);
  made.onclick = () => attempt(act);
  return made;
}

/** @param {string} selector @param {(fields: FormData) => unknown} act */
export function onSubmit(selector, act) {
  find(selector).onsubmit = (event) => {
    event.preventDefault();
    attempt(() => act(new FormData(find(selector))));
  };
}

/** Shows what goes wrong. @param {() => unknown} act */
export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    find("#problem").textContent = String(error);
  }
}
