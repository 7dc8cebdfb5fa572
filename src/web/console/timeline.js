// All that happened in a turn, as a list of entries in the order of time.

import { h, note } from "../shared/dom.js";
import { APPROVERS, decisionButtons } from "./approvals.js";
import { codeBlock, fileList, jsonBlock, passageList, prose } from "./content.js";
import { RATINGS } from "./conversations.js";
import { plural, usageFacts, userLabel } from "./format.js";
import { badge, box, disclosure, facts, statusBadge } from "./parts.js";
import { promptDisclosure } from "./prompt.js";
import { hrefOf } from "./route.js";

/**
 * @import { Child } from "../shared/dom.js"
 * @import { IconName } from "../shared/icons.js"
 * @import { Call, Question, Step, Turn } from "./types.js"
 * @typedef {object} Entry
 * @property {unknown} source The entry is drawn again when this changes.
 * @property {IconName} icon
 * @property {string} [tone]
 * @property {Child} title
 * @property {Child[]} [labels]
 * @property {string} [at]
 * @property {number} [ms]
 * @property {() => Child[]} [body]
 */

const STOPS = {
  length: "Cut off",
  refused: "Refused",
  interrupted: "Interrupted",
  continue: "Paused",
  finished: "",
};
const QUESTION_TITLES = { approval: "Approval", form: "Form", client_tool: "Sent to the client" };
const INTERRUPTIONS = {
  crash: "Resumed after a crash",
  handover: "Taken over by another process",
  retry: "The step began again",
};

/** @param {Turn} turn @returns {Entry[]} */
export function timelineEntries(turn) {
  /** @type {Entry[][]} */
  const groups = [
    ...turn.interruptions.map((each) => [interruptionEntry(each)]),
    ...turn.summaries.map((summary) => [summaryEntry(summary)]),
    ...turn.steps.map((step) => [
      stepEntry(turn, step),
      ...step.toolCalls.flatMap((call) => callEntries(turn, call)),
    ]),
  ];
  groups.sort(([a], [b]) => Date.parse(a?.at ?? "") - Date.parse(b?.at ?? ""));
  return [messageEntry(turn), ...groups.flat(), ...closingEntries(turn)];
}

/** @param {Turn} turn @returns {Entry} */
function messageEntry({ message, user, replaces }) {
  const { text, files, images, skipped, context, skill } = message;
  const href = hrefOf(`conversations/${replaces}`);
  return {
    source: message,
    icon: "user",
    title: user?.name ?? userLabel(user),
    labels: [
      skill !== undefined && badge(`Skill: ${skill}`),
      replaces !== undefined && h("a", { href }, "replaces an earlier turn"),
    ],
    body: () => [
      prose(text),
      fileList([...files, ...images]),
      ...skipped.map(({ field, index, reason }) => note(`Skipped ${field}[${index}]: ${reason}`)),
      context && disclosure("Page context", () => jsonBlock("Context", context)),
      user?.claims && disclosure("User's claims", () => jsonBlock("Claims", user.claims)),
    ],
  };
}

/** @param {Turn["interruptions"][number]} interruption @returns {Entry} */
function interruptionEntry(interruption) {
  const { at, kind } = interruption;
  return { source: interruption, icon: "refresh", tone: "warn", title: INTERRUPTIONS[kind], at };
}

/** @param {Turn["summaries"][number]} summary @returns {Entry} */
function summaryEntry(summary) {
  return {
    source: summary,
    icon: "book",
    title: "Older messages were summarized",
    labels: [facts(summary.model, ...usageFacts(summary.usage))],
    at: summary.at,
    body: () => [disclosure("Summary", () => codeBlock("Summary", summary.text))],
  };
}

