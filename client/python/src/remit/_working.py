"""What both worker loops decide. They differ only in how they wait."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from remit import _claims
from remit._claims import Claim
from remit._steps import Settings, Steps
from remit.errors import Error, Outcome, Refused

# How long Remit holds one claim, after which the loop asks again.
CLAIM_WAIT = 30.0
OUTAGE_PAUSE = 2.0
# A release gets one short try, since a task that is not released only waits until its lease lapses.
_RELEASING = Settings(retry_for=0, timeout=2)


def may_pass(error: Exception) -> bool:
    """Report whether a call failed for a reason that may go away by itself."""
    return isinstance(error, Error) and (error.may_pass or _is_refusal(error, "FROZEN"))


def is_lease_lost(error: Exception) -> bool:
    return _is_refusal(error, "LEASE_LOST")


def is_recorded(claim: Claim, error: BaseException) -> bool:
    """Report whether an error is the outcome of the task's effect, which Remit records by itself."""
    effect = claim.inputs.effect
    intent = error.intent if isinstance(error, Outcome) else None
    return effect is not None and intent is not None and intent.action == effect.action


def keep_lease(claim: Claim) -> Steps[bool]:
    """Extend a lease, and report whether the work should go on.

    It does while Remit is away, since a lease that has lapsed is lost only when another claim takes its task.
    """
    # The next extension is this one's retry.
    once = Settings(retry_for=0, timeout=min(claim.settings.timeout, claim.length))
    try:
        yield from _claims.extend(replace(claim, settings=once))
    except Error as error:
        return claim.handed_in or error.may_pass or not isinstance(error, Refused)
    return True


def send_returned(claim: Claim, returned: object) -> Steps[None]:
    """Send what a handler has returned, unless that is nothing or the answer to a call of its own."""
    if isinstance(returned, Mapping):
        yield from _send_result(claim, returned)
    elif returned is not None and not claim.handed_in:
        raise TypeError(f"the handler returned a {type(returned).__name__}; return a mapping, or None")


def give_back(claim: Claim) -> Steps[None]:
    with suppress(Error):
        yield from _claims.release(replace(claim, settings=_RELEASING))


def _send_result(claim: Claim, result: Mapping[str, object]) -> Steps[None]:
    if claim.handed_in:
        # Remit would answer that the lease is lost, and the result would vanish without a word.
        raise TypeError("the handler returned a result after it had sent or executed; do only one of the two")
    yield from _claims.send(claim, result)


def _is_refusal(error: Exception, reason: str) -> bool:
    return isinstance(error, Refused) and error.reason == reason
