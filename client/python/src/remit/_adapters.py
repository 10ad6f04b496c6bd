"""What the adapters share: their options, the use of either client from async code, and pauses."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypedDict, TypeVar, Unpack

from remit._async_client import AsyncClient
from remit._client import Client
from remit._json import Params
from remit._reports import Report
from remit._tools import KeyFunction, Tool, checked_job
from remit.api import Intent, State
from remit.errors import Waiting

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
    """Return once none of the calls awaits approval, whatever was decided. After timeout seconds, raise Waiting."""
    started = time.monotonic()
    for intent_id in _intent_ids(pauses):
        while _still_waits(client.get(intent_id), started, timeout):
            time.sleep(_LOOK_EVERY)


async def async_wait(client: Client | AsyncClient, pauses: Iterable[Pause], *, timeout: float | None = None) -> None:
    """Do as wait does, without blocking the event loop."""
    started = time.monotonic()
    either = EitherClient(client)
    for intent_id in _intent_ids(pauses):
        while _still_waits(await either.get(intent_id), started, timeout):
            await asyncio.sleep(_LOOK_EVERY)


def _intent_ids(pauses: Iterable[Pause]) -> list[str]:
    return [pause["intent_id"] for pause in pauses if pause["intent_id"]]


def _still_waits(intent: Intent, started: float, timeout: float | None) -> bool:
    if intent.state != State.AWAITING_APPROVAL:
        return False
    if timeout is not None and time.monotonic() - started >= timeout:
        raise Waiting(f"intent {intent.id} still awaits approval", intent=intent)
    return True


class EitherClient:
    """Awaits an AsyncClient, or runs a Client in a thread so that it does not block the event loop."""

    def __init__(self, client: Client | AsyncClient) -> None:
        self._client = client

    async def tools(self, **options: Unpack[Options]) -> list[Tool]:
        if isinstance(self._client, AsyncClient):
            return await self._client.tools(**options)
        return await asyncio.to_thread(self._client.tools, **options)

    async def get(self, intent_id: str) -> Intent:
        if isinstance(self._client, AsyncClient):
            return await self._client.get(intent_id)
        return await asyncio.to_thread(self._client.get, intent_id)

    async def propose_tool(self, tool: Tool, arguments: Params, *, job: str, call_id: str) -> Report:
        if isinstance(self._client, AsyncClient):
            return await self._client.propose_tool(tool, arguments, job=job, call_id=call_id)
        return await asyncio.to_thread(self._client.propose_tool, tool, arguments, job=job, call_id=call_id)

    async def call_tool(self, tool: Tool, arguments: Params, *, job: str, call_id: str, hold: bool) -> Report:
        if isinstance(self._client, AsyncClient):
            return await self._client.call_tool(tool, arguments, job=job, call_id=call_id, hold=hold)
        return await asyncio.to_thread(self._client.call_tool, tool, arguments, job=job, call_id=call_id, hold=hold)
