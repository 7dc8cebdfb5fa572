// The fields that narrow a view.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { callApi } from "./api.js";
import { field, textInput } from "./parts.js";

/**
 * @import { Route } from "./route.js"
 * @import { UsageRow } from "./types.js"
 */

/**
 * A text field that suggests the orgs or agents that have had a turn.
 * @param {string} label @param {"org" | "agent"} name @param {Route} route
 */
export function suggestingFilter(label, name, { params, signal }) {
  const input = textInput(name, params[name], { placeholder: "Any" });
  const options = h("datalist", { id: `${name}-options` });
  const suggest = (/** @type {{ usage: UsageRow[] }} */ { usage }) =>
    options.append(...usage.flatMap(({ key }) => (key ? new Option(key) : [])));
  // The field works without suggestions, and the view reports a server that fails.
  const load = () => callApi("usage", { by: name }, { signal }).then(suggest, () => {});
  input.setAttribute("list", options.id);
  input.addEventListener("focus", load, { once: true });
  const filter = field(label, input);
  filter.append(options);
  return filter;
}

/**
 * @param {string} label @param {string} name @param {Route} route
 * @param {Record<string, string>} choices The words for each value.
 */
export function choiceFilter(label, name, { params }, choices) {
  const options = Object.entries({ "": "Any", ...choices }).map(
    ([value, text]) => new Option(text, value, false, value === params[name]),
  );
  const select = h("select", { id: name, name }, ...options);
  select.onchange = () => select.form?.requestSubmit();
  const filter = field(label, select);
  filter.append(icon("chevron"));
  return filter;
}
