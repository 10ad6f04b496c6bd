"""Lets one request at a time work on an intent."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import NoAnswer


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: set[str] = set()

    @contextmanager
    def take(self, intent_id: str, seconds: float) -> Iterator[None]:
        with self._changed:
            if not self._changed.wait_for(lambda: intent_id not in self._taken, seconds):
                raise NoAnswer("a function is still running for this intent")
            self._taken.add(intent_id)
        try:
            yield
        finally:
            with self._changed:
                self._taken.remove(intent_id)
                self._changed.notify_all()
