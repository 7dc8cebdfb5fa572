"""The real binary on a loopback port, with a scripted model and tools behind it."""

import json
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

Json = dict[str, Any]

REPOSITORY = Path(__file__).resolve().parents[2]


def says(text: str, reasoning: str = "") -> Json:
    return {"kind": "text", "text": text, "reasoning": reasoning}


def calls(name: str, **arguments: object) -> Json:
    return {"kind": "toolCall", "name": name, "arguments": json.dumps(arguments)}


def model_stream(reply: Json) -> str:
    deltas: list[Json]
    if reply["kind"] == "text":
        deltas = [{"reasoning_content": reply.get("reasoning", "")}]
        deltas += [{"content": word} for word in re.findall(r"\S+\s*", reply["text"])]
    else:
        function = {"name": reply["name"], "arguments": reply["arguments"]}
        deltas = [{"tool_calls": [{"index": 0, "id": "call_0", "function": function}]}]
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    reason = "stop" if reply["kind"] == "text" else "tool_calls"
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    chunks.append({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"


def call_back(url: str, result: str) -> None:
    for body in ({"progress": "Half done."}, {"result": result}):
        request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        build_opener(ProxyHandler({})).open(request).close()


@contextmanager
def backend(script: Sequence[Json], tools: Sequence[Json]) -> Iterator[str]:
    """Serves the model under /v1, and each tool's fixed result under its name."""
    replies = list(script)
    results = {f"/{tool['name']}": tool["result"] for tool in tools}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "callbackUrl" in request:
                status, kind, body = 202, "text/plain", ""
                work = [request["callbackUrl"], results[self.path]]
                threading.Thread(target=call_back, args=work, daemon=True).start()
            elif self.path in results:
                status, kind, body = 200, "text/plain", results[self.path]
            elif replies:
                status, kind, body = 200, "text/event-stream", model_stream(replies.pop(0))
            else:
                status, kind, body = 404, "text/plain", "the script has ended"
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def program(command: Sequence[str | Path], **environment: str) -> Iterator[int]:
    """Runs a server in an empty folder, and gives the port that its first line names."""
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            cwd=folder,
            env={"TURNWIRE_LISTEN": "127.0.0.1:0", "RUST_LOG": "error", **environment},
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            assert process.stdout
            address = re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())
            assert address, f"{command[0]} did not start"
            yield int(address[1])
        finally:
            process.kill()


def socket_url(port: int) -> str:
    return f"ws://127.0.0.1:{port}/ws"


@contextmanager
def scripted_server(build: Path, script: Sequence[Json], setup: Json) -> Iterator[str]:
    """`setup` may hold `tools` with fixed results, `confirmTools` and `knowledge` documents."""
    tools = setup.get("tools", [])
    with backend(script, tools) as url, tempfile.TemporaryDirectory() as name:
        config, knowledge = Path(name, "turnwire.toml"), Path(name, "knowledge")
        tables = {
            tool["name"]: {
                "description": tool["description"],
                "parameters": tool["parameters"],
                "url": f"{url}/{tool['name']}",
                "read_only": tool["name"] not in setup.get("confirmTools", []),
                "deferred": tool.get("deferred", False),
            }
            for tool in tools
        }
        config.write_text(f"tools = {inline_toml(tables)}")
        knowledge.mkdir()
        for document in setup.get("knowledge", []):
            (knowledge / document["source"]).write_text(document["content"])
        flags = [f"--model-url={url}/v1", f"--config={config}", f"--knowledge-dir={knowledge}"]
        with program([build / "turnwire", "--model=scripted", *flags]) as port:
            yield socket_url(port)


def inline_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {inline_toml(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
