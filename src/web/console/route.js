// Where in the console we are. It is all after the `#`, so a link keeps its filters, and the ids of
// users in it reach no access log.

/**
 * @typedef {Record<string, string | number | null | undefined>} Params
 * @typedef {object} Route
 * @property {string} section
 * @property {string} id
 * @property {Record<string, string>} params
 * @property {AbortSignal} signal Aborts when the view is left.
 */

/** @param {AbortSignal} signal @returns {Route} */
export function readRoute(signal) {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [section, id = ""] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query.join("?")));
  return { section: section || "conversations", id, params, signal };
}

/** Blank values are left out, since the API refuses them. @param {Params} params */
export function queryString(params) {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return given.length ? `?${query}` : "";
}

/** @param {string} path @param {Params} [params] */
export function hrefOf(path, params = {}) {
  return `#/${path}${queryString(params)}`;
}

/** Draws the view at once, and anew if it is the one that is shown. @param {string} [href] */
export function navigate(href = location.hash) {
  if (href !== location.hash) history.pushState(null, "", href);
  dispatchEvent(new Event("hashchange"));
}
