"""When a request is repeated, and what may be said once the tries are over."""

import random
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Literal, TypeVar

from remit import api
from remit._codec import Method, Record, Request, Response, Stream
from remit._replies import Failure, Frames, answer, encode, stream_post
from remit._steps import Emit, Emitting, Pause, Post, Settings, Steps
from remit.errors import Error, Unknown, Unreachable

T = TypeVar("T")

FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 2.0

Kind = Literal["read", "repeatable", "unrepeatable"]


def ask(settings: Settings, method: Method[Request, Response], request: Request) -> Steps[Response]:
    """Make a call that causes no effect."""
    return _unary(settings, method, request, "read")


def ask_once(settings: Settings, method: Method[Request, Response], request: Request) -> Steps[Response]:
    """Make one try of a call that causes no effect, or raise Failure."""
    return _checked_answer(_post(settings, method.path, request), method, request)


def change(settings: Settings, method: Method[Request, Response], request: Request) -> Steps[Response]:
    """Make a call that may lead to an effect, and is safe to repeat."""
    return _unary(settings, method, request, "repeatable")


def call(settings: Settings, method: Method[Request, Response], request: Request) -> Steps[Response]:
    """Call any method of remit.api. It is repeated only while no try can have been acted on."""
    post = _post(settings, method.path, request)
    return (yield from retry(settings, lambda: answer(post, method.response), "unrepeatable"))


def stream(settings: Settings, method: Stream[Request, Response], request: Request) -> Emitting[Response]:
    """Read any stream of remit.api to its end. One that breaks raises Unknown, and is not opened again."""
    post = stream_post(settings, method.path, request)
    frames, message = yield from retry(settings, lambda: first_message(post, method.response), "unrepeatable")
    try:
        while message is not None:
            yield Emit(message)
            message = yield from frames.next(method.response)
    except Failure as failure:
        raise Unknown(f"the stream broke off: {failure}") from failure.refusal or failure.__cause__


def first_message(post: Post, response: type[Response]) -> Steps[tuple[Frames, Response | None]]:
    """Make one try at opening a stream."""
    frames = yield from Frames.open(post)
    return frames, (yield from frames.next(response))


def retry(settings: Settings, attempt: Callable[[], Steps[T]], kind: Kind) -> Steps[T]:
    """Try until the request is answered, refused, or out of time."""
    pause = FIRST_PAUSE
    give_up = settings.deadline
    # Once one try is in doubt, no later refusal can show that nothing happened.
    in_doubt = False
    while True:
        try:
            return (yield from attempt())
        except Failure as failed:
            failure = failed
        in_doubt = in_doubt or failure.in_doubt
        now = time.monotonic()
        give_up = give_up or now + settings.retry_for
        unsafe = in_doubt and kind == "unrepeatable"
        if unsafe or not failure.passing or now + failure.retry_after >= give_up:
            error = verdict(failure, kind, in_doubt)
            error.may_pass = failure.passing or failure.internal
            raise error from failure.__cause__
        yield Pause(min(failure.retry_after + random.uniform(pause / 2, pause), give_up - now))
        pause = min(2 * pause, _LONGEST_PAUSE)


def verdict(last: Failure, kind: Kind, in_doubt: bool) -> Error:
    """Say what is known once the tries are over."""
    if in_doubt and kind == "repeatable":
        return Unknown(f"outcome unknown: the request may have reached Remit, so repeat it unchanged: {last}")
    if in_doubt and kind == "unrepeatable":
        return Unknown(f"outcome unknown: the request may have reached Remit: {last}")
    return last.refusal or Unreachable(f"no answer from Remit: {last}")


def _unary(settings: Settings, method: Method[Request, Response], request: Request, kind: Kind) -> Steps[Response]:
    post = _post(settings, method.path, request)
    return (yield from retry(settings, lambda: _checked_answer(post, method, request), kind))


def _checked_answer(post: Post, method: Method[Request, Response], request: Request) -> Steps[Response]:
    response = yield from answer(post, method.response)
    # Any JSON object reads as an empty message, and few requests are answered with one.
    if response == method.response() and not _may_get_nothing(request):
        raise Failure("the reply is not one of Remit's; is the URL that of its HTTP port?")
    if _is_about_another(request, response):
        raise Failure("the reply is about another intent or batch than the request; is a proxy mixing them up?")
    return response


def _may_get_nothing(request: Record) -> bool:
    if isinstance(request, api.ExtendLeaseRequest):
        return request.release
    return isinstance(request, api.RevokeGrantRequest | api.ClaimTaskRequest)


def _is_about_another(request: Record, response: Record) -> bool:
    """Compare what a request names with what its reply describes. A reply does not repeat the key."""
    if intent := getattr(response, "intent", None):
        if proposal := getattr(request, "proposal", None):
            return bool(intent.action != proposal.action)
        return getattr(request, "intent_id", "") not in ("", intent.id)
    if batch := getattr(response, "batch", None):
        if proposals := getattr(request, "proposals", None):
            return bool(batch.size != len(proposals))
        return getattr(request, "batch_id", "") not in ("", batch.id)
    return False


def _post(settings: Settings, path: str, request: Record) -> Post:
    body = encode(request)
    held: timedelta = getattr(request, "wait", None) or timedelta()
    return Post(path, body, patience=held.total_seconds() + settings.timeout)
