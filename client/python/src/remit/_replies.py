"""One try of a request, and what its reply proves."""

import functools
import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from remit import _json
from remit._codec import Record, Response, read_duration
from remit._json import JsonObject, JsonValue
from remit._steps import Broken, Chunk, Post, Read, Settings, Steps
from remit.errors import Refused

T = TypeVar("T")

# Room for a full page of large intents.
_LARGEST_MESSAGE = 256 << 20
_HEARTBEAT = 15
# The gRPC codes with which Remit says that it stored nothing.
_REFUSALS = {3, 5, 6, 7, 8, 9, 16}
# RESOURCE_EXHAUSTED and UNAVAILABLE, and the statuses with which a proxy says the same.
_PASSING_CODES = {8, 14}
_PASSING_STATUSES = {429, 502, 503, 504}
_INTERNAL = 13


@dataclass
class Failure(Exception):
    """A try that gave no response."""

    message: str
    in_doubt: bool = True
    """Remit may have acted on it."""
    passing: bool = False
    """Another try may do better."""
    internal: bool = False
    """Remit met a fault of its own. A call gives up on that, and a worker waits it out."""
    retry_after: float = 0
    refusal: Refused | None = None

    def __str__(self) -> str:
        return self.message


def encode(request: Record) -> bytes:
    """Write a request, or raise Refused if it would change on the way."""
    try:
        return json.dumps(request.to_json(), ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()
    except _json.NotExact as error:
        reason = "INVALID_PARAMS" if "params" in error.field.split(".") else "INVALID_REQUEST"
        raise Refused(str(error), reason=reason, field=error.field) from None


def stream_post(settings: Settings, path: str, request: Record) -> Post:
    """Ask for a stream with heartbeats, which show a dead connection and keep proxies from closing a live one."""
    return Post(path, encode(request), _HEARTBEAT + settings.timeout, (("Remit-Heartbeat", str(_HEARTBEAT)),))


def answer(post: Post, response: type[Response]) -> Steps[Response]:
    """Make one try of a method that answers once."""
    chunk = yield from _take(post)
    body = yield from _rest(chunk)
    if chunk.status != 200:
        raise _failure_in(body, chunk.status)
    return _understand(lambda: response.from_json(_json.loads(body)))


class Frames:
    """The reply of a stream, which has one JSON object on each line."""

    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()

    @classmethod
    def open(cls, post: Post) -> Steps["Frames"]:
        """Make one try of a stream."""
        chunk = yield from _take(post)
        if chunk.status != 200:
            raise _failure_in((yield from _rest(chunk)), chunk.status)
        frames = cls()
        frames._add(chunk.data)
        return frames

    def next(self, response: type[Response]) -> Steps[Response | None]:
        """Give the next message, or None if the stream has ended well."""
        while True:
            line = yield from self._line()
            match _understand(functools.partial(_json.loads, line)):
                case {"result": message}:
                    return _understand(functools.partial(response.from_json, message))
                case {"end": _}:
                    return None
                case {"heartbeat": _}:
                    continue
            raise _failure_in(line, 200)

    def _line(self) -> Steps[bytes]:
        while not self._lines:
            self._add((yield from _take(Read())).data)
        return self._lines.popleft()

    def _add(self, data: bytes) -> None:
        if not data:
            # Behind a proxy, a server that was killed can look like one that has finished.
            raise Failure("the stream stopped before its end", passing=True)
        *whole, rest = data.split(b"\n")
        for part in whole:
            line = bytes(self._partial + part)
            self._partial.clear()
            if line.strip():
                self._lines.append(line)
        self._partial += rest
        _check_size(self._partial)


def _take(step: Post | Read) -> Steps[Chunk]:
    try:
        return (yield step)
    except Broken as broken:
        raise Failure(str(broken), in_doubt=broken.may_have_left, passing=broken.passing) from broken.__cause__


def _rest(chunk: Chunk) -> Steps[bytes]:
    body = bytearray()
    while chunk.data:
        body += chunk.data
        _check_size(body)
        chunk = yield from _take(Read())
    return bytes(body)


def _check_size(message: bytearray) -> None:
    if len(message) > _LARGEST_MESSAGE:
        raise Failure(f"the reply is larger than {_LARGEST_MESSAGE >> 20} MiB")


def _understand(read: Callable[[], T]) -> T:
    try:
        return read()
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise Failure(f"the reply is not one of Remit's ({error}); is the URL that of its HTTP port?") from error


def _failure_in(body: bytes, http_status: int) -> Failure:
    """Read an error. Only Remit's own reason proves a refusal, since proxies use the same statuses."""
    try:
        return _understand(lambda: _read_status(_json.loads(body), http_status))
    except Failure:
        said = body[:200].decode(errors="replace").strip()
        return Failure(
            f"HTTP {http_status} from something other than Remit: {said!r}", passing=http_status in _PASSING_STATUSES
        )


def _read_status(reply: JsonValue, http_status: int) -> Failure:
    status = _object(reply)
    if "error" in status:  # as a stream wraps it
        status = _object(status["error"])
    code = status.get("code")
    if not isinstance(code, int):
        raise ValueError("it has no code")
    failure = Failure(str(status.get("message")), passing=code in _PASSING_CODES or http_status in _PASSING_STATUSES)
    failure.internal = code == _INTERNAL
    delay = _detail(status, "RetryInfo").get("retryDelay")
    if isinstance(delay, str):
        failure.retry_after = read_duration(delay).total_seconds()
    info = _detail(status, "ErrorInfo")
    reason = info.get("reason")
    if code in _REFUSALS and info.get("domain") == "remit" and isinstance(reason, str) and reason:
        field = str(_object(info.get("metadata", {})).get("field", ""))
        failure.in_doubt = False
        failure.refusal = Refused(failure.message, reason=reason, field=field, retry_after=failure.retry_after)
    return failure


def _detail(status: JsonObject, name: str) -> JsonObject:
    details = status.get("details")
    for detail in details if isinstance(details, list) else []:
        if _object(detail).get("@type") == f"type.googleapis.com/google.rpc.{name}":
            return _object(detail)
    return {}


def _object(value: JsonValue) -> JsonObject:
    if not isinstance(value, dict):
        raise ValueError("it is not an object")
    return value
