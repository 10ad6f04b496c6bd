"""The worker loop for asyncio."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from remit import _working
from remit._calls import FIRST_PAUSE
from remit._claims import Claim, Wanted, claim_task
from remit._pools import AsyncPools
from remit._steps import Settings
from remit._tasks import AsyncTask
from remit._transport import finish_async
from remit.errors import Error

T = TypeVar("T")

Handler = Callable[[AsyncTask], Awaitable[object]]


async def work(
    pools: AsyncPools, settings: Settings, wanted: Wanted, handler: Handler, stop: asyncio.Event | None
) -> None:
    stop = stop or asyncio.Event()
    while not stop.is_set():
        try:
            claiming = finish_async(pools, claim_task(settings, wanted, _working.CLAIM_WAIT, retry=False))
            claim = await _unless(claiming, stop.wait())
            if claim is None:
                await _unless(asyncio.sleep(FIRST_PAUSE), stop.wait())
            elif stop.is_set():
                await finish_async(pools, _working.give_back(claim))
            else:
                await _do(pools, claim, handler, stop)
        except Error as error:
            if not _working.may_pass(error):
                raise
            await _unless(asyncio.sleep(_working.OUTAGE_PAUSE), stop.wait())


async def _do(pools: AsyncPools, claim: Claim, handler: Handler, stop: asyncio.Event) -> None:
    interrupted = asyncio.Event()

    async def keep_lease() -> None:
        await asyncio.sleep(claim.length / 3)
        while claim.handed_in or await finish_async(pools, _working.keep_lease(claim)):
            await asyncio.sleep(claim.length / 3)
        interrupted.set()

    try:
        returned = await _unless(handler(AsyncTask(pools, claim)), keep_lease(), stop.wait())
        await finish_async(pools, _working.send_returned(claim, returned))
    except BaseException as error:
        if _working.is_recorded(claim, error):
            return
        await finish_async(pools, _working.give_back(claim))
        if not isinstance(error, Exception) or not (interrupted.is_set() or _working.is_lease_lost(error)):
            raise
    else:
        # A call that was cancelled may not have left, and a release does no harm to work that did arrive.
        if interrupted.is_set() or stop.is_set():
            await finish_async(pools, _working.give_back(claim))


async def _unless(work: Awaitable[T], *rivals: Awaitable[object]) -> T | None:
    """Give what work returns. If a rival ends first, cancel the work and give None. Nothing is left running."""
    working = asyncio.ensure_future(work)
    racing = [working, *(asyncio.ensure_future(rival) for rival in rivals)]
    try:
        await asyncio.wait(racing, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for each in racing:
            each.cancel()
        await asyncio.wait(racing)
    return None if working.cancelled() else working.result()
