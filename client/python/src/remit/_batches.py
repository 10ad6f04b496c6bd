"""Asking for many effects as one job."""

import dataclasses
import time
from collections.abc import Iterable
from datetime import timedelta

from remit import api
from remit._calls import ask, change
from remit._intents import Proposal
from remit._outcomes import is_final, raise_for_state
from remit._steps import Pause, Settings, Steps
from remit.api import Batch
from remit.errors import Error, Unknown

_LARGEST_PAGE = 1000
# How often wait_batch reads a batch that is open.
_LOOK_EVERY = 1.0


def execute_batch(
    settings: Settings,
    members: Iterable[Proposal],
    *,
    key: str,
    note: str = "",
    sequence: bool = False,
    undo: bool = False,
    wait: float = 30,
) -> Steps[Batch]:
    """Propose up to 10,000 effects and have them carried out. It returns only if every one happened.

    The same key always gives the same batch. A sequence starts each member only after the one before has
    succeeded, and with undo it undoes them if one fails. The batch holds only the first page of its members.
    """
    request = api.ExecuteBatchRequest(
        idempotency_key=key,
        note=note,
        proposals=[member.message() for member in members],
        order=_order(sequence),
        on_failure=_on_failure(undo),
        wait=timedelta(seconds=wait),
    )
    return _execute(settings, request)


def execute_batch_id(settings: Settings, batch_id: str, *, wait: float = 30) -> Steps[Batch]:
    """Execute a batch that has been proposed."""
    return _execute(settings, api.ExecuteBatchRequest(batch_id=batch_id, wait=timedelta(seconds=wait)))


def _execute(settings: Settings, request: api.ExecuteBatchRequest) -> Steps[Batch]:
    batch = (yield from change(settings, api.EXECUTE_BATCH, request)).batch or Batch()
    raise_for_state(batch)
    return batch


def propose_batch(
    settings: Settings,
    members: Iterable[Proposal],
    *,
    key: str,
    note: str = "",
    sequence: bool = False,
    undo: bool = False,
) -> Steps[Batch]:
    """Have a batch decided, and send nothing. It returns if the batch is APPROVED or DONE.

    A parallel batch is APPROVED even if some members are denied.
    """
    request = api.ProposeBatchRequest(
        idempotency_key=key,
        note=note,
        proposals=[member.message() for member in members],
        order=_order(sequence),
        on_failure=_on_failure(undo),
    )
    batch = (yield from change(settings, api.PROPOSE_BATCH, request)).batch or Batch()
    if batch.state != api.BatchState.APPROVED:
        raise_for_state(batch)
    return batch


def preview_batch(
    settings: Settings, members: Iterable[Proposal], *, key: str = "", sequence: bool = False, undo: bool = False
) -> Steps[api.PreviewBatchResponse]:
    """Explain how a batch would be decided, and store nothing."""
    request = api.PreviewBatchRequest(
        idempotency_key=key,
        proposals=[member.message() for member in members],
        order=_order(sequence),
        on_failure=_on_failure(undo),
    )
    return ask(settings, api.PREVIEW_BATCH, request)


def approve_batch(
    settings: Settings, seen: Batch, *, note: str = "", reject: list[str] | None = None
) -> Steps[api.ApproveBatchResponse]:
    """Say yes to exactly the batch that the caller has seen, and no to the members whose ids are in reject."""
    request = api.ApproveBatchRequest(batch_id=seen.id, digest=seen.digest, except_=reject or [], note=note)
    return change(settings, api.APPROVE_BATCH, request)


def reject_batch(settings: Settings, seen: Batch, *, note: str = "") -> Steps[api.RejectBatchResponse]:
    """Reject the members that await approval."""
    return change(settings, api.REJECT_BATCH, api.RejectBatchRequest(batch_id=seen.id, digest=seen.digest, note=note))


def cancel_batch(settings: Settings, batch_id: str, *, note: str = "") -> Steps[Batch]:
    """Let no further member start. What has been sent runs to its end, and wait_batch gives the outcome."""
    request = api.CancelBatchRequest(batch_id=batch_id, note=note)
    return (yield from change(settings, api.CANCEL_BATCH, request)).batch or Batch()


def get_batch(settings: Settings, batch_id: str, *states: api.State) -> Steps[Batch]:
    """Return a batch in whatever state it is, with all its members or those in the given states."""
    request = api.GetBatchRequest(batch_id=batch_id, states=list(states), page_size=_LARGEST_PAGE)
    first = page = (yield from ask(settings, api.GET_BATCH, request)).batch or Batch()
    members = list(first.members)
    while page.next_page_token:
        request = dataclasses.replace(request, page_token=page.next_page_token)
        page = (yield from ask(settings, api.GET_BATCH, request)).batch or Batch()
        members += page.members
    return dataclasses.replace(first, members=members, next_page_token="")


def wait_batch(settings: Settings, batch_id: str, *, timeout: float | None = None) -> Steps[Batch]:
    """Follow a batch as wait follows an intent, and end as execute_batch would."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    if timeout is not None:
        settings = dataclasses.replace(settings, deadline=deadline)
    batch: Batch | None = None
    while True:
        next_look = min(time.monotonic() + _LOOK_EVERY, deadline)
        request = api.GetBatchRequest(batch_id=batch_id, wait=timedelta(seconds=_seconds_until(next_look)))
        try:
            batch = (yield from ask(settings, api.GET_BATCH, request)).batch or Batch()
        except Error as error:
            raise Unknown(f"outcome unknown: cannot follow batch {batch_id}: {error}", batch=batch) from error
        if is_final(batch) or time.monotonic() >= deadline:
            raise_for_state(batch)
            return batch
        # Remit answers at once for a batch that waits for a person.
        yield Pause(_seconds_until(next_look))


def _seconds_until(moment: float) -> float:
    return max(0, moment - time.monotonic())


def _order(sequence: bool) -> api.Order:
    return api.Order.SEQUENCE if sequence else api.Order.UNSPECIFIED


def _on_failure(undo: bool) -> api.OnFailure:
    return api.OnFailure.UNDO if undo else api.OnFailure.UNSPECIFIED
