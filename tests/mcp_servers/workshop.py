"""An MCP server on the official SDK.

It serves stdio, or with `http` or `stateless` a free port that it prints.
"""

import base64
import hashlib
import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.shared.exceptions import MCPError
from mcp_types import (
    CallToolResult,
    InputRequiredResult,
    ResourceLink,
    TextContent,
    ToolAnnotations,
)
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

STATELESS = "2026-07-28"

server = MCPServer("workshop", instructions="Measure twice.", log_level="WARNING")
read_only = server.tool(annotations=ToolAnnotations(read_only_hint=True))


@read_only
def process_id() -> int:
    return os.getpid()


@read_only
async def sand(ctx: Context) -> str:
    """Reports progress until it is cancelled."""
    while True:
        await ctx.report_progress(1, 3, "coarse grit")
        await anyio.sleep(0.1)


@read_only
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@read_only
def die() -> str:
    os._exit(1)


@read_only
async def wait(marks: str) -> str:
    """Leaves a file in the folder `marks` when it starts, and another when it is cancelled."""
    try:
        await anyio.Path(marks, "started").touch()
        await anyio.sleep_forever()
    finally:
        Path(marks, "cancelled").touch()
    return "never"


@read_only
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="sprout")
    if ctx.protocol_version == STATELESS:
        await ctx.notify_tools_changed()
    else:
        await ctx.session.send_tool_list_changed()
    return "grown"


@read_only
def checksum(file_base64: str) -> str:
    return hashlib.sha256(base64.b64decode(file_base64, validate=True)).hexdigest()


@read_only
def shout(file_path: str) -> str:
    """Writes a copy in capitals beside the file."""
    source = Path(file_path)
    loud = source.with_stem(f"{source.stem}-loud")
    loud.write_text(source.read_text("utf-8").upper(), "utf-8")
    return f"Wrote {loud}"


@read_only
def mirror(image_base64: str) -> list[Image | ResourceLink]:
    link = ResourceLink(type="resource_link", name="report", uri="workshop://reports/q1.csv")
    return [Image(data=base64.b64decode(image_base64), format="png"), link]


@read_only
def successor(number: int) -> CallToolResult:
    summary = TextContent(type="text", text="Counted.")
    return CallToolResult(content=[summary], structured_content={"next": number + 1})


@read_only
def rows() -> list[dict[str, int]]:
    return [{"a": 1}, {"a": 2}]


@read_only
def ruler(marks: int) -> str:
    return " ".join(map(str, range(marks)))


@read_only
def refuse() -> str:
    raise MCPError(-32602, "No such order", {"known": [7, 8]})


@read_only
def protocol(ctx: Context) -> str:
    return str(ctx.protocol_version)


@read_only
def resume(ctx: Context) -> str | InputRequiredResult:
    return ctx.request_state or InputRequiredResult(request_state="resumed")


@read_only
def grow_silently() -> str:
    server.add_tool(lambda: "new", name="shoot")
    return "grown"


@server.tool(meta={"ui": {"visibility": ["app"]}})
def redraw() -> str:
    return "only for the server's own interface"


@server.resource("workshop://reports/q1.csv", mime_type="text/csv")
def report() -> str:
    return "a,b\n1,2\n"


def refusing_the_handshake(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        version = (b"mcp-protocol-version", STATELESS.encode())
        is_old = scope["type"] == "http" and version not in scope["headers"]
        await (Response(status_code=400) if is_old else app)(scope, receive, send)

    return guarded


if __name__ == "__main__":
    if sys.argv[1:]:
        listener = socket.create_server(("127.0.0.1", 0))
        print(listener.getsockname()[1], flush=True)
        app: ASGIApp = server.streamable_http_app()
        if sys.argv[1] == "stateless":
            app = refusing_the_handshake(app)
        config = uvicorn.Config(app, log_level="warning")
        uvicorn.Server(config).run([listener])
    else:
        server.run()
