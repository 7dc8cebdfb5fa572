// A turnwire client for any web app. It reconnects, resumes turns and resends messages by itself.

/**
 * @typedef {"connecting" | "open" | "offline" | "unauthorized" | "refused" | "closed"} Status
 * @typedef {{code: string, message: string}} Failure
 * @typedef {{name: string, url: string, mimeType?: string, size?: number}} FileLink
 * @typedef {{sessionId: string, conversationId: string, agentName: string, fallbackAgentId?: string, models?: string[]}} Session
 * @typedef {{conversationId: string, title: string, updatedAt: string}} Summary
 * @typedef {{name: string, description?: string, parameters?: object, run(args: Record<string, unknown>, callId: string): unknown}} ClientTool
 * @typedef {{context?: object, tools?: ClientTool[], model?: string, skill?: string}} TurnOptions
 * @typedef {TurnOptions & {message?: string, files?: FileLink[], images?: FileLink[]}} Draft
 * @typedef {{toolId: string, callId: string, arguments: string, actionDescription: string, approver?: "backend"}} Approval
 * @typedef {{callId: string, decision: "approved" | "submitted" | "declined" | "expired"}} Resolution
 * @typedef {{callId: string, name: string, title?: string, arguments: string}} ToolCall
 * @typedef {{callId: string, result?: string, isError: boolean, status: "done" | "failed" | "not_run" | "outcome_unknown"}} ToolResult
 * @typedef {{text: string, reasoning?: string, toolCalls?: (ToolCall & ToolResult & {resolution?: Resolution})[]}} Step
 * @typedef {{question: string, header: string, multiSelect: boolean, options: {label: string, description?: string}[]}} Question
 * @typedef {{key: "name" | "email" | "phone", required: boolean, label?: string}} IdentityField
 * @typedef {{field: string, message: string}} FieldError
 *
 * @typedef {{interactionId: string, callId: string, arguments: string, reason: string} & (
 *   | {kind: "choices", spec: {questions: Question[]}}
 *   | {kind: "identity_intake", spec: {fields: IdentityField[]}}
 * )} Form
 *
 * @typedef {object} Extras
 * @property {{promptTokens: number, completionTokens: number, costUsd?: number}} [usage]
 * @property {{title: string, snippet: string, url?: string}[]} [citations]
 * @property {Record<string, unknown>} [directive]
 *
 * @typedef {Extras & {
 *   id: string, turnId: string, direction: "inbound" | "outbound", content: {text: string},
 *   createdAt: string, files?: FileLink[], images?: FileLink[], steps?: Step[], error?: Failure,
 *   skipped?: {field: "files" | "images", index: number, reason: string}[],
 *   outcome?: "completed" | "cancelled" | "failed", stopReason?: "length" | "refused", replaces?: string,
 *   feedback?: {rating: "up" | "down", comment?: string},
 * }} Message
 *
 * @typedef {{conversationId: string, turnId: string, seq: number, requestId: string} & (
 *   | {type: "immediate_response", data: {message: Message}}
 *   | {type: "stream_token" | "stream_reasoning", token: string}
 *   | {type: "stream_reset"}
 *   | {type: "stream_chunk", data: {state: {rawResponse: {toolCall?: ToolCall, toolResult?: ToolResult}}}}
 *   | {type: "write_confirmation_required", data: {data: Approval}}
 *   | {type: "client_tool_call", data: ToolCall}
 *   | {type: "tool_progress", data: {callId: string, message: string}}
 *   | {type: "interaction_required", data: {data: Form}}
 *   | {type: "pause_resolved", data: Resolution}
 *   | {type: "eventual_response", data: {data: Extras & {response: {responseParts: string[], stopReason?: "length" | "refused"}}}}
 *   | {type: "cancelled"}
 *   | {type: "error", error: Failure}
 * )} TurnEvent
 *
 * @typedef {{type: string, requestId?: string, conversationId?: string, error?: Failure, data?: unknown}} Frame
 *
 * @typedef {object} Options
 * @property {string | URL} [url] The server's HTTP address. By default, where this module came from.
 * @property {() => string | undefined | Promise<string | undefined>} [token] Gives a current token.
 * @property {(status: Status, reason: string) => void} [onStatus]
 *
 * @typedef {object} Listener
 * @property {(messages: Message[]) => void} [onHistory] The latest messages, oldest first. They replace all that was shown.
 * @property {(event: TurnEvent) => void} [onEvent] Each event after them, once and in order.
 * @property {() => void} [onDeleted]
 * @property {(error: TurnwireError) => void} [onError] A failure that ends no turn.
 */

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 10_000;
/** After this much silence we ping, and after as much again the link counts as dead. */
const SILENCE_MS = 10_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const PASSING_FAILURES = ["DISCONNECTED", "SHUTTING_DOWN"];

