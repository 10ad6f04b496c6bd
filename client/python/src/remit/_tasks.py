"""A claimed task, as a handler gets it."""

import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Concatenate, ParamSpec, TypeVar

from remit import _claims
from remit._claims import Claim
from remit._pools import AsyncPools, Pools
from remit._steps import Steps
from remit._transport import finish, finish_async

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(operation: Callable[Concatenate[Claim, P], Steps[T]]) -> Callable[Concatenate["Task", P], T]:
    @functools.wraps(operation)
    def method(task: "Task", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(task._pools, operation(task._claim, *args, **kwargs))

    return method


def _awaiting(
    operation: Callable[Concatenate[Claim, P], Steps[T]],
) -> Callable[Concatenate["AsyncTask", P], Coroutine[object, object, T]]:
    @functools.wraps(operation)
    async def method(task: "AsyncTask", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await finish_async(task._pools, operation(task._claim, *args, **kwargs))

    return method


class _Claimed:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self.run = claim.granted.run
        self.topology = claim.granted.topology
        self.subject = claim.granted.subject
        self.name = claim.granted.task
        self.slot = claim.granted.slot
        """It is empty unless the task can have several."""
        self.lease = claim.granted.lease
        """The lease's id."""
        self.inputs = claim.inputs
        self.effect = claim.inputs.effect
        """The action and its key, if the task is an effect."""


class Task(_Claimed):
    """A task that a Client has claimed."""

    def __init__(self, pools: Pools, claim: Claim) -> None:
        super().__init__(claim)
        self._pools = pools
        self.interrupted = threading.Event()
        """Client.work sets it when the lease is lost, the worker is frozen or the loop is stopped."""

    send = _blocking(_claims.send)
    fail = _blocking(_claims.fail)
    abstain = _blocking(_claims.abstain)
    hand_out = _blocking(_claims.hand_out)
    send_back = _blocking(_claims.send_back)
    send_items = _blocking(_claims.send_items)
    execute = _blocking(_claims.execute)
    extend = _blocking(_claims.extend)
    release = _blocking(_claims.release)


class AsyncTask(_Claimed):
    """A task that an AsyncClient has claimed."""

    def __init__(self, pools: AsyncPools, claim: Claim) -> None:
        super().__init__(claim)
        self._pools = pools

    send = _awaiting(_claims.send)
    fail = _awaiting(_claims.fail)
    abstain = _awaiting(_claims.abstain)
    hand_out = _awaiting(_claims.hand_out)
    send_back = _awaiting(_claims.send_back)
    send_items = _awaiting(_claims.send_items)
    execute = _awaiting(_claims.execute)
    extend = _awaiting(_claims.extend)
    release = _awaiting(_claims.release)
