"""The operator's console, on conversations that are made over HTTP."""

import base64
import json
import re
from datetime import UTC, datetime, timedelta
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from backend import PATIENCE_SECS, Json, calls, says, thinks
from case import PNG, SECRET, BrowserCase, answer_texts, download, expect_ended, press, send
from playwright.sync_api import FilePayload, Locator, Page, expect
from websockets.sync.client import connect
from websockets.typing import Subprotocol

TOKEN = "the token of the tests' admin"
WITH_TOKEN = {**SECRET, "TURNWIRE_ADMIN_TOKEN": TOKEN}
ANN, BOB = {"id": "ann", "org": "acme"}, {"id": "bob", "org": "globex"}
HOSTILE = '<img src=x onerror="alert(1)"> & #?%2F'
SIZES = {"question": "Which size?", "header": "Size", "options": ["Small", "Large"]}
AGENTS = """
[agents.default]
instructions = "Help with orders."
[agents.billing]
[models.scripted]
prices = { input = 10.0, output = 100.0 }
"""


class ConsoleCase(BrowserCase):
    def serve_with_token(self, *flags: str, agents: str = AGENTS) -> None:
        self.serve(*flags, agents=agents, environment=WITH_TOKEN)

    def request(
        self, method: str, path: str, body: Json | bytes | None = None, token: str | None = TOKEN
    ) -> Json:
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = Request(self.server.url + path, data, headers, method=method)
        with urlopen(request, timeout=PATIENCE_SECS) as response:
            reply: Json = json.load(response)
        return reply

    def turn(self, message: str, user: Json = ANN, **fields: object) -> Json:
        return self.request("POST", "/v1/turns", {"message": message, "user": user, **fields})

    def answered(self, message: str, user: Json = ANN, **fields: object) -> Json:
        self.backend.script(says("Done."))
        return self.turn(message, user, **fields)

    def rate(self, turn: Json, user: Json, rating: str, comment: str) -> None:
        token = self.server.token("--sub", user["id"], "--org", user["org"])
        url = f"ws{self.server.url.removeprefix('http')}/ws?token={token}"
        with connect(url, subprotocols=[Subprotocol("turnwire.v1")], proxy=None) as socket:

            def ask(action: str, **fields: object) -> Json:
                socket.send(json.dumps({"action": action, "requestId": action, **fields}))
                while (reply := json.loads(socket.recv(PATIENCE_SECS))).get("requestId") != action:
                    pass
                self.assertNotEqual(reply["type"], "error", reply)
                return dict(reply["data"])

            opening = {"agentId": "default", "conversationId": turn["conversationId"]}
            session = ask("create_conversation_session", **opening)["sessionId"]
            ask(
                "rate_turn",
                sessionId=session,
                turnId=turn["turnId"],
                rating=rating,
                comment=comment,
            )

    def signed_in(self, address: str = "") -> Page:
        page = self.open(f"/admin#/{address}")
        sign_in(page, TOKEN)
        expect(page.get_by_role("navigation", name="Sections")).to_be_visible()
        return page


def sign_in(page: Page, token: str) -> None:
    page.get_by_label("Admin token").fill(token)
    page.keyboard.press("Enter")


def follow(within: Page | Locator, name: str) -> None:
    within.get_by_role("link", name=name, exact=True).click()


def go_to(page: Page, section: str) -> None:
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def first_column(page: Page) -> Locator:
    return page.locator("td:first-child")


def block(within: Page | Locator, label: str) -> Locator:
    return within.get_by_role("group", name=label, exact=True)


def entries(within: Page | Locator) -> Locator:
    return within.locator(".timeline h3")


def find(page: Page, text: str) -> None:
    page.get_by_role("search").get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def upload(page: Page, name: str, content: bytes) -> None:
    with page.expect_file_chooser() as chooser:
        press(page, "Upload for this org")
    chooser.value.set_files(FilePayload(name=name, mimeType="text/plain", buffer=content))


def attachment(name: str, content: bytes) -> Json:
    return {"name": name, "url": f"data:;base64,{base64.b64encode(content).decode()}"}


