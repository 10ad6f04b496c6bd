"""What is particular to Python. The table in internal/tests/contract covers what all clients share."""

import asyncio
import http.server
import json
import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, localcontext

import httpx
import pytest

import remit
from remit import api
from remit.testing import DevServer


@pytest.fixture(scope="module")
def dev():
    with DevServer() as server:
        yield server


def payment(invoice, cents=4200):
    return {"invoice": invoice, "from": "ops", "to": "acme", "cents": cents}


def pay(client, invoice, cents=4200):
    return client.execute("payment.send", payment(invoice, cents), key=invoice, purpose="invoices")


def paid(dev, intent_id):
    return len(httpx.get(f"{dev.bank_url}/payments", params={"reference": intent_id}).json()["payments"])


def awaiting(client, invoice):
    with pytest.raises(remit.Waiting) as raised:
        pay(client, invoice, 90000)
    return raised.value.intent


def test_threads_that_share_a_client_and_a_key_pay_once(dev):
    client = dev.client("payer")
    with ThreadPoolExecutor(20) as pool:
        [intent_id] = {intent.id for intent in pool.map(lambda _: pay(client, "threads"), range(40))}
    assert paid(dev, intent_id) == 1


def test_more_tasks_can_wait_than_httpx_has_connections_by_default(dev):
    waiting = awaiting(dev.client("payer"), "tasks")

    async def main():
        async with dev.async_client("payer") as client:
            watches = [client.watch(waiting.id) for _ in range(110)]
            await asyncio.gather(*(anext(watch) for watch in watches))
            await client.cancel(waiting.id)
            return [[intent.state async for intent in watch] for watch in watches]

    assert asyncio.run(main()) == [["CANCELLED"]] * 110


def test_an_intent_has_python_types(dev):
    intent = pay(dev.client("payer"), "types", Decimal("4200.00"))
    assert intent.state is remit.State.SUCCEEDED
    assert (intent.amount, intent.result["cents"]) == (4200, 4200)
    assert abs(datetime.now(UTC) - intent.effect_at) < timedelta(hours=1)
    with localcontext(prec=2):
        assert str(remit.decimal_amount(intent)) == "42.00"
    assert [receipt.intent_id for receipt in dev.client("payer").receipts(intent.id)][:1] == [intent.id]


def test_a_wait_with_a_timeout_says_how_the_intent_stands(dev):
    client = dev.client("payer")
    waiting = awaiting(client, "timeout")
    with pytest.raises(remit.Waiting):
        client.wait(waiting.id, timeout=0.3)
    dev.client("approver-a").reject(waiting, note="halve it", revise=True)
    with pytest.raises(remit.Denied, match="halve it") as raised:
        client.wait(waiting.id, timeout=60)
    # A task queue sends exceptions between processes.
    assert pickle.loads(pickle.dumps(raised.value)).intent == raised.value.intent


def test_a_watch_takes_ids_or_an_iterable_of_them(dev):
    client = dev.client("payer")
    ids = {pay(client, f"watch/{i}").id for i in range(2)}
    for arguments in (ids, [ids], [iter(ids)]):
        assert {intent.id for intent in client.watch(*arguments)} == ids


def test_a_batch_is_read_whole(dev):
    client = dev.client("payer")
    members = (remit.Proposal("payment.send", payment(f"page/{i}", 1), purpose="invoices") for i in range(1001))
    batch = client.propose_batch(members, key="pages")
    with pytest.raises(remit.Waiting):
        client.wait_batch(batch.id, timeout=0)
    assert [member.batch_index for member in client.get_batch(batch.id).members] == list(range(1001))


def test_every_method_can_be_called(dev):
    operator = dev.client("operator")
    intent = pay(dev.client("payer"), "listed")
    found = operator.call(api.LIST_INTENTS, api.ListIntentsRequest(states=[remit.State.SUCCEEDED], text="listed"))
    assert [each.id for each in found.intents] == [intent.id]
    updates = operator.stream(api.WATCH_INTENTS, api.WatchIntentsRequest(intent_ids=[intent.id]))
    assert [update.intent.id for update in updates] == [intent.id]
    with pytest.raises(remit.Refused) as raised:
        list(operator.stream(api.WATCH_INTENTS, api.WatchIntentsRequest(intent_ids=["in_none"])))
    assert raised.value.reason == "INTENT_NOT_FOUND"


