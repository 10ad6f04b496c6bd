"""Apply, Readback and Fence, as target.proto promises them.

A function runs while its request holds the intent's turn. So whoever has the turn and finds the intent
STARTED knows that the function was cut short, and that the outcome is in doubt.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol

from google.protobuf.message import Message

from . import exactjson, messages, queries, records
from .errors import Misfit, NoAnswer
from .functions import Functions
from .journal import Entry, Journal, State
from .outcomes import Call, Refused, Retry
from .runner import Runner
from .turns import Turns

MAX_INTENT_ID = 64
# A request that waits for a running function holds a thread.
MAX_WAIT_SECONDS = 30.0


class Caller(Protocol):
    def is_active(self) -> bool: ...
    def time_remaining(self) -> float | None: ...


class Service:
    def __init__(self, functions: Functions, journal: Journal, runner: Runner) -> None:
        self._functions = functions
        self._journal = journal
        self._runner = runner
        self._turns = Turns()

    def apply(self, request: messages.ApplyRequest, caller: Caller) -> Message:
        _check_intent_id(request.intent_id)
        if request.attempt < 1:
            raise NoAnswer("attempts count from 1")
        with self._turn(request.intent_id, caller):
            entry = self._journal.get(request.intent_id)
            if entry.state is State.IDLE:
                return self._attempt(request, caller)
            if (entry.action, entry.payload) != (request.action, request.payload):
                raise NoAnswer("an earlier attempt of this intent had another action or payload")
            return records.reply(self._find_out(entry))

    def readback(self, request: messages.ReadbackRequest, caller: Caller) -> Message:
        # A fact carries an intent's id too, so only the payload tells it from a readback.
        payload = exactjson.read_payload(request.payload or "{}")
        with_status = payload == {"with_status": True}
        if payload and not with_status:
            return queries.answer(self._functions.queries, self._runner, request)
        _check_intent_id(request.intent_id)
        with self._turn(request.intent_id, caller):
            entry = self._find_out(self._journal.get(request.intent_id))
        if entry.state is State.IDLE and request.action not in self._functions.actions:
            raise NoAnswer("this target has no such action, so it cannot say that there was no effect")
        # To an action with no `status`, every record is a success. So the bundle must ask for the others.
        if entry.state is State.PROCESSING and not with_status:
            raise NoAnswer("the work is still going on")
        if entry.state in (State.SUCCEEDED, State.PROCESSING) or (entry.state is State.FAILED and with_status):
            return messages.readback_response([records.record(entry)])
        return messages.readback_response([])

    def fence(self, request: messages.FenceRequest, caller: Caller) -> Message:
        _check_intent_id(request.intent_id)
        # The mark keeps out attempts that have not begun. One that has cannot be stopped, only waited for.
        self._journal.fence(request.intent_id, request.attempt)
        with self._turn(request.intent_id, caller):
            entry = self._find_out(self._journal.get(request.intent_id))
        if entry.state is State.PROCESSING:
            raise NoAnswer("the work is still going on, and may yet take effect")
        return messages.fence_response()

    def _turn(self, intent_id: str, caller: Caller) -> AbstractContextManager[None]:
        remaining = caller.time_remaining()
        return self._turns.take(intent_id, MAX_WAIT_SECONDS if remaining is None else min(remaining, MAX_WAIT_SECONDS))

    def _attempt(self, request: messages.ApplyRequest, caller: Caller) -> Message:
        function = self._bind(request)
        if not caller.is_active():
            raise NoAnswer("the request ended while it waited")
        started = Entry(request.intent_id, State.STARTED, request.action, request.attempt, request.payload)
        if isinstance(function, Refused):
            refused = records.answered(started, function)
            return records.reply(refused) if self._journal.begin(refused) else _fenced()
        if not self._journal.begin(started):
            return _fenced()
        # From here until finish has committed, a crash or an exception leaves the intent in doubt.
        answer = self._runner.run(function)
        entry = records.answered(started, answer)
        self._journal.finish(entry)
        if isinstance(answer, Retry):
            return messages.apply_response("RETRY", entry.result, answer.retry_after)
        return records.reply(entry)

    def _bind(self, request: messages.ApplyRequest) -> Callable[[], object] | Refused:
        function = self._functions.actions.get(request.action)
        if function is None:
            return Refused("this target has no such action")
        if len(request.payload.encode()) > records.MAX_PAYLOAD_BYTES:
            return Refused("the payload is over 2 MiB")
        try:
            payload = exactjson.read_payload(request.payload)
            return function.bind(Call(request.intent_id, request.action, payload, request.attempt))
        except Misfit as misfit:
            return Refused(str(misfit))

    def _find_out(self, entry: Entry) -> Entry:
        """Brings an unfinished entry up to date, and raises if it is still in doubt. The caller has the turn."""
        if entry.state in (State.STARTED, State.PROCESSING):
            entry = self._look_up(entry)
        if entry.state is State.STARTED:
            raise NoAnswer("the function began and left no outcome, so it may have acted; look at the real system")
        return entry

    def _look_up(self, entry: Entry) -> Entry:
        lookup = self._functions.lookups.get(entry.action)
        if lookup is None:
            return entry
        payload = exactjson.read_payload(entry.payload)
        call = Call(entry.intent_id, entry.action, payload, entry.attempt, progress=exactjson.read(entry.result))
        answer = self._runner.run(partial(lookup, call))
        if isinstance(answer, Refused | Retry):
            raise NoAnswer("a lookup cannot answer Refused or Retry")
        # Finding nothing proves nothing: a call that the function had sent may still be on its way.
        # Every empty value counts as nothing, so that False or a search with no hits cannot pass for an effect.
        if not answer:
            return entry
        found = records.answered(entry, answer)
        if found != entry:
            self._journal.finish(found)
        return found


def _check_intent_id(intent_id: str) -> None:
    if not 0 < len(intent_id) <= MAX_INTENT_ID:
        raise NoAnswer(f"an intent's id has 1 to {MAX_INTENT_ID} characters")


def _fenced() -> Message:
    return messages.apply_response("RETRY", exactjson.write("the attempt is under the intent's fence"))
