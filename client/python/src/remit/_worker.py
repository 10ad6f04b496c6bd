"""The worker loop that blocks."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from remit import _working
from remit._calls import FIRST_PAUSE
from remit._claims import Claim, Wanted, claim_task
from remit._pools import Pools
from remit._steps import Settings
from remit._tasks import Task
from remit._transport import finish
from remit.errors import Error

# A blocking call cannot be cut short, so a loop that can be stopped has its claims held only this long.
_STOPPABLE_WAIT = 1.0
# A thread cannot wait for two events, so the keeper of a lease looks at stop this often.
_LOOK_EVERY = 0.1


def work(
    pools: Pools, settings: Settings, wanted: Wanted, handler: Callable[[Task], object], stop: threading.Event | None
) -> None:
    wait = _STOPPABLE_WAIT if stop else _working.CLAIM_WAIT
    stop = stop or threading.Event()
    while not stop.is_set():
        try:
            claim = finish(pools, claim_task(settings, wanted, wait, retry=False))
            if claim is None:
                stop.wait(FIRST_PAUSE)
            elif stop.is_set():
                finish(pools, _working.give_back(claim))
            else:
                _do(pools, claim, handler, stop)
        except Error as error:
            if not _working.may_pass(error):
                raise
            stop.wait(_working.OUTAGE_PAUSE)


def _do(pools: Pools, claim: Claim, handler: Callable[[Task], object], stop: threading.Event) -> None:
    task = Task(pools, claim)
    try:
        with _lease_kept(pools, claim, task.interrupted, stop):
            returned = handler(task)
        finish(pools, _working.send_returned(claim, returned))
    except BaseException as error:
        if _working.is_recorded(claim, error):
            return
        finish(pools, _working.give_back(claim))
        if not isinstance(error, Exception) or not (task.interrupted.is_set() or _working.is_lease_lost(error)):
            raise
    else:
        if task.interrupted.is_set() and not claim.handed_in:
            finish(pools, _working.give_back(claim))


@contextmanager
def _lease_kept(pools: Pools, claim: Claim, interrupted: threading.Event, stop: threading.Event) -> Iterator[None]:
    done = threading.Event()
    interval = claim.length / 3

    def keep() -> None:
        due = time.monotonic() + interval
        # After a stop the lease is kept all the same, for a handler that finishes its work.
        while not done.wait(min(_LOOK_EVERY, interval)):
            if stop.is_set():
                interrupted.set()
            if claim.handed_in or time.monotonic() < due:
                continue
            if not finish(pools, _working.keep_lease(claim)):
                interrupted.set()
                return
            due = time.monotonic() + interval

    keeper = threading.Thread(target=keep, name="remit-lease", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