class Access(ConsoleCase):
    def test_without_auth_it_opens_and_each_section_says_that_it_is_empty(self) -> None:
        self.serve("--no-page")
        self.assertIn(f"{self.server.url}/admin\n", self.server.next_line())
        page = self.open("/admin/")
        expect(page.get_by_text("No conversations yet")).to_be_visible()
        expect(page.get_by_role("button", name="Sign out")).to_have_count(0)
        for section, text in [
            ("Approvals", "Nothing is waiting"),
            ("Usage", "No usage in this period"),
            ("Knowledge", "No documents yet"),
        ]:
            go_to(page, section)
            expect(page.get_by_text(text)).to_be_visible()
            expect(page.get_by_role("heading", level=1, name=section)).to_be_focused()
        press(page, "Switch between light and dark")
        page.reload()
        expect(page.locator("html")).to_have_css("color-scheme", "dark")

        self.requests_may_fail = True
        self.server.kill()
        go_to(page, "Conversations")
        expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
        self.server.start()
        press(page, "Try again")
        expect(page.get_by_text("No conversations yet")).to_be_visible()

    def test_with_auth_only_the_admin_token_opens_it_and_no_address_holds_that(self) -> None:
        self.requests_may_fail = True
        self.serve_with_token()
        turn = self.answered("Private")
        addresses: list[str] = []
        self.context.on("request", lambda request: addresses.append(request.url))
        for wrong in ["€ is no token", self.server.token("--sub", "ann")]:
            page = self.open(f"/admin#/conversations/{turn['conversationId']}")
            sign_in(page, wrong)
            expect(page.get_by_role("alert")).to_have_text("That is not this server's admin token.")
        sign_in(page, TOKEN)
        expect(page.get_by_role("heading", level=1)).to_have_text("Private")
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("Private")
        self.assertEqual([url for url in [*addresses, page.url] if "tests" in url], [])
        press(page, "Sign out")
        expect(page.get_by_text("Private")).to_have_count(0)
        page.reload()
        expect(page.get_by_label("Admin token")).to_be_focused()

        page.evaluate("sessionStorage['turnwire.adminToken'] = 'the token before a change'")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("refused the token")

    def test_a_server_without_an_admin_token_says_so(self) -> None:
        self.serve("--allow-anonymous")
        page = self.open("/admin")
        expect(page.get_by_role("heading")).to_have_text("This server has no admin token")
        expect(page.get_by_label("Admin token")).to_have_count(0)


