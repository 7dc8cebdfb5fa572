// The chat panel, on the server's own client.js.

import { attempt, button, element, find, onSubmit } from "./dom.js";

/**
 * @typedef {import("../../../src/web/client.js").TurnEvent} TurnEvent
 * @typedef {import("../../../src/web/client.js").Message} Message
 * @typedef {import("../../../src/web/client.js").ClientTool} Tool
 * @typedef {object} Options
 * @property {string} url
 * @property {() => string} token
 * @property {() => Record<string, unknown>} context
 * @property {Tool[]} tools
 * @property {(turnId: string) => unknown} askManager
 * @property {() => unknown} onTurnEnd
 */

/** @param {Options} options */
export async function startAssistant({ url, token, context, tools, askManager, onTurnEnd }) {
  /** @type {typeof import("../../../src/web/client.js")} */
  const { Connection } = await import(`${url}/client.js`);
  const connection = new Connection({ url, token });
  const session = await connection.createSession();
  const conversation = connection.follow(session, {
    onHistory: showHistory,
    onEvent: (event) => attempt(() => show(event)),
  });

  /** @param {object} draft */
  const send = (draft) => conversation.send({ ...draft, context: context(), tools });

  onSubmit("#ask", async (fields) => {
    const file = /** @type {File} */ (fields.get("file"));
    const files = file.size ? [await connection.upload(session, file)] : [];
    await send({ message: fields.get("message"), files });
    find("#ask").reset();
  });

  /** Comes again if events were missed, as in a restart of the server. @param {Message[]} messages */
  function showHistory(messages) {
    find("#log").replaceChildren();
    for (const { direction, turnId, content, outcome, directive } of messages) {
      if (direction === "inbound") begin(turnId, { content });
      const turn = document.getElementById(turnId);
      if (!outcome || direction === "inbound") continue;
      turn?.querySelector("p")?.append(content.text);
      turn?.querySelector("footer")?.append(...links(directive), ...actions(turnId));
    }
  }

  /** @param {TurnEvent} event */
  async function show(event) {
    const { turnId } = event;
    if (event.type === "immediate_response") return begin(turnId, event.data.message);
    const turn = document.getElementById(turnId);
    const [answer, status] = [turn?.querySelector("p"), turn?.querySelector("footer")];
    if (!answer || !status) return;
    switch (event.type) {
      case "stream_token":
        return answer.append(event.token);
      case "stream_reset":
        return answer.replaceChildren();
      case "tool_progress":
        return status.replaceChildren(event.data.message);
      case "pause_resolved":
        return status.replaceChildren();
      case "write_confirmation_required": {
        const { callId, actionDescription, approver } = event.data.data;
        if (approver === "backend") {
          await askManager(turnId);
          return status.replaceChildren(`Waiting for a manager. ${actionDescription}`);
        }
        const yes = button("Yes", () => conversation.confirm(callId, true));
        const no = button("No", () => conversation.confirm(callId, false));
        return status.replaceChildren(`${actionDescription} `, yes, no);
      }
      case "eventual_response":
        status.replaceChildren(...links(event.data.data.directive), ...actions(turnId));
        return onTurnEnd();
      case "cancelled":
        return status.replaceChildren("Cancelled.");
      case "error":
        return status.replaceChildren(event.error.message);
    }
  }

  /** An edit takes the place of its turn and all later ones. @param {string} turnId @param {{content: {text: string}, replaces?: string}} message */
  function begin(turnId, { content, replaces }) {
    if (document.getElementById(turnId)) return;
    const replaced = document.getElementById(replaces ?? "");
    while (replaced?.nextSibling) replaced.nextSibling.remove();
    replaced?.remove();
    const turn = element(
      "article",
      element("strong", content.text),
      element("p"),
      element("footer"),
    );
    turn.id = turnId;
    find("#log").append(turn);
  }

  /** @param {string} turnId */
  function actions(turnId) {
    /** @param {string} label @param {"up" | "down"} rating */
    const rate = (label, rating) => {
      const made = button(label, async () => {
        await conversation.rate(turnId, rating);
        made.replaceWith("Thank you. ");
      });
      return made;
    };
    const edit = () => {
      const asked = document.getElementById(turnId)?.querySelector("strong")?.textContent;
      const message = prompt("Your message", asked);
      return message && send({ replaces: turnId, message });
    };
    const again = button("Regenerate", () => send({ replaces: turnId }));
    return [button("Edit", edit), again, rate("Helpful", "up"), rate("Not helpful", "down")];
  }
}

/** @param {{files?: {name: string, url: string}[]}} [directive] */
function links(directive) {
  return (directive?.files ?? []).map(({ name, url }) =>
    element("div", Object.assign(element("a", name), { href: url, download: name })),
  );
}
