"""Prints how the page copes with a long conversation and a long answer. It judges nothing."""

import time
import unittest
from collections.abc import Iterator

from backend import Json, says
from case import BrowserCase, expect_ended, press, questions, send
from playwright.sync_api import Page, expect

TOKENS, TOKENS_A_SECOND, MESSAGES = 20_000, 2000, 500
MIXED = (
    "## Findings\n\nSales rose in **three** regions, and `units` fell in one of them.\n\n"
    "- North grew\n- South held\n\n| a | b |\n|---|--:|\n| x | 1 |\n\n```sql\nSELECT 1\n```\n\n"
)
SHAPES = {
    "mixed Markdown": ("", MIXED),
    "one code block": ("```\n", "let total = total + 1 ;\n"),
    "one table": ("| a | b | c |\n|---|---|---|\n", "| North | 120 | 8400 |\n"),
}
WATCH_FRAMES = """() => {
    globalThis.gaps = [];
    let last = performance.now();
    const tick = (now) => { gaps.push(now - last); last = now; requestAnimationFrame(tick); };
    requestAnimationFrame(tick);
}"""
ASK_MANY = """async (turns) => {
    const { Connection } = await import("/client.js");
    const connection = new Connection();
    const session = await connection.createSession();
    let ended;
    const onEvent = ({ type }) => type === "eventual_response" && ended();
    const conversation = connection.follow(session, { onEvent });
    for (let turn = 0; turn < turns; turn++)
        await new Promise((done) => { ended = done; conversation.send({ message: "Why?" }); });
    return session.conversationId;
}"""
TIME_FIRST_DRAW = """const look = () => {
    const chat = document.querySelector("turnwire-chat")?.shadowRoot;
    if (chat?.querySelector(".messages:not(.drawing) .markdown"))
        globalThis.shown = performance.now();
    else requestAnimationFrame(look);
};
look()"""


def paced(start: str, unit: str) -> Iterator[Json]:
    words, began = says(unit), time.monotonic()
    yield {"content": start}
    for index in range(TOKENS):
        time.sleep(max(0, began + index / TOKENS_A_SECOND - time.monotonic()))
        yield words[index % len(words)]


class Measure(BrowserCase):
    def runTest(self) -> None:
        self.serve("--user-turns-per-minute=10000")
        for name, shape in SHAPES.items():
            page = self.open()
            self.stream(page, name, *shape)
            page.close()

        self.backend.script(*[[{"content": MIXED}]] * (MESSAGES // 2))
        conversation = self.open().evaluate(ASK_MANY, MESSAGES // 2)
        self.context.add_init_script(TIME_FIRST_DRAW)
        page = self.open(f"/#c={conversation}")
        expect(questions(page).last).to_be_visible()
        print(f"{MESSAGES} messages: the latest show after {page.evaluate('shown'):.0f} ms")
        while (shown := page.locator("article").count()) < MESSAGES:
            page.locator(".scroller").evaluate("scroller => { scroller.scrollTop = 0; }")
            expect(page.locator("article")).not_to_have_count(shown)
        press(page, "Go to the latest message")
        self.stream(page, f"mixed Markdown below all {MESSAGES}", "", MIXED)

    def stream(self, page: Page, name: str, start: str, unit: str) -> None:
        sent: list[int] = []
        page.on("request", lambda request: sent.append(len(request.post_data or "")))
        ended = page.locator(".answer[data-state=ended]").count()
        self.backend.script(paced(start, unit))
        send(page, "Go")
        page.evaluate(WATCH_FRAMES)
        page.wait_for_timeout(TOKENS / TOKENS_A_SECOND * 1000 + 1500)
        gaps = sorted(page.evaluate("gaps"))
        expect_ended(page, ended + 1)
        print(
            f"{name}: frames p95 {gaps[len(gaps) * 95 // 100]:.0f} ms, longest {gaps[-1]:.0f} ms;",
            f"{len(sent)} requests, {sum(sent) // 1000} KB",
        )


if __name__ == "__main__":
    unittest.main()
