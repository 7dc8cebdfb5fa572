"""An invoicing app for two tenants. Run it with `uvicorn app:app`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import accounts
import assistant
import back_office
import invoices
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    filing = asyncio.create_task(back_office.file_policies())
    yield
    filing.cancel()


# Each function's name is its operation's id, and so its tool's name.
app = FastAPI(lifespan=lifespan, generate_unique_id_function=lambda route: route.name)
for module in (accounts, invoices, assistant, back_office):
    app.include_router(module.router)


@app.get("/settings", include_in_schema=False)
def settings() -> dict[str, str]:
    return {"assistantUrl": back_office.ASSISTANT_URL}


app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
