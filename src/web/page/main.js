// The page at `/`: the element, with its conversation and token in the address, and a theme.

import { Memory } from "../chat/memory.js";
import { SERVER } from "../chat/server.js";
import { switchScheme } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

const chat = /** @type {import("../chat/element.js").TurnwireChat} */ (
  document.querySelector("turnwire-chat")
);
/** @type {Memory<string>} */
const tabToken = new Memory("sessionStorage", "token");
/** @type {Memory<string>} */
const pickedTheme = new Memory("localStorage", "theme");

/** `#token=…` leaves the address, so that it is not shared with a link. */
function openAddressed() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const [token, conversationId] = [fragment.get("token"), fragment.get("c")];
  if (token) {
    tabToken.set(token);
    history.replaceState(null, "", addressOf(conversationId));
  }
  if (token || !chat.token) chat.token = () => tabToken.get();
  chat.conversationId = conversationId;
}

/** @param {string | null} conversationId */
function addressOf(conversationId) {
  return `${location.pathname}${location.search}${conversationId ? `#c=${conversationId}` : ""}`;
}

/** @param {{conversationId: string | null, title: string, agentName: string}} conversation */
function showInAddress({ conversationId, title, agentName }) {
  document.title = [title, agentName].filter(Boolean).join(" · ") || "Chat";
  const shown = new URLSearchParams(location.hash.slice(1)).get("c");
  if (shown === conversationId) return;
  history[shown && conversationId ? "pushState" : "replaceState"](
    null,
    "",
    addressOf(conversationId),
  );
}

/** Light or dark: the system's, until the user picks the other. */
function startTheme() {
  document.documentElement.style.colorScheme = pickedTheme.get() ?? "";
  const toggle = document.getElementById("theme");
  toggle?.prepend(icon("theme"));
  toggle?.addEventListener("click", () => pickedTheme.set(switchScheme() || undefined));
}

startTheme();
chat.setAttribute("agent", new URLSearchParams(location.search).get("agent") ?? "");
chat.strings = { signedOut: "To sign in, open this chat from your app." };
chat.addEventListener("turnwire-conversation", ({ detail }) => showInAddress(detail));
addEventListener("hashchange", openAddressed);
openAddressed();
chat.open();
if (SERVER.checksTokens && !SERVER.admitsVisitors && !tabToken.get())
  console.info("To try this page, add #token= and the output of `turnwire token` to its address.");
