"""A scripted model and a tool host on a loopback port."""

import json
import queue
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
# A reply streams its deltas in order, and stands still at each event until that is set.
Reply = Iterable[Json | threading.Event]

PATIENCE_SECS = 60


def says(text: str) -> list[Json]:
    return [{"content": word} for word in re.findall(r"\s*\S+\s*", text)]


def thinks(text: str) -> list[Json]:
    return [{"reasoning_content": text}]


def calls(tool: str, /, **arguments: object) -> list[Json]:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [{"tool_calls": [{"index": 0, "id": "call_0", "function": function}]}]


def chunks(reply: Reply) -> Iterator[Json]:
    reason = "stop"
    for delta in reply:
        if isinstance(delta, threading.Event):
            delta.wait(PATIENCE_SECS)
            continue
        if "tool_calls" in delta:
            reason = "tool_calls"
        yield {"choices": [{"index": 0, "delta": delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield {"choices": [], "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}


class Backend:
    """Serves the model under /v1, one tool at /tool and an app's pages. Records every request."""

    def __init__(self) -> None:
        self.tool_reply: Json = {"result": "done"}
        self.tool_status = 200
        self.model_requests: list[Json] = []
        self.tool_requests: list[Json] = []
        self.fetched: list[str] = []
        # By path: a status, a media type and a body.
        self.pages: dict[str, tuple[int, str, str]] = {}
        self._replies: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        backend = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                backend.fetched.append(self.path)
                other = (200, "text/html", "<title>Another app</title>")
                status, media_type, body = backend.pages.get(self.path, other)
                self.begin(status, media_type)
                self.wfile.write(body.encode())

            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.path == "/tool":
                    backend.tool_requests.append(request)
                    self.begin(backend.tool_status, "application/json")
                    self.wfile.write(json.dumps(backend.tool_reply).encode())
                elif backend._replies.empty():
                    self.begin(400, "application/json")
                    self.wfile.write(b'{"error": {"message": "the script has ended"}}')
                else:
                    backend.model_requests.append(request)
                    self.stream(backend._replies.get())

            def stream(self, reply: Reply) -> None:
                self.begin(200, "text/event-stream")
                with suppress(ConnectionError):
                    for chunk in chunks(reply):
                        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                    self.wfile.write(b"data: [DONE]\n\n")

            def begin(self, status: int, media_type: str) -> None:
                self.send_response(status)
                self.send_header("Content-Type", media_type)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def script(self, *replies: Reply) -> None:
        for reply in replies:
            self._replies.put(reply)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
