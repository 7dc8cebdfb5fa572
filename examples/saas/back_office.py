"""What the app asks of the assistant's server: it files policies, and decides refunds."""

import asyncio
import logging
import os
from pathlib import Path
from uuid import UUID

import httpx2
from accounts import Manager, SignedIn, token_for
from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

ASSISTANT_URL = os.environ.get("ASSISTANT_URL", "http://127.0.0.1:8787")
POLICIES = Path(__file__).parent / "policies"

router = APIRouter(prefix="/approvals", include_in_schema=False)
server = httpx2.AsyncClient(
    base_url=ASSISTANT_URL,
    headers={"Authorization": f"Bearer {os.environ['TURNWIRE_ADMIN_TOKEN']}"},
)


class Approval(BaseModel):
    turn_id: UUID
    call_id: str
    org: str
    asked_by: str
    question: str


class Decision(BaseModel):
    approved: bool


WAITING: dict[UUID, Approval] = {}


async def file_policies() -> None:
    """Each tenant's policy is found only by that tenant's users."""
    for path in POLICIES.glob("*.md"):
        while True:
            try:
                response = await server.put(
                    "/v1/admin/knowledge/policy.md",
                    params={"org": path.stem},
                    content=path.read_bytes(),
                )
                break
            except httpx2.TransportError:
                await asyncio.sleep(0.5)
        if response.is_error:
            logging.warning("%s was not filed: %s", path.name, response.text)


@router.put("/{turn_id}", status_code=204)
async def ask_for_approval(user: SignedIn, turn_id: UUID) -> None:
    """The page says only which turn waits. The server says what it asks, if it is this user's."""
    as_user = {"Authorization": f"Bearer {token_for(user, 60)}"}
    response = await server.get(f"/v1/turns/{turn_id}", headers=as_user)
    question = response.json().get("question", {}) if response.is_success else {}
    if question.get("approver") != "backend":
        raise HTTPException(404, "No such turn waits for a manager.")
    WAITING[turn_id] = Approval(
        turn_id=turn_id,
        call_id=question["callId"],
        org=user.org,
        asked_by=user.sub,
        question=question["actionDescription"],
    )


@router.get("")
def list_approvals(user: SignedIn) -> list[Approval]:
    return [each for each in WAITING.values() if each.org == user.org and user.role == "manager"]


@router.post("/{turn_id}", status_code=204)
async def decide(user: Manager, turn_id: UUID, decision: Decision) -> None:
    approval = WAITING.get(turn_id)
    if approval is None or approval.org != user.org:
        raise HTTPException(404, "No such approval is waiting.")
    answer = {"callId": approval.call_id, "approved": decision.approved, "by": user.sub}
    response = await server.post(f"/v1/admin/turns/{turn_id}/answer", json=answer, timeout=120)
    if not response.is_server_error:
        WAITING.pop(turn_id, None)
    if response.is_error:
        raise HTTPException(409, "The request is no longer waiting.")
