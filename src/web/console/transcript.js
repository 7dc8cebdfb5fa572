// One conversation, turn by turn. Its address takes the id of the conversation or of a turn.

import { button, h, messageOf } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { callApi, hasStatus, poll } from "./api.js";
import { fileList } from "./content.js";
import { filterLink, lastListHref, userLink } from "./conversations.js";
import { eraseButton } from "./erase.js";
import { exactTime, formatCost, formatCount, sumUsage } from "./format.js";
import { box, card, copyButton, emptyState, loadingArea, pageHeader, toast } from "./parts.js";
import { hrefOf } from "./route.js";
import { TurnCard } from "./turn.js";

/**
 * @import { Child } from "../shared/dom.js"
 * @import { Route } from "./route.js"
 * @import { Transcript, Turn } from "./types.js"
 */

const TURN_POLL_MS = 1500;

/** @param {Route} route */
export function transcriptView({ id, signal }) {
  const header = pageHeader("Conversation", "");
  const area = loadingArea(async () => {
    const found = await readTranscript(id, signal).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    if (!found) return box("card", noTranscript(id));
    header.querySelector("h1")?.replaceChildren(found.title || "Untitled");
    // A turn is shown among those before it, unless they fill more than a page.
    const [first] = found.turns;
    const wanted = first?.turnId === id.toLowerCase() ? first.turnId : undefined;
    const start = wanted ? await readTranscript(found.conversationId, signal) : found;
    const isFromStart = !wanted || start.turns.some((turn) => turn.turnId === wanted);
    const transcript = new TranscriptPane(isFromStart ? start : found, isFromStart, signal);
    if (wanted) requestAnimationFrame(() => transcript.reveal(wanted));
    return transcript.element;
  });
  const back = h("a", { className: "back", href: lastListHref }, icon("chevron"), "Conversations");
  return box("view", back, header, area);
}

/** @param {string} id @param {AbortSignal} signal @param {string | null} [cursor] @returns {Promise<Transcript>} */
function readTranscript(id, signal, cursor) {
  return callApi(`conversations/${encodeURIComponent(id)}`, { cursor }, { signal });
}

/** @param {string} id */
function noTranscript(id) {
  const text = `It may have been deleted. A request that was refused before its turn began is only in the server's log: search that for ${id}.`;
  return emptyState("search", "No conversation or turn has this id", text);
}

class TranscriptPane {
  /** @type {Map<string, TurnCard>} */
  #cards = new Map();
  #turns = box("stack");
  #aside = h("aside", { className: "stack", ariaLabel: "About the conversation" });
  #more = button("Show later turns", () => this.#showMore());
  #asideSource = "";
  #page;
  #isFromStart;
  #signal;

  /** @param {Transcript} page @param {boolean} isFromStart @param {AbortSignal} signal */
  constructor(page, isFromStart, signal) {
    this.#page = page;
    this.#isFromStart = isFromStart;
    this.#signal = signal;
    const href = hrefOf(`conversations/${page.conversationId}`);
    const start = !isFromStart && h("a", { className: "button", href }, "Show from the first turn");
    const empty = emptyState("chat", "No turns yet", "Nobody has sent a message here.");
    if (page.turns.length === 0) this.#turns.append(box("card", empty));
    this.element = box("transcript", box("stack", start, this.#turns, this.#more), this.#aside);
    this.#add(page);
    poll(TURN_POLL_MS, signal, () => this.#follow());
  }

  /** @param {string} turnId */
  reveal(turnId) {
    const element = this.#cards.get(turnId)?.element;
    if (!element) return;
    element.ariaCurrent = "true";
    element.focus({ preventScroll: true });
    if (element.previousElementSibling) element.scrollIntoView();
    element.querySelector(".cause")?.closest("li")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Transcript} page */
  #add(page) {
    this.#page = page;
    for (const turn of page.turns) {
      const known = this.#cards.get(turn.turnId);
      known?.update(turn);
      if (known) continue;
      const added = new TurnCard(this.#isFromStart ? `Turn ${this.#cards.size + 1}` : "Turn", turn);
      this.#cards.set(turn.turnId, added);
      this.#turns.append(added.element);
    }
    this.#more.hidden = page.nextCursor === null;
    const turns = [...this.#cards.values()].map(({ turn }) => turn);
    // Drawing it again would drop what is selected in it.
    const source = JSON.stringify([
      page.messageCount,
      page.files.length,
      turns.map((turn) => turn.usage),
    ]);
    if (source === this.#asideSource) return;
    this.#asideSource = source;
    const files = fileList(page.files);
    this.#aside.replaceChildren(
      transcriptDetails(page, turns, this.#isFromStart && page.nextCursor === null),
      files ? card("Files", undefined, box("padded", files)) : "",
    );
  }

  async #showMore() {
    const { conversationId, nextCursor } = this.#page;
    try {
      const page = await readTranscript(conversationId, this.#signal, nextCursor);
      this.#add(page);
      this.#cards.get(page.turns[0]?.turnId ?? "")?.element.focus();
    } catch (error) {
      if (!this.#signal.aborted) toast(messageOf(error));
    }
  }

  async #follow() {
    const last = this.#page.turns.at(-1);
    if (last?.status !== "running" && last?.status !== "waiting") return;
    this.#add(await readTranscript(last.turnId, this.#signal));
  }
}

/** @param {Transcript} page @param {Turn[]} turns @param {boolean} isWhole */
function transcriptDetails(page, turns, isWhole) {
  const { conversationId: id, user } = page;
  const usage = sumUsage(turns.flatMap((turn) => turn.usage ?? []));
  const sender = turns.at(-1)?.user;
  /** @type {[string, Child][]} */
  const rows = [
    ["User", userLink(user)],
    ["Name", sender?.name],
    ["Email", sender?.email],
    ["Org", filterLink("org", user?.org)],
    ["Agent", filterLink("agent", page.agentId)],
    ["Started", exactTime(page.startedAt)],
    ["Messages", formatCount(page.messageCount)],
    ["Tokens in", formatCount(usage.promptTokens)],
    ["Tokens out", formatCount(usage.completionTokens)],
    ["Cost", usage.costUsd !== undefined && formatCost(usage.costUsd)],
    ["Id", h("code", {}, id)],
  ];
  const terms = rows.flatMap(([term, value]) =>
    value ? [h("dt", {}, term), h("dd", {}, value)] : [],
  );
  const partial =
    !isWhole && h("p", { className: "muted" }, "Tokens and cost are of the turns shown.");
  return card(
    "Details",
    copyButton("Copy the conversation's id", id),
    box("padded stack", h("dl", {}, ...terms), partial),
    user !== null && h("footer", {}, eraseButton(user)),
  );
}