/** `code` is one of the server's error codes, or `DISCONNECTED`, `CLOSED`, `ABORTED` or `HTTP_ERROR`. */
export class TurnwireError extends Error {
  /** @param {Failure} failure */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Connection {
  /** @type {Status} */
  status = "connecting";
  #options;
  #base;
  /** @type {WebSocket | undefined} */
  #socket;
  /** Rises with each drop, so that what was begun before it can tell. */
  #epoch = 0;
  #failures = 0;
  #opened = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers());
  /** @type {Map<string, PromiseWithResolvers<Frame>>} */
  #requests = new Map();
  /** @type {Set<{opened(): void, received(frame: Frame): void}>} */
  #watchers = new Set();
  /** @type {{retry?: number, silence?: number, renewal?: number}} */
  #timers = {};

  /** @param {Options} [options] */
  constructor(options = {}) {
    this.#options = options;
    this.#base = new URL(
      options.url ?? ".",
      options.url ? globalThis.location?.href : import.meta.url,
    );
    this.#base.pathname = this.#base.pathname.replace(/\/?$/, "/");
    this.#connect();
  }

  /** Connects anew at once, such as after the user has signed in or the network is back. */
  reconnect() {
    if (this.status === "closed") return;
    this.#drop("connecting");
    this.#connect();
  }

  close() {
    this.#drop("closed");
    this.#opened.resolve();
  }

  /**
   * Starts a conversation, or resumes the one that is named.
   * @param {{agentId?: string, conversationId?: string, supports?: string[]}} [options]
   * @returns {Promise<Session>}
   */
  createSession(options) {
    return this.request("create_conversation_session", { agentId: "default", ...options });
  }

  /** @param {Session} session @param {Listener} listener */
  follow(session, listener) {
    return new Conversation(this, session, listener);
  }

  /**
   * Gives the `data` of an action's reply. Waits while offline, and asks again after a drop.
   * @template T @param {string} action @param {object} [fields] @returns {Promise<T>}
   */
  request(action, fields) {
    return persistently(() => this.requestOnce(action, fields));
  }

  /** @template T @param {string} action @param {object} [fields] @returns {Promise<T>} */
  async requestOnce(action, fields) {
    const requestId = randomId();
    /** @type {PromiseWithResolvers<Frame>} */
    const reply = Promise.withResolvers();
    await this.#whenOpen();
    this.#requests.set(requestId, reply);
    this.#socket?.send(JSON.stringify({ action, requestId, ...fields }));
    return /** @type {T} */ ((await reply.promise).data);
  }

  /** For an action that has no reply. @param {string} action @param {object} [fields] */
  async notify(action, fields) {
    await this.#whenOpen();
    this.#socket?.send(JSON.stringify({ action, ...fields }));
  }

