"""The Python client of Remit.

An agent needs one call. It returns only when the effect happened, and calling it again with the same key
is always safe:

    with remit.Client(url, token=token) as client:
        intent = client.execute("payment.send", params, key="invoice/1042", purpose="invoices")
"""

from remit import api
from remit._amounts import decimal_amount
from remit._async_client import AsyncClient
from remit._client import Client
from remit._intents import Proposal
from remit._json import JsonObject, JsonValue, Params
from remit._outcomes import is_final, raise_for_state
from remit._reports import Report
from remit._runs import Inputs
from remit._tasks import AsyncTask, Task
from remit._tools import Tool
from remit.api import Batch, BatchState, Budget, Intent, Item, State
from remit.errors import (
    Denied,
    Duplicate,
    Error,
    Failed,
    NoWork,
    Outcome,
    Partial,
    Refused,
    Undone,
    Unknown,
    Unreachable,
    Waiting,
)

__all__ = [
    "AsyncClient",
    "AsyncTask",
    "Batch",
    "BatchState",
    "Budget",
    "Client",
    "Denied",
    "Duplicate",
    "Error",
    "Failed",
    "Inputs",
    "Intent",
    "Item",
    "JsonObject",
    "JsonValue",
    "NoWork",
    "Outcome",
    "Params",
    "Partial",
    "Proposal",
    "Refused",
    "Report",
    "State",
    "Task",
    "Tool",
    "Undone",
    "Unknown",
    "Unreachable",
    "Waiting",
    "api",
    "decimal_amount",
    "is_final",
    "raise_for_state",
]
