"""examples/saas, as its users see it: the real app, the real binary and a scripted model."""

import json
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

from backend import calls, says
from case import (
    BrowserCase,
    answer_texts,
    attach,
    expect_ended,
    message_box,
    press,
    send,
    wait_until,
)
from playwright.sync_api import Locator, Page, expect

from server import Server

EXAMPLE = Path(__file__).parents[2] / "examples/saas"
SECRETS = {
    "TURNWIRE_JWT_SECRET": "the secret with which the app signs tokens",
    "TURNWIRE_TOOL_SECRET": "the secret that signs the server's calls",
    "TURNWIRE_ADMIN_TOKEN": "the token of the app's back office",
}


def invoice(page: Page, number: int) -> Locator:
    return page.get_by_role("list", name="Invoices").locator("li", has_text=str(number))


class SaasCase(BrowserCase):
    token_secs = 600

    def setUp(self) -> None:
        super().setUp()
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        with socket.create_server(("127.0.0.1", 0)) as free:
            assistant = f"127.0.0.1:{free.getsockname()[1]}"
        self.app_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = ["-B", "-m", "uvicorn", "app:app", "--log-level=warning"]
        app = subprocess.Popen(
            [sys.executable, *command, f"--fd={listener.fileno()}"],
            cwd=EXAMPLE,
            env={
                "PATH": os.environ["PATH"],
                "ASSISTANT_URL": f"http://{assistant}",
                "EXPORT_SECS": "6",
                "CHAT_TOKEN_SECS": str(self.token_secs),
                **SECRETS,
            },
            pass_fds=[listener.fileno()],
        )
        self.enterContext(app)
        self.addCleanup(app.kill)
        model = ["--model=scripted", f"--model-url={self.backend.url}/v1"]
        flags = [f"--config={EXAMPLE / 'turnwire.toml'}", *model]
        self.server = Server(flags, {}, {"APP_URL": self.app_url, **SECRETS}, assistant)
        self.addCleanup(self.server.close)

    def sign_in(self, user: str) -> Page:
        self.context = self.new_profile()
        page = self.open(self.app_url)
        page.get_by_label("User").select_option(user)
        page.get_by_label("Password").fill("demo")
        press(page, "Sign in")
        press(page, "Open chat")
        expect(page.get_by_role("heading", name="Assistant")).to_be_visible()
        return page


