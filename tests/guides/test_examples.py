"""The examples of the README and the guides do what those pages say."""

import json
import shutil
import unittest
import zipfile

from playwright.sync_api import Page, expect, sync_playwright
from reader import APP_PORT, PATIENCE_SECS, TURNWIRE_PORT, Reader

expect.set_options(timeout=PATIENCE_SECS * 1000)


class Examples(unittest.TestCase):
    def read(self, page: str) -> Reader:
        return self.enterContext(Reader(page))

    def send_in_widget(self, reader: Reader, message: str) -> Page:
        self.assertIn(f"`{message}`", reader.markdown)
        playwright = self.enterContext(sync_playwright())
        browser = playwright.chromium.launch(
            executable_path=shutil.which("google-chrome") or shutil.which("chromium"),
            args=["--disable-background-networking"],
        )
        self.addCleanup(browser.close)
        page = browser.new_page(locale="en-US")
        page.set_default_timeout(PATIENCE_SECS * 1000)
        page.goto(f"http://localhost:{reader.port(APP_PORT)}")
        page.get_by_role("button", name="Open chat").click()
        page.get_by_role("textbox", name="Message").fill(message)
        page.get_by_role("button", name="Send", exact=True).click()
        return page

    def test_readme(self) -> None:
        reader = self.read("README.md")
        [widget] = [block.text for block in reader.blocks if block.info == "html"]
        (reader.folder / "index.html").write_text(widget)
        reader.run(f"turnwire &\npython3 -m http.server -b 127.0.0.1 {reader.port(APP_PORT)} &")
        self.assertEqual(reader.follow(), 1)
        page = self.send_in_widget(reader, '/refund {"id": "7"}')
        expect(page.get_by_role("log")).to_contain_text("Refund order 7?")

    def test_put_it_in_your_app(self) -> None:
        reader = self.read("docs/guides/your-app.md")
        reader.run("export TURNWIRE_ADMIN_TOKEN=to-see-what-the-model-was-told")
        self.assertEqual(reader.follow(), 1)
        page = self.send_in_widget(reader, '/open_invoice {"id": 7}')
        expect(page.locator("body > h1")).to_have_text("Invoice 7")
        expect(page.get_by_role("log")).to_contain_text("It is open.")
        page.reload()
        expect(page.get_by_role("log")).to_contain_text("It is open.")

        prompt = reader.run(f"""
            admin() {{
                curl -f localhost:{reader.port(TURNWIRE_PORT)}/v1/admin/$1 \\
                    -H "Authorization: Bearer $TURNWIRE_ADMIN_TOKEN"
            }}
            conversation=$(admin conversations | jq -r '.conversations[0].conversationId')
            admin turns/$(admin conversations/$conversation | jq -r '.turns[0].turnId')/prompt
        """)
        note = json.loads(prompt)["messages"][0]["note"]
        for told in ['"name":"Ada"', '"plan":"pro"', '"showing":"All invoices"']:
            self.assertIn(told, note)

    def test_give_it_your_api(self) -> None:
        self.assertEqual(self.read("docs/guides/your-api.md").follow(), 4)

    def test_work_with_files(self) -> None:
        reader = self.read("docs/guides/files.md")
        self.assertEqual(reader.follow(), 5)
        with zipfile.ZipFile(reader.folder / "out/revenue.xlsx") as workbook:
            sheet = workbook.read("xl/worksheets/sheet1.xml")
        self.assertIn(b"<v>1500.5</v>", sheet)
        self.assertEqual(sheet.count(b"<row "), 3, "a header and two regions, without the total")
        with zipfile.ZipFile(reader.folder / "out/sales.docx") as report:
            self.assertTrue(any(name.endswith(".png") for name in report.namelist()))

    def test_go_to_production(self) -> None:
        self.assertEqual(self.read("docs/guides/production.md").follow(), 5)
