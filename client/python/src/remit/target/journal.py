"""The durable record of each intent, in SQLite. A change is on disk when its method returns.

A missing row reads as "it did not happen". So a journal is never made on the fly, and every transaction
first checks that this is still the same journal and that it has not gone back.
"""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from .errors import JournalError
from .lockfile import LockFile, Position, lock_path

FORMAT = 1

SCHEMA = f"""
BEGIN;
PRAGMA user_version = {FORMAT};
CREATE TABLE position (journal_id TEXT NOT NULL, commits INTEGER NOT NULL);
CREATE TABLE intents (
    intent_id  TEXT PRIMARY KEY,
    fenced     INTEGER NOT NULL DEFAULT 0,
    state      TEXT NOT NULL DEFAULT 'idle',
    action     TEXT NOT NULL DEFAULT '',
    attempt    INTEGER NOT NULL DEFAULT 0,
    payload    TEXT NOT NULL DEFAULT '',
    result     TEXT NOT NULL DEFAULT 'null',
    updated_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
COMMIT;
"""


class State(StrEnum):
    IDLE = "idle"  # No attempt has acted, and one above the fence may.
    STARTED = "started"  # The function is running, or else the outcome is in doubt.
    PROCESSING = "processing"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REFUSED = "refused"


@dataclass(frozen=True)
class Entry:
    """What is known of one intent. The payload and the result are JSON."""

    intent_id: str
    state: State = State.IDLE
    action: str = ""
    attempt: int = 0
    payload: str = ""
    result: str = "null"


def create_journal(path: str | os.PathLike[str]) -> None:
    """Makes the journal of a new target. Run it once, and not at each start: that would hide a lost journal."""
    file = Path(path).resolve()
    if file.exists() or lock_path(file).exists():
        raise JournalError(f"{file} is or was a journal; a new one would deny the effects that it recorded")
    try:
        file.touch(mode=0o600, exist_ok=False)
        with closing(_connect(file)) as database:
            database.executescript(SCHEMA)
            database.execute("INSERT INTO position VALUES (?, 0)", (secrets.token_hex(16),))
    except (OSError, sqlite3.Error) as error:
        raise JournalError(f"making the journal {file}: {error}") from error


class Journal:
    """Safe for many threads, and held by one process."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).resolve()
        self._mutex = threading.Lock()
        if not self._path.exists():
            raise JournalError(
                f"there is no journal at {self._path}; only if this target is new, "
                f"make one with: python -m remit.target init {self._path}"
            )
        try:
            with ExitStack() as opened:
                self._open(opened)
                self._opened = opened.pop_all()
        except (OSError, sqlite3.Error) as error:
            raise JournalError(f"opening the journal {self._path}: {error}") from error

    def close(self) -> None:
        with self._mutex:
            self._opened.close()

    def get(self, intent_id: str) -> Entry:
        with self._transaction():
            row = self._database.execute(
                "SELECT state, action, attempt, payload, result FROM intents WHERE intent_id = ?", (intent_id,)
            ).fetchone()
        if row is None:
            return Entry(intent_id)
        return Entry(intent_id, State(row[0]), *row[1:])

    def fence(self, intent_id: str, attempt: int) -> None:
        self._change(
            """INSERT INTO intents (intent_id, fenced) VALUES (:intent_id, :attempt)
            ON CONFLICT (intent_id) DO UPDATE SET fenced = max(fenced, :attempt), updated_at = CURRENT_TIMESTAMP""",
            {"intent_id": intent_id, "attempt": attempt},
        )

    def begin(self, entry: Entry) -> bool:
        """Stores an attempt if its intent is idle and it is above the fence, and reports whether it did.

        The fence rises to the attempt, so that a copy of it cannot act after it was answered with Retry.
        """
        return self._change(
            """INSERT INTO intents (intent_id, fenced, state, action, attempt, payload, result)
            VALUES (:intent_id, :attempt, :state, :action, :attempt, :payload, :result)
            ON CONFLICT (intent_id) DO UPDATE SET fenced = :attempt, state = :state, action = :action,
                attempt = :attempt, payload = :payload, result = :result, updated_at = CURRENT_TIMESTAMP
            WHERE state = 'idle' AND fenced < :attempt""",
            vars(entry),
        )

    def finish(self, entry: Entry) -> None:
        """Stores what became of the attempt that was begun."""
        changed = self._change(
            """UPDATE intents SET state = :state, result = :result, updated_at = CURRENT_TIMESTAMP
            WHERE intent_id = :intent_id AND attempt = :attempt AND state IN ('started', 'processing')""",
            vars(entry),
        )
        if not changed:
            raise JournalError(f"something else has changed {entry.intent_id} in {self._path}")

    def _open(self, opened: ExitStack) -> None:
        self._lock = opened.enter_context(closing(LockFile(self._path)))
        self._file = self._path.stat()
        self._database = opened.enter_context(closing(_connect(self._path)))
        if self._database.execute("PRAGMA user_version").fetchone() != (FORMAT,):
            raise JournalError(f"{self._path} is not a journal of format {FORMAT}")
        self._position = self._lock.recall() or self._stored_position()
        self._check()
        self._lock.remember(self._position)

    def _change(self, statement: str, values: dict[str, object]) -> bool:
        with self._transaction():
            if self._database.execute(statement, values).rowcount == 0:
                return False
            self._database.execute("UPDATE position SET commits = commits + 1")
            position = self._stored_position()
            self._database.commit()
            self._position = position
            self._lock.remember(position)
            return True

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if not self._lock.held:
            raise JournalError(f"{self._path} is closed, or belongs to the process that this one was forked from")
        with self._mutex, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            self._check()
            yield

    def _check(self) -> None:
        if not self._path.exists() or not os.path.samestat(self._path.stat(), self._file):
            raise JournalError(f"{self._path} was removed or replaced while in use")
        if not self._stored_position().continues(self._position):
            raise JournalError(f"{self._path} is another journal, or an older copy; put the latest one back")

    def _stored_position(self) -> Position:
        return Position(*self._database.execute("SELECT journal_id, commits FROM position").fetchone())


def _connect(file: Path) -> sqlite3.Connection:
    # There is no write-ahead log, since losing that second file would lose commits without a sign.
    database = sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = EXTRA")
    database.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone leaves data in the drive's cache.
    return database
