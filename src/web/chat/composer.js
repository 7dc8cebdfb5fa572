// Where a message is written, and files are attached by button, drop or paste.

import { Attachment } from "./attachment.js";
import { byId, ignoreSecondClicks } from "./dom.js";
import { Memory } from "./memory.js";

/** @typedef {"ended" | "waiting" | "running" | "sending"} Activity */

export class Composer {
  /** @type {Attachment[]} */
  attachments = [];
  #text = byId("text", HTMLTextAreaElement);
  #send = byId("send", HTMLButtonElement);
  #stop = byId("stop", HTMLButtonElement);
  #hasKeyboard = matchMedia("(pointer: fine), (pointer: none)");
  /** @type {Activity} */
  #activity = "ended";
  /** @type {Memory<string> | undefined} */
  #draft;

  /** @param {{onSend(): void, onStop(): void}} handlers */
  constructor({ onSend, onStop }) {
    const form = byId("composer", HTMLFormElement);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.#canSend()) onSend();
      this.focus();
    };
    ignoreSecondClicks(this.#stop);
    this.#stop.onclick = () => {
      onStop();
      this.focus();
    };
    this.#text.oninput = () => this.#edited();
    this.#text.onkeydown = (event) => {
      // Safari ends a composition before it reports the Enter that ended it.
      if (event.isComposing || event.keyCode === 229) return;
      if (event.key === "Escape" && (this.#activity === "running" || this.#activity === "sending"))
        onStop();
      if (event.key !== "Enter" || event.shiftKey || !this.#hasKeyboard.matches) return;
      event.preventDefault();
      form.requestSubmit();
    };
    addEventListener("resize", () => this.#edited());
    addEventListener("beforeunload", (event) => {
      if (this.#activity === "sending") event.preventDefault();
    });
    this.#acceptFiles();
  }

  get text() {
    return this.#text.value;
  }

  set text(text) {
    this.#text.value = text;
    this.#edited();
  }

  /** @param {string} agentName */
  address(agentName) {
    this.#text.placeholder = agentName ? `Message ${agentName}` : "Message";
  }

  /** Shows what was last written for this conversation. @param {string} [conversationId] */
  loadDraft(conversationId) {
    const draft = draftOf(conversationId);
    this.#draft = draft;
    this.text = draft.get() ?? "";
  }

  /** Keeps what is being written, for the conversation that has just begun. @param {string} conversationId */
  moveDraft(conversationId) {
    this.#draft?.set(undefined);
    this.#draft = draftOf(conversationId);
    this.#edited();
  }

  /** Puts back a message that was not sent. @param {string} text @param {string} [conversationId] */
  restore(text, conversationId) {
    const draft = draftOf(conversationId);
    draft.set([text, draft.get()].filter(Boolean).join("\n"));
    this.text = this.#draft?.get() ?? "";
  }

  /** @param {Activity} activity */
  show(activity) {
    if (activity === this.#activity) return;
    this.#activity = activity;
    this.#updateButtons();
  }

  /** On a phone, focus would raise the keyboard over the answer. */
  focus() {
    if (this.#hasKeyboard.matches) this.#text.focus();
  }

  /** @param {Iterable<File>} files */
  attach(files) {
    for (const file of files) {
      const attachment = new Attachment(file, () => this.detach([attachment]));
      this.attachments.push(attachment);
      byId("attachments", HTMLElement).append(attachment.element);
    }
    this.#updateButtons();
    this.focus();
  }

  /** @param {Attachment[]} attachments */
  detach(attachments) {
    this.attachments = this.attachments.filter((kept) => !attachments.includes(kept));
    for (const attachment of attachments) attachment.discard();
    this.#updateButtons();
    this.focus();
  }

  #canSend() {
    const isFree = this.#activity === "ended" || this.#activity === "waiting";
    return isFree && (this.text.trim() !== "" || this.attachments.length > 0);
  }

  #updateButtons() {
    this.#send.disabled = !this.#canSend();
    this.#stop.hidden = this.#activity === "ended" || this.#canSend();
    this.#send.hidden = !this.#stop.hidden;
  }

  #edited() {
    this.#draft?.set(this.text || undefined);
    this.#text.style.height = "";
    if (this.text) this.#text.style.height = `${this.#text.scrollHeight}px`;
    this.#updateButtons();
  }

  #acceptFiles() {
    const [picker, overlay] = [byId("picker", HTMLInputElement), byId("drop", HTMLElement)];
    byId("attach", HTMLButtonElement).onclick = () => picker.click();
    picker.onchange = () => {
      this.attach(picker.files ?? []);
      picker.value = "";
    };
    document.addEventListener("paste", (event) => {
      const data = event.clipboardData;
      // Office programs add a picture of the text that was copied.
      if (
        !data?.files.length ||
        (data.types.includes("text/html") && data.getData("text/plain").trim())
      )
        return;
      event.preventDefault();
      this.attach(data.files);
    });
    document.addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      overlay.hidden = false;
    });
    overlay.ondragleave = () => {
      overlay.hidden = true;
    };
    document.addEventListener("drop", (event) => {
      overlay.hidden = true;
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.attach(event.dataTransfer.files);
    });
  }
}

/** @param {string} [conversationId] @returns {Memory<string>} */
function draftOf(conversationId = "new") {
  return new Memory("sessionStorage", `draft:${conversationId}`);
}
