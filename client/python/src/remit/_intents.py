"""Asking for one effect, and following it."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import timedelta

from remit import api
from remit._calls import FIRST_PAUSE, ask, change, first_message, retry
from remit._json import Params
from remit._outcomes import is_final, raise_for_state
from remit._replies import Failure, Frames, stream_post
from remit._steps import Emit, Emitting, Pause, Settings, Steps
from remit.api import Intent
from remit.errors import Error, Refused, Unknown

# How often a wait with a timeout reads its intent.
_LOOK_EVERY = 0.25


@dataclass(frozen=True)
class Proposal:
    """One member of a batch. The fields are the arguments of execute, but the key may be left out."""

    action: str
    params: Params
    _: KW_ONLY
    key: str = ""
    purpose: str = ""
    note: str = ""
    evidence: Mapping[str, str] = field(default_factory=dict)

    def message(self) -> api.Proposal:
        """Give the proposal as the methods of remit.api take it."""
        return api.Proposal(
            action=self.action,
            params=self.params,
            idempotency_key=self.key,
            purpose=self.purpose,
            note=self.note,
            evidence=dict(self.evidence),
        )


def execute(
    settings: Settings,
    action: str,
    params: Params,
    *,
    key: str,
    purpose: str = "",
    note: str = "",
    evidence: Mapping[str, str] | None = None,
    wait: float = 30,
) -> Steps[Intent]:
    """Propose an effect and have it carried out. It returns only if the effect happened.

    Derive the key from the work, such as "invoice/1042", so that it is the same after a crash: the same
    key always gives the same intent. The note is shown to approvers, and decides nothing. Remit holds the
    call for up to wait seconds. An intent that needs approvers raises Waiting at once, and Remit sends it
    when they agree, with no further call.
    """
    proposal = Proposal(action, params, key=key, purpose=purpose, note=note, evidence=evidence or {})
    return _execute(settings, api.ExecuteRequest(proposal=proposal.message(), wait=timedelta(seconds=wait)))


def execute_id(settings: Settings, intent_id: str, *, wait: float = 30) -> Steps[Intent]:
    """Execute an intent that has been proposed."""
    return _execute(settings, api.ExecuteRequest(intent_id=intent_id, wait=timedelta(seconds=wait)))


def _execute(settings: Settings, request: api.ExecuteRequest) -> Steps[Intent]:
    intent = (yield from change(settings, api.EXECUTE, request)).intent or Intent()
    raise_for_state(intent)
    return intent


def propose(
    settings: Settings,
    action: str,
    params: Params,
    *,
    key: str,
    purpose: str = "",
    note: str = "",
    evidence: Mapping[str, str] | None = None,
) -> Steps[Intent]:
    """Have an effect decided, and send nothing. It returns if the intent is APPROVED or has SUCCEEDED."""
    proposal = Proposal(action, params, key=key, purpose=purpose, note=note, evidence=evidence or {})
    intent = (
        yield from change(settings, api.PROPOSE, api.ProposeRequest(proposal=proposal.message()))
    ).intent or Intent()
    if intent.state != api.State.APPROVED:
        raise_for_state(intent)
    return intent


def preview(
    settings: Settings, action: str, params: Params, *, purpose: str = "", evidence: Mapping[str, str] | None = None
) -> Steps[api.PreviewResponse]:
    """Explain how a proposal would be decided, and store nothing."""
    proposal = Proposal(action, params, purpose=purpose, evidence=evidence or {})
    return ask(settings, api.PREVIEW, api.PreviewRequest(proposal=proposal.message()))


def approve(settings: Settings, seen: Intent, *, note: str = "") -> Steps[Intent]:
    """Say yes to exactly the intent that the caller has seen, and return it as it then stands."""
    request = api.ApproveRequest(intent_id=seen.id, digest=seen.digest, note=note)
    return (yield from change(settings, api.APPROVE, request)).intent or Intent()


def reject(settings: Settings, seen: Intent, *, note: str = "", revise: bool = False) -> Steps[Intent]:
    """Say no to an intent. With revise, the proposer is asked to propose again with the changes in the note."""
    request = api.RejectRequest(intent_id=seen.id, digest=seen.digest, note=note, revise=revise)
    return (yield from change(settings, api.REJECT, request)).intent or Intent()


def cancel(settings: Settings, intent_id: str, *, note: str = "") -> Steps[Intent]:
    """Withdraw an intent. It raises Refused if an attempt has begun, and the effect may then happen."""
    return (
        yield from change(settings, api.CANCEL, api.CancelRequest(intent_id=intent_id, note=note))
    ).intent or Intent()


def get(settings: Settings, intent_id: str) -> Steps[Intent]:
    """Return an intent in whatever state it is."""
    return (yield from ask(settings, api.GET_INTENT, api.GetIntentRequest(intent_id=intent_id))).intent or Intent()


def find(settings: Settings, key: str) -> Steps[Intent | None]:
    """Return the intent that one of the caller's keys has made. None does not show that no request is on its way."""
    try:
        return (yield from ask(settings, api.GET_INTENT, api.GetIntentRequest(idempotency_key=key))).intent
    except Refused as refused:
        if refused.reason != "INTENT_NOT_FOUND":
            raise
        return None


