"""An invoicing app for two tenants. Run it with `uvicorn app:app`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import accounts
import assistant
import back_office
import invoices
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

HERE = Path(__file__).parent
ASSISTANT = back_office.ASSISTANT_URL
# A strict policy: the widget needs only its server's address in these three places.
POLICY = (
    f"default-src 'self'; script-src 'self' {ASSISTANT}; img-src 'self' {ASSISTANT}; "
    f"connect-src 'self' {ASSISTANT} {ASSISTANT.replace('http', 'ws', 1)}; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    filing = asyncio.create_task(back_office.file_policies())
    yield
    filing.cancel()


# Each function's name is its operation's id, and so its tool's name.
app = FastAPI(lifespan=lifespan, generate_unique_id_function=lambda route: route.name)
for module in (accounts, invoices, assistant, back_office):
    app.include_router(module.router)


@app.get("/", include_in_schema=False)
def home(request: Request) -> Response:
    if accounts.user_of(request.cookies.get("session", "")) is None:
        return RedirectResponse("/sign-in.html")
    page = (HERE / "index.html").read_text().replace("http://127.0.0.1:8787", ASSISTANT)
    return HTMLResponse(page, headers={"Content-Security-Policy": POLICY})


app.mount("/", StaticFiles(directory=HERE / "static"))