def test_a_delegation_keeps_its_limits_and_hides_its_token(dev):
    payer = dev.client("payer")
    budget = remit.Budget(count=1, rolling=timedelta(hours=1))
    given = payer.delegate("pay-invoices", new="w", ttl=timedelta(hours=1), budgets=[budget], depth=0)
    assert given.token not in repr(given)
    assert given.grant.budgets[0].rolling == timedelta(hours=1)
    with remit.Client(dev.url, token=given.token) as worker:
        pay(worker, "worker/1")
        with pytest.raises(remit.Denied, match="0 is left"):
            pay(worker, "worker/2")
    payer.revoke_grant(given.grant.name)
    for empty in ({"resources": []}, {"max_amount": {}}):
        with pytest.raises(ValueError, match="inherit"):
            payer.delegate("pay-invoices", new="x", **empty)
    with pytest.raises(remit.Refused, match="must be a list"):
        payer.delegate("pay-invoices", new="x", resources="account/ops")


cycle = {}
cycle["a"] = cycle


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (2**53, "2\\^53"),
        (-(10**5000), "2\\^53"),
        (Decimal("1234567.12345678901234"), "rounded"),
        (Decimal("sNaN"), "JSON lacks"),
        (float("inf"), "JSON lacks"),
        (date(2030, 1, 1), "type date"),
        (b"bytes", "type bytes"),
        ({1: "one"}, "not a string"),
        ("\udc80", "not Unicode"),
        (cycle, "too deeply"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_change_on_the_way_is_refused_by_name(dev, value, says):
    with pytest.raises(remit.Refused, match=says) as raised:
        dev.client("payer").execute_batch([remit.Proposal("payment.send", {"list": [value]})], key="bad")
    assert raised.value.field.startswith("proposals[0].params.list[0]")
    assert raised.value.reason == "INVALID_PARAMS"


def test_a_fraction_comes_back_as_the_decimal_that_went_out():
    sent = api.Proposal(params={"price": Decimal("19.99"), "rate": 0.1}).to_json()
    back = api.Proposal.from_json(remit._json.loads(json.dumps(sent)))
    assert back.params == {"price": Decimal("19.99"), "rate": Decimal("0.1")}


@pytest.mark.parametrize(
    ("url", "token", "says"),
    [
        ("localhost:7401", "t", "such as http://"),
        ("http://user:secret@localhost", "t", "no password"),
        ("http://remit.example.com", "t", "in the clear"),
        ("http://localhost.example.com", "t", "in the clear"),
        ("http://localhost", None, "token is empty"),
        ("http://localhost", "Bearer t", "token alone"),
    ],
)
def test_arguments_that_cannot_work_are_refused_at_once(url, token, says):
    with pytest.raises(ValueError, match=says):
        remit.Client(url, token=token)


def test_a_token_from_a_file_and_a_proxy_for_other_hosts_do_no_harm(dev, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        token = f"\ufeff{dev.tokens['payer']}\r\n"
        with remit.Client(dev.url + "/", token=token, retry_for=0, timeout=5) as client:
            assert [action.name for action in client.actions()] == ["payment.send"]


def test_a_server_that_stays_silent_is_unknown():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with remit.Client(url, token="t", retry_for=0, timeout=0.1) as client, pytest.raises(remit.Unknown):
            client.execute("payment.send", {}, key="k", wait=0)


def test_a_stream_that_stops_without_its_end_is_not_complete():
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"heartbeat":{}}\n{"result":{"data":"YQ=="}}\n')

    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.handle_request).start()
        with remit.Client(f"http://127.0.0.1:{server.server_port}", token="t") as client:
            parts = client.stream(api.EXPORT, api.ExportRequest())
            assert next(parts).data == b"a"
            with pytest.raises(remit.Unknown, match="before its end"):
                next(parts)


def test_a_dev_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "remit.yaml").write_text("principls: {}\n")
    with pytest.raises(RuntimeError, match="principls"):
        DevServer(tmp_path)
    with pytest.raises(FileNotFoundError, match="REMIT_BINARY"):
        DevServer(binary=tmp_path / "none")
