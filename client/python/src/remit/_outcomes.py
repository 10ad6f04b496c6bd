"""What each state means to a caller."""

from remit.api import Batch, BatchState, Intent, State
from remit.errors import Denied, Duplicate, Failed, Outcome, Partial, Undone, Unknown, Waiting

# A state that is in neither table is Unknown, even one that this client has never heard of.
_INTENTS: dict[State, type[Outcome] | None] = {
    State.SUCCEEDED: None,
    State.DENIED: Denied,
    State.REJECTED: Denied,
    State.AWAITING_APPROVAL: Waiting,
    State.APPROVED: Waiting,
    State.PROCESSING: Waiting,
    State.DUPLICATE: Duplicate,
    State.FAILED: Failed,
    State.CANCELLED: Failed,
    State.EXPIRED: Failed,
}
_BATCHES: dict[BatchState, type[Outcome] | None] = {
    BatchState.DONE: None,
    BatchState.AWAITING_APPROVAL: Waiting,
    BatchState.APPROVED: Waiting,
    BatchState.PARTIAL: Partial,
    BatchState.UNDONE: Undone,
}


def is_final(subject: Intent | Batch) -> bool:
    """Report whether the state of an intent or a batch will never change again."""
    return _outcome(subject) not in (Waiting, Unknown)


def raise_for_state(subject: Intent | Batch) -> None:
    """Raise the outcome of an intent that has not SUCCEEDED, or of a batch that is not DONE."""
    outcome = _outcome(subject)
    if outcome is None:
        return
    state = ": ".join([subject.state, *(reason.message for reason in subject.reasons)])
    if isinstance(subject, Batch):
        raise outcome(f"batch {subject.id} is {state}", batch=subject)
    undo = subject.duplicate_of_undone_by
    if undo not in state:
        state += f"; intent {subject.duplicate_of} has since been undone by {undo}"
    raise outcome(f"intent {subject.id} is {state}", intent=subject)


def _outcome(subject: Intent | Batch) -> type[Outcome] | None:
    if isinstance(subject, Intent):
        return _INTENTS.get(subject.state, Unknown)
    if subject.state != BatchState.NOTHING_DONE:
        return _BATCHES.get(subject.state, Unknown)
    # Failed is kept for work that may be tried again. A duplicate's effect may exist, and a denial stands.
    members = {_INTENTS.get(count.state) for count in subject.counts}
    return next((outcome for outcome in (Duplicate, Denied) if outcome in members), Failed)