def actions(settings: Settings) -> Steps[list[api.Action]]:
    """List the actions that the caller holds a right over."""
    return (yield from ask(settings, api.LIST_ACTIONS, api.ListActionsRequest())).actions


def receipts(settings: Settings, intent_id: str) -> Steps[list[api.Receipt]]:
    """Return all of an intent's receipts, oldest first."""
    found: list[api.Receipt] = []
    token = ""
    while True:
        page = yield from ask(
            settings, api.LIST_RECEIPTS, api.ListReceiptsRequest(intent_id=intent_id, page_token=token)
        )
        found += page.receipts
        token = page.next_page_token
        if not token:
            return found


def wait(settings: Settings, intent_id: str, *, timeout: float | None = None) -> Steps[Intent]:
    """Follow an intent until it is final, through restarts of the server, and end as execute would.

    After timeout seconds it raises Waiting or Unknown, as the intent then stands. It waits an outage out until
    then, or with no timeout for retry_for. If it cannot go on, it raises Unknown with the intent as last seen.
    """
    intent = yield from _last_state(settings, intent_id, timeout)
    raise_for_state(intent)
    return intent


def _last_state(settings: Settings, intent_id: str, timeout: float | None) -> Steps[Intent]:
    watcher = _Watcher(settings, [intent_id])
    if timeout is None:
        while watcher.open:
            yield from watcher.next()
        return watcher.seen[intent_id]
    # A read of a stream cannot be cut short at a given moment.
    deadline = time.monotonic() + timeout
    settings = replace(settings, deadline=deadline)
    while True:
        try:
            intent = watcher.seen[intent_id] = yield from get(settings, intent_id)
        except Error as error:
            raise watcher.lost(error) from error
        left = deadline - time.monotonic()
        if is_final(intent) or left <= 0:
            return intent
        yield Pause(min(_LOOK_EVERY, left))


def watch(settings: Settings, *intent_ids: str | Iterable[str]) -> Emitting[Intent]:
    """Give up to 1,000 intents now and as they change, through restarts of the server, until all are final.

    Each argument is an id, or an iterable of ids. States that pass quickly may be skipped. If it cannot go on,
    it raises Unknown.
    """
    groups = [[each] if isinstance(each, str) else each for each in intent_ids]
    watcher = _Watcher(settings, [intent_id for group in groups for intent_id in group])
    while watcher.open:
        yield Emit((yield from watcher.next()))


class _Watcher:
    def __init__(self, settings: Settings, intent_ids: list[str]) -> None:
        self._settings = settings
        self._frames: Frames | None = None
        self.open = set(intent_ids)
        self.seen: dict[str, Intent] = {}

    def next(self) -> Steps[Intent]:
        """Give the next change. A stream that is opened again repeats what has been seen."""
        while True:
            intent = (yield from self._message()).intent or Intent()
            if intent.id not in self.open:
                raise self.lost("the stream gave another intent")
            if intent != self.seen.get(intent.id):
                break
        self.seen[intent.id] = intent
        if is_final(intent):
            self.open.remove(intent.id)
        return intent

    def lost(self, cause: Error | str) -> Unknown:
        first = min(self.open)
        return Unknown(f"outcome unknown: cannot follow intent {first}: {cause}", intent=self.seen.get(first))

    def _message(self) -> Steps[api.WatchIntentsResponse]:
        if self._frames is not None:
            try:
                if message := (yield from self._frames.next(api.WatchIntentsResponse)):
                    return message
            except Failure:
                pass  # Opening it again shows whether the cause lasts.
            yield Pause(FIRST_PAUSE)
        try:
            request = api.WatchIntentsRequest(intent_ids=list(self.open))
            post = stream_post(self._settings, api.WATCH_INTENTS.path, request)
            self._frames, message = yield from retry(
                self._settings, lambda: first_message(post, api.WatchIntentsResponse), "read"
            )
        except Error as error:
            raise self.lost(error) from error
        if message is None:
            raise self.lost("the stream ended before its first message")
        return message
