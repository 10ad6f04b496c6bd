"""Where Remit is, and who is calling."""

import ipaddress
import ssl
from typing import TypedDict

import httpx


class HttpOptions(TypedDict):
    """The arguments of an httpx client, of either kind."""

    base_url: httpx.URL
    headers: dict[str, str]
    verify: ssl.SSLContext | bool
    trust_env: bool
    limits: httpx.Limits


def http_options(url: str, token: str | None, tls: ssl.SSLContext | None, plaintext: bool) -> HttpOptions:
    """Check a client's arguments, and raise ValueError for what cannot work or would leak the token."""
    base = _base_url(url)
    loopback = _is_loopback(base.host)
    if base.scheme == "http" and tls:
        raise ValueError("tls is given, but the URL begins with http://; use https://")
    if base.scheme == "http" and not loopback and not plaintext:
        remedy = "use https://, or plaintext=True behind a mesh that encrypts"
        raise ValueError(f"the token would cross the network to {base.host} in the clear; {remedy}")
    # A compressed reply could grow without bound before its size is checked.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    token = (token or "").removeprefix("\ufeff").strip()  # as a file may hold it
    if not token and not tls:
        raise ValueError("the token is empty; give one, or tls with a client certificate")
    if any(not "!" <= character <= "~" for character in token):
        raise ValueError("the token holds a space or a character that no token has; give the token alone")
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return {
        "base_url": base,
        "headers": headers,
        "verify": tls or base.scheme == "https",  # plain text needs no roots, which are slow to load
        # A proxy in the environment is for other hosts.
        "trust_env": not loopback,
        # A call that waits holds its connection, and must not make another wait for it.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
    }


def _base_url(url: str) -> httpx.URL:
    problem = "the URL must be that of Remit's HTTP port, such as http://127.0.0.1:7401, with no password or query"
    try:
        base = httpx.URL(url.strip())
    except httpx.InvalidURL as error:
        raise ValueError(problem) from error
    if base.scheme not in ("http", "https") or not base.host or base.userinfo or base.query or base.fragment:
        raise ValueError(problem)
    return base


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
