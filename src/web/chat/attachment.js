// A file in the composer. It is uploaded only with its message, since the agent can read whatever was uploaded.

import { h, iconButton } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { explain } from "./errors.js";
import { describe, IMAGE_TYPES } from "./files.js";

/**
 * @import { Connection, FileLink, Session } from "../client.js"
 * @import { Ui } from "./ui.js"
 */

const THUMBNAIL_PX = 120;

export class Attachment {
  /** @type {FileLink | undefined} */
  link;
  #ui;
  #file;
  #detail;
  #progress = h("progress", { hidden: true, value: 0 });
  #stop = new AbortController();

  /** @param {Ui} ui @param {File} file @param {() => void} onRemove */
  constructor(ui, file, onRemove) {
    this.#ui = ui;
    this.#file = file;
    this.isImage = IMAGE_TYPES.includes(file.type);
    this.#detail = h("small", {}, describe(ui, file));
    this.#progress.ariaLabel = ui.t("uploading", { name: file.name });
    const kind = h("span", { className: "file-kind" }, icon("file"));
    if (this.isImage) thumbnailOf(file).then((drawn) => drawn && kind.replaceChildren(drawn));
    const label = h(
      "span",
      { className: "file-label" },
      h("bdi", {}, file.name),
      this.#detail,
      this.#progress,
    );
    this.element = h(
      "li",
      { className: "file" },
      kind,
      label,
      iconButton("close", ui.t("remove", { name: file.name }), onRemove),
    );
  }

  /** A failure shows on the file itself, and leaves `link` unset. @param {Connection} connection @param {Session} session */
  async upload(connection, session) {
    if (this.link) return;
    this.#stop = new AbortController();
    this.#showFailure("");
    this.#progress.hidden = false;
    const onProgress = (/** @type {number} */ fraction) => {
      this.#progress.value = fraction;
    };
    try {
      this.link = await connection.upload(session, this.#file, {
        onProgress,
        signal: this.#stop.signal,
      });
    } catch (error) {
      this.#showFailure(explain(this.#ui, error));
    }
    this.#progress.hidden = true;
  }

  stop() {
    this.#stop.abort();
  }

  discard() {
    this.stop();
    this.element.remove();
  }

  /** @param {string} reason */
  #showFailure(reason) {
    this.element.classList.toggle("failed", reason !== "");
    this.#detail.role = reason ? "alert" : null;
    this.#detail.textContent = reason || describe(this.#ui, this.#file);
  }
}

/** A canvas needs no `blob:` in the host's content security policy. @param {File} file */
async function thumbnailOf(file) {
  const size = { resizeWidth: THUMBNAIL_PX, resizeQuality: /** @type {const} */ ("medium") };
  const bitmap = await createImageBitmap(file, size).catch(() => undefined);
  if (!bitmap) return undefined;
  const canvas = h("canvas", { width: bitmap.width, height: bitmap.height });
  canvas.getContext("bitmaprenderer")?.transferFromImageBitmap(bitmap);
  return canvas;
}
