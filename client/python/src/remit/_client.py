"""The client that blocks."""

import functools
import ssl
import threading
from collections.abc import Callable, Generator
from typing import Concatenate, ParamSpec, Self, TypeVar

from remit import _batches, _calls, _grants, _intents, _runs, _tools, _worker
from remit._claims import DEFAULT_LEASE, Wanted, claim_task
from remit._endpoint import http_options
from remit._pools import Pools
from remit._steps import Emitting, Settings, Steps
from remit._tasks import Task
from remit._transport import drive, finish

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(operation: Callable[Concatenate[Settings, P], Steps[T]]) -> Callable[Concatenate["Client", P], T]:
    """Make an operation into a method of Client."""

    @functools.wraps(operation)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(client._pools, operation(client._settings, *args, **kwargs))

    return method


def _iterating(
    operation: Callable[Concatenate[Settings, P], Emitting[T]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    @functools.wraps(operation)
    def method(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        return drive(client._pools, operation(client._settings, *args, **kwargs))

    return method


class Client:
    """A connection to Remit as one principal. Threads can share it, and it can be used after a fork."""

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
        """Make a client, which connects on first use.

        url is that of Remit's HTTP port. tls holds a private CA or a client certificate. plaintext allows
        http:// off loopback, as behind a mesh that encrypts by itself. A call keeps trying for retry_for seconds
        while Remit is unavailable or overloaded. One try is given up after timeout seconds beyond its wait.
        """
        self._pools = Pools(http_options(url, token, tls, plaintext))
        self._settings = Settings(retry_for, timeout)

    execute = _blocking(_intents.execute)
    execute_id = _blocking(_intents.execute_id)
    propose = _blocking(_intents.propose)
    preview = _blocking(_intents.preview)
    approve = _blocking(_intents.approve)
    reject = _blocking(_intents.reject)
    cancel = _blocking(_intents.cancel)
    get = _blocking(_intents.get)
    find = _blocking(_intents.find)
    wait = _blocking(_intents.wait)
    watch = _iterating(_intents.watch)
    receipts = _blocking(_intents.receipts)
    actions = _blocking(_intents.actions)

    execute_batch = _blocking(_batches.execute_batch)
    execute_batch_id = _blocking(_batches.execute_batch_id)
    propose_batch = _blocking(_batches.propose_batch)
    preview_batch = _blocking(_batches.preview_batch)
    approve_batch = _blocking(_batches.approve_batch)
    reject_batch = _blocking(_batches.reject_batch)
    cancel_batch = _blocking(_batches.cancel_batch)
    get_batch = _blocking(_batches.get_batch)
    wait_batch = _blocking(_batches.wait_batch)

    delegate = _blocking(_grants.delegate)
    revoke_grant = _blocking(_grants.revoke_grant)

    open_run = _blocking(_runs.open_run)
    cancel_run = _blocking(_runs.cancel_run)
    gather = _blocking(_runs.gather)
    send = _blocking(_runs.send)
    send_items = _blocking(_runs.send_items)
    receive = _blocking(_runs.receive)
    activate = _blocking(_runs.activate)
    get_run = _blocking(_runs.get_run)
    artefact = _blocking(_runs.artefact)

    tools = _blocking(_tools.tools)
    propose_tool = _blocking(_tools.propose_tool)
    call_tool = _blocking(_tools.call_tool)

    call = _blocking(_calls.call)
    stream = _iterating(_calls.stream)

    def claim_task(
        self, topology: str, task: str = "", *, wait: float = 0, lease: float = DEFAULT_LEASE
    ) -> Task | None:
        """Lease the caller's oldest ready task, in any run of a topology, or give None after wait seconds."""
        claim = finish(self._pools, claim_task(self._settings, Wanted(topology, task, lease), wait))
        return Task(self._pools, claim) if claim else None

    def work(
        self,
        topology: str,
        handler: Callable[[Task], object],
        *,
        task: str = "",
        lease: float = DEFAULT_LEASE,
        stop: threading.Event | None = None,
    ) -> None:
        """Claim one task after another until stop is set, and call handler with each.

        A mapping that handler returns is sent as the result. A thread keeps the lease alive meanwhile, and sets
        task.interrupted if it is lost. The loop waits out restarts of Remit and freezes. It raises a refusal of
        the claim, or an error of the handler's own, whose task it releases.
        """
        _worker.work(self._pools, self._settings, Wanted(topology, task, lease), handler, stop)

    def close(self) -> None:
        """End the connections, and refuse later calls. Intents go on without them."""
        self._pools.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
