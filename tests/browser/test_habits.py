"""Edit, regenerate, retry, thumbs, and messages that are typed while a turn is under way."""

from backend import calls, says
from case import (
    PNG,
    BrowserCase,
    answer_texts,
    attach,
    expect_ended,
    message_box,
    press,
    questions,
    send,
)
from playwright.sync_api import expect

NEWEST_FEEDBACK = """async () => {
    const { Connection } = await import("/client.js");
    const connection = new Connection();
    const { conversationId } = document.querySelector("turnwire-chat");
    const { sessionId } = await connection.createSession({ conversationId });
    const { messages } = await connection.request("get_conversation_messages", { sessionId });
    return messages[0].feedback;
}"""


class Habits(BrowserCase):
    def test_a_failed_turn_is_retried_regenerated_rated_and_edited_with_its_files(self) -> None:
        self.serve()
        page = self.open()
        attach(page, ("a.txt", "text/plain", b"a"), ("dot.png", "image/png", PNG))
        send(page, "Go")
        expect(page.locator(".failure")).to_be_visible()
        self.backend.script(says("One."), says("Two."), says("Three."))
        press(page, "Try again")
        expect(answer_texts(page)).to_have_text(["One."])
        press(page, "Regenerate")
        expect(answer_texts(page)).to_have_text(["Two."])

        press(page, "Not helpful")
        page.get_by_label("What was wrong?").fill("Too short")
        page.keyboard.press("Enter")
        expect(page.locator(".follow-up")).to_have_text("Thank you for your feedback.")
        page.reload()
        expect(page.get_by_role("button", pressed=True)).to_have_accessible_name("Not helpful")
        self.assertEqual(page.evaluate(NEWEST_FEEDBACK), {"rating": "down", "comment": "Too short"})

        press(page, "Edit")
        page.get_by_role("textbox", name="Edit").fill("Go on")
        press(page, "Save and send")
        expect(answer_texts(page)).to_have_text(["Three."])
        expect(page.locator(".bubble")).to_have_text(["Go on"])
        expect(questions(page).locator("bdi")).to_have_text(["a.txt"])
        expect(page.get_by_alt_text("dot.png")).to_have_js_property("naturalWidth", 1)

    def test_a_message_typed_during_an_answer_waits_even_through_an_approval(self) -> None:
        gate = self.gate()
        self.backend.script([*says("Well "), gate, *calls("publish")], says("Done."), says("Ok."))
        self.serve()
        page = self.open()
        send(page, "First")
        expect(answer_texts(page)).to_have_text(["Well"])
        attach(page, ("a.txt", "text/plain", b"a"))
        send(page, "Second")
        message_box(page).fill("Not yet")
        gate.set()
        expect(page.locator(".card")).to_be_visible()
        expect(page.locator(".queued")).to_contain_text("Second")
        press(page, "Approve")
        expect(answer_texts(page)).to_have_text(["Well", "Done.", "Ok."])
        expect(page.locator(".bubble")).to_have_text(["First", "Second"])
        expect(questions(page).last).to_contain_text("a.txt")
        expect(message_box(page)).to_have_value("Not yet")

    def test_a_reload_or_a_stop_gives_a_queued_message_back(self) -> None:
        self.backend.script([*says("Well "), self.gate()])
        self.serve()
        page = self.open()
        send(page, "First")
        expect(answer_texts(page)).to_have_text(["Well"])
        send(page, "Second")
        page.reload()
        expect(answer_texts(page)).to_have_text(["Well"])
        expect(message_box(page)).to_have_value("Second")
        press(page, "Send")
        expect(message_box(page)).to_be_empty()
        press(page, "Stop")
        expect(message_box(page)).to_have_value("Second")
        expect(questions(page)).to_have_count(1)

    def test_a_reload_gives_back_a_message_that_never_reached_the_server(self) -> None:
        self.requests_may_fail = True
        self.serve(demo=True)
        page = self.open()
        page.on("dialog", lambda warning: warning.accept())
        send(page, "First")
        expect_ended(page)
        self.server.kill()
        expect(page.get_by_role("status")).to_contain_text("Reconnecting")
        send(page, "Second")
        expect(page.locator(".unsent")).to_contain_text("Second")
        address = page.url
        page.goto(self.backend.url)
        self.server.start()
        page.goto(address)
        expect(message_box(page)).to_have_value("Second")
        press(page, "Send")
        expect_ended(page, 2)
        page.reload()
        expect(questions(page)).to_have_text(["First", "Second"])
        expect(message_box(page)).to_be_empty()

    def test_typing_at_an_approval_says_that_sending_denies_it(self) -> None:
        self.backend.script(calls("publish"), says("As you wish."))
        self.serve()
        page = self.open()
        send(page, "Publish")
        expect(page.locator(".card")).to_be_visible()
        message_box(page).fill("yes")
        expect(page.get_by_text("the request above is denied")).to_be_visible()
        press(page, "Send")
        expect_ended(page, 2)
        expect(page.locator(".tool-state")).to_have_text("Declined")
        self.assertEqual(self.backend.tool_requests, [])
