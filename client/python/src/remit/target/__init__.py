"""Serve Python functions as a target of Remit.

    target = Target()

    @target.action("credit.give")
    def give(customer: str, cents: int) -> str:
        return shop.give_credit(customer, cents)

    target.serve("127.0.0.1:7500", journal="credits.journal", token=os.environ["CREDITS_TOKEN"])

An ordinary function has no fence and no readback, so a journal supplies both. It notes each intent before
the function runs, and the outcome after. An intent with the first note and not the second is in doubt:
its function never runs again, and its fence and readback fail until a lookup finds out what happened.
"""

from .errors import JournalError
from .exactjson import Json
from .journal import create_journal
from .outcomes import Call, Failed, Page, Processing, Refused, Retry
from .server import Server, Tls
from .target import Target

__all__ = [
    "Call",
    "Failed",
    "JournalError",
    "Json",
    "Page",
    "Processing",
    "Refused",
    "Retry",
    "Server",
    "Target",
    "Tls",
    "create_journal",
]
