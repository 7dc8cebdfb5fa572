"""The element in somebody else's page: its looks, its interface to the host, and wrong set-ups."""

import json
import re
import time

import jwt
from backend import Json, calls, says
from case import (
    SECRET,
    BrowserCase,
    answer_texts,
    attach,
    expect_ended,
    listed,
    message_box,
    press,
    questions,
    send,
)
from playwright.sync_api import Page, expect

HOSTILE_CSS = """html { font-size: 62.5%; }
* { color: red !important; font: 40px/3 serif !important; letter-spacing: 5px; --ink: red; }
button, textarea, dialog { display: none !important; }"""
LOOKS = """(element) => {
    const { color, fontSize, letterSpacing, backgroundColor } = getComputedStyle(element);
    return [color, fontSize, letterSpacing, backgroundColor, element.offsetHeight];
}"""


class Widget(BrowserCase):
    def embed(self, attributes: str, before: str = "", host: str = "127.0.0.1") -> Page:
        script = f'<script type="module" src="{self.server.url}/widget.js"></script>'
        element = f"<turnwire-chat id=chat {attributes}></turnwire-chat>"
        html = f"<!doctype html><meta charset=utf-8>{script}{element}{before}"
        self.backend.pages["/app"] = (200, "text/html", html)
        return self.open(self.backend.url.replace("127.0.0.1", host) + "/app")

    def test_styles_pass_neither_in_nor_out(self) -> None:
        self.serve()
        looks = []
        for css in ("", HOSTILE_CSS):
            page = self.embed('accent="#fd0"', f"<style>{css}</style><p class=button>Host</p>")
            press(page, "Open chat")
            parts = (message_box(page), page.locator(".top h2"), page.locator(".launcher"))
            looks.append([part.evaluate(LOOKS) for part in parts])
            expect(page.locator("body > p")).to_have_css("display", "block")
        self.assertEqual(looks[0], looks[1])
        expect(page.locator(".launcher")).to_have_css("background-color", "rgb(255, 221, 0)")
        expect(page.locator(".launcher")).to_have_css("color", "oklch(0.18 0 0)")

    def test_the_bubble_costs_one_request_and_is_worked_by_keyboard(self) -> None:
        self.backend.script(calls("publish"), says("**Done.**"))
        self.serve()
        asked: list[str] = []
        self.context.on("request", lambda request: asked.append(request.url))
        page = self.embed("", "<script>onkeydown = (e) => { document.title += e.key }</script>")
        launcher = page.get_by_role("button", name="Open chat")
        expect(launcher).to_be_visible()
        ours = [url for url in asked if url.startswith(self.server.url)]
        self.assertEqual(ours, [f"{self.server.url}/widget.js"])
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.keyboard.type("Go\n")
        announced = page.locator(".unseen[aria-live]")
        expect(announced).to_have_text("Waiting for you: Allow “Publish”?")
        for _ in ("attach", "approve"):
            page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        expect(announced).to_have_text("Answer: Done.")
        page.keyboard.press("Escape")
        expect(launcher).to_be_focused()
        expect(page.get_by_role("dialog")).to_be_hidden()
        self.assertNotIn("Go", page.title())
        self.assertEqual(len(self.backend.tool_requests), 1)

    def test_keys_that_edit_a_text_do_not_reach_the_hosts_shortcuts(self) -> None:
        self.serve()
        listener = "<script>keys = []; onkeydown = ({ key }) => void keys.push(key)</script>"
        page = self.embed("mode=inline", listener)
        for key in ("a", "Backspace", "Delete", "ArrowLeft", "Enter", "Control+z", "Control+j"):
            message_box(page).press(key)
        # The browser's autofill sends this, without a key.
        message_box(page).evaluate(
            "box => box.dispatchEvent(new Event('keydown', {bubbles: true}))"
        )
        self.assertEqual(page.evaluate("keys"), ["Control", "Control", "j"])

    def test_on_a_phone_it_fills_the_screen_and_draws_tables_formulas_and_charts(self) -> None:
        long = "Paid in two parts, the last one on 2026-03-15 or on 15 March 2026"
        table = f"| Due | Note | Sum |\n|-|-|-|\n| 2026-01-15 | {long} | $5 |\n\n"
        formula = r"\[\begin{aligned} x &< \frac{1}{2} \end{aligned}\]"
        self.backend.script(
            calls("make_chart", sql="SELECT * FROM sales", kind="bar", save_as="sales.svg"),
            calls("send_file", names=["sales.svg"]),
            says(table + formula),
        )
        self.serve()
        page = self.embed("", '<meta name=viewport content="width=device-width">')
        page.set_viewport_size({"width": 320, "height": 600})
        press(page, "Open chat")
        attach(page, ("sales.csv", "text/csv", b"city,sales\nBonn,3\nUlm,4\n"))
        send(page, "Chart")
        expect_ended(page)
        expect(page.locator("dialog:modal")).to_have_css("width", "320px")
        expect(page.locator(".scroller")).to_have_js_property("scrollWidth", 320)
        chart = page.get_by_alt_text("sales.svg")
        expect(chart).not_to_have_js_property("naturalWidth", 0)
        expect(page.locator("math[display=block] mtd > mfrac")).to_be_visible()
        expect(page.locator("math")).to_contain_text("<")
        dates = page.locator("td.unbroken:first-child, td .unbroken")
        expect(dates).to_have_text(["2026-01-15", "2026-03-15", "15 March 2026"])
        count_lines = """(date) => {
            const range = new Range();
            range.selectNodeContents(date);
            return range.getClientRects().length;
        }"""
        self.assertEqual([date.evaluate(count_lines) for date in dates.all()], [1, 1, 1])

    def test_the_host_sets_words_and_context_and_gets_directives_and_links(self) -> None:
        directive = {"type": "open", "id": 7}
        self.backend.tool_reply = {"result": "done", "directive": directive}
        self.backend.script(calls("publish"), says("[Hier](/rechnung/7), [dort](https://a.test/)"))
        self.serve()
        early = """<script>
            chat.context = { page: "/start" };
            chat.strings = { approve: "<b>Ja</b>", "tool.publish": "Aushängen" };
            addEventListener("turnwire-directive", ({ detail }) => report(detail));
        </script>"""
        directives = []
        # A logged object can be read only until its page reloads, so it is passed by value.
        self.context.expose_function("report", lambda detail: directives.append(detail))
        page = self.embed('mode=inline lang=de-AT greeting="Servus!"', early)
        expect(page.get_by_role("heading", name="Servus!")).to_be_visible()
        page.get_by_role("textbox", name="Nachricht").fill("Los")
        press(page, "Senden")
        press(page.get_by_role("form", name="„Aushängen“ erlauben?"), "<b>Ja</b>")
        expect_ended(page)
        self.assertEqual(self.backend.tool_requests[0]["context"]["page"], "/start")
        page.reload()
        expect(page.get_by_role("link", name="dort")).to_have_attribute("target", "_blank")
        page.get_by_role("link", name="Hier").click()
        expect(page).to_have_url(f"{self.backend.url}/rechnung/7")
        self.assertEqual(directives, [directive])

    def test_a_change_of_attributes_leaves_the_user_where_they_were(self) -> None:
        self.serve()
        page = self.embed("heading=One")
        press(page, "Open chat")
        page.evaluate("chat.close()")
        press(page, "Open chat")
        expect(page.get_by_placeholder("Message Assistant")).to_be_visible()
        attach(page, ("a.txt", "text/plain", b"a"))
        message_box(page).fill("A draft")
        page.evaluate("chat.setAttribute('heading', 'Two')")
        expect(page.get_by_role("dialog", name="Two").locator("h2")).to_have_text("Two")
        expect(page.locator(".attachments bdi")).to_have_text("a.txt")
        page.evaluate("chat.lang = 'de'")
        box = page.get_by_role("textbox", name="Nachricht")
        expect(box).to_have_value("A draft")
        expect(box).to_be_focused()

    def test_a_token_is_renewed_on_the_open_socket(self) -> None:
        self.serve(environment=SECRET)
        self.backend.pages["/token"] = (200, "text/plain", self.server.token("--ttl-secs=1000"))
        self.context.clock.install()
        page = self.embed("token-url=/token")
        with page.expect_websocket() as opened:
            press(page, "Open chat")
        expect(page.get_by_placeholder("Message Assistant")).to_be_visible()
        self.backend.pages["/token"] = (200, "text/plain", self.server.token("--ttl-secs=9000"))
        with opened.value.expect_event("framereceived", lambda frame: "expiresAt" in frame):
            self.context.clock.fast_forward(800_000)

    def test_a_tool_that_a_reload_cuts_off_does_not_run_again(self) -> None:
        self.backend.script(calls("slow"), says("I see."))
        self.serve()
        tool = """<script type=module>chat.tool("slow", {}, () => {
            document.title = sessionStorage.runs = Number(sessionStorage.runs ?? 0) + 1;
            return new Promise(() => {});
        })</script>"""
        page = self.embed("mode=inline", tool)
        send(page, "Go")
        expect(page).to_have_title("1")
        page.reload()
        expect_ended(page)
        self.assertEqual(page.evaluate("sessionStorage.runs"), "1")
        self.assertIn("reloaded", self.backend.model_requests[1]["messages"][-1]["content"])

    def test_a_tool_that_has_the_element_made_anew_still_gives_its_result(self) -> None:
        self.backend.script(calls("route"), says("There."))
        self.serve()
        tool = """<script type=module>chat.tool("route", {}, () => new Promise((resolve) => {
            const next = chat.cloneNode();
            next.addEventListener("turnwire-event", ({ detail }) => {
                if (detail.type === "client_tool_call") resolve("arrived");
            });
            chat.replaceWith(next);
        }))</script>"""
        page = self.embed("mode=inline", tool)
        send(page, "Go")
        expect_ended(page)
        self.assertEqual(self.backend.model_requests[1]["messages"][-1]["content"], "arrived")

    def test_neither_a_duplicated_tab_nor_a_second_element_runs_a_tool(self) -> None:
        gate = self.gate()
        self.backend.script([*says("Well "), gate, *calls("mark")], says("Marked."))
        self.serve()
        tools = """<script type=module>
            globalThis.runs = [];
            globalThis.offer = (to) => to.tool("mark", {}, () => void runs.push(to.id));
            offer(chat);
        </script>"""
        page = self.embed("mode=inline", tools)
        send(page, "Go")
        expect(answer_texts(page)).to_have_text(["Well"])
        expect(page.locator(".unsent")).to_have_count(0)
        with page.expect_popup() as opened:
            page.evaluate("void open(location.href)")
        page.evaluate("""() => {
            const second = Object.assign(chat.cloneNode(), { id: "second" });
            offer(document.body.appendChild(second));
        }""")
        expect(answer_texts(page)).to_have_text(["Well", "Well"])
        expect(answer_texts(opened.value)).to_have_text(["Well"])
        gate.set()
        expect_ended(page, 2)
        expect_ended(opened.value)
        self.assertEqual([tab.evaluate("runs") for tab in (page, opened.value)], [["chat"], []])
        self.assertEqual(self.backend.model_requests[1]["messages"][-1]["content"], "Done.")

    def test_a_tool_goes_on_in_the_next_page_and_its_result_may_be_too_large(self) -> None:
        gate = self.gate()
        self.backend.script([*says("Well "), gate, *calls("dump")], says("I see."))
        self.serve()
        tool = """<script type=module>chat.tool("dump", {}, () => "a".repeat(300_000))</script>"""
        page = self.embed("mode=inline", f"{tool}<a href=/next>Next</a>")
        self.backend.pages["/next"] = self.backend.pages["/app"]
        send(page, "Go")
        expect(answer_texts(page)).to_have_text(["Well"])
        page.get_by_role("link", name="Next").click()
        page.wait_for_url("**/next")
        gate.set()
        expect_ended(page)
        self.assertIn("256 KiB", self.backend.model_requests[1]["messages"][-1]["content"])

    def test_nothing_of_one_user_is_left_for_the_next(self) -> None:
        self.serve(environment=SECRET, demo=True)
        first, second = (json.dumps(self.server.token("--sub", sub)) for sub in ("a", "b"))
        page = self.embed("mode=inline", f"<script>chat.token = async () => {first}</script>")
        send(page, "Mine")
        expect_ended(page)
        message_box(page).fill("A draft")
        page.evaluate(f"() => {{ chat.token = () => {second}; }}")
        expect(page.get_by_text("Your conversations will appear here.")).to_be_visible()
        expect(questions(page)).to_have_count(0)
        expect(message_box(page)).to_be_empty()
        page.reload()
        expect(listed(page)).to_have_text(["Mine"])
        expect(message_box(page)).to_have_value("A draft")
        page.evaluate("() => { chat.token = () => undefined; }")
        expect(page.get_by_role("status")).to_contain_text("Please sign in")
        expect(questions(page)).to_have_count(0)
        self.expect_advice(page, "The `token` function gave no token")

    def test_a_change_of_org_or_a_sign_out_is_noticed_on_coming_back(self) -> None:
        self.requests_may_fail = True
        self.serve(environment=SECRET, demo=True)

        def sign_in(**org: object) -> None:
            claims = {"sub": "a", "exp": int(time.time()) + 3600, **org}
            token = jwt.encode(claims, SECRET["TURNWIRE_JWT_SECRET"])
            self.backend.pages["/token"] = (200, "text/plain", token)

        page = self.embed("token-url=/token")
        orgs: list[Json] = [{"org_id": "x"}, {"org_id": "y"}, {"o": {"id": "z"}}, {}]
        for org in orgs:
            sign_in(**org)
            press(page, "Open chat")
            expect(page.get_by_role("heading", name="How can I help?")).to_be_visible()
            send(page, "Mine")
            expect_ended(page)
            press(page.get_by_role("dialog"), "Close chat")
        page.evaluate("chat.open()")
        self.backend.pages["/token"] = (401, "text/plain", "")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.get_by_role("status")).to_contain_text("Please sign in")
        expect(questions(page)).to_have_count(0)
        self.expect_advice(page, "401")

    def test_a_visitor_sees_no_setting_and_no_cause_of_an_error(self) -> None:
        self.requests_may_fail = True
        self.serve("--allow-anonymous", "--max-upload=1MiB", "--user-turns-per-minute=1")
        page = self.embed("mode=inline")
        attach(page, ("big.txt", "text/plain", b"a" * (2 << 20)))
        send(page, "Go")
        expect(page.locator(".attachments small")).to_have_text("This is too large to send.")
        press(page, "Remove big.txt")
        press(page, "Send")
        expect(page.locator(".failure")).to_contain_text("Error id")
        expect(page.locator(".panel")).not_to_contain_text("the script has ended")
        # A new minute may begin before any of these tries.
        for _ in range(5):
            press(page.get_by_role("log"), "Try again")
            expect(page.locator(".main")).to_have_attribute("data-activity", "ended")
            if page.get_by_role("alert").is_visible():
                break
        expect(page.get_by_role("alert")).to_contain_text("You have reached a limit.")

    def test_an_error_keeps_its_id_in_another_language(self) -> None:
        self.serve("--allow-anonymous")
        page = self.embed("mode=inline lang=de")
        page.get_by_role("textbox", name="Nachricht").fill("Los")
        press(page, "Senden")
        told = re.compile(r"^Die Antwort ist fehlgeschlagen\. \(Fehler-ID: [\da-f-]{36}\)$")
        expect(page.locator(".failure .note")).to_have_text(told)

    def test_the_warning_of_a_repeated_write_is_translated(self) -> None:
        self.backend.script(calls("publish", n=1), says("Done."), calls("publish", n=2))
        self.serve()
        page = self.embed("mode=inline lang=de")
        page.get_by_role("textbox", name="Nachricht").fill("Los")
        for name in ("Senden", "Genehmigen", "Neu erstellen"):
            press(page, name)
        expect(page.locator(".card")).to_contain_text("mit anderen Werten. „Publish“ erlauben?")

    def test_somebody_who_is_not_signed_in_is_a_visitor_where_that_is_allowed(self) -> None:
        self.requests_may_fail = True
        self.backend.script(says("Hello."))
        self.backend.pages["/token"] = (401, "text/plain", "")
        self.serve("--allow-anonymous", environment=SECRET)
        page = self.embed("mode=inline token-url=/token")
        send(page, "Go")
        expect(answer_texts(page)).to_have_text(["Hello."])

    def test_escape_closes_the_bubble_over_a_job_and_leaves_it_running(self) -> None:
        self.backend.script(calls("publish"))
        self.backend.tool_status = 202
        self.serve(agents="deferred = true\napproval = false")
        page = self.embed("")
        press(page, "Open chat")
        send(page, "Go")
        expect(page.get_by_role("log")).to_contain_text("Publish")
        message_box(page).press("Escape")
        expect(page.get_by_role("dialog")).to_be_hidden()
        expect(page.locator(".main")).to_have_attribute("data-activity", "running")

    def test_a_message_that_waits_for_a_connection_can_be_taken_back(self) -> None:
        self.requests_may_fail = True
        self.serve()
        page = self.embed("")
        expect(page.get_by_role("button", name="Open chat")).to_be_visible()
        self.server.kill()
        press(page, "Open chat")
        send(page, "Anyone there?")
        press(page, "Stop")
        expect(message_box(page)).to_have_value("Anyone there?")
        self.expect_advice(page, "No connection")

    def test_a_bare_link_keeps_only_the_brackets_that_it_opens(self) -> None:
        links = ["https://a.example/Rust_(language)", "https://b.example/page"]
        self.backend.script(says(f"See {links[0]}. (Or {links[1]})"))
        self.serve()
        page = self.embed("mode=inline")
        send(page, "Go")
        expect(answer_texts(page).get_by_role("link")).to_have_text(links)

    def test_a_wrong_set_up_names_its_setting_in_the_console(self) -> None:
        self.requests_may_fail = True
        agents = "[agents.sales]\npublic = true\n[agents.support]"
        self.serve("--allow-anonymous", agents=agents, environment=SECRET)
        self.backend.pages |= {
            "/good": (200, "text/plain", self.server.token()),
            "/forged": (200, "application/json", '{"token": "a.b.c"}'),
            "/broken": (500, "text/plain", ""),
        }
        for attributes, host, *advice in (
            ("", "app.test", "http://app.test", "--allow-origin"),
            ("token-url=/good", "app.test", "http://app.test", "--allow-origin"),
            ("agent=suport", "127.0.0.1", 'agent="suport"', "turnwire.toml"),
            ("token-url=/broken", "127.0.0.1", 'token-url="/broken"', "500"),
            ("token-url=/index", "127.0.0.1", 'token-url="/index"', "must give a JWT"),
            ("token-url=/forged", "127.0.0.1", "token was refused", "TURNWIRE_JWT_SECRET"),
        ):
            with self.subTest(attributes, host=host):
                page = self.embed(f"mode=inline {attributes}", host=host)
                expect(page.get_by_text("The assistant is not available")).to_be_visible()
                self.expect_advice(page, *advice)

    def test_the_console_says_when_the_default_agent_stands_in(self) -> None:
        self.serve(agents="[agents.default]\n[agents.support]")
        page = self.embed("mode=inline agent=suport")
        self.expect_advice(page, 'agent="suport" names no', '"default" answers')

    def test_a_listed_origin_is_let_in(self) -> None:
        self.backend.script(says("**Hello.**"))
        origin = self.backend.url.replace("127.0.0.1", "app.test")
        self.serve("--allow-anonymous", "--no-page", f"--allow-origin={origin}")
        page = self.embed("mode=inline", host="app.test")
        send(page, "Hi")
        expect(answer_texts(page).locator("strong")).to_have_text("Hello.")
