// Each org's documents, and a trial search over them.

import { formatSize, h, iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { allPages, callApi } from "./api.js";
import { confirmAction } from "./confirm.js";
import { passageList } from "./content.js";
import { suggestingFilter } from "./filters.js";
import { formatCount, relativeTime } from "./format.js";
import {
  box,
  card,
  dataTable,
  emptyState,
  facts,
  formOf,
  loadingArea,
  pageHeader,
  pager,
  submitButton,
  textInput,
  toast,
} from "./parts.js";
import { hrefOf, navigate } from "./route.js";
import { documentPath, uploadZone } from "./upload.js";

/**
 * @import { Route } from "./route.js"
 * @import { KnowledgeDocument, Paged } from "./types.js"
 */

/** @param {Route} route */
export function knowledgeView(route) {
  const { params, signal } = route;
  const org = params.org || undefined;
  const orgs = loadingArea(() => orgLinks(org, signal));
  const documents = loadingArea(async () => {
    /** @type {Paged & { documents: KnowledgeDocument[] }} */
    const page = await callApi("knowledge", { org, cursor: params.cursor }, { signal });
    const empty = emptyState(
      "book",
      "No documents yet",
      "Upload some, and the assistant answers from them.",
    );
    const table = page.documents.length ? documentTable(org, page.documents, onChange) : empty;
    return box("", table, pager(route, page.nextCursor));
  });
  const search = trialSearch(route, org);
  const onChange = () => {
    for (const part of [orgs, documents, search]) part.reload();
  };
  const another = formOf(
    "inline",
    (values) => navigate(hrefOf("knowledge", values)),
    suggestingFilter("Another org", "org", { ...route, params: {} }),
    submitButton("Open"),
  );
  another.querySelector("input")?.removeAttribute("placeholder");
  const reach = org ? "Only this org's users find these" : "Every user and visitor finds these";
  return box(
    "view",
    pageHeader("Knowledge", "The documents that the assistant searches and cites."),
    box(
      "knowledge",
      card("Orgs", undefined, orgs, h("footer", {}, another)),
      box(
        "stack",
        card(org ?? "Everybody", facts(reach), uploadZone(org, onChange), documents),
        search,
      ),
    ),
  );
}

/** @param {string | undefined} current @param {AbortSignal} signal */
async function orgLinks(current, signal) {
  /** @type {{ org: string | null, documents: number }[]} */
  const stored = await allPages("knowledge-orgs", "orgs", {}, signal);
  const counts = new Map(stored.map(({ org, documents }) => [org ?? undefined, documents]));
  const links = [...new Set([undefined, ...counts.keys(), current])].map((org) =>
    h(
      "a",
      { href: hrefOf("knowledge", { org }), ariaCurrent: org === current ? "true" : null },
      h("span", {}, org ?? "Everybody"),
      h("small", {}, formatCount(counts.get(org) ?? 0)),
    ),
  );
  return h("nav", { className: "links orgs", ariaLabel: "Orgs" }, ...links);
}

/** @param {string | undefined} org @param {KnowledgeDocument[]} rows @param {() => void} onDeleted */
function documentTable(org, rows, onDeleted) {
  const remove = async (/** @type {string} */ name) => {
    const isDeleted = await confirmAction({
      title: `Delete ${name}?`,
      text: `The assistant will no longer find it for ${org ? `the users of ${org}` : "anybody"}.`,
      verb: "Delete",
      act: () => callApi(documentPath(name), { org }, { method: "DELETE" }),
    });
    if (!isDeleted) return;
    toast(`Deleted ${name}.`);
    onDeleted();
  };
  return dataTable(
    "Documents",
    [
      [
        "Document",
        "main",
        ({ name }) => box("title", icon("file"), h("span", { title: name }, name)),
      ],
      ["Size", "number muted", ({ size }) => formatSize(size)],
      ["Updated", "number muted wide", ({ updatedAt }) => relativeTime(updatedAt)],
      [
        "Delete",
        "control",
        ({ name }) => iconButton("trash", `Delete ${name}`, () => remove(name)),
      ],
    ],
    rows,
  );
}

/** @param {Route} route @param {string | undefined} org */
function trialSearch({ params, signal }, org) {
  const hits = loadingArea(async () => {
    if (!params.query) return box("");
    const { hits } = await callApi("knowledge", { org, query: params.query }, { signal });
    const none = emptyState(
      "search",
      "No passage matches",
      "The search matches words, so try others.",
    );
    return hits.length ? box("padded", passageList(hits)) : none;
  });
  hits.ariaLive = "polite";
  const words = {
    type: "search",
    ariaLabel: "Words to search for",
    placeholder: "Ask as a user would",
  };
  const search = (/** @type {Record<string, string>} */ { query = "" }) => {
    params.query = query;
    history.replaceState(null, "", hrefOf("knowledge", params));
    hits.reload();
  };
  const form = formOf(
    "inline padded",
    search,
    textInput("query", params.query, words),
    submitButton("Search"),
  );
  const reach = org ? "This org's documents, and everybody's" : "What a user without an org finds";
  return Object.assign(card("Trial search", facts(reach), form, hits), { reload: hits.reload });
}
