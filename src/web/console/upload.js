// Adding files to the knowledge base, by picking or dropping them.

import { button, h, messageOf } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { allPages, callApi } from "./api.js";
import { confirmAction } from "./confirm.js";
import { plural } from "./format.js";
import { badge, box, toast } from "./parts.js";

/** @import { KnowledgeDocument } from "./types.js" */

/** @param {string} name */
export function documentPath(name) {
  return `knowledge/${encodeURIComponent(name)}`;
}

/** @param {string | undefined} org @param {() => void} onAdded */
export function uploadZone(org, onAdded) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const reports = h("ul", { className: "uploads", ariaLive: "polite" });
  const upload = async (/** @type {File[]} */ files) => {
    try {
      if (files.length === 0 || !(await mayReplace(org, files))) return;
    } catch (error) {
      return toast(messageOf(error));
    }
    for (const done of reports.querySelectorAll("li:not([aria-busy])")) done.remove();
    const queue = files.map((file) => {
      const report = h(
        "li",
        { ariaBusy: "true" },
        h("span", {}, file.name),
        badge("Uploading", "status info"),
      );
      return { file, report: reports.appendChild(report) };
    });
    for (const { file, report } of queue) {
      const outcome = await putDocument(org, file).then(
        () => badge("Added", "status good"),
        (error) => h("span", { className: "bad" }, messageOf(error)),
      );
      report.lastChild?.replaceWith(outcome);
      report.ariaBusy = null;
    }
    onAdded();
  };
  picker.onchange = () => {
    upload([...(picker.files ?? [])]);
    picker.value = "";
  };
  const hint = h("p", {}, "Drop PDF, Word, Markdown or other documents here.");
  const zone = box(
    "dropzone",
    icon("upload"),
    hint,
    button(org ? "Upload for this org" : "Upload for everybody", () => picker.click(), "primary"),
    picker,
  );
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    upload([...(event.dataTransfer?.files ?? [])]);
  };
  return box("padded stack", zone, reports);
}

/** @param {string | undefined} org @param {File} body */
function putDocument(org, body) {
  const headers = { "content-type": "application/octet-stream" };
  return callApi(documentPath(body.name), { org }, { method: "PUT", headers, body });
}

/** An upload replaces the document of its name, so that is asked first. @param {string | undefined} org @param {File[]} files */
async function mayReplace(org, files) {
  /** @type {KnowledgeDocument[]} */
  const stored = await allPages("knowledge", "documents", { org });
  const names = new Set(stored.map(({ name }) => name));
  const taken = files.map(({ name }) => name).filter((name) => names.has(name));
  if (taken.length === 0) return true;
  const title = `Replace ${plural(taken.length, "document")}?`;
  return confirmAction({ title, text: `Already stored: ${taken.join(", ")}.`, verb: "Replace" });
}
