// What the app gives its assistant: the open invoice, two tools, and a way to ask a manager.

import { attempt } from "./dom.js";
import { api, fillForm, openId, openInvoice, refresh, showAddress } from "./page.js";

const chat = document.querySelector("turnwire-chat");
if (!chat) throw new Error("The page has no <turnwire-chat>.");
await customElements.whenDefined("turnwire-chat");

chat.context = () => ({ openInvoice: openId });
chat.strings = { othersApprove: "Waiting for a manager." };

chat.tool(
  "open_invoice",
  {
    description: "Shows an invoice on the user's page.",
    parameters: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
  },
  ({ id }) => openInvoice(Number(id)),
);

chat.tool(
  "fill_invoice_form",
  {
    description: "Fills in the form for a new invoice, which the user then saves.",
    parameters: {
      type: "object",
      properties: {
        supplier: { type: "string" },
        amount_cents: { type: "integer" },
        due: { type: "string", format: "date" },
      },
    },
  },
  fillForm,
);

chat.addEventListener("turnwire-event", ({ detail: event }) => {
  if (event.type === "eventual_response") attempt(refresh);
  if (event.type === "write_confirmation_required" && event.data.data.approver === "backend")
    attempt(() => api("PUT", `approvals/${event.turnId}`));
});

// Without this, a link in an answer works too, by loading its page.
chat.addEventListener("turnwire-navigate", (event) => {
  event.preventDefault();
  history.replaceState(null, "", event.detail.url);
  showAddress(event.detail.url);
});
