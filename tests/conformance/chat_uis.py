"""Checks the streams and history of both chat dialects with the types that PyPI has for them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from ag_ui.core import Event, Message
from pydantic import TypeAdapter
from pydantic_ai.ui.vercel_ai import response_types
from pydantic_ai.ui.vercel_ai.request_types import UIMessage
from servers import Json, calls, says, scripted_server

CSV = "YSxiCg=="
CHUNKS = {
    chunk.model_fields["type"].default: chunk for chunk in response_types.BaseChunk.__subclasses__()
}


@contextmanager
def busy_agent(build: Path) -> Iterator[str]:
    """Its first turn uses each kind of tool, and its second turn fails."""
    tool = {"description": "d", "parameters": {"type": "object"}, "result": '{"rows": 2}'}
    setup = {
        "tools": [{**tool, "name": "export", "deferred": True}, {**tool, "name": "refund"}],
        "confirmTools": ["refund"],
        "knowledge": [{"source": "refunds.md", "content": "Refunds take 30 days."}],
    }
    script = [calls("export"), calls("missing"), calls("refund"), calls("open_page")]
    script += [calls("send_file", names=["a.csv"]), says("Here it is.", reasoning="Hm.")]
    with scripted_server(build, script, setup) as socket_url:
        yield socket_url.replace("ws:", "http:").replace("/ws", "/v1/agents/default")


def fetch(url: str, body: Json | None = None) -> str:
    request = Request(url, json.dumps(body).encode() if body else None)
    with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
        return str(response.read().decode())


def stream(url: str, body: Json | None = None) -> list[Json]:
    lines = fetch(url, body).split("\n")
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]


def check(kind: Any, value: Json) -> None:
    """The validators also take snake case and nulls, so the value must be what they would write."""
    adapter: TypeAdapter[Any] = TypeAdapter(kind)
    parsed = adapter.validate_python(value)
    written = adapter.dump_python(parsed, mode="json", by_alias=True, exclude_none=True)
    assert {key: written.get(key) for key in value} == value, (value, written)
    assert None not in value.values(), value


def ai_sdk(build: Path) -> None:
    with busy_agent(build) as base:
        url, chunks = f"{base}/chat", []

        def submit(message_id: str, role: str, *parts: Json) -> str:
            message = {"id": message_id, "role": role, "parts": parts}
            chunks.extend(
                stream(url, {"id": "c", "messages": [message], "tools": {"open_page": {}}})
            )
            return str([chunk["toolCallId"] for chunk in chunks if "toolCallId" in chunk][-1])

        file = {"type": "file", "filename": "a.csv", "url": f"data:text/csv;base64,{CSV}"}
        unusable = {"type": "file", "url": "nowhere"}
        call = submit("1", "user", file, unusable, {"type": "text", "text": "Refunds?"})
        part = {"type": "tool-refund", "toolCallId": call, "state": "approval-responded"}
        call = submit("a", "assistant", {**part, "approval": {"id": call, "approved": False}})
        part = {"type": "tool-open_page", "toolCallId": call, "state": "output-available"}
        submit("a", "assistant", {**part, "output": "opened"})
        chunks += stream(f"{url}/c/stream?ended=true")
        submit("2", "user", {"type": "text", "text": "More."})

        for chunk in chunks:
            is_data = chunk["type"].startswith("data-")
            check(response_types.DataChunk if is_data else CHUNKS[chunk["type"]], chunk)
        expected = {"reasoning-delta", "text-delta", "source-document", "file", "error"}
        expected |= {f"tool-output-{state}" for state in ("available", "error", "denied")}
        expected |= {f"data-{name}" for name in ("approval", "progress", "directive", "skipped")}
        assert expected <= {chunk["type"] for chunk in chunks}, chunks
        messages = json.loads(fetch(f"{url}/c"))["messages"]
        assert len(messages) == 4
        for message in messages:
            check(UIMessage, message)


def ag_ui(build: Path) -> None:
    with busy_agent(build) as base:
        url, events = f"{base}/ag-ui", list[Json]()

        def run(*messages: Json, **more: object) -> Json:
            body = {"threadId": "t", "runId": str(len(events)), "protocolVersion": "1.0"}
            tools = [{"name": "open_page", "description": "d"}]
            events.extend(stream(url, {**body, "messages": messages, "tools": tools, **more}))
            return dict(events[-1].get("outcome", {}))

        source = {"type": "data", "mimeType": "text/csv", "value": CSV}
        file = {"type": "document", "source": source, "metadata": {"filename": "a.csv"}}
        content = [{"type": "text", "text": "Refunds?"}, file, {"type": "audio"}]
        [interrupt] = run({"id": "1", "role": "user", "content": content})["interrupts"]
        denial = {"interruptId": interrupt["id"], "status": "cancelled"}
        [call] = run(resume=[denial])["pendingToolCallIds"]
        run({"id": "r", "role": "tool", "toolCallId": call, "content": "opened"})
        events += stream(f"{url}/t/stream?ended=true")
        run({"id": "2", "role": "user", "content": "More."})

        for event in events:
            check(Event, event)
        expected = {"REASONING_MESSAGE_CONTENT", "TEXT_MESSAGE_CONTENT", "TOOL_CALL_RESULT"}
        expected |= {"MESSAGES_SNAPSHOT", "ACTIVITY_SNAPSHOT", "CUSTOM", "RUN_ERROR"}
        assert expected <= {event["type"] for event in events}, events
        messages = json.loads(fetch(f"{url}/t"))["messages"]
        assert len({message["role"] for message in messages}) == 5
        for message in messages:
            check(Message, message)
