// Requests to the admin API, and the token that they carry.

import { queryString } from "./route.js";

/** @import { Params } from "./route.js" */

const TOKEN_KEY = "turnwire.adminToken";

/** Fires `refused` when the server takes the token no longer, and `changed` after each write. */
export const apiEvents = new EventTarget();

export class ApiError extends Error {
  /** @param {number} status 0 if no reply came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export function hasStatus(error, status) {
  return error instanceof ApiError && error.status === status;
}

/**
 * A browser may forbid storage, and the console then works without it.
 * @param {"localStorage" | "sessionStorage"} kind
 * @returns {Storage | undefined}
 */
export function storage(kind) {
  try {
    return window[kind];
  } catch {
    return undefined;
  }
}

let adminToken = storage("sessionStorage")?.getItem(TOKEN_KEY) ?? "";

export function hasToken() {
  return adminToken !== "";
}

/** It is kept until the tab closes. @param {string} token */
export function setToken(token) {
  adminToken = token;
  storage("sessionStorage")?.setItem(TOKEN_KEY, token);
}

/**
 * @param {string} path Under `/v1/admin/`.
 * @param {Params} [params]
 * @param {RequestInit & { token?: string }} [options]
 * @returns {Promise<any>}
 */
export async function callApi(path, params = {}, { token = adminToken, ...init } = {}) {
  const headers = new Headers(init.headers);
  if (token) headers.set("authorization", `Bearer ${token}`);
  let response, text;
  try {
    const url = `v1/admin/${path}${queryString(params)}`;
    response = await fetch(url, { ...init, headers, cache: "no-store" });
    text = await response.text();
  } catch {
    init.signal?.throwIfAborted();
    throw new ApiError(0, "The server cannot be reached.");
  }
  if (response.ok) {
    if (init.method) apiEvents.dispatchEvent(new Event("changed"));
    return text ? JSON.parse(text, keepDigits) : undefined;
  }
  if (response.status === 401 && token === adminToken) {
    apiEvents.dispatchEvent(new Event("refused"));
  }
  const isJson = response.headers.get("content-type")?.startsWith("application/json");
  const message = isJson ? JSON.parse(text).error?.message : undefined;
  throw new ApiError(response.status, message ?? `The server answered ${response.status}.`);
}

/**
 * The rows of every page.
 * @param {string} path @param {string} field @param {Params} params @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function allPages(path, field, params, signal) {
  const rows = [];
  let cursor = "";
  do {
    const page = await callApi(path, { ...params, cursor }, { signal });
    rows.push(...page[field]);
    cursor = page.nextCursor;
  } while (cursor);
  return rows;
}

/**
 * Runs `task` again and again while the tab is shown. A failure waits for the next round.
 * @param {number} ms @param {AbortSignal} signal @param {() => Promise<void>} task
 */
export async function poll(ms, signal, task) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, ms));
    if (signal.aborted) return;
    if (document.hidden) continue;
    await task().catch((error) => {
      if (!(error instanceof ApiError || signal.aborted)) throw error;
    });
  }
}

/**
 * A long id in a turn's context would be rounded, and shown wrongly.
 * @param {string} _ @param {unknown} value @param {{ source?: string }} [context]
 */
function keepDigits(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context ? Reflect.get(JSON, "rawJSON")(context.source) : value;
}
