"""The client for asyncio."""

import asyncio
import functools
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import Concatenate, ParamSpec, Self, TypeVar

from remit import _async_worker, _batches, _calls, _grants, _intents, _runs, _tools
from remit._claims import DEFAULT_LEASE, Wanted, claim_task
from remit._endpoint import http_options
from remit._pools import AsyncPools
from remit._steps import Emitting, Settings, Steps
from remit._tasks import AsyncTask
from remit._transport import drive_async, finish_async

P = ParamSpec("P")
T = TypeVar("T")


def _awaiting(
    operation: Callable[Concatenate[Settings, P], Steps[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[object, object, T]]:
    """Make an operation into a method of AsyncClient."""

    @functools.wraps(operation)
    async def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await finish_async(client._pools, operation(client._settings, *args, **kwargs))

    return method


def _iterating(
    operation: Callable[Concatenate[Settings, P], Emitting[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncGenerator[T, None]]:
    @functools.wraps(operation)
    def method(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        return drive_async(client._pools, operation(client._settings, *args, **kwargs))

    return method


class AsyncClient:
    """Client for asyncio, on any number of event loops. Cancelling a call does not withdraw its request."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        tls: ssl.SSLContext | None = None,
        plaintext: bool = False,
        retry_for: float = 15,
        timeout: float = 30,
    ) -> None:
        """Make a client, with the arguments of Client."""
        self._pools = AsyncPools(http_options(url, token, tls, plaintext))
        self._settings = Settings(retry_for, timeout)

    execute = _awaiting(_intents.execute)
    execute_id = _awaiting(_intents.execute_id)
    propose = _awaiting(_intents.propose)
    preview = _awaiting(_intents.preview)
    approve = _awaiting(_intents.approve)
    reject = _awaiting(_intents.reject)
    cancel = _awaiting(_intents.cancel)
    get = _awaiting(_intents.get)
    find = _awaiting(_intents.find)
    wait = _awaiting(_intents.wait)
    watch = _iterating(_intents.watch)
    receipts = _awaiting(_intents.receipts)
    actions = _awaiting(_intents.actions)

    execute_batch = _awaiting(_batches.execute_batch)
    execute_batch_id = _awaiting(_batches.execute_batch_id)
    propose_batch = _awaiting(_batches.propose_batch)
    preview_batch = _awaiting(_batches.preview_batch)
    approve_batch = _awaiting(_batches.approve_batch)
    reject_batch = _awaiting(_batches.reject_batch)
    cancel_batch = _awaiting(_batches.cancel_batch)
    get_batch = _awaiting(_batches.get_batch)
    wait_batch = _awaiting(_batches.wait_batch)

    delegate = _awaiting(_grants.delegate)
    revoke_grant = _awaiting(_grants.revoke_grant)

    open_run = _awaiting(_runs.open_run)
    cancel_run = _awaiting(_runs.cancel_run)
    gather = _awaiting(_runs.gather)
    send = _awaiting(_runs.send)
    send_items = _awaiting(_runs.send_items)
    receive = _awaiting(_runs.receive)
    activate = _awaiting(_runs.activate)
    get_run = _awaiting(_runs.get_run)
    artefact = _awaiting(_runs.artefact)

    tools = _awaiting(_tools.tools)
    propose_tool = _awaiting(_tools.propose_tool)
    call_tool = _awaiting(_tools.call_tool)

    call = _awaiting(_calls.call)
    stream = _iterating(_calls.stream)

    async def claim_task(
        self, topology: str, task: str = "", *, wait: float = 0, lease: float = DEFAULT_LEASE
    ) -> AsyncTask | None:
        """Lease the caller's oldest ready task, in any run of a topology, or give None after wait seconds."""
        claim = await finish_async(self._pools, claim_task(self._settings, Wanted(topology, task, lease), wait))
        return AsyncTask(self._pools, claim) if claim else None

    async def work(
        self,
        topology: str,
        handler: Callable[[AsyncTask], Awaitable[object]],
        *,
        task: str = "",
        lease: float = DEFAULT_LEASE,
        stop: asyncio.Event | None = None,
    ) -> None:
        """Do as Client.work does. The handler is cancelled if its lease is lost or stop is set."""
        await _async_worker.work(self._pools, self._settings, Wanted(topology, task, lease), handler, stop)

    async def close(self) -> None:
        """End the connections, and refuse later calls. Intents go on without them."""
        await self._pools.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
