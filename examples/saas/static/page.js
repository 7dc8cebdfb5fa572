// The app's own page: sign-in, the list, the form, and refunds that wait for a manager.

import { startAssistant } from "./assistant.js";
import { button, element, find, onSubmit } from "./dom.js";

/** @typedef {{id: number, supplier: string, amount_cents: number, status: string}} Invoice */
/** @typedef {{turn_id: string, asked_by: string, question: string}} Approval */

const REFRESH_MS = 5000;

let token = "";
/** @type {number | undefined} */
let openId;

/** @param {string} method @param {string} path @param {object} [fields] */
async function api(method, path, fields) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(fields) });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? undefined : response.json();
}

async function refresh() {
  /** @type {[Invoice[], Approval[]]} */
  const [invoices, approvals] = await Promise.all([
    api("GET", "invoices"),
    api("GET", "approvals"),
  ]);
  find("#invoices").replaceChildren(...invoices.map(invoiceRow));
  find("#approvals").replaceChildren(...approvals.map(approvalRow));
}

/** @param {Invoice} invoice */
function invoiceRow({ id, supplier, amount_cents, status }) {
  const text = `${supplier}, ${(amount_cents / 100).toFixed(2)}, ${status}`;
  const row = element(
    "li",
    button(String(id), () => openInvoice(id)),
    text,
  );
  row.ariaCurrent = String(id === openId);
  return row;
}

/** @param {Approval} approval */
function approvalRow({ turn_id, asked_by, question }) {
  /** @param {boolean} approved */
  const decide = (approved) => () =>
    api("POST", `approvals/${turn_id}`, { approved }).then(refresh);
  const choices = [button("Grant", decide(true)), button("Refuse", decide(false))];
  return element("li", `${asked_by}: ${question} `, ...choices);
}

/** @param {number} id */
async function openInvoice(id) {
  await api("GET", `invoices/${encodeURIComponent(id)}`);
  openId = id;
  await refresh();
}

/** @param {Record<string, unknown>} values */
function fillForm(values) {
  for (const input of find("#new-invoice").querySelectorAll("input")) {
    input.value = String(values[input.name] ?? input.value);
  }
}

onSubmit("#new-invoice", async (fields) => {
  await api("POST", "invoices", Object.fromEntries(fields));
  find("#new-invoice").reset();
  await refresh();
});

onSubmit("#sign-in", async (body) => {
  const response = await fetch("sign-in", { method: "POST", body });
  if (!response.ok) throw new Error("Wrong password.");
  token = (await response.json()).token;
  await refresh();
  setInterval(refresh, REFRESH_MS);
  await startAssistant({
    url: (await api("GET", "settings")).assistantUrl,
    token: () => token,
    context: () => ({
      openInvoice: openId,
      timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    }),
    tools: [
      {
        name: "open_invoice",
        description: "Shows an invoice on the user's page.",
        parameters: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
        run: ({ id }) => openInvoice(Number(id)),
      },
      {
        name: "fill_invoice_form",
        description: "Fills in the form for a new invoice, which the user then saves.",
        parameters: {
          type: "object",
          properties: {
            supplier: { type: "string" },
            amount_cents: { type: "integer" },
            due: { type: "string", format: "date" },
          },
        },
        run: fillForm,
      },
    ],
    askManager: (turnId) => api("PUT", `approvals/${turnId}`),
    onTurnEnd: refresh,
  });
  find("#problem").textContent = "";
  find("#sign-in").hidden = true;
  find("main").hidden = false;
});
