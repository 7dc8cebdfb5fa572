// What the model was sent for one step.

import { h, note } from "../shared/dom.js";
import { callApi } from "./api.js";
import { codeBlock, jsonBlock, prose } from "./content.js";
import { plural } from "./format.js";
import { box, disclosure, facts, loadingArea } from "./parts.js";

/** @import { Prompt, PromptMessage } from "./types.js" */

const RECENT_MESSAGES = 6;

/** @param {string} turnId @param {number} step */
export function promptDisclosure(turnId, step) {
  const load = async () => promptPanel(await callApi(`turns/${turnId}/prompt`, { step }));
  return disclosure("What the model was sent", () => loadingArea(load));
}

/** @param {Prompt} prompt */
function promptPanel({ exact, system, tools, mayCallTools, outputSchema, messages }) {
  const earlier = messages.slice(0, -RECENT_MESSAGES);
  const toolList = () =>
    box(
      "stack",
      ...(tools ?? []).map(({ name, description, parameters }) =>
        disclosure(h("code", {}, name), () =>
          box("stack", prose(description), jsonBlock("Parameters", parameters)),
        ),
      ),
    );
  return box(
    "prompt stack",
    !exact && note("An older version stored this turn, without its instructions and tools."),
    system !== null && codeBlock("System", system),
    tools !== null && tools.length > 0 && disclosure(plural(tools.length, "tool"), toolList),
    !mayCallTools && note("The model had to answer in this step, and could call no tool."),
    outputSchema && jsonBlock("Output schema", outputSchema),
    earlier.length > 0 &&
      disclosure(plural(earlier.length, "earlier message"), () => promptMessages(earlier)),
    promptMessages(messages.slice(-RECENT_MESSAGES)),
  );
}

/** @param {PromptMessage[]} messages */
function promptMessages(messages) {
  const blocks = messages.flatMap(({ role, text, name, isError, toolCalls = [], ...more }) => {
    const result = `${isError ? "Error" : "Result"} of ${name}`;
    const label = { user: "User", assistant: "Assistant", tool: result }[role];
    const images = (more.images ?? []).map((image) => `Image: ${image.mimeType ?? image.url}`);
    return [
      (text !== "" || role === "tool") && codeBlock(label, text),
      more.note ? codeBlock("Added by the server", more.note) : undefined,
      images.length > 0 && facts(...images),
      ...toolCalls.map((call) => codeBlock(`Assistant calls ${call.name}`, call.arguments)),
    ];
  });
  return box("stack", ...blocks);
}
