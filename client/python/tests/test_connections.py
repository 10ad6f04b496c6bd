"""Forks, event loops, closing and outages, against a stand-in for Remit."""

import asyncio
import json
import multiprocessing
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import remit
from remit import _adapters

PAID = {"intent": {"id": "in_1", "action": "pay", "state": "STATE_SUCCEEDED"}}


@contextmanager
def serving(respond):
    """Give the URL of a server that keeps connections alive. respond takes the caller's port, and gives a reply."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, reply = respond(self.client_address[1])
            body = json.dumps(reply).encode()
            self.wfile.write(b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def echo_port(port):
    return 200, {"intent": {**PAID["intent"], "summary": str(port)}}


def pay(client):
    return client.execute("pay", {}, key="k")


def test_a_forked_child_has_its_own_connection_and_leaves_its_parents_open():
    def child():
        assert pay(client).summary != parents
        client.close()

    with serving(echo_port) as url, remit.Client(url, token="t") as client:
        parents = pay(client).summary
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        # As when another thread is in the middle of a call.
        with client._pools.own()._transport._pool._optional_thread_lock:
            process.start()
        process.join(30)
        assert process.exitcode == 0
        assert pay(client).summary == parents


def test_an_async_client_works_on_one_loop_after_another():
    async def twice():
        return {(await pay(client)).summary for _ in range(2)}

    with serving(echo_port) as url:
        client = remit.AsyncClient(url, token="t", retry_for=0)
        [first] = asyncio.run(twice())
        [second] = asyncio.run(twice())
        assert first != second
        asyncio.run(client.close())
        with pytest.raises(remit.Unreachable, match="client is closed"):
            asyncio.run(twice())


def test_closing_during_a_call_is_unknown_and_a_later_call_ends_at_once():
    def close_first(_):
        client.close()
        return 503, {}

    with serving(close_first) as url:
        client = remit.Client(url, token="t", retry_for=3600)
        with pytest.raises(remit.Unknown, match="client is closed"):
            pay(client)
        with pytest.raises(remit.Unreachable, match="client is closed"):
            pay(client)


def test_any_error_of_the_transport_is_unknown(monkeypatch):
    monkeypatch.setattr(httpx.Response, "iter_bytes", lambda _: 1 / 0)
    with serving(echo_port) as url, remit.Client(url, token="t") as client, pytest.raises(remit.Unknown):
        pay(client)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (pay, remit.Unknown),
        (lambda client: client.execute_id("in_1"), remit.Unknown),
        (lambda client: client.get("in_1"), remit.Unreachable),
        (lambda client: client.execute_batch([remit.Proposal("pay", {})], key="k"), remit.Unknown),
        (lambda client: client.wait_batch("ba_1"), remit.Unknown),
    ],
)
def test_a_reply_about_another_intent_or_batch_is_no_answer(call, error):
    reply = {
        "intent": {"id": "in_other", "action": "other", "state": "STATE_SUCCEEDED"},
        "batch": {"id": "ba_other", "size": 2, "state": "BATCH_STATE_DONE"},
    }
    with (
        serving(lambda _: (200, reply)) as url,
        remit.Client(url, token="t") as client,
        pytest.raises(error, match="about another"),
    ):
        call(client)


def standing(state, batch_state):
    return 200, {
        "intent": {"id": "in_1", "state": f"STATE_{state}"},
        "batch": {"id": "ba_1", "state": f"BATCH_STATE_{batch_state}"},
    }


OPEN = standing("AWAITING_APPROVAL", "AWAITING_APPROVAL")
DONE = standing("SUCCEEDED", "DONE")
OUTAGE = (503, {})
BAD_TOKEN = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "remit", "reason": "INVALID_TOKEN"}
REFUSAL = (401, {"code": 16, "message": "bad token", "details": [BAD_TOKEN]})
PAUSES = [{"intent_id": "in_1"}]

each_wait = pytest.mark.parametrize(
    "wait",
    [
        lambda client, timeout: client.wait("in_1", timeout=timeout),
        lambda client, timeout: client.wait_batch("ba_1", timeout=timeout),
        lambda client, timeout: _adapters.wait(client, PAUSES, timeout=timeout),
        lambda client, timeout: asyncio.run(_adapters.async_wait(client, PAUSES, timeout=timeout)),
    ],
    ids=["intent", "batch", "pauses", "async pauses"],
)


@pytest.fixture(autouse=True)
def frequent_looks(monkeypatch):
    for module in ("_intents", "_batches", "_adapters"):
        monkeypatch.setattr(f"remit.{module}._LOOK_EVERY", 0.01)


@contextmanager
def answered(*replies):
    """Give a client that has no patience of its own, and gets the replies in turn. The last one lasts."""
    coming = iter(replies)
    with serving(lambda _: next(coming, replies[-1])) as url, remit.Client(url, token="t", retry_for=0) as client:
        yield client


@each_wait
def test_a_wait_with_a_timeout_outlasts_an_outage(wait):
    with answered(OPEN, OUTAGE, OUTAGE, DONE) as client:
        wait(client, 3600)


@each_wait
def test_an_outage_at_the_timeout_is_unknown_with_what_was_last_seen(wait):
    started = time.monotonic()
    with answered(OPEN, OUTAGE) as client, pytest.raises(remit.Unknown) as raised:
        wait(client, 0.5)
    assert time.monotonic() - started >= 0.5
    assert (raised.value.intent or raised.value.batch).state == "AWAITING_APPROVAL"


@each_wait
def test_a_refusal_ends_a_wait_at_once(wait):
    with answered(OUTAGE, REFUSAL, DONE) as client, pytest.raises(remit.Error, match="bad token"):
        wait(client, 3600)


def test_with_no_timeout_only_the_adapters_wait_outlasts_retry_for():
    with answered(OUTAGE, OUTAGE, OUTAGE, DONE) as client:
        with pytest.raises(remit.Unknown):
            client.wait("in_1")
        with pytest.raises(remit.Unknown):
            client.wait_batch("ba_1")
        _adapters.wait(client, PAUSES)
