"""What the assistant's server asks of the app: a tenant's context, and a slow export."""

import asyncio
import base64
import csv
import hmac
import io
import os
import time

import httpx2
from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Request
from invoices import BY_ORG
from pydantic import BaseModel

TOOL_SECRET = os.environ["TURNWIRE_TOOL_SECRET"].encode()
SECS_PER_MONTH = float(os.environ.get("EXPORT_SECS", "12")) / 12
MAX_SIGNATURE_AGE_SECS = 300
RETRIES = 120

CURRENCIES = {"acme": "EUR", "globex": "USD"}
INSTRUCTIONS = {"acme": "Always name an invoice's due date.", "globex": "Answer in one sentence."}


async def check_signature(request: Request) -> None:
    stamp, _, signature = request.headers.get("turnwire-signature", "").partition(",v1=")
    stamp = stamp.removeprefix("t=")
    expected = hmac.new(TOOL_SECRET, stamp.encode() + b"." + await request.body(), "sha256")
    is_genuine = hmac.compare_digest(expected.hexdigest().encode(), signature.encode())
    if not is_genuine or abs(time.time() - int(stamp)) > MAX_SIGNATURE_AGE_SECS:
        raise HTTPException(401, "The signature is wrong.")


router = APIRouter(
    prefix="/assistant", dependencies=[Depends(check_signature)], include_in_schema=False
)


class Caller(BaseModel):
    org: str


class ContextRequest(BaseModel):
    user: Caller


class Export(BaseModel):
    year: int


class ExportRequest(BaseModel):
    user: Caller
    arguments: Export
    callbackUrl: str


@router.post("/context")
def context(request: ContextRequest) -> dict[str, object]:
    org = request.user.org
    return {"instructions": INSTRUCTIONS[org], "context": {"currency": CURRENCIES[org]}}


@router.post("/export", status_code=202)
def export(request: ExportRequest, tasks: BackgroundTasks) -> None:
    tasks.add_task(run_export, request.user.org, request.arguments.year, request.callbackUrl)


async def run_export(org: str, year: int, callback: str) -> None:
    async with httpx2.AsyncClient() as client:
        for month in range(1, 13):
            await asyncio.sleep(SECS_PER_MONTH)
            if not await report(client, callback, {"progress": f"{month} of 12 months"}):
                return
        invoices = [invoice for invoice in BY_ORG[org] if invoice.due.year == year]
        table = io.StringIO()
        rows = [(i.id, i.due, i.amount_cents, i.status) for i in invoices]
        csv.writer(table).writerows([("id", "due", "amount_cents", "status"), *rows])
        url = "data:text/csv;base64," + base64.b64encode(table.getvalue().encode()).decode()
        files = [{"name": f"invoices-{year}.csv", "url": url}]
        await report(client, callback, {"result": f"{len(rows)} invoices.", "files": files})


async def report(client: httpx2.AsyncClient, callback: str, body: dict[str, object]) -> bool:
    """Rides out a deploy of the assistant's server. False once the call no longer waits."""
    for _ in range(RETRIES):
        try:
            response = await client.post(callback, json=body)
            if not response.is_server_error:
                return response.is_success
        except httpx2.TransportError:
            pass
        await asyncio.sleep(1)
    return False
