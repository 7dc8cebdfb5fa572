// Files in a message: download cards, and images where they come from our own server.

import { formatSize, h, outwardLink } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { SERVER } from "./server.js";

/**
 * @import { FileLink } from "../client.js"
 * @import { Ui } from "./ui.js"
 */

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/** In an `<img>`, an SVG runs and loads nothing. */
const DRAWN_TYPES = [...IMAGE_TYPES, "image/svg+xml"];

/** @param {Ui} ui @param {FileLink[]} files */
export function fileList(ui, files) {
  return (
    files.length > 0 &&
    h("ul", { className: "files" }, ...files.map((file) => h("li", {}, ...fileView(ui, file))))
  );
}

/** The files of a `send_file` directive, which a tool may have written in any shape. @param {Record<string, unknown>} [directive] @returns {FileLink[]} */
export function sentFiles(directive) {
  if (directive?.type !== "send_file" || !Array.isArray(directive.files)) return [];
  return directive.files.filter(
    (file) => typeof file?.name === "string" && typeof file.url === "string",
  );
}

/** @param {Ui} ui @param {{name: string, size?: number}} file */
export function describe(ui, { name, size }) {
  const kind = /\.(\w{1,5})$/.exec(name)?.[1]?.toUpperCase() ?? ui.t("file");
  return typeof size === "number" ? `${kind} · ${formatSize(size)}` : kind;
}

/** @param {string | undefined} address */
export function webAddress(address) {
  const url = address && URL.canParse(address) ? new URL(address) : undefined;
  return url?.protocol === "https:" || url?.protocol === "http:" ? url : undefined;
}

/** @param {Ui} ui @param {FileLink} file */
function fileView(ui, file) {
  const url = webAddress(file.url);
  const isOurs =
    [SERVER.url.origin, SERVER.filesOrigin].includes(url?.origin ?? "none") &&
    url?.pathname.includes("/v1/files/");
  const isInline = file.url.startsWith("data:");
  const href = isInline ? file.url : url && (isOurs ? underOurPath(url) : url.href);
  const label = h(
    "span",
    { className: "file-label" },
    h("bdi", {}, file.name),
    h("small", {}, describe(ui, file)),
  );
  if (!href)
    return [
      h("div", { className: "file" }, h("span", { className: "file-kind" }, icon("file")), label),
    ];

  const card = Object.assign(outwardLink(href), {
    className: "file",
    download: file.name,
    title: file.name,
  });
  card.append(h("span", { className: "file-kind" }, icon("file")), label, icon("download"));
  if (!(isOurs || isInline) || !DRAWN_TYPES.includes(file.mimeType ?? "")) return [card];
  const image = h("img", {
    loading: "lazy",
    src: href,
    alt: file.name,
    onerror: () => picture.replaceWith(card),
  });
  const picture = Object.assign(outwardLink(href, image), {
    className: "picture",
    title: file.name,
  });
  const save = Object.assign(outwardLink(href, icon("download")), {
    className: "icon-button save",
    download: file.name,
  });
  save.ariaLabel = ui.t("download", { name: file.name });
  return [picture, save];
}

/** A server behind a path prefix that it was not told of leaves the prefix out of its links. @param {URL} url */
function underOurPath(url) {
  const lacksPrefix = url.origin === SERVER.url.origin && url.pathname.startsWith("/v1/files/");
  return lacksPrefix ? new URL(`.${url.pathname}${url.search}`, SERVER.url).href : url.href;
}
