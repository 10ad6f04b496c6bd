"""The steps that an operation asks of its client.

Each operation is written once, as a generator that performs no I/O. It yields steps, and Client or
AsyncClient carries them out. So the two cannot differ in when they repeat a request or what they report.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Post:
    """Send a request, and give the first Chunk of its reply. Any earlier reply is closed."""

    path: str
    body: bytes
    patience: float
    """The most seconds for which Remit may stay silent."""
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Read:
    """Give the next Chunk of the reply."""


@dataclass(frozen=True)
class Pause:
    """Wait. Any reply is closed."""

    seconds: float


@dataclass(frozen=True)
class Emit(Generic[T]):
    """Hand a value to the caller, who is iterating."""

    value: T


@dataclass(frozen=True)
class Chunk:
    """A part of a reply. Its data is empty at the end."""

    status: int = 0
    data: bytes = b""


class Broken(Exception):
    """Raised in an operation whose Post or Read has failed."""

    def __init__(self, message: str, *, may_have_left: bool, passing: bool) -> None:
        super().__init__(message)
        self.may_have_left = may_have_left
        self.passing = passing
        """Another try may do better."""


@dataclass(frozen=True)
class Settings:
    """What an operation must know of its client. All are in seconds."""

    retry_for: float
    timeout: float
    deadline: float | None = None
    """The moment, on the monotonic clock, until which to keep trying. It takes the place of retry_for."""


Step: TypeAlias = Post | Read | Pause
Steps: TypeAlias = Generator[Step, Chunk, T]
"""An operation that returns a T."""
Emitting: TypeAlias = Generator[Step | Emit[T], Chunk, None]
"""An operation that emits any number of T."""
