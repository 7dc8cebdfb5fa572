// The frame around every view: the sections, the search by id, and the view that the address names.

import { button, h, iconButton, switchScheme } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { apiEvents, callApi, poll, storage } from "./api.js";
import { approvalsView } from "./approvals.js";
import { conversationsView } from "./conversations.js";
import { knowledgeView } from "./knowledge.js";
import { box, emptyState, formOf, pageHeader, textInput } from "./parts.js";
import { hrefOf, navigate, readRoute } from "./route.js";
import { brand } from "./sign-in.js";
import { transcriptView } from "./transcript.js";
import { usageView } from "./usage.js";

const COUNT_POLL_MS = 15_000;
const THEME_KEY = "turnwire.consoleTheme";
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
const SECTIONS = /** @type {const} */ ([
  { name: "conversations", title: "Conversations", icon: "chat", view: conversationsView },
  { name: "approvals", title: "Approvals", icon: "shield", view: approvalsView },
  { name: "usage", title: "Usage", icon: "chart", view: usageView },
  { name: "knowledge", title: "Knowledge", icon: "book", view: knowledgeView },
]);

/** @param {AbortSignal} signal Ends its work. @param {(() => void) | undefined} signOut */
export function consoleShell(signal, signOut) {
  const main = h("main");
  const links = SECTIONS.map(({ name, title, icon: picture }) =>
    h(
      "a",
      { href: hrefOf(name) },
      icon(picture),
      h("span", {}, title),
      name === "approvals" && waitingCount(signal),
    ),
  );
  const focusHeading = () => main.querySelector("h1")?.focus({ preventScroll: true });
  let leave = new AbortController();
  let shownHash = location.hash;
  const show = () => {
    leave.abort();
    leave = new AbortController();
    const route = readRoute(AbortSignal.any([signal, leave.signal]));
    const section = SECTIONS.find(({ name }) => name === route.section);
    for (const [index, link] of links.entries()) {
      link.ariaCurrent = SECTIONS[index] === section ? "page" : null;
    }
    document.title = `${section?.title ?? "Not found"} · turnwire console`;
    const isTranscript = route.section === "conversations" && route.id !== "";
    main.replaceChildren(
      isTranscript ? transcriptView(route) : (section?.view ?? unknownView)(route),
    );
  };
  const onNavigation = () => {
    // A filter keeps the focus when its view is drawn anew.
    const focused = main.contains(document.activeElement) ? document.activeElement?.id : "";
    show();
    if (shownHash !== location.hash) scrollTo(0, 0);
    shownHash = location.hash;
    const successor = document.getElementById(focused ?? "");
    if (successor) successor.focus();
    else focusHeading();
  };
  addEventListener("hashchange", onNavigation, { signal });
  show();
  const tools = box(
    "tools",
    iconButton("theme", "Switch between light and dark", switchTheme),
    signOut && iconButton("exit", "Sign out", signOut),
  );
  const sections = h("nav", { className: "links sections", ariaLabel: "Sections" }, ...links);
  const frame = h(
    "header",
    { className: "frame" },
    box("side", brand(), sections),
    box("top", idSearch(), tools),
  );
  return box("shell", button("Skip to content", focusHeading, "skip"), frame, main);
}

function unknownView() {
  const empty = emptyState("search", "There is no such page", "Choose a section to go on.");
  return box("view", pageHeader("Not found", ""), box("card", empty));
}

/** It takes a whole error message too, since that is what a user sends. */
function idSearch() {
  const label = "Error, turn or conversation id";
  const input = textInput("id", "", {
    type: "search",
    ariaLabel: label,
    placeholder: "Paste an error, turn or conversation id",
  });
  const open = () => {
    const [id] = UUID.exec(input.value) ?? [];
    input.setCustomValidity(
      id ? "" : "There is no id in this. An id has 36 characters, in five groups.",
    );
    if (!input.reportValidity()) return;
    input.value = "";
    navigate(hrefOf(`conversations/${id}`));
  };
  input.oninput = () => input.setCustomValidity("");
  return Object.assign(formOf("find", open, icon("search"), input), { role: "search" });
}

/** @param {AbortSignal} signal */
function waitingCount(signal) {
  const count = h("small", { className: "badge warn", hidden: true });
  const update = async () => {
    const { approvals, nextCursor } = await callApi("approvals", {}, { signal });
    count.hidden = approvals.length === 0;
    count.textContent = `${approvals.length}${nextCursor ? "+" : ""}`;
  };
  // The view reports a server that fails.
  const updateQuietly = () => update().catch(() => {});
  apiEvents.addEventListener("changed", updateQuietly, { signal });
  addEventListener("hashchange", updateQuietly, { signal });
  poll(COUNT_POLL_MS, signal, update);
  updateQuietly();
  return count;
}

function switchTheme() {
  const picked = switchScheme();
  storage("localStorage")?.setItem(THEME_KEY, picked);
}

export function restoreTheme() {
  document.documentElement.style.colorScheme = storage("localStorage")?.getItem(THEME_KEY) ?? "";
}
