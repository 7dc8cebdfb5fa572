"""examples/saas, as its users see it: the real app, the real binary and a scripted model."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from backend import calls, says
from case import BrowserCase, press, send
from playwright.sync_api import FilePayload, Locator, Page, expect

from server import Server

EXAMPLE = Path(__file__).parents[2] / "examples/saas"
SECRETS = {
    "TURNWIRE_JWT_SECRET": "the secret with which the app signs tokens",
    "TURNWIRE_TOOL_SECRET": "the secret that signs the server's calls",
    "TURNWIRE_ADMIN_TOKEN": "the token of the app's back office",
}


def invoice(page: Page, number: int) -> Locator:
    return page.get_by_role("list", name="Invoices").locator("li", has_text=str(number))


class SaasExample(BrowserCase):
    def setUp(self) -> None:
        super().setUp()
        with socket.create_server(("127.0.0.1", 0)) as free:
            assistant = f"127.0.0.1:{free.getsockname()[1]}"
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.app_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = ["-B", "-m", "uvicorn", "app:app", "--log-level=warning"]
        app = subprocess.Popen(
            [sys.executable, *command, f"--fd={listener.fileno()}"],
            cwd=EXAMPLE,
            env={
                "PATH": os.environ["PATH"],
                "ASSISTANT_URL": f"http://{assistant}",
                "EXPORT_SECS": "6",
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
        page = self.open(self.app_url)
        page.get_by_label("User").select_option(user)
        page.get_by_label("Password").fill("demo")
        press(page, "Sign in")
        expect(page.get_by_role("heading", name="Assistant")).to_be_visible()
        return page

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
        receipt = FilePayload(name="Beleg für Mai.txt", mimeType="text/plain", buffer=b"12345")
        page.get_by_label("Receipt").set_input_files(receipt)
        send(page, "Pay it")
        for question in ["Pay invoice 101?", "Attach a receipt to the invoice"]:
            expect(page.get_by_role("log")).to_contain_text(question)
            press(page, "Yes")
        expect(page.get_by_role("log")).to_contain_text("Paid.")
        expect(invoice(page, 101)).to_contain_text("paid")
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
        expect(page.get_by_role("log")).to_contain_text("of 12 months")
        self.server.kill()
        self.server.start()
        expect(page.get_by_role("log")).to_contain_text("Here it is.")
        with page.expect_download() as download:
            page.get_by_role("link", name="invoices-2026.csv").click()
        rows = download.value.path().read_text().splitlines()
        self.assertEqual(rows, ["id,due,amount_cents,status", "201,2026-01-15,980000,open"])

    def test_the_model_works_the_page_and_its_turn_is_edited_and_rated(self) -> None:
        self.backend.script(
            calls("open_invoice", id=102),
            calls("fill_invoice_form", supplier="Courier", amount_cents=4550),
            says("Drafted."),
            says("Nothing to do."),
        )
        page = self.sign_in("clerk@acme")
        send(page, "Draft one like 102")
        expect(page.get_by_role("log")).to_contain_text("Drafted.")
        expect(invoice(page, 102)).to_have_attribute("aria-current", "true")
        expect(page.get_by_label("Supplier")).to_have_value("Courier")

        page.once("dialog", lambda dialog: dialog.accept("Never mind"))
        press(page, "Edit")
        expect(page.get_by_role("log")).to_contain_text("Nothing to do.")
        expect(page.get_by_role("log")).not_to_contain_text("Drafted.")
        self.assertNotIn("Draft one like", self.prompt())
        press(page, "Helpful")
        expect(page.get_by_role("log")).to_contain_text("Thank you.")

    def ask_for_a_refund(self) -> tuple[Page, Page]:
        self.backend.script(
            calls("app__refund_invoice", invoice_id=102, reason="Billed twice"), says("Refunded.")
        )
        clerk = self.sign_in("clerk@acme")
        send(clerk, "Refund 102")
        expect(clerk.get_by_role("log")).to_contain_text("Waiting for a manager.")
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
        for org, own, other in [("acme", "30 days", "90 days"), ("globex", "90 days", "30 days")]:
            page = self.sign_in(f"manager@{org}")
            listing = f"{self.server.url}/v1/admin/knowledge?org={org}"
            for _ in range(600):
                if "policy.md" in page.request.get(listing, headers=admin).text():
                    break
                page.wait_for_timeout(100)
            self.backend.script(calls("knowledge_search", query="payment policy"), says("Found."))
            send(page, "What is our payment policy?")
            expect(page.get_by_role("log")).to_contain_text("Found.")
            self.assertIn(own, self.prompt())
            self.assertNotIn(other, self.prompt())
