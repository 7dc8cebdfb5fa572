// Turns, tokens and cost: over time, and by who or what used them.

import { button, h } from "../shared/dom.js";
import { allPages } from "./api.js";
import { barChart, chartLegend } from "./chart.js";
import { filterLink, userLink } from "./conversations.js";
import { suggestingFilter } from "./filters.js";
import { DAY_MS, formatCompact, formatCost, formatCount, sumUsage } from "./format.js";
import {
  box,
  card,
  dataTable,
  emptyState,
  facts,
  field,
  formOf,
  loadingArea,
  pageHeader,
  submitButton,
  textInput,
} from "./parts.js";
import { hrefOf, navigate } from "./route.js";

/**
 * @import { Chart } from "./chart.js"
 * @import { Route } from "./route.js"
 * @import { UsageRow } from "./types.js"
 * @typedef {{ from: string, to: string, org?: string }} Scope
 */

const PERIODS = { 7: "7 days", 30: "30 days", 90: "90 days", 365: "Year" };
const DEFAULT_DAYS = 30;
const MAX_DAILY_BARS = 120;
const MAX_DAYS = 3660;
const BREAKDOWN_ROWS = 20;
const GROUPS = { org: "Org", user: "User", agent: "Agent", model: "Model", day: "Day" };
const UNNAMED = {
  org: "No org",
  user: "Visitors and erased users",
  agent: "Unknown",
  model: "Unknown",
  day: "",
};

/** @param {number} ms */
function isoDay(ms) {
  return new Date(ms).toISOString().slice(0, 10);
}

/** @param {Route} route */
export function usageView(route) {
  const { params, signal } = route;
  const days = Object.hasOwn(PERIODS, params.days ?? "") ? Number(params.days) : DEFAULT_DAYS;
  const to = params.to || isoDay(Date.now());
  const from = params.from || isoDay((Date.parse(to) || Date.now()) - (days - 1) * DAY_MS);
  const scope = { from, to, org: params.org };
  const periods = segments(
    "Period",
    PERIODS,
    params.from || params.to ? "" : String(days),
    (days) => navigate(hrefOf("usage", { days, org: params.org, by: params.by })),
  );
  const filters = formOf(
    "filters",
    (values) => navigate(hrefOf("usage", { ...values, by: params.by })),
    field("From", textInput("from", from, { type: "date", required: true })),
    field("To", textInput("to", to, { type: "date", required: true })),
    suggestingFilter("Org", "org", route),
    box("actions", submitButton("Apply")),
    periods,
  );
  const area = loadingArea(async () => {
    if (Date.parse(to) - Date.parse(from) > MAX_DAYS * DAY_MS) {
      return box(
        "card",
        emptyState("chart", "The period is too long", "Choose ten years or less."),
      );
    }
    /** @type {UsageRow[]} */
    const rows = await allPages("usage", "usage", { ...scope, by: "day" }, signal);
    if (rows.length === 0) {
      return box(
        "card",
        emptyState("chart", "No usage in this period", "Try a longer period, or another org."),
      );
    }
    return box("stack", usageTotals(rows), usageCharts(rows, scope), breakdown(route, scope));
  });
  return box(
    "view",
    pageHeader("Usage", "Turns, tokens and cost. Days are in UTC."),
    filters,
    area,
  );
}

/**
 * Buttons of which one is pressed.
 * @param {string} label @param {Record<string, string>} choices @param {string} current
 * @param {(value: string) => void} choose
 */
function segments(label, choices, current, choose) {
  const buttons = Object.entries(choices).map(([value, text]) => {
    const properties = { id: `${label}-${value}`, ariaPressed: String(value === current) };
    const choice = h("button", { type: "button", ...properties }, text);
    choice.onclick = () => {
      for (const each of buttons) each.ariaPressed = String(each === choice);
      choose(value);
    };
    return choice;
  });
  return h("div", { className: "segments", role: "group", ariaLabel: label }, ...buttons);
}

/** @param {UsageRow[]} rows */
function sumRows(rows) {
  return { ...sumUsage(rows), turns: rows.reduce((sum, row) => sum + row.turns, 0) };
}

/** @param {UsageRow[]} rows */
function usageTotals(rows) {
  const { costUsd, turns, promptTokens, completionTokens } = sumRows(rows);
  const tile = (/** @type {string} */ name, /** @type {string} */ value) =>
    box("card", h("dt", {}, name), h("dd", {}, value));
  return h(
    "dl",
    { className: "totals" },
    tile("Cost", formatCost(costUsd)),
    tile("Turns", formatCount(turns)),
    tile("Tokens in", formatCount(promptTokens)),
    tile("Tokens out", formatCount(completionTokens)),
  );
}

