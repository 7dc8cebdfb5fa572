// Starts the console, or asks for the admin token first.

import { apiEvents, hasToken, setToken } from "./api.js";
import { toasts } from "./parts.js";
import { consoleShell, restoreTheme } from "./shell.js";
import { noTokenScreen, signInScreen } from "./sign-in.js";

/** `open`, `token` or `closed`. The server fills it in, and checks each request itself. */
const { access } = document.documentElement.dataset;
let signedIn = new AbortController();

function openConsole() {
  signedIn = new AbortController();
  const signOut = access === "open" ? undefined : () => askForToken();
  document.body.replaceChildren(consoleShell(signedIn.signal, signOut), toasts);
}

/** @param {string} [problem] */
function askForToken(problem) {
  signedIn.abort();
  setToken("");
  document.title = "Sign in · turnwire console";
  document.body.replaceChildren(signInScreen(openConsole, problem));
  document.querySelector("input")?.focus();
}

apiEvents.addEventListener("refused", () =>
  askForToken("The server refused the token. Sign in again."),
);
restoreTheme();
if (access === "closed") document.body.replaceChildren(noTokenScreen());
else if (access === "open" || hasToken()) openConsole();
else askForToken();
