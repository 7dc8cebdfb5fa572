"""An MCP server on the official SDK that answers nothing without a user's token.

It prints its port. `guarded.py SECRET sessions` speaks only the protocol that has sessions.
"""

import socket
import sys

import jwt
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import AnyHttpUrl
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            claims = jwt.decode(token, sys.argv[1], ["HS256"])
        except jwt.InvalidTokenError:
            return None
        user = f"{claims['sub']}@{claims['org']}"
        return AccessToken(token=token, client_id=user, scopes=[], expires_at=claims["exp"])


settings = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
server = MCPServer("guarded", token_verifier=Verifier(), auth=settings)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def who_am_i(ctx: Context) -> str:
    token = get_access_token()
    assert token is not None
    return f"{token.client_id} {(ctx.headers or {}).get('mcp-session-id', 'none')}"


def refusing_discovery(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_new = (b"mcp-method", b"server/discover") in scope.get("headers", [])
        await (Response(status_code=400) if is_new else app)(scope, receive, send)

    return guarded


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app: ASGIApp = server.streamable_http_app()
    if sys.argv[2] == "sessions":
        app = refusing_discovery(app)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
