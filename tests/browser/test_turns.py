"""Streaming, stopping, forms, and turns that outlast the page, the link and the server."""

import json

from backend import calls, says, thinks
from case import BrowserCase, answer_texts, expect_ended, press, questions, send, wait_until
from playwright.sync_api import WebSocketRoute, expect


class Turns(BrowserCase):
    def test_markdown_is_drawn_as_it_streams_and_code_is_copied(self) -> None:
        in_code, in_table = self.gate(), self.gate()
        start = "Use **this** [guide].\n\n```sql\nSELECT 1\n"
        table = "  FROM t\n```\n\n| n |\n|--:|\n| 7 |\n\n"
        link = "[guide]: https://example.com/guide"
        self.backend.script(
            [*thinks("Hm."), *says(start), in_code, *says(table), in_table, *says(link)]
        )
        self.serve("--knowledge-dir=notes", files={"notes/queries.md": "How to write queries."})
        self.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = self.open()
        send(page, "How to write queries?")
        expect(page.locator(".markdown strong")).to_have_text("this")
        expect(page.locator(".code pre")).to_have_text("SELECT 1")
        in_code.set()
        expect(page.get_by_role("cell")).to_have_text("7")
        in_table.set()
        expect(page.get_by_role("link", name="guide")).to_be_visible()
        press(page, "Copy code")
        self.assertEqual(page.evaluate("navigator.clipboard.readText()"), "SELECT 1\n  FROM t")
        expect(page.get_by_text("Hm.")).to_be_hidden()
        page.get_by_text("Reasoning").click()
        expect(page.get_by_text("Hm.")).to_be_visible()
        expect(page.locator(".sources strong")).to_have_text("queries.md")
        expect(page.get_by_role("log")).not_to_contain_text("1,200")

    def test_a_reload_and_a_second_tab_carry_on_in_mid_answer(self) -> None:
        gate = self.gate()
        self.backend.script([*says("one two "), gate, *says("three")], says("four"))
        self.serve()
        first = self.open()
        send(first, "Count")
        expect(answer_texts(first)).to_have_text("one two")
        first.reload()
        second = self.open(first.url)
        for page in (first, second):
            expect(answer_texts(page)).to_have_text("one two")
        gate.set()
        expect_ended(second)
        send(second, "More")
        for page in (first, second):
            expect(questions(page)).to_have_text(["Count", "More"])
            expect(answer_texts(page)).to_have_text(["one two three", "four"])

    def test_an_answer_outlasts_a_killed_server(self) -> None:
        self.requests_may_fail = True
        self.backend.script([*says("A lost start "), self.gate()], says("The whole answer."))
        self.serve()
        page = self.open()
        send(page, "Go")
        expect(answer_texts(page)).to_have_text("A lost start")
        self.server.kill()
        expect(page.get_by_role("status")).to_contain_text("Reconnecting")
        self.server.start()
        expect_ended(page)
        expect(answer_texts(page)).to_have_text(["The whole answer."])
        expect(questions(page)).to_have_text(["Go"])
        expect(page.locator(".status")).to_be_hidden()

    def test_a_message_whose_reply_is_lost_on_a_dead_link_starts_one_turn(self) -> None:
        gate = self.gate()
        self.backend.script([*says("Only "), gate, *says("once.")])
        self.serve()
        sent: list[str] = []

        def go_deaf_at_the_first_message(socket: WebSocketRoute) -> None:
            server = socket.connect_to_server()

            def forward(frame: str | bytes) -> None:
                action = json.loads(frame)
                if action["action"] == "send_message":
                    sent.append(action["idempotencyKey"])
                    if len(sent) == 1:
                        server.on_message(lambda _: None)
                server.send(frame)

            socket.on_message(forward)

        self.context.route_web_socket("**/ws", go_deaf_at_the_first_message)
        self.context.clock.install()
        page = self.open()
        send(page, "Go")
        wait_until(page, lambda: self.backend.model_requests)
        self.context.clock.run_for(20_000)
        expect(answer_texts(page)).to_have_text(["Only"])
        expect(page.locator(".unsent")).to_have_count(0)
        gate.set()
        expect_ended(page)
        expect(answer_texts(page)).to_have_text(["Only once."])
        expect(questions(page)).to_have_text(["Go"])
        self.assertEqual(sent, [sent[0]] * 2)

    def test_stop_keeps_the_partial_answer_and_a_failure_is_shown(self) -> None:
        self.backend.script([*says("So far "), self.gate()])
        self.serve()
        page = self.open()
        send(page, "Go")
        expect(answer_texts(page)).to_have_text("So far")
        press(page, "Stop")
        expect_ended(page)
        send(page, "Again")
        for _ in ("live", "from history"):
            expect_ended(page, 2)
            expect(answer_texts(page)).to_have_text(["So far"])
            expect(page.locator(".answer .note")).to_contain_text(
                ["Stopped", "the script has ended"]
            )
            page.reload()

    def test_a_double_click_does_not_approve_the_next_call(self) -> None:
        self.backend.script(calls("publish", n=1), calls("publish", n=2), says("Done."))
        self.serve()
        page = self.open()
        send(page, "Publish")
        press(page, "Approve")
        expect(page.locator(".card dd")).to_have_text("2")
        approve = page.get_by_role("button", name="Approve")
        approve.dispatch_event("click", {"detail": 2})
        press(page, "Deny")
        expect_ended(page)
        self.assertEqual([call["arguments"] for call in self.backend.tool_requests], [{"n": 1}])

    def test_a_denial_in_one_tab_settles_the_card_in_the_other(self) -> None:
        self.backend.script(calls("publish"), says("As you wish."))
        self.serve()
        first = self.open()
        send(first, "Publish")
        expect(first.locator(".card")).to_be_visible()
        press(self.open(first.url), "Deny")
        expect_ended(first)
        expect(first.locator(".card")).to_have_count(0)
        expect(first.locator(".tool-state")).to_have_text("Declined")
        self.assertEqual(self.backend.tool_requests, [])

    def test_both_forms_show_their_errors_and_deliver_their_values(self) -> None:
        size = {"question": "Which size?", "header": "Size", "options": ["Small", "Large"]}
        extras = {
            "question": "With?",
            "header": "Extras",
            "options": ["Milk", "Ice"],
            "multiSelect": True,
        }
        self.backend.script(
            calls("request_choices", questions=[size, extras]),
            calls("request_identity_intake", fields=["name", "email"], reason="for the receipt"),
            says("Thanks."),
        )
        self.serve()
        page = self.open()
        send(page, "A coffee")
        page.get_by_role("radio", name="Large").check()
        press(page, "Submit")
        expect(page.get_by_role("alert")).to_have_text("Extras needs an answer.")
        page.get_by_role("checkbox", name="Milk").check()
        page.get_by_label("Another answer for Extras").fill("Honey")
        press(page, "Submit")

        form = page.get_by_role("form", name="Your details")
        form.get_by_label("Name").fill("Test User")
        form.get_by_label("Email").fill("user")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("Email must be a valid email address.")
        expect(form.get_by_label("Email")).to_be_focused()
        form.get_by_label("Email").fill("user@example.com")
        page.keyboard.press("Enter")
        expect_ended(page)

        hints = ["Size: Large, Extras: Milk, Honey", "Test User, user@example.com"]
        expect(page.locator(".tool-hint")).to_have_text(hints)
        messages = self.backend.model_requests[-1]["messages"]
        values = [json.loads(m["content"])["values"] for m in messages if m["role"] == "tool"]
        answers = [
            {"header": "Size", "options": ["Large"]},
            {"header": "Extras", "options": ["Milk"], "other": "Honey"},
        ]
        self.assertEqual(
            values, [{"answers": answers}, {"name": "Test User", "email": "user@example.com"}]
        )

    def test_the_module_runs_tools_in_the_sending_tab_and_edits_reach_other_tabs(self) -> None:
        self.backend.script(
            calls("open_invoice", id=7), calls("fill_form"), says("Opened."), says("Again.")
        )
        self.backend.script(says("Edited."))
        self.serve()
        sender = self.open()
        conversation_id = sender.evaluate(
            """async () => {
            const { Connection } = await import("/client.js");
            const connection = new Connection();
            const session = await connection.createSession();
            globalThis.opened = [];
            globalThis.chat = connection.follow(session, {});
            connection.follow(session, {});
            const tools = [
                { name: "open_invoice", run: ({ id }) => ({ count: opened.push(id) }) },
                { name: "fill_form", run() { throw new Error("No form is open."); } },
            ];
            globalThis.turn = await chat.send({ message: "Go", context: { page: "/x" }, tools });
            return session.conversationId;
            }"""
        )
        page = self.open(f"/#c={conversation_id}")
        expect_ended(page)
        self.assertEqual(sender.evaluate("opened"), [7])
        sent = self.backend.model_requests[2]["messages"]
        results = [message["content"] for message in sent if message["role"] == "tool"]
        self.assertEqual(results, ['{"count":1}', "No form is open."])
        self.assertIn('{"page":"/x"}', sent[1]["content"])

        sender.evaluate("async () => { turn = await chat.regenerate(turn); }")
        expect(answer_texts(page)).to_have_text(["Again."])
        expect_ended(page)
        sender.evaluate("async () => { turn = await chat.edit(turn, { message: 'Stop' }); }")
        expect(answer_texts(page)).to_have_text(["Edited."])
        expect(questions(page)).to_have_text(["Stop"])
        expect_ended(page)
        sender.evaluate("chat.rate(turn, 'up')")
        newest = sender.evaluate(
            """async () => {
            const { Connection } = await import("/client.js");
            const fields = { sessionId: chat.session.sessionId };
            const page = await new Connection().request("get_conversation_messages", fields);
            return page.messages[0];
            }"""
        )
        self.assertEqual(newest["feedback"], {"rating": "up"})
