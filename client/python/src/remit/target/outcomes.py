"""What a user's function is given, and what it can answer besides a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from .exactjson import Json


@dataclass(frozen=True)
class Call:
    """The request that a function serves. A parameter annotated with this type receives it."""

    intent_id: str
    """The same on every attempt: store it with the effect. Empty in an inventory."""
    action: str
    payload: Mapping[str, Json]
    attempt: int = 0
    """Counts from 1. It is 0 in a query."""
    progress: Json = None
    """In a lookup, the result of the latest Processing."""
    page_token: str = ""
    """In a query, the next_page_token of the page before."""


@dataclass(frozen=True)
class Page:
    """One page of a query's records. The last has no next_page_token."""

    records: Sequence[object]
    next_page_token: str = ""


class _NoEffect(Exception):
    reason = ""

    def __init__(self, reason: object = "") -> None:
        """The reason may be anything that has a text, such as the exception that was caught."""
        super().__init__(reason)
        self.reason = str(reason)


class Refused(_NoEffect):
    """Raise or return this if nothing was done, and no other attempt would do it. The reason goes to Remit."""


class Failed(_NoEffect):
    """Raise or return this if the work was taken, and failed for good with no effect. The reason goes to Remit."""


class Retry(_NoEffect):
    """Raise or return this if nothing was done, and the function may run again. The reason goes to Remit."""

    def __init__(self, reason: object = "", *, retry_after: timedelta | float = 0) -> None:
        """A number in retry_after is seconds."""
        super().__init__(reason)
        self.retry_after = retry_after if isinstance(retry_after, timedelta) else timedelta(seconds=retry_after)


class Processing(Exception):
    """Raise or return this if the work goes on elsewhere. Only the action's lookup can tell how it ends."""

    def __init__(self, result: object = None) -> None:
        super().__init__()
        self.result = result
