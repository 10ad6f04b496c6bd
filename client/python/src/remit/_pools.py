"""A client's connections, kept apart for each process and each event loop.

Two processes that share a socket read each other's replies. So a forked child makes connections of its own,
and neither uses nor closes those that it inherited. Nothing here takes a lock, which a fork could leave held.
"""

import asyncio
import os
from collections.abc import AsyncGenerator
from typing import NamedTuple

import httpx

from remit._endpoint import HttpOptions

Process = tuple[int, int]

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


def this_process() -> Process:
    """Name the process. An id alone can be used again, and the count alone misses a fork that is made in C."""
    return os.getpid(), _forks


class Pools:
    """The connections of a Client."""

    def __init__(self, options: HttpOptions) -> None:
        self.closed = False
        self._options = options
        self._pools = {this_process(): httpx.Client(**options)}

    def own(self) -> httpx.Client:
        """Give the pool of this process."""
        process = this_process()
        return self._pools.get(process) or self._pools.setdefault(process, httpx.Client(**self._options))

    def close(self) -> None:
        self.closed = True
        if pool := self._pools.get(this_process()):
            pool.close()


class _LoopPool(NamedTuple):
    http: httpx.AsyncClient
    lifetime: AsyncGenerator[None, None]


class AsyncPools:
    """The connections of an AsyncClient. Each works only on the event loop that made it."""

    def __init__(self, options: HttpOptions) -> None:
        self.closed = False
        self._options = options
        self._pools: dict[tuple[Process, asyncio.AbstractEventLoop], _LoopPool] = {}

    async def own(self) -> httpx.AsyncClient:
        """Give the pool of the running loop."""
        owner = (this_process(), asyncio.get_running_loop())
        if owner not in self._pools:
            self._forget_closed_loops()
            http = httpx.AsyncClient(**self._options)
            self._pools[owner] = _LoopPool(http, _lifetime(http))
            await anext(self._pools[owner].lifetime)
        return self._pools[owner].http

    async def close(self) -> None:
        """Close the pool of the running loop. That of any other is closed when its loop ends."""
        self.closed = True
        if pool := self._pools.pop((this_process(), asyncio.get_running_loop()), None):
            await pool.lifetime.aclose()

    def _forget_closed_loops(self) -> None:
        for process, loop in self._pools.copy():
            if loop.is_closed():
                self._pools.pop((process, loop), None)


async def _lifetime(http: httpx.AsyncClient) -> AsyncGenerator[None, None]:
    """Close a pool while its loop still runs. asyncio.run ends open generators, and offers no other such hook."""
    process = this_process()
    try:
        yield
    finally:
        if process == this_process():
            await http.aclose()
