"""One conversation that draws every kind of frame from the server, so that each gets checked."""

from pathlib import Path

from checked_socket import CheckedSocket, attachment, checked_socket
from schemas import Schemas
from servers import Json, calls, says, scripted_server

SETUP = {
    "tools": [{"name": "refund", "description": "Refund.", "parameters": {}, "result": "Done."}],
    "confirmTools": ["refund"],
    "knowledge": [{"source": "returns.md", "content": "Returns take 30 days."}],
}
QUESTION = {"question": "Which?", "header": "Plan", "options": ["Basic", "Pro"]}
SCRIPT = [
    calls("send_file", names=["a.txt"]),
    says("Here it is.", reasoning="They want it back."),
    calls("refund"),
    calls("request_identity_intake", fields=["email"]),
    calls("request_choices", questions=[QUESTION], reason="to pick a plan"),
    calls("request_choices", questions=[QUESTION], reason="to be sure"),
    says("Thanks."),
    calls("refund"),
]


def tour(build: Path, schemas: Schemas, *, plain: bool) -> None:
    with (
        scripted_server(build, SCRIPT, SETUP) as url,
        checked_socket(url, schemas, plain=plain) as socket,
    ):
        socket.request("ping", "pong")
        session = socket.create_session(supports=["identity_form", "choice_chips"])
        conversation = session["conversationId"]
        socket.reply("get_session")
        socket.reply("get_conversation_messages")

        files = [attachment("a.txt", b"alpha"), attachment("empty.txt", b"")]
        done = socket.request("send_message", "eventual_response", message="returns?", files=files)
        assert {"usage", "citations", "directive"} <= done["data"]["data"].keys()
        pause_in_every_way(socket)
        socket.request("send_message", "write_confirmation_required", message="again")
        socket.request("cancel", "cancelled")
        failed = socket.request("send_message", "error", files=[attachment("b.txt", b"no text")])
        assert failed["error"]["code"] == "AGENT_ERROR"

        socket.request("verify_otp", "otp_invalid", code="123456")
        socket.send_frame({})
        socket.until("error")
        assert socket.reply("get_conversation_messages", limit=1)["hasMore"]
        assert len(socket.reply("get_conversation_messages")["messages"]) == 7
        socket.reply("rename_conversation", conversationId=conversation, title="Tour")
        assert len(socket.reply("list_conversations")["conversations"]) == 1
        if not plain:
            socket.reply("subscribe")
            socket.reply("unsubscribe")
            socket.reply("subscribe")
            socket.request(
                "delete_conversation", "conversation_deleted", conversationId=conversation
            )


def tools_that_run_elsewhere(build: Path, schemas: Schemas) -> None:
    export = {"name": "export", "description": "Export.", "parameters": {}, "result": "12 rows"}
    script = [calls("open_page"), calls("export"), says("Exported.")]
    with (
        scripted_server(build, script, {"tools": [{**export, "deferred": True}]}) as url,
        checked_socket(url, schemas, plain=False) as socket,
    ):
        socket.create_session()
        tools = [{"name": "open_page"}]
        asked = socket.request("send_message", "client_tool_call", message="go", tools=tools)
        call_id = asked["data"]["callId"]
        socket.request("submit_tool_result", "tool_progress", callId=call_id, result="Opened.")
        socket.until("eventual_response")
        socket.reply("rate_turn", turnId=asked["turnId"], rating="up")
        assert socket.reply("get_conversation_messages")["messages"][0]["feedback"]


def pause_in_every_way(socket: CheckedSocket) -> None:
    socket.request("send_message", "write_confirmation_required", message="refund me")
    prompt = socket.request("confirm_tool_action", "interaction_required", approved=True)
    answers: list[tuple[str, Json]] = [
        ("interaction_invalid", {"values": {"email": "nobody"}}),
        ("interaction_required", {"values": {"email": "a@example.com"}}),
        ("interaction_required", {"values": {"answers": [{"header": "Plan", "other": "None"}]}}),
        ("eventual_response", {"declined": True}),
    ]
    for until, answer in answers:
        form = prompt["data"]["data"]["interactionId"]
        prompt = socket.request("submit_interaction", until, interactionId=form, **answer)


def every_event_was_seen(schemas: Schemas) -> None:
    # Only a crash in mid-answer gives a `stream_reset`.
    assert schemas.own_event_types() - schemas.types == {"stream_reset"}