class SaasExample(SaasCase):
    def prompt(self) -> str:
        return "\n".join(str(m["content"]) for m in self.backend.model_requests[-1]["messages"])

    def tool_names(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.backend.model_requests[-1]["tools"]]

    def test_the_model_knows_the_user_and_reaches_only_their_tenant(self) -> None:
        self.backend.script(
            calls("app__list_invoices", status="open"),
            calls("app__get_invoice", invoice_id=201),
            says("One is open."),
        )
        page = self.sign_in("clerk@acme")
        press(page, "101")
        expect(invoice(page, 101)).to_have_attribute("aria-current", "true")
        send(page, "What is open?")
        expect(page.get_by_role("log")).to_contain_text("One is open.")
        for told in [
            "inside an invoicing app",
            "Always name an invoice's due date.",
            '"role":"clerk"',
            '"currency":"EUR"',
            '"openInvoice":101',
            "Paper mill",
            "There is no such invoice.",
        ]:
            self.assertIn(told, self.prompt())
        for untold in ["Data centre", "Courier"]:
            self.assertNotIn(untold, self.prompt())
        self.assertIn("app__refund_invoice", self.tool_names())
        self.assertNotIn("app__pay_invoice", self.tool_names())

    def test_a_manager_approves_a_payment_and_an_upload_in_words(self) -> None:
        self.backend.script(
            calls("app__pay_invoice", invoice_id=101),
            calls("app__attach_receipt", invoice_id=101, receipt="Beleg für Mai.txt"),
            says("Paid."),
        )
        page = self.sign_in("manager@acme")
        attach(page, ("Beleg für Mai.txt", "text/plain", b"12345"))
        send(page, "Pay it")
        for question in ["Pay invoice 101?", "Attach a receipt to the invoice"]:
            press(page.get_by_role("form", name=question), "Approve")
        expect(page.get_by_role("log")).to_contain_text("Paid.")
        expect(invoice(page, 101)).to_contain_text("paid")
        for _ in ("live", "from history"):
            titles = ["Pay Invoice", "Attach a receipt to the invoice"]
            expect(page.locator(".tool-name")).to_have_text(titles)
            page.reload()
        result = json.loads(self.backend.model_requests[-1]["messages"][-1]["content"])
        self.assertEqual(result["receipts"], {"Beleg für Mai.txt": 5})

    def test_an_export_shows_progress_and_survives_a_restart(self) -> None:
        self.requests_may_fail = True
        self.backend.script(
            calls("export_year", year=2026),
            calls("send_file", names=["invoices-2026.csv"]),
            says("Here it is."),
        )
        page = self.sign_in("manager@globex")
        send(page, "Export 2026")
        expect(page.locator(".tool-name")).to_have_text("Export a year")
        expect(page.locator(".tool-progress")).to_contain_text("of 12 months")
        self.server.kill()
        self.server.start()
        expect(page.get_by_role("log")).to_contain_text("Here it is.")
        with page.expect_download() as download:
            page.get_by_role("link", name="invoices-2026.csv").click()
        rows = download.value.path().read_text().splitlines()
        self.assertEqual(rows, ["id,due,amount_cents,status", "201,2026-01-15,980000,open"])

    def test_the_model_works_the_page_and_its_turn_is_edited(self) -> None:
        self.backend.script(
            calls("open_invoice", id=102),
            calls("fill_invoice_form", supplier="Courier", amount_cents=4550),
            says("Drafted. See also [invoice 101](/?invoice=101)."),
            says("Nothing to do."),
        )
        page = self.sign_in("clerk@acme")
        send(page, "Open that invoice and fill in the form")
        expect_ended(page)
        expect(invoice(page, 102)).to_have_attribute("aria-current", "true")
        expect(page.get_by_label("Supplier")).to_have_value("Courier")
        expect(page.locator(".tool-name")).to_have_text(["Open invoice", "Fill invoice form"])
        expect(page.locator(".tool-state")).to_have_text(["Done", "Done"])
        page.get_by_role("link", name="invoice 101").click()
        expect(invoice(page, 101)).to_have_attribute("aria-current", "true")
        expect(page.get_by_label("Supplier")).to_have_value("Courier")

        press(page, "Edit")
        page.get_by_role("textbox", name="Edit").fill("Never mind")
        page.keyboard.press("Enter")
        expect(answer_texts(page)).to_have_text(["Nothing to do."])
        self.assertNotIn("Open that invoice", self.prompt())

    def test_after_a_reload_in_mid_answer_only_the_sending_tab_runs_the_tools(self) -> None:
        gate = self.gate()
        self.backend.script(
            calls("open_invoice", id=102),
            [*says("One moment. "), gate, *calls("fill_invoice_form", supplier="Courier")],
            says("Drafted."),
        )
        page = self.sign_in("clerk@acme")
        send(page, "Draft one")
        expect(answer_texts(page)).to_have_text(["One moment."])
        page.reload()
        other = self.open(self.app_url)
        press(other, "Open chat")
        press(other, "Show conversations")
        press(other, "Draft one")
        for tab in (page, other):
            expect(answer_texts(tab)).to_have_text(["One moment."])
        gate.set()
        for tab, supplier in ((page, "Courier"), (other, "")):
            expect(answer_texts(tab)).to_have_text(["One moment.", "Drafted."])
            expect(tab.get_by_label("Supplier")).to_have_value(supplier)
            expect(invoice(tab, 102)).to_have_attribute("aria-current", "false")

    def ask_for_a_refund(self) -> tuple[Page, Page]:
        self.backend.script(
            calls("app__refund_invoice", invoice_id=102, reason="Billed twice"), says("Refunded.")
        )
        clerk = self.sign_in("clerk@acme")
        send(clerk, "Refund 102")
        expect(clerk.get_by_role("log")).to_contain_text("Waiting for a manager.")
        message_box(clerk).fill("Well?")
        expect(message_box(clerk)).to_have_accessible_description(
            "If you send a message now, the request above is withdrawn."
        )
        return clerk, self.sign_in("manager@acme")

    def test_a_refund_waits_for_a_manager_of_the_same_tenant(self) -> None:
        clerk, manager = self.ask_for_a_refund()
        question = "clerk@acme: Refund invoice 102: Billed twice"
        expect(manager.get_by_role("list", name="Approvals")).to_contain_text(question)
        expect(self.sign_in("manager@globex").get_by_text(question)).to_have_count(0)
        expect(invoice(clerk, 102)).to_contain_text("paid")
        press(manager, "Grant")
        expect(clerk.get_by_role("log")).to_contain_text("Refunded.")
        expect(invoice(clerk, 102)).to_contain_text("refunded")

    def test_each_tenant_finds_only_its_own_policy(self) -> None:
        admin = {"Authorization": f"Bearer {SECRETS['TURNWIRE_ADMIN_TOKEN']}"}

        def has_policy(page: Page, listing: str) -> bool:
            return "policy.md" in page.request.get(listing, headers=admin).text()

        for org, own, other in [("acme", "30 days", "90 days"), ("globex", "90 days", "30 days")]:
            page = self.sign_in(f"manager@{org}")
            listing = f"{self.server.url}/v1/admin/knowledge?org={org}"
            wait_until(page, partial(has_policy, page, listing))
            self.backend.script(calls("knowledge_search", query="payment policy"), says("Found."))
            send(page, "What is our payment policy?")
            expect(page.get_by_role("log")).to_contain_text("Found.")
            self.assertIn(own, self.prompt())
            self.assertNotIn(other, self.prompt())


class ShortTokens(SaasCase):
    token_secs = 5

    def test_a_token_expires_and_a_message_waits_for_the_next_one(self) -> None:
        self.requests_may_fail = True
        self.backend.script(says("One."), says("Two."))
        page = self.sign_in("clerk@acme")
        send(page, "First")
        expect_ended(page)
        page.route("**/chat-token", lambda route: route.fulfill(status=503))
        expect(page.locator(".status")).to_contain_text("not available")
        send(page, "Second")
        page.unroute("**/chat-token")
        expect(answer_texts(page)).to_have_text(["One.", "Two."])
        self.expect_advice(page, 'token-url="/chat-token"', "503")
