// Files in a message: download cards, and images where they come from our own server.

import { h, icon, outwardLink } from "./dom.js";

/** @import { FileLink } from "../client.js" */

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const UNITS = ["B", "KB", "MB", "GB"];

/** @param {FileLink[]} files */
export function fileList(files) {
  return (
    files.length > 0 &&
    h("ul", { className: "files" }, ...files.map((file) => h("li", {}, ...shown(file))))
  );
}

/** The files of a `send_file` directive, which a tool may have written in any shape. @param {Record<string, unknown>} [directive] @returns {FileLink[]} */
export function sentFiles(directive) {
  if (directive?.type !== "send_file" || !Array.isArray(directive.files)) return [];
  return directive.files.filter(
    (file) => typeof file?.name === "string" && typeof file.url === "string",
  );
}

/** @param {{name: string, size?: number}} file */
export function describe({ name, size }) {
  const kind = /\.(\w{1,5})$/.exec(name)?.[1]?.toUpperCase() ?? "File";
  if (typeof size !== "number") return kind;
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), UNITS.length - 1);
  return `${kind} · ${Number((size / 1000 ** power).toFixed(1))} ${UNITS[power]}`;
}

/** @param {string | undefined} address */
export function webAddress(address) {
  const url = address && URL.canParse(address) ? new URL(address) : undefined;
  return url?.protocol === "https:" || url?.protocol === "http:" ? url : undefined;
}

/** @param {FileLink} file */
function shown(file) {
  const url = webAddress(file.url);
  const isOurs = [location.origin, document.documentElement.dataset.filesOrigin].includes(
    url?.origin ?? "none",
  );
  const isInline = file.url.startsWith("data:");
  const href = isInline ? file.url : url && (isOurs ? underOurPath(url) : url.href);
  const label = h(
    "span",
    { className: "file-label" },
    h("bdi", {}, file.name),
    h("small", {}, describe(file)),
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
  if (!(isOurs || isInline) || !IMAGE_TYPES.includes(file.mimeType ?? "")) return [card];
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
  save.ariaLabel = `Download ${file.name}`;
  return [picture, save];
}

/** A server behind a path prefix that it was not told of leaves the prefix out of its links. @param {URL} url */
function underOurPath(url) {
  const lacksPrefix = url.origin === location.origin && url.pathname.startsWith("/v1/files/");
  return lacksPrefix ? `.${url.pathname}${url.search}` : url.href;
}
