// What is shown in place of the console until there is an admin token.

import { h, messageOf, note } from "../shared/dom.js";
import { callApi, hasStatus, setToken } from "./api.js";
import { codeBlock } from "./content.js";
import { box, field, formOf, submitButton, textInput } from "./parts.js";

/** @import { Child } from "../shared/dom.js" */

const WRONG_TOKEN = "That is not this server's admin token.";

export function brand() {
  const logo = h("img", { src: "admin.svg", alt: "" });
  return box("brand", logo, h("strong", {}, "turnwire"), h("span", {}, "Console"));
}

/** @param {string} title @param {Child[]} children */
function gate(title, ...children) {
  const content = box("card stack", h("h1", {}, title), ...children);
  return h("main", { className: "gate" }, brand(), content);
}

export function noTokenScreen() {
  return gate(
    "This server has no admin token",
    h(
      "p",
      {},
      "The console shows everybody's conversations, so it stays closed. To open it, set a token and restart the server.",
    ),
    codeBlock("Shell", "export TURNWIRE_ADMIN_TOKEN=$(openssl rand -hex 32)"),
  );
}

/** @param {() => void} onSignedIn @param {string} [problem] */
export function signInScreen(onSignedIn, problem) {
  const input = textInput("token", "", {
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const alert = h("div", { role: "alert" }, problem !== undefined && note(problem, "bad"));
  const refuse = (/** @type {string} */ message) => {
    alert.replaceChildren(note(message, "bad"));
    input.ariaInvalid = "true";
    input.select();
  };
  const signIn = async (/** @type {Record<string, string>} */ { token = "" }) => {
    // No other characters fit in a header.
    if (!/^[ -~]+$/.test(token)) return refuse(WRONG_TOKEN);
    try {
      await callApi("conversations", { limit: 1 }, { token });
    } catch (error) {
      return refuse(hasStatus(error, 401) ? WRONG_TOKEN : messageOf(error));
    }
    setToken(token);
    onSignedIn();
  };
  return gate(
    "Sign in",
    h(
      "p",
      {},
      "Enter this server's ",
      h("code", {}, "TURNWIRE_ADMIN_TOKEN"),
      ". It is kept until you close the tab.",
    ),
    formOf("stack", signIn, field("Admin token", input), alert, submitButton("Sign in", "primary")),
  );
}
