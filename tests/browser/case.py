"""What every browser test starts with: Chromium, a scripted backend, and a watch on the console."""

import base64
import shutil
import threading
import unittest
from collections.abc import Callable, Mapping
from pathlib import Path

from backend import PATIENCE_SECS, Backend
from playwright.sync_api import (
    Browser,
    BrowserContext,
    ConsoleMessage,
    FilePayload,
    Locator,
    Page,
    expect,
    sync_playwright,
)

from server import Server

SECRET = {"TURNWIRE_JWT_SECRET": "a secret of at least thirty-two bytes"}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)

expect.set_options(timeout=PATIENCE_SECS * 1000 / 2)


class BrowserCase(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        playwright = cls.enterClassContext(sync_playwright())
        chromium = shutil.which("google-chrome") or shutil.which("chromium")
        # The server lets in any page of localhost, so a foreign app needs another name.
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP app.test 127.0.0.1"]
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        cls.addClassCleanup(cls.browser.close)

    def setUp(self) -> None:
        self.backend = Backend()
        self.addCleanup(self.backend.close)
        # Chromium logs each request that fails, which some tests bring about.
        self.requests_may_fail = False
        self.complaints: list[str] = []
        self.context = self.new_profile()

    def new_profile(self) -> BrowserContext:
        """A browser with cookies and storage of its own."""
        context = self.browser.new_context(locale="en-US")
        self.addCleanup(context.close)
        context.on("console", self._note)
        context.on("weberror", lambda error: self.complaints.append(str(error.error)))
        return context

    def tearDown(self) -> None:
        self.assertEqual(self.complaints, [])

    def _note(self, message: ConsoleMessage) -> None:
        failures = ("Failed to load resource", "WebSocket connection", "Access to fetch")
        failed = message.text.startswith(failures)
        if message.type == "error" and not (failed and self.requests_may_fail):
            self.complaints.append(message.text)

    def expect_advice(self, page: Page, *parts: str) -> None:
        """Waits for the console to tell the engineer these things, and clears its complaints."""
        wait_until(page, lambda: any(all(p in c for p in parts) for c in self.complaints))
        page.close()
        self.complaints[:] = [c for c in self.complaints if "turnwire-chat: " not in c]

    def serve(
        self,
        *flags: str,
        agents: str = "",
        files: Mapping[str, str] = {},
        environment: Mapping[str, str] = {},
        demo: bool = False,
    ) -> None:
        """Starts a server with one tool, `publish`, which needs approval."""
        model = [] if demo else ["--model=scripted", f"--model-url={self.backend.url}/v1"]
        tool = f"[tools.publish]\ndescription = 'Publishes.'\nurl = '{self.backend.url}/tool'\n"
        self.server = Server(
            [*model, *flags], {"turnwire.toml": tool + agents, **files}, environment
        )
        self.addCleanup(self.server.close)

    def open(self, address: str = "/") -> Page:
        page = self.context.new_page()
        page.goto(address if "://" in address else self.server.url + address)
        return page

    def gate(self) -> threading.Event:
        gate = threading.Event()
        self.addCleanup(gate.set)
        return gate


def wait_until(page: Page, holds: Callable[[], object]) -> None:
    """Playwright hands on the page's events only while it is called, so it does the waiting."""
    for _ in range(PATIENCE_SECS * 20):
        if holds():
            return
        page.wait_for_timeout(50)
    raise AssertionError("what was waited for did not happen")


def message_box(page: Page) -> Locator:
    return page.get_by_role("textbox", name="Message")


def send(page: Page, text: str) -> None:
    message_box(page).fill(text)
    press(page, "Send")


def press(within: Page | Locator, name: str) -> None:
    within.get_by_role("button", name=name, exact=True).click()


def attach(page: Page, *files: tuple[str, str, bytes]) -> None:
    """Each file is a name, a media type and its bytes."""
    with page.expect_file_chooser() as chooser:
        press(page, "Attach files")
    payloads = [FilePayload(name=name, mimeType=kind, buffer=data) for name, kind, data in files]
    chooser.value.set_files(payloads)


def questions(page: Page) -> Locator:
    return page.get_by_role("article", name="You", exact=True)


def answer_texts(page: Page) -> Locator:
    return page.locator(".markdown")


def expect_ended(page: Page, answers: int = 1) -> None:
    expect(page.locator(".answer[data-state=ended]")).to_have_count(answers)


def listed(page: Page) -> Locator:
    return page.get_by_role("navigation").locator(".listed")


def download(page: Page, link: Locator) -> tuple[str, bytes]:
    with page.expect_download() as started:
        link.click()
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()
