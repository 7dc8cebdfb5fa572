// What the browser keeps between loads.

import { SERVER } from "./server.js";

/** Stands in where the browser refuses storage. @type {Map<string, string>} */
const unsaved = new Map();
/** One app may use two servers, which may also share an origin under different paths. */
const KEY_START = `turnwire:${SERVER.url.href.replace(`${location.origin}/`, "/")}`;

/** @template T */
export class Memory {
  #area;
  #key;

  /** @param {"localStorage" | "sessionStorage"} area @param {string} name */
  constructor(area, name) {
    this.#area = area;
    this.#key = `${KEY_START}:${name}`;
  }

  /** @returns {T | undefined} */
  get() {
    try {
      const json = unsaved.get(this.#area + this.#key) ?? window[this.#area].getItem(this.#key);
      return JSON.parse(json ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  /** @param {T | undefined} value */
  set(value) {
    const json = JSON.stringify(value ?? null);
    try {
      if (value === undefined) window[this.#area].removeItem(this.#key);
      else window[this.#area].setItem(this.#key, json);
      unsaved.delete(this.#area + this.#key);
    } catch {
      unsaved.set(this.#area + this.#key, json);
    }
  }
}
