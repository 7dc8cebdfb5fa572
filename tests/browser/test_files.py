"""Attaching, downloading, and text that must stay text."""

import base64

from backend import calls, says, thinks
from case import (
    PNG,
    BrowserCase,
    answer_texts,
    attach,
    download,
    expect_ended,
    message_box,
    press,
    questions,
    send,
    wait_until,
)
from playwright.sync_api import Route, expect
from proxy import under_prefix

CSV = "city,sales\r\nKöln,3\r\n".encode()


class Files(BrowserCase):
    def test_files_go_in_a_tool_is_approved_and_its_result_comes_back(self) -> None:
        made = {"result.bin": bytes(range(256)) * 40, "chart.png": PNG}
        files = [
            {"name": name, "url": f"data:;base64,{base64.b64encode(data).decode()}"}
            for name, data in made.items()
        ]
        self.backend.tool_reply = {"result": "published", "files": files}
        self.backend.script(
            calls("publish", channel="sales", order=2**53 + 1),
            calls("send_file", names=list(made)),
            says("Here it is."),
        )
        self.serve()
        page = self.open()
        attach(page, ("sales.csv", "text/csv", CSV), ("dot.png", "image/png", PNG))
        expect(page.locator(".attachments canvas")).to_be_visible()
        send(page, "Publish these")

        card = page.get_by_role("form", name="Allow “Publish”?")
        expect(card).to_contain_text("9007199254740993")
        page.reload()
        expect(card).to_be_visible()
        self.assertEqual(self.backend.tool_requests, [])
        press(card, "Approve")
        expect_ended(page)

        [request] = self.backend.tool_requests
        self.assertEqual(page.request.get(request["files"][0]["url"]).body(), CSV)
        self.assertEqual(page.request.get(request["images"][0]["url"]).body(), PNG)
        for _ in ("live", "from history"):
            expect(page.locator(".tool-state")).to_have_text(["Approved", "Done"])
            for image in ("dot.png", "chart.png"):
                expect(page.get_by_alt_text(image)).to_have_js_property("naturalWidth", 1)
            for name, data in made.items():
                link = page.locator(f".answer a[download='{name}']")
                self.assertEqual(download(page, link), (name, data))
            page.reload()

    def test_a_file_that_is_removed_while_its_message_uploads_is_not_sent(self) -> None:
        self.backend.script(says("Seen."))
        self.serve()
        page = self.open()
        held: list[Route] = []
        page.route("**/*slow.txt*", lambda route: held.append(route))
        attach(page, ("wrong.txt", "text/plain", b"a"), ("slow.txt", "text/plain", b"b"))
        send(page, "Read this")
        wait_until(page, lambda: held)
        press(page, "Remove wrong.txt")
        held[0].continue_()
        expect_ended(page)
        prompt = str(self.backend.model_requests[0]["messages"])
        self.assertEqual(("slow.txt" in prompt, "wrong.txt" in prompt), (True, False))

    def test_files_are_attached_by_drop_and_paste_and_a_removed_one_is_never_sent(self) -> None:
        self.backend.script(calls("list_files"), says("Seen."))
        self.serve()
        page = self.open()
        message_box(page).evaluate("""(box) => {
            const holding = (name) => {
                const data = new DataTransfer();
                data.items.add(new File(["a"], name));
                return data;
            };
            const bubbles = true;
            const dataTransfer = holding("dropped.txt");
            box.dispatchEvent(new DragEvent("drop", {bubbles, dataTransfer}));
            for (const clipboardData of ["pasted.txt", "private.txt"].map(holding))
                box.dispatchEvent(new ClipboardEvent("paste", {bubbles, clipboardData}));
        }""")
        press(page, "Remove private.txt")
        press(page, "Send")
        expect_ended(page)
        expect(questions(page).locator("bdi")).to_have_text(["dropped.txt", "pasted.txt"])
        self.assertNotIn("private.txt", str(self.backend.model_requests))

    def test_a_refused_or_skipped_file_shows_its_reason(self) -> None:
        self.requests_may_fail = True
        self.backend.script(says("Seen."))
        self.serve("--max-upload=1MiB")
        page = self.open()
        attach(page, ("big.txt", "text/plain", b"a" * (8 << 20)), ("bad.png", "image/png", b"no"))
        send(page, "Look")
        expect(page.locator(".attachments .failed")).to_contain_text("--max-upload")
        expect(message_box(page)).to_have_value("Look")
        press(page, "Remove big.txt")
        press(page, "Send")
        expect(questions(page)).to_contain_text("An image was skipped")

    def test_files_go_both_ways_under_a_path_prefix(self) -> None:
        self.serve(demo=True)
        page = self.open(self.enterContext(under_prefix("/assistant", self.server.url)))
        attach(page, ("sales.csv", "text/csv", CSV))
        press(page, "Send")
        expect(page.locator(".markdown code").first).to_be_visible()
        _, report = download(page, page.locator(".answer a[download]"))
        self.assertIn("Köln,3", report.decode())

    def test_markup_stays_text_and_loads_nothing(self) -> None:
        remote = f"{self.backend.url}/pixel.png"
        markup = f"<img src={remote} onerror=alert(1)>"
        sent = [
            {"name": markup, "mimeType": "image/png", "url": remote},
            {"name": "script", "url": "javascript:alert(1)"},
        ]
        self.backend.tool_reply = {
            "result": markup,
            "directive": {"type": "send_file", "files": sent},
        }
        self.backend.script(
            [*thinks(markup), *calls("publish", note=markup)],
            says(f"Say {markup} ![pixel]({remote}) [run](javascript:alert(1))"),
        )
        self.serve()
        page = self.open()
        attach(page, (f"{markup}.txt", "text/plain", b"a"))
        expect(page.locator(".attachments bdi")).to_have_text(f"{markup}.txt")
        send(page, markup)
        expect(page.locator(".card dd")).to_have_text(markup)
        press(page, "Approve")
        for _ in ("live", "from history"):
            expect_ended(page)
            expect(answer_texts(page)).to_have_text(f"Say {markup} pixel run")
            for place in (".bubble", ".reasoning .fold-body", ".tool pre", ".answer a bdi"):
                expect(page.locator(place)).to_have_text(markup)
            expect(page.get_by_role("link", name="pixel", exact=True)).to_have_attribute(
                "href", remote
            )
            expect(page.locator(".messages img, nav img, [href^=javascript]")).to_have_count(0)
            page.reload()
        self.assertEqual(self.backend.fetched, [])
