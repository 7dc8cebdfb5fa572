// Starts the page: the connection and its status, the address, and the shortcuts.

import { Connection } from "../client.js";
import { Chat } from "./chat.js";
import { Directory } from "./directory.js";
import { byId, clearProblem } from "./dom.js";
import { Sessions } from "./sessions.js";
import { Sidebar } from "./sidebar.js";
import { startTheme } from "./theme.js";
import { askForToken, currentToken, takeTokenFromAddress } from "./token.js";

/** @import { Status } from "../client.js" */

startTheme();
takeTokenFromAddress();

const connection = new Connection({ token: currentToken, onStatus });
const sessions = new Sessions(
  connection,
  new URLSearchParams(location.search).get("agent") || "default",
);
const directory = new Directory(connection);
const sidebar = new Sidebar(directory);
const chat = new Chat({ connection, sessions, directory, sidebar });

/** @param {Status} status @param {string} reason */
function onStatus(status, reason) {
  const retry = () => connection.reconnect();
  const signIn = () => changeToken(reason);
  byId("status", HTMLElement).dataset.status = status;
  if (status === "connecting") showStatus("Connecting…");
  else if (status === "offline")
    showStatus("The server is out of reach. Reconnecting…", "Try now", retry);
  else if (status === "refused") showStatus(reason, "Try again", retry);
  else if (status === "unauthorized") {
    showStatus(
      currentToken() ? reason : "This server needs an access token.",
      "Enter a token",
      signIn,
    );
    signIn();
  } else {
    showStatus("");
    sidebar.refresh();
  }
}

/** @param {string} text @param {string} [action] @param {() => void} [onclick] */
function showStatus(text, action = "", onclick) {
  byId("status", HTMLElement).hidden = !text;
  const label = byId("status-text", HTMLElement);
  // Screen readers would repeat it at each attempt.
  if (label.textContent !== text) label.textContent = text;
  Object.assign(byId("status-action", HTMLButtonElement), {
    textContent: action,
    hidden: !action,
    onclick,
  });
}

/** A reload leaves nothing of the previous user on the page. @param {string} [refusal] */
async function changeToken(refusal) {
  if (await askForToken(refusal)) location.reload();
}

function openAddressed() {
  if (takeTokenFromAddress()) location.reload();
  else chat.open(new URLSearchParams(location.hash.slice(1)).get("c") || undefined);
}

function startNewChat() {
  if (location.hash) history.pushState(null, "", location.pathname + location.search);
  sidebar.closeDrawer();
  chat.open();
}

function wake() {
  if (connection.status === "offline") connection.reconnect();
  else if (connection.status === "open") sidebar.refresh();
}

byId("new-chat", HTMLButtonElement).onclick = startNewChat;
byId("open-token", HTMLButtonElement).onclick = () => changeToken();
byId("dismiss", HTMLButtonElement).onclick = clearProblem;
addEventListener("hashchange", openAddressed);
addEventListener("online", wake);
document.addEventListener("visibilitychange", () => document.hidden || wake());
document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey)) return;
  const key = event.key.toLowerCase();
  if (key === "k" && !event.shiftKey) sidebar.focusSearch();
  else if (key === "o" && event.shiftKey) startNewChat();
  else return;
  event.preventDefault();
});

onStatus(connection.status, "");
openAddressed();
