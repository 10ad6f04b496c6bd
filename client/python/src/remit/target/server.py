"""Listens, and stops without cutting a function short."""

import ipaddress
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import grpc

from .functions import Functions
from .handler import Handler
from .journal import Journal
from .messages import MAX_MESSAGE_BYTES
from .runner import Runner
from .service import Service

MAX_WAITING_REQUESTS = 1024
GRACE_SECONDS = 30.0

_OPTIONS = (
    # By default a second server could share the port, and answer from another journal.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
)


@dataclass(frozen=True)
class Tls:
    """Paths of PEM files. With client_ca, a caller must show a certificate that it signed."""

    cert: str | os.PathLike[str]
    key: str | os.PathLike[str]
    client_ca: str | os.PathLike[str] | None = None


@dataclass(frozen=True)
class Settings:
    address: str
    journal: str | os.PathLike[str]
    tls: Tls | None
    allow_plaintext: bool
    workers: int


class Server:
    """A target that is being served. Target.start makes one."""

    address: str
    """The host, and the port that was bound."""

    def __init__(self, functions: Functions, settings: Settings, token: str | None) -> None:
        host = _host(settings.address)
        _check_token(token, settings.tls)
        if settings.tls is None and not settings.allow_plaintext and not _is_loopback(host):
            raise ValueError(f"{host} is not loopback; give tls, or allow_plaintext=True behind a proxy or mesh")
        # These close last first, so the journal stays open and locked until every function has ended.
        with ExitStack() as opened:
            journal = opened.enter_context(closing(Journal(settings.journal)))
            runner = opened.enter_context(closing(Runner()))
            pool = opened.enter_context(ThreadPoolExecutor(settings.workers, "remit-target"))
            self._server = grpc.server(
                pool,
                handlers=[Handler(Service(functions, journal, runner), token)],
                options=_OPTIONS,
                maximum_concurrent_rpcs=settings.workers + MAX_WAITING_REQUESTS,
            )
            self.address = f"{host}:{self._bind(settings)}"
            self._server.start()
            self._opened = opened.pop_all()

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Takes no new request, and answers the others for up to grace seconds.

        It then waits for running functions however long they take, so that their outcomes reach the journal.
        """
        self._server.stop(grace).wait()
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _bind(self, settings: Settings) -> int:
        tls = settings.tls
        if tls is None:
            return self._server.add_insecure_port(settings.address)
        credentials = grpc.ssl_server_credentials(
            [(Path(tls.key).read_bytes(), Path(tls.cert).read_bytes())],
            root_certificates=None if tls.client_ca is None else Path(tls.client_ca).read_bytes(),
            require_client_auth=tls.client_ca is not None,
        )
        return self._server.add_secure_port(settings.address, credentials)


def _host(address: str) -> str:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"the address {address!r} is not of the form host:port")
    return host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _check_token(token: str | None, tls: Tls | None) -> None:
    if token is None and tls is not None and tls.client_ca is not None:
        return
    if not token:
        raise ValueError("give a token, or tls with client_ca: whoever can call the target needs no grant")
    if not all("!" <= character <= "~" for character in token):
        raise ValueError("the token must be printable ASCII, with no space or newline")
