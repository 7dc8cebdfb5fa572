// The user's token: from the host's function, from `token-url`, or a visitor's from the server.

import { claimsOf } from "../client.js";
import { messageOf } from "../shared/dom.js";
import { PlainError } from "./errors.js";
import { Memory } from "./memory.js";
import { SERVER } from "./server.js";

/**
 * @typedef {() => string | null | undefined | Promise<string | null | undefined>} TokenFunction
 * @typedef {{token?: TokenFunction, tokenUrl: string}} TokenSettings
 */

const LONGEST_KEEP_MS = 300_000;
const TOKEN_PATIENCE_MS = 15_000;
const TOKEN_SHAPE = /^[\w-]+(\.[\w-]+){2,}$/;

export class Tokens {
  /** Why the last attempt gave no token. @type {PlainError | undefined} */
  failure;
  #settings;
  #onUser;
  /** @type {{token: Promise<string | undefined>, until: number} | undefined} */
  #kept;

  /** @param {() => TokenSettings} settings @param {(user?: string) => void} onUser Told whose each new token is, or that nobody is signed in. */
  constructor(settings, onUser) {
    this.#settings = settings;
    this.#onUser = onUser;
  }

  /** A token is kept for half its life, so the connection gets a new one when it renews. */
  current() {
    if (this.#kept && Date.now() < this.#kept.until) return this.#kept.token;
    const kept = { token: this.#obtain(), until: Number.POSITIVE_INFINITY };
    this.#kept = kept;
    kept.token = kept.token.then(
      (token) => {
        const { exp = 0 } = claimsOf(token);
        const life = exp * 1000 - Date.now();
        kept.until = Date.now() + Math.min(life > 0 ? life / 2 : Infinity, LONGEST_KEEP_MS);
        this.failure = undefined;
        this.#onUser(ownerOf(token));
        return token;
      },
      (error) => {
        kept.until = 0;
        this.failure = error instanceof PlainError ? error : undefined;
        if (this.failure?.key === "signedOut") this.#onUser(undefined);
        throw error;
      },
    );
    return kept.token;
  }

  forget() {
    this.#kept = undefined;
  }

  async #obtain() {
    const { token, tokenUrl } = this.#settings();
    const setting = token ? "The `token` function" : `token-url="${tokenUrl}"`;
    /** @type {unknown} */
    let given;
    try {
      given = token ? await token() : tokenUrl && (await fetchToken(setting, tokenUrl));
    } catch (error) {
      if (error instanceof PlainError) throw error;
      const key = navigator.onLine ? "unavailable" : "offline";
      throw new PlainError(key, `${setting} failed: ${messageOf(error)}`);
    }
    if (typeof given === "string" && TOKEN_SHAPE.test(given.trim())) return given.trim();
    if (given) {
      const wanted = token ? "a JWT as a string" : 'a JWT as text, or as {"token": "…"}';
      throw new PlainError("unavailable", `${setting} must give ${wanted}.`);
    }
    if (SERVER.admitsVisitors) return visitorToken();
    if (!SERVER.checksTokens) return undefined;
    const cause =
      token || tokenUrl ? `${setting} gave no token` : "Set `token-url` or the `token` function";
    throw new PlainError(
      "signedOut",
      `${cause}. This server needs a token, since it has no --allow-anonymous.`,
    );
  }
}

/** Tells users apart as the server does, for which each org has its own. @param {string} [token] */
function ownerOf(token = "") {
  const { sub, org, org_id, o } = claimsOf(token);
  const anyOrg = [org, org_id, o?.id].find((claim) => (claim ?? "") !== "");
  return sub ? JSON.stringify([anyOrg, sub]) : token.split(".", 2).join(".");
}

/** @param {string} setting @param {string} url @returns {Promise<unknown>} */
async function fetchToken(setting, url) {
  const signal = AbortSignal.timeout(TOKEN_PATIENCE_MS);
  const response = await fetch(url, { credentials: "include", cache: "no-store", signal });
  if (response.status === 401 && SERVER.admitsVisitors) return undefined;
  if (!response.ok) {
    const key = [401, 403].includes(response.status) ? "signedOut" : "unavailable";
    throw new PlainError(key, `${setting} answered with status ${response.status}.`);
  }
  const text = (await response.text()).trim();
  const body = /^["{]/.test(text) ? JSON.parse(text) : text;
  return typeof body === "object" && "token" in body ? body.token : body;
}

/** Each renewal keeps the visitor's id, and so their conversations. @returns {Promise<string>} */
async function visitorToken() {
  /** @type {Memory<string>} */
  const memory = new Memory("localStorage", "visitor");
  const ask = (/** @type {string | undefined} */ token) =>
    fetch(new URL("v1/visitors", SERVER.url), {
      method: "POST",
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(TOKEN_PATIENCE_MS),
    });
  const known = memory.get();
  let response = await ask(known);
  if (response.status === 401) response = await ask(undefined);
  const { token, error } = await response.json();
  if (!token) throw new PlainError("unavailable", `POST /v1/visitors: ${error?.message}`);
  // Of two tabs that begin at once, the first one's visitor counts.
  if (memory.get() === known) memory.set(token);
  return memory.get() ?? token;
}
