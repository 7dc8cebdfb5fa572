// One turn's card, which can be brought up to date while it is being read.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { exactTime, formatDuration, usageFacts } from "./format.js";
import { badge, box, copyButton, facts, statusBadge } from "./parts.js";
import { hrefOf } from "./route.js";
import { timelineEntries } from "./timeline.js";

/**
 * @import { Entry } from "./timeline.js"
 * @import { Turn } from "./types.js"
 */

export class TurnCard {
  #about = box("turn-about");
  #list = h("ol", { className: "timeline" });
  /** @type {string[]} What each entry of the list was drawn from. */
  #drawn = [];

  /** @param {string} title @param {Turn} turn */
  constructor(title, turn) {
    const address = new URL(hrefOf(`conversations/${turn.turnId}`), location.href).href;
    const copy = copyButton("Copy a link to this turn", address, "link");
    const header = h("header", {}, h("h2", {}, title), this.#about, copy);
    const properties = { className: "card turn", ariaLabel: title, tabIndex: -1 };
    this.element = h("article", properties, header, this.#list);
    this.turn = turn;
    this.update(turn);
  }

  /** Entries that have not changed keep what is open and selected in them. @param {Turn} turn */
  update(turn) {
    this.turn = turn;
    const took = turn.durationMs !== undefined && formatDuration(turn.durationMs);
    this.#about.replaceChildren(
      statusBadge(turn.status),
      turn.replaced ? badge("Replaced") : "",
      facts(exactTime(turn.startedAt), took, ...usageFacts(turn.usage)),
    );
    const [entries, start] = [timelineEntries(turn), Date.parse(turn.startedAt)];
    // A link to a file is signed anew for each reply.
    const sources = entries.map(({ source }) =>
      JSON.stringify(source, (key, value) => (key === "url" ? undefined : value)),
    );
    for (const [index, entry] of entries.entries()) {
      if (sources[index] === this.#drawn[index]) continue;
      const [old, item] = [this.#list.children[index], entryItem(entry, start)];
      if (old?.contains(document.activeElement)) this.element.focus({ preventScroll: true });
      if (old) old.replaceWith(item);
      else this.#list.append(item);
    }
    for (const old of [...this.#list.children].slice(entries.length)) old.remove();
    this.#drawn = sources;
    const ends = entries.map(({ at, ms = 0 }) => (at ? Date.parse(at) + ms - start : 0));
    this.#list.style.setProperty("--whole", String(Math.max(1, ...ends)));
  }
}

/** @param {Entry} entry @param {number} start When its turn began. */
function entryItem({ icon: name, tone = "", title, labels = [], at, ms, body }, start) {
  const offset = at === undefined ? undefined : Date.parse(at) - start;
  return h(
    "li",
    { className: tone },
    box("marker", icon(name)),
    box("entry-head", h("h3", {}, title), ...labels, offset !== undefined && timing(offset, ms)),
    box("stack", ...(body?.() ?? [])),
  );
}

/** A bar shows which part of its turn an entry took. @param {number} offset @param {number} [ms] */
function timing(offset, ms) {
  const began = `at ${formatDuration(offset)}`;
  if (ms === undefined) return box("timing", began);
  const bar = h("i");
  bar.style.setProperty("--from", String(offset));
  bar.style.setProperty("--for", String(ms));
  const track = h("span", { className: "track", role: "img", ariaLabel: began, title: began }, bar);
  return box("timing", track, h("span", {}, formatDuration(ms)));
}
