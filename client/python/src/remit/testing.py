"""A real Remit for your own tests.

with remit.testing.DevServer("bundle") as dev:
    intent = dev.client("payer").execute(...)
"""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Self

from remit._async_client import AsyncClient
from remit._client import Client

_STOP_SECONDS = 40


class DevServer:
    """`remit dev` on free ports, with a database of its own that goes when it stops."""

    url: str
    """The URL of its HTTP port."""
    bank_url: str
    """The URL of the toy bank, if it has one. Its books are at /payments."""
    tokens: dict[str, str]
    """A token for each principal of the bundle."""

    def __init__(
        self,
        bundle: str | os.PathLike[str] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        args: Sequence[str] = (),
        binary: str | os.PathLike[str] | None = None,
        timeout: float = 120,
    ) -> None:
        """Start it, and return once it is ready. Without a bundle it serves the demo's, with the toy bank.

        env adds variables for the bundle to read, and args adds flags. The program is binary, or the one
        that REMIT_BINARY names, or remit on the PATH.
        """
        with ExitStack() as cleanup:
            data = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="remit-")))
            self._log = data / "stderr.log"
            command = [_find(binary), "dev", "--json", "--data", str(data)]
            command += ["--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0", *args]
            if bundle is not None:
                command.append(str(Path(bundle).absolute()))
            # The variables of a real installation must not configure this one.
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("REMIT_")}
            with self._log.open("wb") as log:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env={**inherited, **(env or {})},
                )
            cleanup.callback(_stop, process)
            announced = self._await_ready(process, timeout)
            self.url = f"http://{announced['http']}"
            self.bank_url = announced["bank"]
            self.tokens = json.loads(Path(announced["tokens"]).read_bytes())
            self._cleanup = cleanup.pop_all()

    def client(self, principal: str) -> Client:
        """Give a client of a principal, which is closed with the server."""
        return self._cleanup.enter_context(Client(self.url, token=self._token(principal)))

    def async_client(self, principal: str) -> AsyncClient:
        """Give a client of a principal, for `async with`."""
        return AsyncClient(self.url, token=self._token(principal))

    def log(self) -> str:
        """Give what the server has logged so far."""
        return self._log.read_text(errors="replace")

    def close(self) -> None:
        """Stop the server, and delete its data."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _token(self, principal: str) -> str:
        if principal not in self.tokens:
            raise KeyError(f"the bundle has no principal {principal!r}; it has {', '.join(sorted(self.tokens))}")
        return self.tokens[principal]

    def _await_ready(self, process: subprocess.Popen[bytes], timeout: float) -> dict[str, str]:
        announced: dict[str, str] = {}
        settled = threading.Event()
        threading.Thread(target=_read_announcement, args=(process.stdout, announced, settled), daemon=True).start()
        if not settled.wait(timeout):
            raise TimeoutError(f"remit dev was not ready after {timeout} seconds:\n{self.log()}")
        if "http" not in announced:
            raise RuntimeError(f"remit dev did not start:\n{self.log()}")
        return announced


def _find(binary: str | os.PathLike[str] | None) -> str:
    name = os.fspath(binary or os.environ.get("REMIT_BINARY") or "remit")
    found = shutil.which(name)
    if found is None:
        raise FileNotFoundError(
            f"there is no program {name}; build it with `go install ./cmd/remit`, or set REMIT_BINARY"
        )
    return found


def _read_announcement(stdout: IO[bytes], announced: dict[str, str], settled: threading.Event) -> None:
    with stdout:
        announced.update(json.loads(stdout.readline() or "{}"))
        settled.set()
        # A pipe that nobody reads would fill, and stop the server.
        for _ in stdout:
            pass


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
