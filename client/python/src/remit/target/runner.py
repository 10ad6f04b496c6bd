"""Runs a user's function, sync or async, to its end."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from .outcomes import Failed, Processing, Refused, Retry

_OUTCOMES = (Refused, Failed, Retry, Processing)


class Runner:
    """Async functions share one event loop, because the clients that they keep are bound to a loop."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="remit-target-loop", daemon=True)
        self._thread.start()

    def run(self, function: Callable[[], object]) -> object:
        """Gives the result, or the named outcome that was raised. Nothing cancels the function."""
        try:
            value = function()
            while inspect.isawaitable(value):
                value = self._wait_for(value)
        except _OUTCOMES as outcome:
            return outcome
        # `return Refused` means what `raise Refused` does.
        if isinstance(value, type) and issubclass(value, _OUTCOMES):
            return value()
        return value

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _wait_for(self, awaitable: Awaitable[object]) -> object:
        ended: Future[object] = Future()

        async def relay() -> None:
            try:
                ended.set_result(await awaitable)
            except BaseException as error:  # noqa: BLE001 - SystemExit would end the loop for every function
                ended.set_exception(error)

        asyncio.run_coroutine_threadsafe(relay(), self._loop).result()
        return ended.result()