class Conversations(ConsoleCase):
    def test_each_filter_narrows_the_list_and_stays_in_the_address(self) -> None:
        self.serve_with_token()
        self.rate(self.answered("Liked"), ANN, "up", "Quick")
        self.answered("Billed", BOB, agentId="billing")
        self.turn("Broken", {"id": "cat", "org": "acme"})
        page = self.signed_in()
        expect(first_column(page)).to_have_text(["Broken", "Billed", "Liked"])
        expect(page.get_by_role("img", name="Thumbs up: 1")).to_be_visible()
        for label, value, titles in [
            ("Org", "acme", ["Broken", "Liked"]),
            ("User", " bob ", ["Billed"]),
            ("Agent", "billing", ["Billed"]),
            ("Rating", "up", ["Liked"]),
            ("Outcome", "failed", ["Broken"]),
        ]:
            control = page.get_by_label(label, exact=True)
            control.focus()
            if label in ("Rating", "Outcome"):
                control.select_option(value)
            else:
                control.fill(value)
                control.press("Enter")
            expect(first_column(page)).to_have_text(titles)
            expect(control).to_be_focused()
            page.reload()
            expect(first_column(page)).to_have_text(titles)
            expect(control).to_have_value(value.strip())
            follow(page, "Clear")
            expect(first_column(page)).to_have_count(3)
        page.go_back()
        follow(page, "Broken")
        follow(page.get_by_role("main"), "Conversations")
        expect(first_column(page)).to_have_text(["Broken"])
        page.get_by_label("Rating", exact=True).select_option("down")
        expect(page.get_by_text("No conversations match")).to_be_visible()

    def test_the_list_has_pages(self) -> None:
        self.serve_with_token()
        for number in range(26):
            self.answered(f"Question {number}", {"id": f"user {number}"})
        page = self.signed_in()
        expect(first_column(page)).to_have_count(25)
        follow(page, "Next")
        expect(first_column(page)).to_have_count(1)
        follow(page, "Previous")
        expect(first_column(page)).to_have_count(25)
        page.go_back()
        page.reload()
        expect(first_column(page)).to_have_count(1)
        follow(page, "First page")
        expect(first_column(page)).to_have_count(25)

    def test_a_turn_shows_its_prompts_calls_approval_and_cost(self) -> None:
        self.serve_with_token()
        result = "row\n" * 5000 + "the last row"
        self.backend.tool_reply = {"result": result}
        long_id = 25000000000000000001
        self.backend.script([*thinks("Hm."), *calls("publish", id=long_id)], says("Published."))
        files = [attachment("notes.txt", b"hello")]
        images = [{"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"}]
        turn = self.turn("Publish it", files=files, images=images, context={"order": long_id})
        self.request(
            "POST",
            f"/v1/turns/{turn['turnId']}/answer",
            {"callId": turn["question"]["callId"], "approved": True},
        )
        self.rate(turn, ANN, "down", "Too slow")
        page = self.signed_in()
        follow(page, "Publish it")
        card = page.get_by_role("article", name="Turn 1")
        expect(entries(card)).to_have_text(
            ["ann", "Step 1", "Approval", "publish", "Step 2", "Thumbs down"]
        )
        expect(card.locator("header")).to_contain_text(
            re.compile(r"Completed.*s2,400 in, 68 out\$0\.0308")
        )
        for text in ["Approved", "by ann", "Published.", "Too slow"]:
            expect(card.get_by_text(text, exact=True)).to_be_visible()
        expect(block(card, "Arguments")).to_have_text(f'{{ "id": {long_id} }}')
        self.assertEqual(block(card, "Result").text_content(), result)
        card.get_by_text("Page context").click()
        expect(block(card, "Context")).to_contain_text(str(long_id))
        card.get_by_text("Reasoning").click()
        expect(card.get_by_text("Hm.")).to_be_visible()
        card.locator("img").scroll_into_view_if_needed()
        expect(card.locator("img")).to_have_js_property("naturalWidth", 1)
        self.assertEqual(
            download(page, card.get_by_role("link", name="notes.txt")), ("notes.txt", b"hello")
        )

        for step, request in enumerate(self.backend.model_requests):
            entry = card.get_by_role("listitem").filter(has_text=f"Step {step + 1}")
            entry.get_by_text("What the model was sent").press("Enter")
            expect(block(entry, "System")).to_have_text(request["messages"][0]["content"])
            expect(block(entry, "User")).to_have_text("Publish it")
            expect(block(entry, "Result of publish")).to_have_count(step)
            entry.get_by_text(f"{len(request['tools'])} tools", exact=True).click()
            entry.locator("summary").get_by_text("publish", exact=True).click()
            expect(entry.get_by_text("Publishes.")).to_be_visible()
        page.set_viewport_size({"width": 360, "height": 700})
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 360)

    def test_an_error_as_its_user_saw_it_leads_to_the_turn_and_the_cause(self) -> None:
        self.serve_with_token()
        conversation = self.answered("First")["conversationId"]
        early = self.turn("Early", conversationId=conversation)
        for _ in range(19):
            self.answered("More", conversationId=conversation)
        late = self.turn("Late", conversationId=conversation)
        told = self.request("GET", f"/v1/turns/{early['turnId']}")["error"]["message"]
        self.assertIn("Error id", told)
        page = self.signed_in()
        found = page.locator("article[aria-current]")
        find(page, told)
        expect(found).to_have_accessible_name("Turn 2")
        expect(found).to_be_focused()
        expect(found.get_by_text("the script has ended")).to_be_in_viewport()
        expect(found.locator(".timeline .badge")).to_have_text("Failed")
        press(page, "Show later turns")
        expect(page.get_by_role("article")).to_have_count(22)

        find(page, late["turnId"].upper())
        expect(found).to_contain_text("Late")
        expect(found).to_be_in_viewport()
        follow(page, "Show from the first turn")
        expect(page.get_by_role("article")).to_have_count(20)
        self.requests_may_fail = True
        find(page, "00000000-0000-4000-8000-000000000000")
        expect(page.get_by_text("No conversation or turn has this id")).to_be_visible()

    def test_a_running_turn_is_followed_and_approved_in_its_timeline(self) -> None:
        gate = self.gate()
        self.serve_with_token()
        self.backend.script([gate, *calls("publish")], says("Published."))
        turn = self.turn("Publish it", wait=False)
        page = self.signed_in(f"conversations/{turn['turnId']}")
        expect(entries(page)).to_have_text(["ann", "The turn is running"])
        gate.set()
        page.get_by_text("What the model was sent").click()
        press(page, "Approve")
        expect(entries(page)).to_have_text(["ann", "Step 1", "Approval", "publish", "Step 2"])
        expect(page.get_by_text("by console")).to_be_visible()
        expect(block(page, "System")).to_be_visible()

    def test_a_crash_a_client_tool_a_form_an_output_and_a_summary_are_in_the_timeline(self) -> None:
        self.requests_may_fail = True
        self.serve(agents="[agents.default]\nmax_history_tokens = 2000\n")
        self.backend.script(
            [*says("Lost "), self.gate()],
            calls("where"),
            calls("request_choices", questions=[SIZES]),
            says("Noted."),
        )
        chat = self.open()
        chat.evaluate("void document.querySelector('turnwire-chat').tool('where', {}, () => 'Ulm')")
        send(chat, "Go")
        expect(answer_texts(chat)).to_have_text("Lost")
        self.server.kill()
        self.server.start()
        chat.get_by_role("radio", name="Large").check()
        press(chat, "Submit")
        expect_ended(chat)
        conversation = chat.url.split("#c=")[1]

        def turn(message: str, **fields: object) -> None:
            body = {"message": message, "conversationId": conversation, **fields}
            self.assertEqual(self.request("POST", "/v1/turns", body, None)["status"], "completed")

        self.backend.script(says("{}"), says('{"city": "Ulm"}'), says("word " * 3000))
        turn("As JSON", outputSchema={"type": "object", "required": ["city"]})
        turn("At length")
        self.backend.script(*[says("In short.")] * 5)
        turn("And now?")
        page = self.open(f"/admin#/conversations/{conversation}")
        first, second, _, last = (page.get_by_role("article").nth(n) for n in range(4))
        asked = ["where", "Sent to the client", "Step 2", "request_choices", "Form", "Step 3"]
        expect(entries(first)).to_have_text(["local", "Resumed after a crash", "Step 1", *asked])
        expect(block(first, "Result")).to_contain_text(["Ulm", "Large"])
        expect(second).to_contain_text("The answer was taken back")
        expect(block(second, "Output")).to_have_text('{ "city": "Ulm" }')
        expect(entries(last)).to_have_text(["local", "Older messages were summarized", "Step 1"])
        last.get_by_text("Summary", exact=True).click()
        expect(block(last, "Summary")).to_contain_text("In short.")

    def test_a_link_of_a_user_is_not_loaded_and_a_tools_citation_needs_no_score(self) -> None:
        self.serve_with_token(agents="read_only = true\n")
        self.backend.tool_reply = {"result": "done", "citations": [{"title": "Handbook"}]}
        self.backend.script(calls("publish"), says("Done."))
        link = {"url": f"{self.backend.url}/pixel.png", "mimeType": "image/png", "size": 1}
        turn = self.turn("Look", images=[link])
        page = self.signed_in(f"conversations/{turn['turnId']}")
        page.get_by_text("1 citation").click()
        expect(page.locator(".passages strong")).to_have_text("Handbook")
        expect(page.locator("main img")).to_have_count(0)

    def test_a_visitors_edited_turn_and_a_cancelled_one_are_told_apart(self) -> None:
        self.serve_with_token("--allow-anonymous", agents="[agents.default]\npublic = true\n")
        visitor = self.request("POST", "/v1/visitors", {}, token=None)["token"]
        self.backend.script(says("April."), calls("publish"))
        first = self.request("POST", "/v1/turns", {"message": "Which month?"}, token=visitor)
        edit = {"conversationId": first["conversationId"], "replaces": first["turnId"]}
        second = self.request("POST", "/v1/turns", {"message": "Publish", **edit}, token=visitor)
        self.request("POST", f"/v1/turns/{second['turnId']}/cancel", {})
        page = self.signed_in(f"conversations/{first['conversationId']}")
        expect(page.locator(".turn .badge")).to_contain_text(["Replaced", "Cancelled", "Not run"])
        expect(entries(page).first).to_have_text("Visitor")
        expect(page.get_by_role("button", name=re.compile("Erase|Approve"))).to_have_count(0)
        follow(page, "replaces an earlier turn")
        expect(page.locator("article[aria-current]")).to_contain_text("April.")
        go_to(page, "Usage")
        expect(page.get_by_text("No cost is known")).to_be_visible()
        expect(first_column(page)).to_have_text(["No org"])

    def test_a_user_is_erased_only_after_their_id_is_typed(self) -> None:
        self.serve_with_token()
        erased = self.answered("Of acme")
        self.answered("Of globex", {"id": "ann", "org": "globex"})
        page = self.signed_in("conversations?user=ann")
        expect(page.locator(".user-bar strong")).to_have_text(["ann in globex", "ann in acme"])
        follow(page, "Of acme")
        expect(entries(page)).to_have_count(2)
        dialog = page.get_by_role("dialog", name="Erase ann in acme?")
        press(page, "Erase user…")
        dialog.get_by_role("textbox").fill("an")
        expect(dialog.get_by_role("button", name="Erase")).to_be_disabled()
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        self.request("GET", f"/v1/turns/{erased['turnId']}")
        press(page, "Erase user…")
        dialog.get_by_role("textbox").fill("ann")
        press(dialog, "Erase")
        expect(page.get_by_text("No conversations match")).to_be_visible()
        follow(page, "Clear")
        expect(first_column(page)).to_have_text(["Of globex"])
        with self.assertRaises(HTTPError) as refusal:
            self.request("GET", f"/v1/turns/{erased['turnId']}")
        with refusal.exception as response:
            self.assertEqual(response.code, 404)

    def test_what_users_models_and_tools_wrote_stays_text_in_every_section(self) -> None:
        self.serve_with_token()
        user = {"id": HOSTILE, "org": HOSTILE, "name": HOSTILE}
        self.backend.tool_reply = {"result": HOSTILE}
        self.backend.script(
            [*says(HOSTILE), *calls("publish", text=f"{HOSTILE}\u202e\U000e0041")], says(HOSTILE)
        )
        self.turn(HOSTILE, user, files=[attachment("<b onclick=f()>&amp;.txt", b"hello")])
        page = self.signed_in("approvals")

        def expect_text(locator: Locator, text: str = HOSTILE) -> None:
            expect(locator.first).to_contain_text(text)
            expect(page.locator("main :is(img, b), dialog img")).to_have_count(0)

        expect_text(page.get_by_role("article"), f"{HOSTILE} in {HOSTILE}")
        expect_text(block(page, "Arguments"), "%2F\\u202e\\udb40\\udc41")
        press(page, "Approve")
        follow(page, "Open the turn")
        expect_text(block(page, "Result"))
        expect(page.get_by_role("article").locator("header")).to_contain_text("Completed")
        page.get_by_text("What the model was sent").last.click()
        expect_text(block(page, "Assistant"))
        expect_text(page.locator(".file"), "b onclick=f()")
        go_to(page, "Usage")
        expect_text(first_column(page))
        follow(page, HOSTILE)
        expect(page.get_by_label("Org", exact=True)).to_have_value(HOSTILE)
        expect_text(page.locator("td.name"))

        page.goto(f"{self.server.url}/admin#/knowledge?org={quote(HOSTILE)}&query=onerror")
        upload(page, f"{HOSTILE}.txt", HOSTILE.encode())
        expect_text(first_column(page))
        expect_text(page.locator(".passages .prose"))
        expect_text(page.locator(".orgs [aria-current]"))
        page.goto(f"{self.server.url}/admin#/conversations?user={quote(HOSTILE)}")
        press(page, "Erase user…")
        expect_text(page.get_by_role("dialog"))
        page.get_by_role("dialog").get_by_role("textbox").fill(HOSTILE)
        press(page, "Erase")
        expect(page.get_by_text("No conversations match")).to_be_visible()


