// A file in the composer. It is uploaded only with its message, since the agent can read whatever was uploaded.

import { h, icon, iconButton, messageOf } from "./dom.js";
import { describe, IMAGE_TYPES } from "./files.js";

/** @import { Connection, FileLink, Session } from "../client.js" */

export class Attachment {
  /** @type {FileLink | undefined} */
  link;
  #file;
  #preview;
  #detail;
  #progress = h("progress", { hidden: true, value: 0 });
  #stop = new AbortController();

  /** @param {File} file @param {() => void} onRemove */
  constructor(file, onRemove) {
    this.#file = file;
    this.isImage = IMAGE_TYPES.includes(file.type);
    this.#preview = this.isImage ? URL.createObjectURL(file) : "";
    this.#detail = h("small", {}, describe(file));
    this.#progress.ariaLabel = `Uploading ${file.name}`;
    const kind = h("span", { className: "file-kind" }, icon("file"));
    if (this.isImage) {
      const thumbnail = h("img", {
        src: this.#preview,
        alt: "",
        onload: () => kind.replaceChildren(thumbnail),
      });
    }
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
      iconButton("close", `Remove ${file.name}`, onRemove),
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
      this.#showFailure(messageOf(error));
    }
    this.#progress.hidden = true;
  }

  stop() {
    this.#stop.abort();
  }

  discard() {
    this.stop();
    this.element.remove();
    URL.revokeObjectURL(this.#preview);
  }

  /** @param {string} reason */
  #showFailure(reason) {
    this.element.classList.toggle("failed", reason !== "");
    this.#detail.role = reason ? "alert" : null;
    this.#detail.textContent = reason || describe(this.#file);
  }
}
