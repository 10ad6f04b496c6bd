"""Turns a function's answer into an entry of the journal, and an entry into what Remit is told."""

import logging
from dataclasses import replace

from google.protobuf.message import Message

from . import exactjson, messages
from .journal import Entry, State
from .outcomes import Failed, Processing, Refused, Retry

log = logging.getLogger("remit.target")

# A record holds both, and must fit in one reply.
MAX_PAYLOAD_BYTES = 2 << 20
MAX_RESULT_BYTES = 1 << 20

_RECORDED: dict[State, messages.Outcome] = {
    State.SUCCEEDED: "SUCCEEDED",
    State.PROCESSING: "PROCESSING",
    State.FAILED: "FAILED",
}


def answered(entry: Entry, answer: object) -> Entry:
    """Raises for a result of an unknown type, which may be an error or work that has not ended."""
    match answer:
        case Refused():
            return _with(entry, State.REFUSED, answer.reason)
        case Failed():
            return _with(entry, State.FAILED, answer.reason)
        case Retry():
            return _with(entry, State.IDLE, answer.reason)
        case Processing():
            return _with(entry, State.PROCESSING, answer.result)
    return _with(entry, State.SUCCEEDED, answer)


def record(entry: Entry) -> str:
    """A reply and a readback give the same record, so an intent's result does not depend on which arrived."""
    intent_id = exactjson.write(entry.intent_id)
    return f'{{"intent_id":{intent_id},"status":"{entry.state}","payload":{entry.payload},"result":{entry.result}}}'


def reply(entry: Entry) -> Message:
    """The entry must be neither idle nor in doubt."""
    if entry.state is State.REFUSED:
        return messages.apply_response("REFUSED", entry.result)
    return messages.apply_response(_RECORDED[entry.state], record(entry))


def _with(entry: Entry, state: State, result: object) -> Entry:
    return replace(entry, state=state, result=_written(entry, result))


def _written(entry: Entry, result: object) -> str:
    """The outcome is known even if its result cannot be kept, so that leaves no doubt."""
    try:
        text = exactjson.write(result)
    except ValueError:
        return _omitted(entry, "the result holds a value that JSON lacks")
    if len(text.encode()) > MAX_RESULT_BYTES:
        return _omitted(entry, "the result is over 1 MiB")
    return text


def _omitted(entry: Entry, why: str) -> str:
    log.warning("omitting the result of %.64r: %s", entry.intent_id, why)
    return exactjson.write({"omitted": why})
