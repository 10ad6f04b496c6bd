"""Carrying out an operation's steps over HTTP, by blocking or by awaiting."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import TypeVar

import httpx

from remit._steps import Broken, Chunk, Emit, Emitting, Pause, Post, Read, Steps

T = TypeVar("T")

_CONNECT_TIMEOUT = 10.0
# httpx raises these before it has written a byte of the request, and never repeats one by itself.
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


def emit_result(steps: Steps[T]) -> Emitting[T]:
    """Make an operation that returns into one that emits once."""
    yield Emit((yield from steps))


def drive(http: httpx.Client, operation: Emitting[T]) -> Generator[T, None, None]:
    """Carry out an operation, and give what it emits."""
    reply: httpx.Response | None = None
    body: Iterator[bytes] = iter(())
    step = next(operation, None)
    try:
        while step is not None:
            result: Chunk | Broken = Chunk()
            try:
                if reply and isinstance(step, Post | Pause):
                    reply.close()
                if isinstance(step, Post):
                    reply = http.send(_request(http, step), stream=True)
                    body = reply.iter_bytes()
                if reply and isinstance(step, Post | Read):
                    result = Chunk(reply.status_code, next(body, b""))
            except (httpx.HTTPError, OSError) as error:
                result = _broken(error)
            if isinstance(step, Pause):
                time.sleep(step.seconds)
            if isinstance(step, Emit):
                yield step.value
            step = _advance(operation, result)
    finally:
        if reply:
            reply.close()


async def drive_async(http: httpx.AsyncClient, operation: Emitting[T]) -> AsyncGenerator[T, None]:
    """Do as drive does."""
    reply: httpx.Response | None = None
    body: AsyncIterator[bytes] | None = None
    step = next(operation, None)
    try:
        while step is not None:
            result: Chunk | Broken = Chunk()
            try:
                if reply and isinstance(step, Post | Pause):
                    await reply.aclose()
                if isinstance(step, Post):
                    reply = await http.send(_request(http, step), stream=True)
                    body = reply.aiter_bytes()
                if reply and body and isinstance(step, Post | Read):
                    result = Chunk(reply.status_code, await anext(body, b""))
            except (httpx.HTTPError, OSError) as error:
                result = _broken(error)
            if isinstance(step, Pause):
                await asyncio.sleep(step.seconds)
            if isinstance(step, Emit):
                yield step.value
            step = _advance(operation, result)
    finally:
        if reply:
            await reply.aclose()


def _request(http: httpx.Client | httpx.AsyncClient, post: Post) -> httpx.Request:
    timeout = httpx.Timeout(post.patience, connect=_CONNECT_TIMEOUT)
    return http.build_request("POST", post.path, content=post.body, headers=post.headers, timeout=timeout)


def _broken(error: Exception) -> Broken:
    never_left = isinstance(error, _NEVER_LEFT)
    broken = Broken(f"{type(error).__name__}: {error}".removesuffix(": "), may_have_left=not never_left)
    broken.__cause__ = error
    return broken


def _advance(operation: Emitting[T], result: Chunk | Broken) -> Post | Read | Pause | Emit[T] | None:
    try:
        return operation.throw(result) if isinstance(result, Broken) else operation.send(result)
    except StopIteration:
        return None
