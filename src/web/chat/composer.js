// Where a message is written, and files are attached. A message that is sent during an answer waits here.

import { h, iconButton, ignoreSecondClicks } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { Attachment } from "./attachment.js";
import { HAS_KEYBOARD, textBox } from "./text-box.js";

/**
 * @import { Memory } from "./memory.js"
 * @import { Ui } from "./ui.js"
 * @typedef {"ended" | "waiting" | "running" | "sending"} Activity
 * @typedef {{text: string, attachments: Attachment[]}} Written
 */

export class Composer {
  /** @type {Attachment[]} */
  attachments = [];
  #ui;
  #onSend;
  #box;
  #send;
  #stop;
  #files;
  #warning = h("p", { className: "warning", id: "warning", ariaLive: "polite" });
  #warningText = "";
  /** @type {Activity} */
  #activity = "ended";
  /** @type {Memory<string> | undefined} */
  #draft;
  /** @type {Written | undefined} */
  #queued;
  /** A message that the server has yet to take. @type {Written | undefined} */
  #unsent;
  #queuedText = h("span", { dir: "auto" });
  #queuedRow;
  /** Files that belong to a message which is queued or on its way. @type {Set<Attachment>} */
  #taken = new Set();

  /** @param {Ui} ui @param {{onSend(written: Written): void, onStop(): void, isCalling(): boolean}} handlers */
  constructor(ui, { onSend, onStop, isCalling }) {
    this.#ui = ui;
    this.#onSend = onSend;
    this.#box = textBox(ui.t("message"), {
      onInput: () => this.#edited(),
      onEnter: () => this.#submit(),
      onEscape: () => this.#isBusy && !isCalling() && (onStop() ?? true),
    });
    this.#box.element.placeholder = ui.t("message");
    this.#box.element.setAttribute("aria-describedby", this.#warning.id);
    this.#send = iconButton("send", ui.t("send"), () => this.#submit());
    this.#send.classList.add("primary");
    this.#stop = iconButton("stop", ui.t("stop"), () => {
      onStop();
      this.focus();
    });
    this.#stop.classList.add("stop");
    ignoreSecondClicks(this.#stop);
    this.#files = h("ul", { className: "attachments", ariaLabel: ui.t("attachments") });
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.onchange = () => {
      this.attach(picker.files ?? []);
      picker.value = "";
    };
    const pick = iconButton("attach", ui.t("attach"), () => picker.click());
    this.#queuedRow = h(
      "div",
      { className: "queued", hidden: true },
      icon("clock"),
      h("p", {}, this.#queuedText, h("small", {}, ui.t("queued"))),
      iconButton("edit", ui.t("unqueue"), () => {
        this.#unqueue();
        this.focus();
      }),
    );
    const row = h("div", { className: "compose-row" }, pick, picker, this.#box.element);
    row.append(this.#stop, this.#send);
    const form = h("div", { className: "composer" }, this.#files, row);
    this.element = h("div", {}, this.#queuedRow, this.#warning, form);
    const holdPage = (/** @type {Event} */ event) =>
      void (this.#activity === "sending" && event.preventDefault());
    addEventListener("beforeunload", holdPage, { signal: ui.signal });
    this.#edited();
  }

  get #isBusy() {
    return this.#activity === "running" || this.#activity === "sending";
  }

  get #untaken() {
    return this.attachments.filter((one) => !this.#taken.has(one));
  }

  get #hasContent() {
    return this.#box.text.trim() !== "" || this.#untaken.length > 0;
  }

  /** @param {string} agent */
  address(agent) {
    if (agent) this.#box.element.placeholder = this.#ui.t("placeholder", { agent });
  }

  /** @param {string} text @param {File[]} files */
  say(text, files) {
    this.attach(files);
    const typed = this.#box.text;
    this.#box.text = text;
    this.#submit();
    this.#box.text = typed;
    this.#edited();
  }

  /** Empties the box. What was written stays in its conversation's draft. */
  leave() {
    this.#draft = this.#queued = this.#unsent = undefined;
    this.#box.text = "";
    this.detach(this.attachments);
  }

  /** Shows what was last written for this conversation. @param {string} [conversationId] */
  loadDraft(conversationId) {
    this.#draft = this.#draftOf(conversationId);
    this.#box.text = paragraphs(this.#draft.get(), this.#box.text);
    this.#edited();
  }

  /** Keeps what is being written, for the conversation that has just begun. @param {string} conversationId */
  moveDraft(conversationId) {
    this.#draft?.set(undefined);
    this.#draft = this.#draftOf(conversationId);
    this.#edited();
  }

  /** Puts back a message that was not sent. If its conversation was left, the draft has it. @param {Written} written */
  restore(written) {
    if (written !== this.#unsent) return;
    this.#unsent = undefined;
    for (const attachment of written.attachments) this.#taken.delete(attachment);
    this.#unqueue(paragraphs(written.text, this.#queued?.text, this.#box.text));
  }

  /** Drops a message that the server has taken. @param {Written} written @param {string} [conversationId] */
  forget(written, conversationId) {
    if (written === this.#unsent) this.#unsent = undefined;
    else {
      const draft = this.#draftOf(conversationId);
      const kept = draft.get() ?? "";
      if (kept.startsWith(written.text)) draft.set(kept.slice(written.text.length).trimStart());
      if (this.#box.text === kept) this.#box.text = this.#draft?.get() ?? "";
    }
    this.detach(written.attachments);
  }

  /**
   * After a turn that failed or was stopped, the user decides anew about what was queued.
   * @param {Activity} activity @param {string} warning What sending would do now. @param {boolean} endedBadly
   */
  show(activity, warning, endedBadly) {
    [this.#activity, this.#warningText] = [activity, warning];
    const queued = activity === "ended" ? this.#queued : undefined;
    if (queued && endedBadly) return this.#unqueue();
    if (queued) this.#queued = undefined;
    this.#edited();
    if (queued?.text || queued?.attachments.length) this.#dispatch(queued);
  }

  /** On a phone, focus would raise the keyboard over the answer. Says whether it was taken. */
  focus() {
    if (HAS_KEYBOARD.matches) this.#box.element.focus();
    return HAS_KEYBOARD.matches;
  }

  /** @param {Iterable<File>} files */
  attach(files) {
    for (const file of files) {
      const attachment = new Attachment(this.#ui, file, () => {
        this.detach([attachment]);
        this.focus();
      });
      this.attachments.push(attachment);
      this.#files.append(attachment.element);
    }
    this.#edited();
    this.focus();
  }

  /** @param {Attachment[]} attachments */
  detach(attachments) {
    const stays = (/** @type {Attachment} */ one) => !attachments.includes(one);
    this.attachments = this.attachments.filter(stays);
    for (const written of [this.#queued, this.#unsent])
      if (written) written.attachments = written.attachments.filter(stays);
    for (const attachment of attachments) {
      this.#taken.delete(attachment);
      attachment.discard();
    }
    this.#edited();
  }

  /** Takes the files that are dropped or pasted there. @param {HTMLElement} area */
  acceptFilesIn(area) {
    const overlay = h("div", { className: "drop", hidden: true }, this.#ui.t("drop"));
    area.append(overlay);
    const take = (/** @type {Event} */ event, /** @type {FileList} */ files) => {
      event.preventDefault();
      event.stopPropagation();
      this.attach(files);
    };
    area.onpaste = (event) => {
      const data = event.clipboardData;
      // Office programs add a picture of the text that was copied.
      const isText = data?.types.includes("text/html") && data.getData("text/plain").trim();
      if (data?.files.length && !isText) take(event, data.files);
    };
    area.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      overlay.hidden = false;
    };
    overlay.ondragleave = () => {
      overlay.hidden = true;
    };
    area.ondrop = (event) => {
      overlay.hidden = true;
      if (event.dataTransfer?.files.length) take(event, event.dataTransfer.files);
    };
  }

  #submit() {
    if (!this.#hasContent) return;
    const written = { text: this.#box.text, attachments: this.#untaken };
    for (const attachment of written.attachments) this.#taken.add(attachment);
    this.#box.text = "";
    if (this.#isBusy) {
      this.#queued = {
        text: paragraphs(this.#queued?.text, written.text),
        attachments: [...(this.#queued?.attachments ?? []), ...written.attachments],
      };
      this.#ui.announce(this.#ui.t("queued"));
    }
    this.#edited();
    if (!this.#isBusy) this.#dispatch(written);
    this.focus();
  }

  /** @param {Written} written */
  #dispatch(written) {
    this.#unsent = written;
    this.#edited();
    this.#onSend(written);
  }

  /** @param {string} [text] What the box is to hold. */
  #unqueue(text = paragraphs(this.#queued?.text, this.#box.text)) {
    for (const attachment of this.#queued?.attachments ?? []) this.#taken.delete(attachment);
    this.#queued = undefined;
    this.#box.text = text;
    this.#edited();
  }

  /** A message that is queued or unsent is saved with the draft, so a reload brings it back into the box. */
  #edited() {
    // The draft now belongs to the chat that took this one's place.
    if (this.#ui.signal.aborted) return;
    const texts = [this.#unsent?.text, this.#queued?.text, this.#box.text];
    this.#draft?.set(paragraphs(...texts) || undefined);
    this.#queuedRow.hidden = !this.#queued;
    this.#queuedText.textContent = this.#queued?.text ?? "";
    this.#send.disabled = !this.#hasContent;
    this.#stop.hidden = this.#activity === "ended";
    this.#send.hidden = !this.#stop.hidden && !this.#hasContent;
    const warning = this.#hasContent && this.#activity === "waiting" ? this.#warningText : "";
    if (this.#warning.textContent !== warning) this.#warning.textContent = warning;
  }

  /** @param {string} [conversationId] @returns {Memory<string>} */
  #draftOf(conversationId = "new") {
    return this.#ui.memory("sessionStorage", `draft:${conversationId}`);
  }
}

/** @param {(string | undefined)[]} texts */
function paragraphs(...texts) {
  return texts.filter(Boolean).join("\n\n");
}
