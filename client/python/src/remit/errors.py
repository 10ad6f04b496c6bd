"""Every way in which a call can end other than in success."""

from remit.api import Batch, Intent


class Error(Exception):
    """Anything that this package raises. It does not say whether the effect happened: only its subclasses do."""

    may_pass = False
    """The call found Remit away or overloaded, so a later one may do better."""


class Outcome(Error):
    """An intent or a batch that has not succeeded."""

    def __init__(self, message: str, *, intent: Intent | None = None, batch: Batch | None = None) -> None:
        super().__init__(message)
        self.intent = intent
        """The intent as last seen. It is None for a batch, and for an Unknown that got no answer."""
        self.batch = batch
        """The batch as last seen, likewise."""


class Denied(Outcome):
    """Final: grants, policy or an approver said no. Nothing was sent."""


class Waiting(Outcome):
    """It waits for approvers, for a thaw, or for the target to finish."""


class Unknown(Outcome):
    """The effect may or may not have happened. Ask again with the same key, and never with another."""


class Duplicate(Outcome):
    """Final: another intent holds the business key, and intent.duplicate_of names it."""


class Failed(Outcome):
    """Final: it failed, expired or was cancelled. The effect did not happen."""


class Partial(Outcome):
    """Final: some of a batch's effects stand, and others did not happen or were undone."""


class Undone(Outcome):
    """Final: some of a batch's members took effect, and each of those has been undone."""


class Refused(Error):
    """The request was turned down, by Remit or before it left. This call changed nothing."""

    def __init__(self, message: str, *, reason: str = "", field: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.reason = reason
        """Remit's stable code, such as INVALID_PARAMS."""
        self.field = field
        """The part of the request that is wrong, if one is."""
        self.retry_after = retry_after
        """The seconds after which to come back, if Remit said."""


class Unreachable(Error):
    """No answer came, and the call changed nothing: it only reads, or its request never left."""


class NoWork(Error):
    """A task will not be done in this run: its inputs have failed it, or it was given no slot."""