  /** An HTTP request to the server, with the token. @param {string} path @param {RequestInit} [init] */
  async fetch(path, init) {
    const headers = new Headers(init?.headers);
    const token = await this.#options.token?.();
    if (token) headers.set("Authorization", `Bearer ${token}`);
    return fetch(new URL(path, this.#base), { ...init, headers });
  }

  /**
   * Stores a file in a session's conversation. The result goes in a message's `files` or `images`.
   * @param {Session} session
   * @param {File} file
   * @param {{onProgress?: (fraction: number) => void, signal?: AbortSignal}} [options]
   * @returns {Promise<FileLink>}
   */
  async upload({ sessionId }, file, { onProgress, signal } = {}) {
    const token = await this.#options.token?.();
    const path = `v1/sessions/${sessionId}/files?${new URLSearchParams({ name: file.name })}`;
    // Unlike fetch, it reports the progress of a request's body.
    const request = new XMLHttpRequest();
    request.open("POST", new URL(path, this.#base));
    request.responseType = "json";
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(total ? loaded / total : 1);
    signal?.addEventListener("abort", () => request.abort());
    if (!signal?.aborted) {
      await new Promise((resolve) => {
        request.onloadend = resolve;
        request.send(file);
      });
    }
    if (signal?.aborted) throw failure("ABORTED", "The upload was stopped.");
    if (request.status === 201) return request.response;
    if (request.response?.error) throw new TurnwireError(request.response.error);
    if (request.status === 413) throw failure("TOO_LARGE", "A proxy refused the upload's size.");
    throw request.status
      ? failure("HTTP_ERROR", `The upload was refused with status ${request.status}.`)
      : failure("DISCONNECTED", "The upload was cut off.");
  }

  /**
   * Tells `watcher` of each new socket and each frame, until the returned function is called.
   * @param {{opened(): void, received(frame: Frame): void}} watcher
   */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }

  async #whenOpen() {
    while (this.status !== "open") {
      if (this.status === "closed") throw failure("CLOSED", "The connection was closed.");
      await this.#opened.promise;
    }
  }

  async #connect() {
    const epoch = this.#epoch;
    /** @type {string | undefined} */
    let token;
    try {
      token = await this.#options.token?.();
    } catch (error) {
      // The token may come from this server, whose refusal of our origin looks like a network error.
      const refusal = error instanceof TypeError && (await this.#originRefusal());
      if (epoch !== this.#epoch) return;
      if (refusal) return this.#drop("refused", refusal.message);
      return this.#retryLater(`No token could be had: ${error}`);
    }
    if (epoch !== this.#epoch) return;
    if (token && !/^[\w.-]+$/.test(token))
      return this.#drop("unauthorized", "That is not a token.");
    const url = new URL("ws", this.#base).href.replace(/^http/, "ws");
    const socket = new WebSocket(url, [
      "turnwire.v1",
      ...(token ? [`turnwire.token.${token}`] : []),
    ]);
    this.#socket = socket;
    this.#expectFrame();
    socket.onopen = () => {
      this.#expectFrame();
      this.#planRenewal(token);
      this.status = "open";
      for (const watcher of this.#watchers) watcher.opened();
      this.#opened.resolve();
      this.#opened = Promise.withResolvers();
      this.#options.onStatus?.("open", "");
    };
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = ({ reason }) =>
      this.status === "open" ? this.#retryLater(reason) : this.#diagnose();
  }

  /** A browser hides why an upgrade failed, so we ask a route that is behind the same checks. */
  async #diagnose() {
    const epoch = this.#epoch;
    const error = await this.fetch("v1/markdown", probe()).then(errorOf, () =>
      this.#originRefusal(),
    );
    if (epoch !== this.#epoch) return;
    const { code, message = "" } = error ?? {};
    if (code === "UNAUTHENTICATED") this.#drop("unauthorized", message);
    else if (code === "ORIGIN_NOT_ALLOWED") this.#drop("refused", message);
    else this.#retryLater(message);
  }

  /** Only a request without a token reaches a server that refuses our origin. */
  async #originRefusal() {
    const error = await fetch(new URL("v1/markdown", this.#base), probe()).then(errorOf, () => {});
    return error?.code === "ORIGIN_NOT_ALLOWED" ? error : undefined;
  }

  /** @param {string} reason */
  #retryLater(reason) {
    const wait = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LAST_RETRY_MS);
    this.#drop("offline", reason);
    const epoch = this.#epoch;
    // The spread keeps a restarted server from meeting all its clients at once.
    this.#timers.retry = setTimeout(
      () => epoch === this.#epoch && this.#connect(),
      wait * (0.5 + Math.random() / 2),
    );
  }

  /** @param {Status} status @param {string} [reason] */
  #drop(status, reason = "") {
    this.#epoch++;
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    if (this.#socket)
      Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = undefined;
    for (const reply of this.#requests.values())
      reply.reject(failure("DISCONNECTED", "The connection was lost."));
    this.#requests.clear();
    this.status = status;
    queueMicrotask(() => this.#options.onStatus?.(status, reason));
  }

  /** @param {Frame} frame */
  #receive(frame) {
    this.#failures = 0;
    this.#expectFrame();
    const reply = this.#requests.get(frame.requestId ?? "");
    this.#requests.delete(frame.requestId ?? "");
    if (frame.error) reply?.reject(new TurnwireError(frame.error));
    else reply?.resolve(frame);
    if (reply && !frame.conversationId) return;
    for (const watcher of this.#watchers) watcher.received(frame);
  }

  #expectFrame() {
    clearTimeout(this.#timers.silence);
    this.#timers.silence = setTimeout(() => {
      const giveUp = () => this.#retryLater("The server does not answer.");
      if (this.status !== "open") return giveUp();
      this.#socket?.send(JSON.stringify({ action: "ping" }));
      this.#timers.silence = setTimeout(giveUp, SILENCE_MS);
    }, SILENCE_MS);
  }

  /** If no new token can be had in time, the server closes the socket and we connect anew. @param {string} [token] */
  #planRenewal(token) {
    const life = (claimsOf(token).exp ?? 0) * 1000 - Date.now();
    if (!(life > 1000)) return;
    const epoch = this.#epoch;
    const renew = async () => {
      const fresh = await this.#options.token?.();
      if (epoch === this.#epoch && fresh !== token)
        await this.requestOnce("renew_token", { token: fresh });
      return fresh;
    };
    const renewAndPlan = async () => {
      const current = await renew().catch(() => token);
      if (epoch === this.#epoch) this.#planRenewal(current);
    };
    this.#timers.renewal = setTimeout(renewAndPlan, Math.min(life * 0.75, LONGEST_TIMER_MS));
  }
}

/** One conversation, followed live. Made by `Connection.follow`. */
export class Conversation {
  #connection;
  #listener;
  #unwatch;
  /** The last event that was handed on. @type {{turnId: string, afterSeq: number} | undefined} */
  #position;
  /** Turns whose end the listener knows. @type {Set<string>} */
  #ended = new Set();
  /** For each running turn, the request id under which this socket brings it. @type {Map<string, string>} */
  #streams = new Map();
  /** @type {"stale" | "loading" | "live" | "closed"} */
  #phase = "stale";
  /** Events that came while history was loading. @type {TurnEvent[]} */
  #held = [];
  #synced = Promise.resolve();
  /** @type {string | undefined} */
  #newestId;
  /** @type {string | null} */
  #olderCursor = null;
  /** The tools of each running turn that was sent from here. @type {Map<string, ClientTool[]>} */
  #tools = new Map();
  /** The client tool call that waits for its result. @type {{turnId: string, call: ToolCall} | undefined} */
  #waitingCall;

  /** @param {Connection} connection @param {Session} session @param {Listener} listener */
  constructor(connection, session, listener) {
    this.session = session;
    this.#connection = connection;
    this.#listener = listener;
    const opened = () => {
      this.#synced = this.#sync().catch((error) => this.#report(error));
    };
    this.#unwatch = connection.watch({ opened, received: (frame) => this.#receive(frame) });
    if (connection.status === "open") opened();
  }

  get hasOlder() {
    return this.#olderCursor !== null;
  }

  /** The page of messages before those that were given so far, oldest first. */
  async older() {
    return this.hasOlder
      ? this.#turnTo(await persistently(() => this.#page(this.#olderCursor)))
      : [];
  }

  /**
   * Gives the turn's id once the server has stored the message. However often it is sent, it starts one turn.
   * @param {Draft & {replaces?: string}} draft
   */
  async send(draft) {
    const idempotencyKey = randomId();
    /** @type {{message: Message}} */
    const { message } = await persistently(async () => {
      await this.#synced;
      return this.#ask("send_message", { ...draft, idempotencyKey });
    });
    if (draft.tools && !this.#ended.has(message.turnId))
      this.#tools.set(message.turnId, draft.tools);
    // After a reconnect, the call can arrive before the reply that names its turn.
    this.#runWaitingCall();
    return message.turnId;
  }

  /** Sends `draft` in the place of a turn, and of all later ones. @param {string} turnId @param {Draft} draft */
  edit(turnId, draft) {
    return this.send({ ...draft, replaces: turnId });
  }

  /** Has a turn's message answered again. @param {string} turnId @param {TurnOptions} [options] */
  regenerate(turnId, options) {
    return this.send({ ...options, replaces: turnId });
  }

  /** @param {string} turnId @param {"up" | "down" | null} rating @param {string} [comment] */
  async rate(turnId, rating, comment) {
    await persistently(() => this.#ask("rate_turn", { turnId, rating, comment }));
  }

  /**
   * Runs the tools of a turn that was sent before a reload. A replay brings earlier calls again, so
   * `run` must know by its `callId` which it has done.
   * @param {string} turnId @param {ClientTool[]} tools
   */
  resumeTools(turnId, tools) {
    this.#tools.set(turnId, tools);
    this.#runWaitingCall();
  }

  /** Answers a `client_tool_call`. @param {string} callId @param {unknown} result @param {boolean} [isError] */
  async submitToolResult(callId, result, isError) {
    await persistently(() => this.#ask("submit_tool_result", { callId, result, isError }));
  }

  cancel() {
    return this.#connection.notify("cancel", { sessionId: this.session.sessionId });
  }

  /** @param {string} callId @param {boolean} approved */
  async confirm(callId, approved) {
    await persistently(() => this.#ask("confirm_tool_action", { callId, approved }));
  }

  /**
   * Answers a form, or declines it if there are no values. Gives what is wrong with them, if anything.
   * @param {Form} form @param {object} [values] @returns {Promise<FieldError[]>}
   */
  async submit({ interactionId }, values) {
    /** @type {{data?: {errors: FieldError[]}}} */
    const reply = await persistently(() =>
      this.#ask("submit_interaction", { interactionId, values, declined: !values }),
    );
    return reply.data?.errors ?? [];
  }

  /** Stops following. A running turn goes on. */
  close() {
    this.#phase = "closed";
    this.#listener = {};
    this.#unwatch();
    if (this.#connection.status === "open") this.#ask("unsubscribe").catch(() => {});
  }

  /** @template T @param {string} action @param {object} [fields] @returns {Promise<T>} */
  #ask(action, fields) {
    return this.#connection.requestOnce(action, { sessionId: this.session.sessionId, ...fields });
  }

  /** @param {string | null} cursor @returns {Promise<{messages: Message[], nextCursor: string | null}>} */
  #page(cursor) {
    return this.#ask("get_conversation_messages", { cursor });
  }

  /** @param {{messages: Message[], nextCursor: string | null}} page */
  #turnTo({ messages, nextCursor }) {
    this.#olderCursor = nextCursor;
    return messages.toReversed();
  }

  /** Subscribing comes before history, so nothing falls between them; what both hold is dropped. */
  async #sync() {
    this.#phase = "stale";
    this.#streams.clear();
    /** @type {{recovered: boolean}} */
    const { recovered } = await this.#ask("subscribe", this.#position);
    if (this.#isClosed()) return;
    if (!this.#position) await this.#loadHistory();
    else if (recovered) this.#phase = "live";
    else {
      [this.#position, this.#newestId] = [undefined, undefined];
      // A replay from the turn's start would run its tools again.
      this.#tools.clear();
      await this.#sync();
    }
  }

  async #loadHistory() {
    [this.#phase, this.#held] = ["loading", []];
    const page = await this.#page(null);
    if (this.#isClosed()) return;
    const newestId = page.messages[0]?.id ?? "";
    if (newestId !== this.#newestId) {
      this.#newestId = newestId;
      this.#ended = new Set(
        page.messages.filter((message) => message.outcome).map((message) => message.turnId),
      );
      const messages = this.#turnTo(page);
      this.#listener.onHistory?.(messages);
    }
    this.#phase = "live";
    for (const event of this.#held.splice(0)) this.#deliver(event);
  }

  #isClosed() {
    return this.#phase === "closed";
  }

  /** @param {TurnwireError} error */
  #report(error) {
    if (error.code === "SESSION_NOT_FOUND") this.#listener.onDeleted?.();
    else if (error.code !== "DISCONNECTED" && error.code !== "CLOSED") {
      this.#listener.onError?.(error);
      // A subscription that failed would leave the conversation silent for good.
      if (error.code === "STORAGE_ERROR")
        setTimeout(() => this.#isClosed() || this.#connection.reconnect(), SILENCE_MS);
    }
  }

  /** @param {Frame} frame */
  #receive(frame) {
    const { conversationId } = this.session;
    if (frame.conversationId === conversationId) {
      const event = /** @type {TurnEvent} */ (frame);
      if (this.#phase === "live") this.#deliver(event);
      else if (this.#phase === "loading") this.#held.push(event);
    } else if (frame.type === "conversation_deleted") {
      if (/** @type {Summary} */ (frame.data).conversationId === conversationId)
        this.#listener.onDeleted?.();
    } else if (frame.error && [...this.#streams.values()].includes(frame.requestId ?? "")) {
      this.#listener.onError?.(new TurnwireError(frame.error));
    }
  }

  /** @param {TurnEvent} event */
  #deliver(event) {
    const { turnId, requestId, seq, type } = event;
    // A message that was sent again brings its turn a second time, under the new request's id.
    if (this.#ended.has(turnId) || (this.#streams.get(turnId) ?? requestId) !== requestId) return;
    this.#streams.set(turnId, requestId);
    this.#position = { turnId, afterSeq: seq };
    if (type === "eventual_response" || type === "cancelled" || type === "error") {
      this.#ended.add(turnId);
      this.#streams.delete(turnId);
      this.#tools.delete(turnId);
    }
    this.#waitingCall = type === "client_tool_call" ? { turnId, call: event.data } : undefined;
    this.#listener.onEvent?.(event);
    this.#runWaitingCall();
  }

  async #runWaitingCall() {
    if (!this.#waitingCall) return;
    const { turnId, call } = this.#waitingCall;
    const tool = this.#tools.get(turnId)?.find(({ name }) => name === call.name);
    if (!tool) return;
    this.#waitingCall = undefined;
    const { result, isError } = await runTool(tool, call);
    await this.submitToolResult(call.callId, result, isError)
      .catch((error) => {
        if (error.code !== "VALIDATION_ERROR") throw error;
        // The turn would wait in vain for a result that is refused, such as one that is too large.
        const refusal = `The tool ran, but its result was refused. ${error.message}`;
        return this.submitToolResult(call.callId, refusal, true);
      })
      .catch((error) => error.code === "NO_PENDING_CALL" || this.#report(error));
  }
}

function probe() {
  return { method: "POST", signal: AbortSignal.timeout(SILENCE_MS) };
}

/** @param {Response} response @returns {Promise<Failure | undefined>} */
async function errorOf(response) {
  return (await response.json().catch(() => undefined))?.error;
}

/** @param {ClientTool} tool @param {ToolCall} call */
async function runTool(tool, call) {
  try {
    const result = (await tool.run(JSON.parse(call.arguments), call.callId)) ?? "Done.";
    return { result: typeof result === "string" ? result : JSON.stringify(result), isError: false };
  } catch (error) {
    return { result: error instanceof Error ? error.message : String(error), isError: true };
  }
}

/** @template T @param {() => Promise<T>} attempt @returns {Promise<T>} */
async function persistently(attempt) {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof TurnwireError && PASSING_FAILURES.includes(error.code))) throw error;
      await new Promise((resolve) => setTimeout(resolve, FIRST_RETRY_MS));
    }
  }
}

/** @param {string} code @param {string} message */
function failure(code, message) {
  return new TurnwireError({ code, message });
}

/** `crypto.randomUUID` is missing on pages that are served over plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join(
    "-",
  );
}

/** What a JWT says, unchecked. @param {string} [token] @returns {{exp?: number, sub?: string, org?: unknown, org_id?: unknown, o?: {id?: unknown}}} */
export function claimsOf(token = "") {
  try {
    const claims = token.split(".")[1] ?? "";
    return JSON.parse(atob(claims.replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}
