"""Carrying out an operation's steps over HTTP, by blocking or by awaiting."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import suppress
from typing import TypeVar

import httpx

from remit._pools import AsyncPools, Pools, this_process
from remit._steps import Broken, Chunk, Emit, Emitting, Pause, Post, Read, Steps

T = TypeVar("T")

_CONNECT_TIMEOUT = 10.0
# httpx raises these before it has written a byte of the request, and never repeats one by itself.
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
# The replies that were open at a fork. Collecting one would close it, under a lock of the parent's pool.
_inherited: list[object] = []


def emit_result(steps: Steps[T]) -> Emitting[T]:
    """Make an operation that returns into one that emits once."""
    yield Emit((yield from steps))


def finish(pools: Pools, operation: Steps[T]) -> T:
    """Carry out an operation, and give what it returns."""
    [result] = drive(pools, emit_result(operation))
    return result


async def finish_async(pools: AsyncPools, operation: Steps[T]) -> T:
    """Do as finish does."""
    [result] = [value async for value in drive_async(pools, emit_result(operation))]
    return result


def drive(pools: Pools, operation: Emitting[T]) -> Generator[T, None, None]:
    """Carry out an operation, and give what it emits."""
    exchange = _Exchange(pools)
    step = next(operation, None)
    try:
        while step is not None:
            result: Chunk | Broken = Chunk()
            match step:
                case Post() | Read():
                    result = exchange.take(step)
                case Pause():
                    exchange.close()
                    time.sleep(step.seconds)
                case Emit():
                    yield step.value
            step = _advance(operation, result)
    finally:
        exchange.close()


async def drive_async(pools: AsyncPools, operation: Emitting[T]) -> AsyncGenerator[T, None]:
    """Do as drive does."""
    exchange = _AsyncExchange(pools)
    step = next(operation, None)
    try:
        while step is not None:
            result: Chunk | Broken = Chunk()
            match step:
                case Post() | Read():
                    result = await exchange.take(step)
                case Pause():
                    await exchange.close()
                    await asyncio.sleep(step.seconds)
                case Emit():
                    yield step.value
            step = _advance(operation, result)
    finally:
        await exchange.close()


class _Exchange:
    """An operation's latest request and its reply."""

    def __init__(self, pools: Pools) -> None:
        self._pools = pools
        self._process = this_process()
        self._open: tuple[httpx.Response, Iterator[bytes]] | None = None

    def take(self, step: Post | Read) -> Chunk | Broken:
        if isinstance(step, Post) or self._process != this_process():
            self.close()
        if self._pools.closed:
            return _closed(step)
        http = self._pools.own()
        try:
            if isinstance(step, Post):
                reply = http.send(_request(http, step), stream=True)
                self._open = (reply, reply.iter_bytes())
            if self._open is None:
                return _left_to_parent()
            reply, body = self._open
            return Chunk(reply.status_code, next(body, b""))
        except Exception as error:  # noqa: BLE001 - whatever it is, the request may have left
            return _broken(error)

    def close(self) -> None:
        if self._process != this_process():
            _inherited.append(self._open)
            self._process = this_process()
        elif self._open:
            with suppress(Exception):  # It must not take the place of the outcome.
                self._open[0].close()
        self._open = None


class _AsyncExchange:
    """Does as _Exchange does."""

    def __init__(self, pools: AsyncPools) -> None:
        self._pools = pools
        self._process = this_process()
        self._open: tuple[httpx.Response, AsyncIterator[bytes]] | None = None

    async def take(self, step: Post | Read) -> Chunk | Broken:
        if isinstance(step, Post) or self._process != this_process():
            await self.close()
        if self._pools.closed:
            return _closed(step)
        http = await self._pools.own()
        try:
            if isinstance(step, Post):
                reply = await http.send(_request(http, step), stream=True)
                self._open = (reply, reply.aiter_bytes())
            if self._open is None:
                return _left_to_parent()
            reply, body = self._open
            return Chunk(reply.status_code, await anext(body, b""))
        except Exception as error:  # noqa: BLE001 - whatever it is, the request may have left
            return _broken(error)

    async def close(self) -> None:
        if self._process != this_process():
            _inherited.append(self._open)
            self._process = this_process()
        elif self._open:
            with suppress(Exception):
                await self._open[0].aclose()
        self._open = None


def _request(http: httpx.Client | httpx.AsyncClient, post: Post) -> httpx.Request:
    timeout = httpx.Timeout(post.patience, connect=_CONNECT_TIMEOUT)
    return http.build_request("POST", post.path, content=post.body, headers=post.headers, timeout=timeout)


def _closed(step: Post | Read) -> Broken:
    return Broken("the client is closed; make a new one", may_have_left=isinstance(step, Read), passing=False)


def _left_to_parent() -> Broken:
    return Broken("the reply belongs to the process that this one was forked from", may_have_left=True, passing=True)


def _broken(error: Exception) -> Broken:
    broken = Broken(
        f"{type(error).__name__}: {error}".removesuffix(": "),
        may_have_left=not isinstance(error, _NEVER_LEFT),
        passing=isinstance(error, httpx.HTTPError | OSError),
    )
    broken.__cause__ = error
    return broken


def _advance(operation: Emitting[T], result: Chunk | Broken) -> Post | Read | Pause | Emit[T] | None:
    try:
        return operation.throw(result) if isinstance(result, Broken) else operation.send(result)
    except StopIteration:
        return None
