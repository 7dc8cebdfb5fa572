"""The app's ordinary API. Nothing here knows of the assistant."""

from datetime import date
from typing import Literal

from accounts import Manager, SignedIn
from fastapi import APIRouter, HTTPException, UploadFile
from pydantic import BaseModel, Field

router = APIRouter(prefix="/invoices")

Status = Literal["open", "paid", "refunded"]


class NewInvoice(BaseModel):
    supplier: str
    amount_cents: int = Field(gt=0)
    due: date


class Invoice(NewInvoice):
    id: int
    status: Status = "open"
    receipts: dict[str, int] = Field(default={}, description="File names, with their sizes.")


class Refund(BaseModel):
    reason: str


def sample(id: int, supplier: str, amount_cents: int, status: Status) -> Invoice:
    due = date(2026, id % 100, 15)
    return Invoice(id=id, supplier=supplier, amount_cents=amount_cents, due=due, status=status)


BY_ORG = {
    "acme": [sample(101, "Paper mill", 119000, "open"), sample(102, "Courier", 4550, "paid")],
    "globex": [sample(201, "Data centre", 980000, "open")],
}


@router.get("")
def list_invoices(user: SignedIn, status: Status | None = None) -> list[Invoice]:
    return [invoice for invoice in BY_ORG[user.org] if status in (None, invoice.status)]


@router.post("", status_code=201)
def create_invoice(user: SignedIn, new: NewInvoice) -> Invoice:
    invoices = BY_ORG[user.org]
    invoices.append(Invoice(id=invoices[-1].id + 1, **new.model_dump()))
    return invoices[-1]


@router.get("/{invoice_id}")
def get_invoice(user: SignedIn, invoice_id: int) -> Invoice:
    for invoice in BY_ORG[user.org]:
        if invoice.id == invoice_id:
            return invoice
    raise HTTPException(404, "There is no such invoice.")


@router.post("/{invoice_id}/pay")
def pay_invoice(user: Manager, invoice_id: int) -> Invoice:
    return move(get_invoice(user, invoice_id), "open", "paid")


@router.post("/{invoice_id}/refund")
def refund_invoice(user: SignedIn, invoice_id: int, refund: Refund) -> Invoice:
    """Claims a paid invoice's money back."""
    return move(get_invoice(user, invoice_id), "paid", "refunded")


@router.post("/{invoice_id}/receipts", summary="Attach a receipt to the invoice")
async def attach_receipt(user: SignedIn, invoice_id: int, receipt: UploadFile) -> Invoice:
    invoice = get_invoice(user, invoice_id)
    invoice.receipts[receipt.filename or "receipt"] = len(await receipt.read())
    return invoice


def move(invoice: Invoice, before: Status, after: Status) -> Invoice:
    if invoice.status != before:
        raise HTTPException(409, f"The invoice is {invoice.status}.")
    invoice.status = after
    return invoice
