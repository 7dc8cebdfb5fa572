// The app's own page: the list, the form, and refunds that wait for a manager.

import { attempt, button, element, find, onSubmit } from "./dom.js";

/** @typedef {{id: number, supplier: string, amount_cents: number, status: string}} Invoice */
/** @typedef {{turn_id: string, asked_by: string, question: string}} Approval */

const REFRESH_MS = 5000;

/** @type {number | undefined} */
export let openId;

/** @param {string} method @param {string} path @param {object} [fields] */
export async function api(method, path, fields) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(fields) });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? undefined : response.json();
}

export async function refresh() {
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
export async function openInvoice(id) {
  await api("GET", `invoices/${encodeURIComponent(id)}`);
  openId = id;
  await refresh();
}

/** @param {Record<string, unknown>} values */
export function fillForm(values) {
  for (const input of find("#new-invoice").querySelectorAll("input")) {
    input.value = String(values[input.name] ?? input.value);
  }
}

onSubmit("#new-invoice", async (fields) => {
  await api("POST", "invoices", Object.fromEntries(fields));
  find("#new-invoice").reset();
  await refresh();
});

/** `/?invoice=102` opens that invoice. @param {string} url */
export function showAddress(url) {
  const id = new URL(url).searchParams.get("invoice");
  return attempt(() => (id ? openInvoice(Number(id)) : refresh()));
}

showAddress(location.href);
setInterval(refresh, REFRESH_MS);
