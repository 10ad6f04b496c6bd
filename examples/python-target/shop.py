"""The tool code that was there before Remit. It has no fence and no idempotency key: two calls give two credits."""

import json
import os
import secrets
import threading
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

BOOKS = Path(os.environ.get("CREDITS_BOOKS", "credits.jsonl"))

_lock = threading.Lock()


@dataclass(frozen=True)
class Credit:
    id: str
    ticket: str
    customer: str
    cents: int
    reference: str | None
    time: str


def give_credit(ticket: str, customer: str, cents: int, reference: str | None = None) -> Credit:
    credit = Credit(f"cr_{secrets.token_hex(8)}", ticket, customer, cents, reference, datetime.now(UTC).isoformat())
    with _lock, BOOKS.open("a") as books:
        books.write(json.dumps(asdict(credit)) + "\n")
        books.flush()
        os.fsync(books.fileno())
    return credit


def credits() -> list[Credit]:
    with _lock:
        lines = BOOKS.read_text().splitlines() if BOOKS.exists() else []
    return [Credit(**json.loads(line)) for line in lines]