/** A bar for each day, or for each month of a long period. @param {UsageRow[]} rows @param {Scope} scope */
function usageCharts(rows, { from, to }) {
  const [start, end] = [Date.parse(from), Date.parse(to)];
  const unit = end - start < MAX_DAILY_BARS * DAY_MS ? "day" : "month";
  const dates = new Intl.DateTimeFormat("en", {
    timeZone: "UTC",
    month: "short",
    [unit === "day" ? "day" : "year"]: "numeric",
  });
  const grouped = Map.groupBy(rows, (row) => dates.format(Date.parse(row.key ?? "")));
  const eachDay = Array.from(
    { length: (end - start) / DAY_MS + 1 },
    (_, day) => start + day * DAY_MS,
  );
  const labels = [...new Set(eachDay.map((day) => dates.format(day)))];
  const sums = labels.map((label) => sumRows(grouped.get(label) ?? []));
  /** @param {string} name @param {keyof (typeof sums)[number]} key */
  const seriesOf = (name, key) => ({ name, values: sums.map((sum) => sum[key] ?? 0) });
  /** @param {string} name @param {Chart["series"]} series @param {Partial<Chart>} [more] */
  const chartCard = (name, series, more) => {
    const [title, counts] = [
      `${name} by ${unit}`,
      { format: formatCount, formatTick: formatCompact },
    ];
    const chart = barChart({ title, labels, series, leastStep: 1, ...counts, ...more });
    return card(title, chartLegend(series), chart);
  };
  const money = { format: formatCost, formatTick: formatCost, leastStep: 0.0001 };
  const noCost = emptyState(
    "chart",
    "No cost is known",
    "Give each model its prices in turnwire.toml.",
  );
  return box(
    "charts",
    rows.some((row) => row.costUsd !== undefined)
      ? chartCard("Cost", [seriesOf("Cost", "costUsd")], money)
      : box("card", noCost),
    chartCard("Turns", [seriesOf("Turns", "turns")]),
    chartCard("Tokens", [seriesOf("In", "promptTokens"), seriesOf("Out", "completionTokens")]),
  );
}

/** @param {Route} route @param {Scope} scope */
function breakdown({ params, signal }, scope) {
  const groups = /** @type {(keyof typeof GROUPS)[]} */ (Object.keys(GROUPS));
  const chosen = () => groups.find((group) => group === params.by) ?? "org";
  const area = loadingArea(async () => {
    const by = chosen();
    return breakdownTable(by, await allPages("usage", "usage", { ...scope, by }, signal));
  });
  const choice = segments("Group", GROUPS, chosen(), (by) => {
    params.by = by;
    history.replaceState(null, "", hrefOf("usage", params));
    area.reload();
  });
  return card("Breakdown", choice, area);
}

/** @param {keyof typeof GROUPS} by @param {UsageRow[]} rows @param {number} [limit] */
function breakdownTable(by, rows, limit = BREAKDOWN_ROWS) {
  const total = sumRows(rows);
  const tokens = (/** @type {typeof total} */ row) => row.promptTokens + row.completionTokens;
  const share = (/** @type {UsageRow} */ row) =>
    total.costUsd ? (row.costUsd ?? 0) / total.costUsd : tokens(row) / (tokens(total) || 1);
  const sorted =
    by === "day"
      ? rows.toReversed()
      : rows.toSorted((a, b) => share(b) - share(a) || tokens(b) - tokens(a));
  const name = (/** @type {UsageRow} */ { key, org }) => {
    if (key === null) return h("span", { className: "muted" }, UNNAMED[by]);
    if (by === "user") return facts(userLink({ id: key, org }), org);
    return by === "org" || by === "agent" ? filterLink(by, key) : key;
  };
  const table = dataTable(
    `Usage by ${by}`,
    [
      [GROUPS[by], "main", name],
      ["Turns", "number", (row) => formatCount(row.turns)],
      ["Tokens in", "number", (row) => formatCount(row.promptTokens)],
      ["Tokens out", "number wide", (row) => formatCount(row.completionTokens)],
      ["Cost", "number", (row) => formatCost(row.costUsd)],
      [
        total.costUsd ? "Share of cost" : "Share of tokens",
        "number wide",
        (row) => shareBar(share(row)),
      ],
    ],
    sorted.slice(0, limit),
  );
  const more = button(`Show more (${formatCount(rows.length - limit)} left)`, () => {
    whole.parentElement?.focus({ preventScroll: true });
    whole.replaceWith(breakdownTable(by, rows, limit * 5));
  });
  /** @type {HTMLElement} */
  const whole = box("", table, rows.length > limit && box("pager", more));
  return whole;
}

/** @param {number} share From 0 to 1. */
function shareBar(share) {
  const bar = h("i");
  bar.style.setProperty("--for", String(share));
  return box(
    "timing",
    h("span", { className: "track" }, bar),
    h("span", {}, `${Math.round(share * 100)}%`),
  );
}
