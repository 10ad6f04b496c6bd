"""The file beside a journal, which keeps a second process out and remembers how far the journal had got."""

import fcntl
import os
from pathlib import Path
from typing import NamedTuple

from .errors import JournalError


class Position(NamedTuple):
    journal_id: str
    commits: int

    def continues(self, earlier: "Position") -> bool:
        return self.journal_id == earlier.journal_id and self.commits >= earlier.commits


def lock_path(journal: Path) -> Path:
    return journal.with_name(journal.name + ".lock")


class LockFile:
    def __init__(self, journal: Path) -> None:
        self._path = lock_path(journal)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        _open_files.add(self)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self.close()
            raise JournalError(f"cannot lock {self._path}; stop the target that is using the journal") from error

    @property
    def held(self) -> bool:
        return self in _open_files

    def recall(self) -> Position | None:
        words = os.pread(self._descriptor, 128, 0).split()
        if not words:
            return None
        if len(words) != 2 or not words[1].isdigit():
            raise JournalError(f"{self._path} is damaged; remove it if the journal is the latest one")
        return Position(words[0].decode("ascii", "replace"), int(words[1]))

    def remember(self, position: Position) -> None:
        # This is not synced. It follows the commit, so a power cut can only leave it behind the journal.
        os.pwrite(self._descriptor, f"{position.journal_id} {position.commits:020}\n".encode(), 0)

    def close(self) -> None:
        if self.held:
            _open_files.remove(self)
            os.close(self._descriptor)


_open_files: set[LockFile] = set()


def _close_inherited() -> None:
    """A forked child shares each lock, and would keep it after the target has died. The parent's stays in force."""
    for file in list(_open_files):
        file.close()


os.register_at_fork(after_in_child=_close_inherited)