/** @param {Turn} turn @param {Step} step @returns {Entry} */
function stepEntry({ turnId, error, steps }, step) {
  const hasFailed = error && step.stop === "interrupted" && step === steps.at(-1);
  const stop = hasFailed ? "Failed" : STOPS[step.stop];
  return {
    source: { ...step, toolCalls: undefined, stop },
    icon: "model",
    tone: "model",
    title: `Step ${step.step + 1}`,
    labels: [facts(step.model, ...usageFacts(step.usage)), stop !== "" && badge(stop, "warn")],
    at: step.startedAt,
    ms: step.durationMs,
    body: () => [
      promptDisclosure(turnId, step.step),
      step.reasoning !== "" && disclosure("Reasoning", () => box("muted", prose(step.reasoning))),
      prose(step.text),
      step.rejection !== undefined && note(`The answer was taken back: ${step.rejection}`, "bad"),
    ],
  };
}

/** @param {Turn} turn @param {Call} call @returns {Entry[]} */
function callEntries(turn, call) {
  const { question, progress, result, status } = call;
  const reports = () => codeBlock("Progress", progress.join("\n"));
  /** @type {Entry} */
  const entry = {
    source: call,
    icon: "tool",
    tone: status === "failed" ? "bad" : "tool",
    title: h("code", {}, call.name),
    labels: [call.title !== undefined && facts(call.title), statusBadge(status)],
    at: call.startedAt,
    ms: call.durationMs,
    body: () => [
      box(
        status === "waiting" ? "pair expanded" : "pair",
        codeBlock("Arguments", call.arguments),
        result !== undefined && codeBlock("Result", result),
      ),
      progress.length > 0 && disclosure(plural(progress.length, "progress report"), reports),
      fileList(call.images),
    ],
  };
  if (!question) return [entry];
  // A call runs after its approval. Until then the arguments come first, to be read before deciding.
  const asked = questionEntry(turn, call, question);
  return question.type === "approval" && question.resolution ? [asked, entry] : [entry, asked];
}

/** @param {Turn} turn @param {Call} call @param {Question} question @returns {Entry} */
function questionEntry(turn, call, question) {
  const { type, askedAt, description, approver, resolution } = question;
  const isOpen = !resolution && call.status === "waiting";
  const status = resolution?.decision ?? (isOpen ? "waiting" : undefined);
  const by = resolution?.decidedBy;
  return {
    source: [question, isOpen],
    icon: type === "approval" ? "shield" : "clock",
    tone: "warn",
    title: QUESTION_TITLES[type],
    labels: [
      status && statusBadge(status),
      facts(by ? `by ${by}` : approver && APPROVERS[approver]),
    ],
    at: askedAt,
    ms: resolution && resolution.decidedAt - Date.parse(askedAt),
    body: () => [
      prose(description ?? ""),
      isOpen && type === "approval" && decisionButtons(turn.turnId, call.callId),
    ],
  };
}

/** @param {Turn} turn @returns {Entry[]} */
function closingEntries({
  turnId,
  status,
  endedAt,
  error,
  output,
  citations,
  directive,
  feedback,
}) {
  /** @type {Entry[]} */
  const entries = [];
  const extras = [
    output !== undefined && jsonBlock("Output", output),
    citations?.length
      ? disclosure(plural(citations.length, "citation"), () => passageList(citations))
      : undefined,
    directive && disclosure("Directive", () => jsonBlock("Directive", directive)),
  ];
  if (status === "running") {
    entries.push({ source: status, icon: "spinner", title: "The turn is running" });
  } else if (status === "cancelled") {
    entries.push({ source: status, icon: "stop", title: "The turn was cancelled", at: endedAt });
  } else if (error) {
    const body = () => [
      error.cause !== undefined && box("cause", prose(error.cause)),
      prose(`The user was told: ${error.message}`),
      facts(h("span", {}, "Error id ", h("code", {}, turnId))),
    ];
    entries.push({ source: error, icon: "alert", tone: "bad", title: "Error", at: endedAt, body });
  }
  if (extras.some(Boolean)) {
    const source = [output, citations, directive];
    entries.push({ source, icon: "check", title: "Sent with the answer", body: () => extras });
  }
  if (feedback) {
    const { rating, comment = "" } = feedback;
    const [tone, title] = [`rating ${rating}`, RATINGS[rating]];
    entries.push({ source: feedback, icon: "thumb", tone, title, body: () => [prose(comment)] });
  }
  return entries;
}
