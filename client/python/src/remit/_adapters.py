"""What the adapters share: their options, the use of either client from async code, and pauses."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict, TypeVar, Unpack

from remit import api
from remit._async_client import AsyncClient, _awaiting
from remit._calls import ask_once, verdict
from remit._client import Client, _blocking
from remit._json import Params
from remit._replies import Failure
from remit._reports import Report
from remit._steps import Settings, Steps
from remit._tools import KeyFunction, Tool, checked_job
from remit.api import Intent, State
from remit.errors import Unknown, Waiting

Context = TypeVar("Context")
Job: TypeAlias = str | Callable[[Context], str]
"""The name of the work, or a function that finds it in the context of a run."""

_LOOK_EVERY = 1.0


class Options(TypedDict, total=False):
    """The arguments of Client.tools."""

    purpose: str
    actions: Sequence[str] | None
    key: KeyFunction | None
    wait: float


class Pause(TypedDict):
    """A call that waits for Remit's approvers. It holds only strings, so it can be stored as JSON."""

    intent_id: str
    """It is empty if a framework paused by itself for a call that Remit refuses."""
    summary: str
    url: str
    tool: str
    call_id: str


def pause_for(report: Report, tool: Tool, call_id: str) -> Pause:
    """Describe the pause of a call that has an intent."""
    intent = report.intent
    assert intent is not None
    return Pause(intent_id=intent.id, summary=intent.summary, url=intent.url, tool=tool.name, call_id=call_id)


def job_in(job: Job[Context], context: Context) -> str:
    """Give the job of a run, or raise ValueError."""
    try:
        name = job(context) if callable(job) else job
    except Exception as error:
        # A framework would pass some kinds of error on to the model.
        raise ValueError(f"finding the job of this run: {error!r}") from error
    return checked_job(name)


def wait(client: Client, pauses: Iterable[Pause], *, timeout: float | None = None) -> None:
    """Return once none of the calls awaits approval, whatever was decided. It waits outages out.

    After timeout seconds it raises Waiting, or Unknown if Remit then gives no answer.
    """
    for decision in _decisions(pauses, timeout):
        while (seconds := _blocking(_look)(client, decision)) is not None:
            time.sleep(seconds)


async def async_wait(client: Client | AsyncClient, pauses: Iterable[Pause], *, timeout: float | None = None) -> None:
    """Do as wait does, without blocking the event loop."""
    either = EitherClient(client)
    for decision in _decisions(pauses, timeout):
        while (seconds := await either.look(decision)) is not None:
            await asyncio.sleep(seconds)


@dataclass
class _Decision:
    """An intent whose approvers are waited for."""

    intent_id: str
    deadline: float
    seen: Intent | None = None


def _decisions(pauses: Iterable[Pause], timeout: float | None) -> list[_Decision]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    return [_Decision(pause["intent_id"], deadline) for pause in pauses if pause["intent_id"]]


def _look(settings: Settings, decision: _Decision) -> Steps[float | None]:
    """Give the seconds until the next look, or None once it is decided.

    It makes only one try, since it may run in a thread, which nothing could cancel during an outage.
    """
    try:
        response = yield from ask_once(settings, api.GET_INTENT, api.GetIntentRequest(intent_id=decision.intent_id))
    except Failure as failure:
        if not failure.passing:
            raise verdict(failure, "read", in_doubt=False) from failure.__cause__
        left = decision.deadline - time.monotonic()
        if left <= failure.retry_after:
            message = f"outcome unknown: cannot follow intent {decision.intent_id}: {failure}"
            raise Unknown(message, intent=decision.seen) from failure.__cause__
        return min(failure.retry_after + _LOOK_EVERY, left)
    decision.seen = response.intent or Intent()
    if decision.seen.state != State.AWAITING_APPROVAL:
        return None
    left = decision.deadline - time.monotonic()
    if left <= 0:
        raise Waiting(f"intent {decision.intent_id} still awaits approval", intent=decision.seen)
    return min(_LOOK_EVERY, left)


class EitherClient:
    """Awaits an AsyncClient, or runs a Client in a thread so that it does not block the event loop."""

    def __init__(self, client: Client | AsyncClient) -> None:
        self._client = client

    async def tools(self, **options: Unpack[Options]) -> list[Tool]:
        if isinstance(self._client, AsyncClient):
            return await self._client.tools(**options)
        return await asyncio.to_thread(self._client.tools, **options)

    async def look(self, decision: _Decision) -> float | None:
        if isinstance(self._client, AsyncClient):
            return await _awaiting(_look)(self._client, decision)
        return await asyncio.to_thread(_blocking(_look), self._client, decision)

    async def propose_tool(self, tool: Tool, arguments: Params, *, job: str, call_id: str) -> Report:
        if isinstance(self._client, AsyncClient):
            return await self._client.propose_tool(tool, arguments, job=job, call_id=call_id)
        return await asyncio.to_thread(self._client.propose_tool, tool, arguments, job=job, call_id=call_id)

    async def call_tool(self, tool: Tool, arguments: Params, *, job: str, call_id: str, hold: bool) -> Report:
        if isinstance(self._client, AsyncClient):
            return await self._client.call_tool(tool, arguments, job=job, call_id=call_id, hold=hold)
        return await asyncio.to_thread(self._client.call_tool, tool, arguments, job=job, call_id=call_id, hold=hold)
