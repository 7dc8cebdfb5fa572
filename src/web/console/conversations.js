// The list of everybody's conversations.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { callApi } from "./api.js";
import { eraseButton, userWithOrg } from "./erase.js";
import { choiceFilter, suggestingFilter } from "./filters.js";
import { formatCount, relativeTime, userLabel } from "./format.js";
import {
  badge,
  box,
  dataTable,
  emptyState,
  field,
  formOf,
  loadingArea,
  pageHeader,
  pager,
  STATUSES,
  statusBadge,
  submitButton,
  textInput,
} from "./parts.js";
import { hrefOf, navigate } from "./route.js";

/**
 * @import { Route } from "./route.js"
 * @import { Conversation, Paged, User } from "./types.js"
 */

const PAGE_SIZE = 25;
const OUTCOMES = /** @type {const} */ (["completed", "failed", "cancelled", "waiting", "running"]);
export const RATINGS = { up: "Thumbs up", down: "Thumbs down" };

/** Where a conversation's link back leads, so that the filters and the page are kept. */
export let lastListHref = hrefOf("conversations");

/** @param {Route} route */
export function conversationsView(route) {
  const { org, user, agent, rating, outcome, cursor } = route.params;
  const filter = { org, user, agent, rating, outcome };
  const isFiltered = Object.values(filter).some(Boolean);
  const outcomes = Object.fromEntries(OUTCOMES.map((name) => [name, STATUSES[name][0]]));
  lastListHref = hrefOf("conversations", route.params);
  const filters = formOf(
    "filters",
    (values) => navigate(hrefOf("conversations", values)),
    suggestingFilter("Org", "org", route),
    field("User", textInput("user", user, { placeholder: "Any" })),
    suggestingFilter("Agent", "agent", route),
    choiceFilter("Rating", "rating", route, RATINGS),
    choiceFilter("Outcome", "outcome", route, outcomes),
    box(
      "actions",
      submitButton("Apply"),
      isFiltered && h("a", { className: "button quiet", href: hrefOf("conversations") }, "Clear"),
    ),
  );
  const list = loadingArea(async () => {
    const params = { ...filter, cursor, limit: PAGE_SIZE };
    /** @type {Paged & { conversations: Conversation[] }} */
    const page = await callApi("conversations", params, { signal: route.signal });
    const rows = page.conversations;
    const owners = rows.length ? rows.flatMap((row) => row.user ?? []) : [{ id: user ?? "", org }];
    return box(
      "",
      ...(user ? userBars(owners) : []),
      rows.length ? conversationTable(rows) : noConversations(isFiltered || Boolean(cursor)),
      pager(route, page.nextCursor),
    );
  });
  const header = pageHeader("Conversations", "What people asked, and how each turn went.");
  return box("view", header, filters, box("card", list));
}

/** One id may be a different person in each org. @param {User[]} users */
function userBars(users) {
  const byOrg = new Map(users.map((user) => [user.org, user]));
  return [...byOrg.values()].map((user) =>
    box("user-bar", icon("user"), h("strong", {}, userWithOrg(user)), eraseButton(user)),
  );
}

/** @param {boolean} isFiltered */
function noConversations(isFiltered) {
  return isFiltered
    ? emptyState("search", "No conversations match", "An org, user or agent must match exactly.")
    : emptyState("chat", "No conversations yet", "Each one shows here from its first message.");
}

/** @param {Conversation[]} rows */
function conversationTable(rows) {
  const title = (/** @type {Conversation} */ { conversationId, title, hidden }) => {
    const href = hrefOf(`conversations/${conversationId}`);
    return box("title", h("a", { href, title }, title || "Untitled"), hidden && badge("Hidden"));
  };
  const table = dataTable(
    "Conversations",
    [
      ["Conversation", "main", title],
      ["User", "name", ({ user }) => userLink(user)],
      ["Org", "name", ({ user }) => filterLink("org", user?.org)],
      ["Agent", "name wide", ({ agentId }) => filterLink("agent", agentId)],
      ["Outcome", "", ({ outcome }) => statusBadge(outcome)],
      ["Rating", "", ratingCounts],
      ["Messages", "number wide", ({ messageCount }) => formatCount(messageCount)],
      ["Started", "number muted", ({ startedAt }) => relativeTime(startedAt)],
    ],
    rows,
  );
  table.classList.add("conversations");
  return table;
}

/** @param {User | null} user */
export function userLink(user) {
  if (!user) return h("span", { className: "muted" }, userLabel(user));
  const href = hrefOf("conversations", { org: user.org, user: user.id });
  return h("a", { href, title: user.id }, user.id);
}

/** @param {"org" | "agent"} name @param {string | undefined} value */
export function filterLink(name, value) {
  if (!value) return undefined;
  return h("a", { href: hrefOf("conversations", { [name]: value }), title: value }, value);
}

/** @param {Conversation} conversation */
function ratingCounts({ ratings }) {
  const counts = /** @type {const} */ (["up", "down"]).map((rating) => {
    const [count, ariaLabel] = [ratings[rating], `${RATINGS[rating]}: ${ratings[rating]}`];
    const properties = { className: `rating ${rating}`, role: "img", ariaLabel };
    return count > 0 && h("span", properties, icon("thumb"), formatCount(count));
  });
  return counts.some(Boolean) && box("ratings", ...counts);
}
