"""The conversation list, long histories, and who the user is."""

import sqlite3
from contextlib import closing

from backend import says
from case import SECRET, BrowserCase, answer_texts, expect_ended, listed, press, questions, send
from playwright.sync_api import expect


class Conversations(BrowserCase):
    def test_the_list_is_searched_and_edited(self) -> None:
        self.serve(demo=True)
        self.search_rename_and_delete()

    def test_a_visitor_keeps_their_conversations(self) -> None:
        self.serve("--allow-anonymous", agents="[agents.default]\npublic = true", demo=True)
        self.search_rename_and_delete()
        self.context = self.new_profile()
        expect(self.open().get_by_text("Your conversations will appear here.")).to_be_visible()

    def test_a_visitor_from_before_tokens_keeps_the_list_in_their_browser(self) -> None:
        self.serve("--allow-anonymous", demo=True)
        page = self.open()
        page.evaluate("""async () => {
            const { Connection } = await import("/client.js");
            const connection = new Connection();
            const session = await connection.createSession();
            await connection.follow(session, {}).send({ message: "Old" });
            const { conversationId } = session;
            const list = [{ conversationId, title: "Old", updatedAt: "2020-01-01" }];
            localStorage["turnwire:/:conversations"] = JSON.stringify(list);
        }""")
        page.reload()
        listed(page).click()
        expect(questions(page)).to_have_text(["Old"])

    def search_rename_and_delete(self) -> None:
        page = self.open()
        for text in ("Apples", "Pears"):
            press(page, "New chat")
            send(page, text)
            expect_ended(page)
        page.reload()
        expect(listed(page)).to_have_text(["Pears", "Apples"])
        page.get_by_role("searchbox").fill("app")
        expect(listed(page)).to_have_text(["Apples"])
        listed(page).click()
        expect(questions(page)).to_have_text(["Apples"])
        page.get_by_role("searchbox").fill("")
        expect(listed(page)).to_have_count(2)
        other = self.open(page.url)
        expect(questions(other)).to_have_text(["Apples"])

        listed(page).last.hover()
        press(page, "Rename Apples")
        page.get_by_label("Title").fill("Fruit")
        page.keyboard.press("Enter")
        expect(other.get_by_role("heading", level=2)).to_have_text("Fruit")
        listed(page).filter(has_text="Fruit").hover()
        press(page, "Delete Fruit")
        press(page, "Delete")
        expect(other.get_by_role("alert")).to_contain_text("deleted")
        for tab in (page, other):
            expect(listed(tab)).to_have_text(["Pears"])
            expect(questions(tab)).to_have_count(0)

    def test_loads_and_dead_links_leave_no_empty_conversations(self) -> None:
        self.serve(demo=True)
        for address in ("/", "/", "/#c=gone"):
            page = self.open(address)
            expect(page.get_by_text("Demo model.")).to_be_visible()
        expect(page.get_by_role("alert")).to_contain_text("no longer exists")
        press(page, "Try it with a sample file")
        expect(page.locator(".answer a[download='report.md']")).to_be_visible()
        [database] = (self.server.folder / "turnwire-data").glob("*.db")
        with closing(sqlite3.connect(database)) as store:
            self.assertEqual(
                store.execute("SELECT message_count FROM conversations").fetchall(), [(2,)]
            )

    def test_earlier_messages_load_on_scrolling_up(self) -> None:
        self.backend.script(*[says(f"**Answer {n}**") for n in range(30)])
        self.serve()
        page = self.open()
        for n in range(30):
            send(page, f"Question {n}")
            expect_ended(page, n + 1)
        page.reload()
        expect(answer_texts(page).last).to_be_in_viewport()
        expect(questions(page)).to_have_count(25)
        questions(page).first.scroll_into_view_if_needed()
        expect(answer_texts(page)).to_have_text([f"Answer {n}" for n in range(30)])
        expect(page.get_by_text("Question 5", exact=True)).to_be_in_viewport()

    def test_an_agent_and_a_model_are_picked_on_a_phone(self) -> None:
        self.backend.script(says("Hello."))
        self.serve(agents="[agents.default]\n[agents.sales]\nname = 'Sales'\nmodels = ['larger']")
        page = self.open("/?agent=sales")
        page.set_viewport_size({"width": 375, "height": 667})
        expect(page.get_by_placeholder("Message Sales")).to_be_visible()
        expect(page.get_by_text("Demo model.")).to_be_hidden()
        page.get_by_label("Model").select_option("larger")
        send(page, "Hi")
        expect_ended(page)
        self.assertEqual(self.backend.model_requests[0]["model"], "larger")
        expect(listed(page)).to_have_count(0)
        press(page, "Show conversations")
        expect(listed(page)).to_have_text(["Hi"])

    def test_a_token_is_taken_from_the_address_and_never_asked_for(self) -> None:
        self.requests_may_fail = True
        self.serve(environment=SECRET, demo=True)
        page = self.open()
        expect(page.get_by_role("status")).to_contain_text("To sign in, open this chat from")
        expect(page.locator("input[type=password]")).to_have_count(0)
        self.expect_advice(page, "--allow-anonymous")
        page = self.open(f"/#token={self.server.token('--sub=first')}")
        send(page, "Mine")
        expect_ended(page)

        for user, expected in (
            ("second", "Your conversations will appear here."),
            ("first", "Mine"),
        ):
            tab = self.open(f"/#token={self.server.token('--sub', user)}")
            expect(tab.locator(".conversations")).to_contain_text(expected)
            self.assertEqual(tab.url, f"{self.server.url}/")

    def test_another_app_imports_the_module_and_its_token_is_renewed_in_place(self) -> None:
        self.backend.script(says("Hello there."))
        self.serve("--no-page", environment=SECRET)
        tokens = [self.server.token("--ttl-secs=1000"), self.server.token("--ttl-secs=9000")]
        self.context.clock.install()
        page = self.open(self.backend.url)
        with page.expect_websocket() as opened:
            answer = page.evaluate(
                """async ([server, tokens]) => {
                const { Connection } = await import(`${server}/client.js`);
                globalThis.tokens = tokens;
                const connection = new Connection({ token: () => tokens[0] });
                const session = await connection.createSession();
                const file = await connection.upload(session, new File(["a"], "a.txt"));
                return new Promise((resolve) => {
                    const onEvent = ({ type, data }) =>
                        type === "eventual_response" && resolve(data.data.response.responseParts);
                    connection.follow(session, { onEvent }).send({ message: "Hi", files: [file] });
                });
                }""",
                [self.server.url, tokens],
            )
        self.assertEqual(answer, ["Hello there."])
        page.evaluate("tokens.shift()")
        with opened.value.expect_event("framereceived", lambda frame: "expiresAt" in frame):
            self.context.clock.fast_forward(800_000)
