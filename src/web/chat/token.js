// The user's access token: from the address, or from a dialog.

import { ask } from "./dialogs.js";
import { h, note } from "./dom.js";
import { Memory } from "./memory.js";

/** @type {Memory<string>} */
const ofTab = new Memory("sessionStorage", "token");
/** @type {Memory<string>} */
const ofDevice = new Memory("localStorage", "token");

export function currentToken() {
  return ofTab.get() ?? ofDevice.get();
}

/** Moves `#token=…` out of the address, so that it is not shared with a link. Says whether there was one. */
export function takeTokenFromAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (!token) return false;
  ofTab.set(token);
  fragment.delete("token");
  history.replaceState(
    null,
    "",
    `${location.pathname}${location.search}${fragment.size ? `#${fragment}` : ""}`,
  );
  return true;
}

/** Resolves to whether the user gave or removed a token. @param {string} [refusal] */
export async function askForToken(refusal) {
  if (document.querySelector("dialog")) return false;
  const had = currentToken();
  const field = h("input", {
    type: "password",
    autocomplete: "off",
    value: refusal ? "" : (had ?? ""),
  });
  const keep = h("input", { type: "checkbox", checked: Boolean(ofDevice.get()) });
  const given = await ask(
    { title: "Access token", action: "Connect" },
    had
      ? h("p", {}, "Paste a new token, or leave the field empty to sign out.")
      : h(
          "p",
          {},
          "Paste a token for this server. Whoever runs it can make one with ",
          h("code", {}, "turnwire token"),
          ".",
        ),
    had && refusal ? note(refusal, "bad") : undefined,
    h("label", { className: "field" }, "Token", field),
    h("label", { className: "check" }, keep, "Remember on this device"),
  );
  if (!given) return false;
  const token = field.value.trim().replace(/^Bearer\s+/i, "") || undefined;
  ofTab.set(keep.checked ? undefined : token);
  ofDevice.set(keep.checked ? token : undefined);
  return true;
}