class Operations(ConsoleCase):
    def test_approvals_are_approved_denied_and_withdrawn(self) -> None:
        self.serve_with_token(agents="approval = 'backend'\n")
        page = self.signed_in("approvals")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        turns = {}
        for name in ("yes", "no", "late"):
            self.backend.script(calls("publish", name=name))
            turns[name] = self.turn(name)["turnId"]
        cards = {name: page.get_by_role("article").filter(has_text=f'"{name}"') for name in turns}
        expect(page.get_by_role("article")).to_have_count(3)
        self.backend.script(says("Done."), says("Done."))
        press(cards["no"], "Deny")
        expect(cards["no"]).to_contain_text("Denied")
        expect(page.get_by_role("link", name="Approvals 2")).to_be_visible()
        press(cards["yes"], "Approve")
        expect(cards["yes"]).to_contain_text("Approved")
        self.request("POST", f"/v1/turns/{turns['late']}/cancel", {})
        expect(cards["late"]).to_contain_text("No longer waiting")
        follow(cards["yes"], "Open the turn")
        expect(block(page, "Result")).to_have_text("done")
        self.assertEqual(
            [call["arguments"] for call in self.backend.tool_requests], [{"name": "yes"}]
        )

    def test_usage_is_charted_and_broken_down(self) -> None:
        self.serve_with_token()
        today = datetime.now(UTC).date()
        for user, agent in [(ANN, "default"), (BOB, "billing"), (BOB, "billing")]:
            self.answered("Hello", user, agentId=agent)
        # The turns may fall on either side of midnight.
        first, last = today - timedelta(days=5), today + timedelta(days=1)
        page = self.signed_in(f"usage?from={first}&to={last}")
        expect(page.locator(".totals dd")).to_have_text(["$0.0462", "3", "3,600", "102"])
        chart = page.get_by_role("region", name="Turns by day")
        expect(chart.locator("rect")).to_have_count(7)
        turns = 0
        for key in ("End", "ArrowLeft"):
            chart.get_by_role("application").press(key)
            turns += int(chart.get_by_role("status").locator("strong").inner_text())
        self.assertEqual(turns, 3)
        expect(page.locator("tbody tr").first.get_by_role("cell")).to_have_text(
            ["globex", "2", "2,400", "68", "$0.0308", "67%"]
        )
        for group, names in [
            ("User", ["bob", "ann"]),
            ("Agent", ["billing", "default"]),
            ("Model", ["scripted"]),
        ]:
            press(page, group)
            expect(first_column(page)).to_contain_text(names)
        page.reload()
        page.get_by_label("Org", exact=True).fill("acme")
        press(page, "Apply")
        expect(page.locator(".totals dd").first).to_have_text("$0.0154")
        press(page, "Year")
        expect(page.get_by_role("region", name="Cost by month")).to_be_visible()
        expect(first_column(page)).to_have_text(["scripted"])

    def test_documents_are_uploaded_searched_replaced_and_deleted_within_their_org(self) -> None:
        self.serve_with_token()
        self.request("PUT", "/v1/admin/knowledge/other.md?org=globex", b"No refunds at Globex.")
        page = self.signed_in("knowledge")
        dropped = page.evaluate_handle("new DataTransfer()")
        dropped.evaluate("data => data.items.add(new File(['Ask us about refunds.'], 'help.md'))")
        page.get_by_text("Drop PDF").dispatch_event("drop", {"dataTransfer": dropped})
        expect(first_column(page)).to_have_text(["help.md"])
        page.get_by_label("Another org").fill("acme")
        press(page, "Open")
        upload(page, "policy.md", b"Refunds take 30 days.")
        expect(first_column(page)).to_have_text(["policy.md"])
        expect(page.locator(".orgs a")).to_have_text(["Everybody1", "acme1", "globex1"])
        page.get_by_label("Words to search for").fill("refund days")
        press(page, "Search")
        expect(page.locator(".passages strong")).to_have_text(["policy.md", "help.md"])
        upload(page, "policy.md", b"Refunds take 14 days.")
        press(page.get_by_role("dialog"), "Replace")
        expect(page.locator(".passages .prose").first).to_have_text("Refunds take 14 days.")
        press(page, "Delete policy.md")
        press(page.get_by_role("dialog"), "Delete")
        expect(page.get_by_text("No documents yet")).to_be_visible()
        expect(page.locator(".passages strong")).to_have_text(["help.md"])

        self.requests_may_fail = True
        upload(page, "noise.bin", bytes(range(256)))
        expect(page.locator(".uploads .bad")).to_be_visible()
        expect(page.get_by_text("No documents yet")).to_be_visible()
