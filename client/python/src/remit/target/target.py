"""Where a user registers functions, and serves them."""

import os
import signal
import sys
import time
from collections.abc import Callable
from typing import TypeVar

from .functions import Function, Functions
from .outcomes import Call
from .server import Server, Settings, Tls

AnyFunction = TypeVar("AnyFunction", bound=Callable[..., object])
Lookup = TypeVar("Lookup", bound=Callable[[Call], object])
Registered = TypeVar("Registered")

WORKERS = 32
_LOOK_EVERY = 0.1


class Target:
    """A set of functions, sync or async. Each decorator gives its function back unchanged."""

    def __init__(self) -> None:
        self._functions = Functions()

    def action(self, name: str) -> Callable[[AnyFunction], AnyFunction]:
        """Registers the function that makes an action's effect. The payload's members are its arguments.

        To return means that the effect has happened. Refused, Failed, Retry and Processing say otherwise.
        Any other exception means that it may have happened, and the function never runs again for that intent.
        """
        _check_name(name)

        def register(function: AnyFunction) -> AnyFunction:
            _add(self._functions.actions, name, Function(function))
            return function

        return register

    def lookup(self, action: str) -> Callable[[Lookup], Lookup]:
        """Registers the function that looks in the real system for an effect that is in doubt or processing.

        It gives the result if the whole effect has happened, Processing, Failed, or None if it finds nothing.
        None leaves the intent as it is.
        """
        if action not in self._functions.actions:
            raise ValueError(f"register the action {action!r} before its lookup")

        def register(function: Lookup) -> Lookup:
            lookup: Callable[[Call], object] = function
            _add(self._functions.lookups, action, lookup)
            return function

        return register

    def query(self, name: str) -> Callable[[AnyFunction], AnyFunction]:
        """Registers a read for a fact or an inventory whose json is {"query": name, ...}. It gives a list or a Page."""
        _check_name(name)

        def register(function: AnyFunction) -> AnyFunction:
            _add(self._functions.queries, name, Function(function))
            return function

        return register

    def start(
        self,
        address: str,
        *,
        journal: str | os.PathLike[str],
        token: str | None,
        tls: Tls | None = None,
        allow_plaintext: bool = False,
        workers: int = WORKERS,
    ) -> Server:
        """Serves on threads of its own. The token may be None only if tls has a client_ca."""
        return Server(self._functions, Settings(address, journal, tls, allow_plaintext, workers), token)

    def serve(
        self,
        address: str,
        *,
        journal: str | os.PathLike[str],
        token: str | None,
        tls: Tls | None = None,
        allow_plaintext: bool = False,
        workers: int = WORKERS,
    ) -> None:
        """Starts, prints the address to standard error, and stops at SIGINT or SIGTERM. Call it on the main thread."""
        # Unlike an Event, a list is safe to use in a signal handler.
        received: list[int] = []
        stopping = (signal.SIGINT, signal.SIGTERM)
        earlier = {number: signal.signal(number, lambda got, _: received.append(got)) for number in stopping}
        try:
            with Server(self._functions, Settings(address, journal, tls, allow_plaintext, workers), token) as server:
                print(f"listening on {server.address}", file=sys.stderr, flush=True)
                # A signal that lands on another thread does not wake this one, where its handler must run.
                while not received:
                    time.sleep(_LOOK_EVERY)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError('give the decorator a name, as in @target.action("credit.give")')


def _add(registry: dict[str, Registered], name: str, function: Registered) -> None:
    if name in registry:
        raise ValueError(f"{name!r} is registered twice")
    registry[name] = function
