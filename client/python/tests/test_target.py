"""The promises of target.proto, over real gRPC and a real journal."""

import asyncio
import json
import multiprocessing
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Literal
from uuid import UUID

import grpc
import pydantic
import pytest
from target_support import PATIENCE, ROOT, TOKEN, Client, environment, eventually, outcome

from remit.target import Call, Failed, JournalError, Json, Page, Processing, Refused, Retry, Target, Tls, create_journal
from remit.target.journal import Journal

WITH_STATUS = '{"with_status":true}'


@pytest.fixture
def journal(tmp_path):
    create_journal(tmp_path / "journal")
    return tmp_path / "journal"


def target_of(function, lookup=None):
    target = Target()
    target.action("act")(function)
    if lookup:
        target.lookup("act")(lookup)
    return target


@contextmanager
def served(target, journal, **settings):
    with target.start("127.0.0.1:0", journal=journal, token=TOKEN, **settings) as server:
        client = Client(server.address)
        with client.channel:
            yield client


class Script:
    """A function that gives or raises its answers in turn."""

    def __init__(self, *answers):
        self.answers = answers
        self.calls = []

    def __call__(self, call: Call):
        self.calls.append(call)
        answer = self.answers[min(len(self.calls), len(self.answers)) - 1]
        if isinstance(answer, BaseException):
            raise answer
        return answer


class Held:
    """A function that runs until it is released."""

    def __init__(self):
        self.entered = threading.Event()
        self.released = threading.Event()
        self.effects = []

    def __call__(self, call: Call):
        self.entered.set()
        assert self.released.wait(PATIENCE)
        self.effects.append(call.intent_id)


def fails(request, *arguments, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        request(*arguments, **fields)
    return caught.value


def assert_in_doubt(client):
    for error in (fails(client.readback), fails(client.fence), fails(client.apply, 2)):
        assert "may have acted" in error.details()


def test_a_repeat_gets_the_stored_result_even_after_a_restart(journal):
    function = Script("first", "second")
    record = {"intent_id": "in_1", "status": "succeeded", "payload": {}, "result": "first"}
    for attempt in (1, 2):
        with served(target_of(function), journal) as client:
            reply = client.send("Apply", attempt=attempt, payload="{}").result()
            assert json.loads(reply.result) == record
            assert client.readback() == [record]
            assert client.readback(intent_id="in_other") == []
            assert "another action or payload" in fails(client.apply, 3, '{"other":1}').details()
    assert len(function.calls) == 1


def test_attempts_and_fences_that_race_leave_one_effect_or_none(journal):
    function = Script("done")
    with served(target_of(function), journal) as client:
        for intent in (f"in_{n}" for n in range(20)):
            before = [client.send("Apply", intent_id=intent, attempt=n, payload="{}") for n in (1, 2, 2)]
            fence = client.send("Fence", intent_id=intent, attempt=3)
            after = client.send("Apply", intent_id=intent, attempt=3, payload="{}")
            fence.result()
            shown = len(client.readback(intent_id=intent))
            outcomes = {outcome(reply.result()) for reply in [*before, after]}
            assert [call.intent_id for call in function.calls].count(intent) == shown
            assert outcomes == {"SUCCEEDED" if shown else "RETRY"}


def test_no_digit_is_lost(journal):
    def echo(price: Decimal, count: int, rest: Json):
        return [price, count, rest]

    price = "0.12345678901234567890123456789012345678901234567890"
    with served(target_of(echo), journal) as client:
        client.apply(1, f'{{"price":{price},"count":{10**40 + 1}.0,"rest":{{"a":[1.10,"é"]}}}}')
        assert f'"result":[{price},{10**40 + 1},{{"a":[1.10,"é"]}}]' in client.send("Readback").result().records[0]


@pytest.mark.parametrize("raised", [True, False])
@pytest.mark.parametrize(("kind", "name"), [(Refused, "REFUSED"), (Failed, "FAILED")])
def test_a_refusal_and_a_failure_are_final_and_are_no_effect(journal, kind, name, raised):
    function = Script(kind("no"), "done") if raised else lambda: kind("no")
    with served(target_of(function), journal) as client:
        assert [client.apply(1), client.apply(2)] == [name, name]
        client.fence(2)
        assert client.readback() == []


def test_after_a_retry_only_a_later_attempt_runs(journal):
    function = Script(Retry("busy", retry_after=1.5), "done")
    with served(target_of(function), journal) as client:
        reply = client.send("Apply", attempt=1, payload="{}").result()
        assert outcome(reply) == "RETRY"
        assert reply.retry_after.ToTimedelta() == timedelta(seconds=1.5)
        assert client.readback() == []
        assert [client.apply(1), client.apply(2)] == ["RETRY", "SUCCEEDED"]
    assert [call.attempt for call in function.calls] == [1, 2]


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    "error",
    [
        TypeError("hunter2"),
        SystemExit("hunter2"),
        asyncio.CancelledError("hunter2"),
        ExceptionGroup("hunter2", [Refused("one of two tasks")]),
    ],
)
def test_any_other_exception_leaves_doubt_and_its_text_is_only_logged(journal, caplog, error, asynchronous):
    script = Script(error, "done")

    async def later(call: Call):
        return script(call)

    with served(target_of(later if asynchronous else script), journal) as client:
        assert "hunter2" not in str(fails(client.apply))
        assert_in_doubt(client)
        assert len(script.calls) == 1
        assert client.apply(intent_id="in_2") == "SUCCEEDED"
    assert "hunter2" in caplog.text


@pytest.mark.parametrize(
    "result",
    [object(), OSError(), iter([]), {(1, 2): 3}],
    ids=lambda value: type(value).__name__,
)
def test_a_result_of_an_unknown_type_leaves_doubt(journal, result):
    with served(target_of(Script(result)), journal) as client:
        fails(client.apply)
        assert_in_doubt(client)


@pytest.mark.parametrize(("kind", "name"), [(Refused, "REFUSED"), (Failed, "FAILED"), (Retry, "RETRY")])
def test_an_outcome_needs_no_text_for_its_reason(journal, kind, name):
    def bare():
        raise kind

    for number, function in enumerate([bare, lambda: kind, Script(kind(OSError("no"))), Script(kind("x" * (2 << 20)))]):
        with served(target_of(function), journal) as client:
            assert client.apply(intent_id=f"in_{number}") == name


def test_common_types_are_written_in_their_usual_form(journal):
    class Colour(Enum):
        RED = "red"

    class Model(pydantic.BaseModel):
        cents: int

    @dataclass
    class Result:
        model: Model
        at: datetime
        ids: set[UUID]
        names: dict[Colour | int, str]

    text = "é" * 400_000 + "\udc80"
    result = Result(Model(cents=1), datetime(2030, 1, 1, tzinfo=UTC), {UUID(int=0)}, {Colour.RED: text, 7: ""})
    with served(target_of(Script(result)), journal) as client:
        client.apply()
        assert client.readback()[0]["result"] == {
            "model": {"cents": 1},
            "at": "2030-01-01T00:00:00+00:00",
            "ids": [str(UUID(int=0))],
            "names": {"red": text, "7": ""},
        }


@pytest.mark.parametrize("result", [Decimal("NaN"), [float("inf")], "é" * (1 << 19)], ids=["nan", "infinite", "large"])
def test_a_result_that_cannot_be_kept_is_omitted_from_a_success(journal, result):
    with served(target_of(Script(result)), journal) as client:
        assert client.apply() == "SUCCEEDED"
        assert list(client.readback()[0]["result"]) == ["omitted"]


def test_a_forked_child_neither_keeps_nor_frees_the_journals_lock(journal):
    def child():
        with pytest.raises(JournalError, match="forked"):
            opened.get("in_1")
        started.set()
        threading.Event().wait(PATIENCE)

    forks = multiprocessing.get_context("fork")
    started = forks.Event()
    opened = Journal(journal)
    process = forks.Process(target=child)
    process.start()
    try:
        assert started.wait(PATIENCE)
        with pytest.raises(JournalError, match="cannot lock"):
            Journal(journal)
        opened.close()
        Journal(journal).close()
    finally:
        process.kill()
        process.join()


def test_a_journal_that_cannot_be_written_runs_nothing_or_leaves_doubt(journal):
    function = Script("done")
    refuse = "CREATE TRIGGER full BEFORE {} ON intents BEGIN SELECT raise(ABORT, 'disk full'); END"
    with served(target_of(function), journal) as client, closing(sqlite3.connect(journal)) as database:
        database.execute(refuse.format("INSERT"))
        fails(client.apply)
        fails(client.fence)
        assert function.calls == []
        database.executescript("DROP TRIGGER full;" + refuse.format("UPDATE"))
        fails(client.apply)
        database.execute("DROP TRIGGER full")
        assert_in_doubt(client)
    assert len(function.calls) == 1


@pytest.mark.parametrize("nothing", [None, False, [], {}])
def test_a_lookup_ends_doubt_only_by_finding_the_effect(journal, nothing):
    function = Script(TimeoutError())
    lookup = Script(nothing, nothing, nothing, OSError(), Retry("no"), Refused("no"), {"id": 7}, None)
    with served(target_of(function, lookup), journal) as client:
        fails(client.apply)
        assert_in_doubt(client)
        for _ in range(3):
            fails(client.readback)
        assert [client.readback()[0]["result"] for _ in range(2)] == [{"id": 7}] * 2
        client.fence()
    assert len(function.calls) == 1


@pytest.mark.parametrize(("end", "status"), [("paid", "succeeded"), (Failed("declined"), "failed")])
def test_work_in_progress_never_passes_for_a_success(journal, end, status):
    lookup = Script(None)
    with served(target_of(Script(Processing({"job": 7})), lookup), journal) as client:
        assert [client.apply(1), client.apply(2)] == ["PROCESSING", "PROCESSING"]
        fails(client.readback)
        fails(client.fence)
        assert client.readback(payload=WITH_STATUS)[0]["status"] == "processing"
        assert lookup.calls[0].progress == {"job": 7}
        lookup.answers = [end]
        assert client.readback(payload=WITH_STATUS)[0]["status"] == status
        assert len(client.readback()) == (status == "succeeded")


@pytest.mark.parametrize(
    "payload",
    [
        "",
        "[]",
        "{}",
        '{"cents":"1"}',
        '{"cents":true}',
        '{"cents":1.5}',
        '{"cents":NaN}',
        '{"cents":1e999999999}',
        '{"cents":1e99999999999999999999999}',
        '{"cents":1,"cents":2}',
        '{"cents":1,"extra":1}',
        '{"cents":1,"call":1}',
        '{"cents":1,"rate":0.12345678901234567890}',
        '{"cents":1,"tags":["b"]}',
        pytest.param('{"cents":' + "[" * 100_000, id="deep"),
        pytest.param('{"cents":1' + " " * (2 << 20) + "}", id="large"),
    ],
)
def test_a_payload_that_does_not_fit_is_refused_before_the_function_runs(journal, payload):
    ran = []

    def pay(call: Call, cents: int, rate: float = 1.0, tags: list[Literal["a"]] | None = None):
        ran.append((cents, rate, tags))

    with served(target_of(pay), journal) as client:
        assert client.apply(1, payload) == "REFUSED"
        assert client.readback() == []
        assert client.apply(1, '{"cents":1,"rate":0.1,"tags":["a"]}', intent_id="in_2") == "SUCCEEDED"
    assert ran == [(1, 0.1, ["a"])]


def test_an_action_that_is_gone_is_refused_but_its_effects_still_show(journal):
    with served(target_of(Script("done")), journal) as client:
        client.apply()
    with served(Target(), journal) as client:
        assert client.apply(2) == "SUCCEEDED"
        assert len(client.readback()) == 1
        fails(client.readback, intent_id="in_2")
        assert client.apply(intent_id="in_2") == "REFUSED"


def test_a_function_that_no_payload_can_fit_is_not_registered():
    def positional(cents, /): ...
    def dated(day: datetime): ...
    def generator():
        yield

    for function in (positional, dated, generator):
        with pytest.raises(TypeError):
            target_of(function)
    with pytest.raises(ValueError, match="twice"):
        target_of(Script()).action("act")(Script())


def test_async_functions_share_one_loop(journal):
    loops = set()

    async def act():
        loops.add(asyncio.get_running_loop())

    with served(target_of(act), journal) as client:
        assert [client.apply(intent_id=intent) for intent in ("in_1", "in_2")] == ["SUCCEEDED"] * 2
    assert len(loops) == 1


def test_neither_fence_nor_readback_answers_while_a_cancelled_call_still_runs(journal):
    function = Held()
    with served(target_of(function), journal) as client:
        reply = client.send("Apply", attempt=1, payload="{}")
        assert function.entered.wait(PATIENCE)
        reply.cancel()
        fails(client.fence, timeout=0.2)
        fails(client.readback, timeout=0.2)
        fence = client.send("Fence", attempt=1)
        function.released.set()
        fence.result()
        assert function.effects == ["in_1"]
        assert len(client.readback()) == 1


def test_a_request_that_ends_while_it_waits_does_not_run(journal):
    function = Held()
    with served(target_of(function), journal, workers=1) as client:
        first = client.send("Apply", attempt=1, payload="{}")
        assert function.entered.wait(PATIENCE)
        fails(client.apply, intent_id="in_2", timeout=0.2)
        # The server's own clock must have ended it too.
        fails(client.readback, intent_id="in_2", timeout=0.5)
        function.released.set()
        first.result()
        assert client.readback(intent_id="in_2") == []
    assert function.effects == ["in_1"]


def test_an_attempt_that_is_cancelled_behind_another_does_not_run(journal):
    held = Held()

    def busy(call: Call):
        held(call)
        return Retry("busy")

    with served(target_of(busy), journal) as client:
        first = client.send("Apply", attempt=1, payload="{}")
        assert held.entered.wait(PATIENCE)
        second = client.send("Apply", attempt=2, payload="{}")
        # A round trip on the same connection lets the server catch up.
        fails(client.readback, timeout=0.2)
        second.cancel()
        client.fence(intent_id="in_other")
        held.released.set()
        first.result()
    assert len(held.effects) == 1


def test_a_lower_fence_does_not_lower_the_mark(journal):
    with served(target_of(Script("done")), journal) as client:
        client.fence(2)
        client.fence(1)
        assert [client.apply(n) for n in (1, 2, 3)] == ["RETRY", "RETRY", "SUCCEEDED"]


def test_stopping_holds_the_journal_until_a_running_function_has_its_outcome(journal):
    function = Held()
    server = target_of(function).start("127.0.0.1:0", journal=journal, token=TOKEN)
    client = Client(server.address)
    reply = client.send("Apply", attempt=1, payload="{}")
    assert function.entered.wait(PATIENCE)
    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(server.stop, 0)
        eventually(reply.done)
        with pytest.raises(JournalError, match="cannot lock"):
            Target().start("127.0.0.1:0", journal=journal, token=TOKEN)
        function.released.set()
        stopped.result()
    with served(target_of(function), journal) as client:
        assert len(client.readback()) == 1


def test_a_signal_that_lands_on_another_thread_ends_serving(journal):
    def signal_this_thread():
        eventually(lambda: signal.getsignal(signal.SIGTERM) != earlier)
        time.sleep(0.2)  # for the main thread to block
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

    earlier = signal.getsignal(signal.SIGTERM)
    threading.Thread(target=signal_this_thread).start()
    Target().serve("127.0.0.1:0", journal=journal, token=TOKEN)


def remove(journal, _):
    journal.unlink()


def empty(journal, _):
    journal.write_bytes(b"")


def copy_older(journal, older):
    shutil.copyfile(older, journal)


def move_older(journal, older):
    older.replace(journal)


def copy_another(journal, _):
    create_journal(journal.with_name("another"))
    shutil.copyfile(journal.with_name("another"), journal)


@pytest.mark.parametrize("damage", [remove, empty, copy_older, move_older, copy_another])
def test_a_lost_or_replaced_journal_answers_nothing(journal, damage):
    function = Script("done")
    older = journal.with_name("older")
    shutil.copyfile(journal, older)
    with served(target_of(function), journal) as client:
        client.apply()
        damage(journal, older)
        fails(client.readback)
        fails(client.fence)
        fails(client.apply, 2)
    with pytest.raises(JournalError):
        Target().start("127.0.0.1:0", journal=journal, token=TOKEN)
    with pytest.raises(JournalError):
        create_journal(journal)
    assert len(function.calls) == 1


def test_a_query_is_paged_and_never_empty_by_mistake(journal):
    target = target_of(Script("done"))
    target.query("forgetful")(lambda: None)
    target.query("large")(lambda: ["x" * (1 << 20)] * 4)

    @target.query("prices")
    async def prices(call: Call, since: str):
        return [Decimal("2.50")] if call.page_token else Page([since], "more")

    with served(target, journal) as client:
        query = {"intent_id": "", "payload": '{"query":"prices","since":"May"}'}
        first = client.send("Readback", **query).result()
        assert list(first.records) == ['"May"']
        assert client.readback(**query, page_token=first.next_page_token) == [Decimal("2.50")]
        fails(client.readback, intent_id="")
        for name in ("forgetful", "large", "prices", "unknown", None):
            fails(client.readback, payload=json.dumps({"query": name}))


@pytest.mark.parametrize("token", [None, "wrong", TOKEN + "x"])
def test_every_method_needs_the_token(journal, token):
    function = Script("done")
    with target_of(function).start("127.0.0.1:0", journal=journal, token=TOKEN) as server:
        stranger = Client(server.address, token)
        for request in (stranger.apply, stranger.readback, stranger.fence):
            assert fails(request).code() == grpc.StatusCode.UNAUTHENTICATED
        assert function.calls == []
        assert Client(server.address).apply() == "SUCCEEDED"


@pytest.mark.parametrize(
    ("address", "token", "complaint"),
    [
        ("127.0.0.1:0", None, "give a token"),
        ("127.0.0.1:0", "", "give a token"),
        ("127.0.0.1:0", "token\n", "printable"),
        ("0.0.0.0:0", TOKEN, "not loopback"),
        ("[::]:0", TOKEN, "not loopback"),
        ("127.0.0.1", TOKEN, "host:port"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, address, token, complaint):
    # With no journal, nothing would listen even if the check were missing.
    with pytest.raises(ValueError, match=complaint):
        Target().start(address, journal=tmp_path / "none", token=token)


def test_a_second_target_cannot_share_the_port(journal):
    other = journal.with_name("other")
    create_journal(other)
    with Target().start("127.0.0.1:0", journal=journal, token=TOKEN) as server, pytest.raises(RuntimeError):
        Target().start(server.address, journal=other, token=TOKEN)
    Target().start("127.0.0.1:0", journal=other, token=TOKEN).stop()


def test_a_client_certificate_can_be_the_credential(journal, tmp_path):
    cert = tmp_path / "cert.pem"
    key = tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=target"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names, "-keyout", key, "-out", cert], check=True, capture_output=True)
    tls = Tls(cert, key, client_ca=cert)
    with target_of(Script("done")).start("127.0.0.1:0", journal=journal, token=None, tls=tls) as server:
        fails(Client(server.address).apply)
        fails(Client(server.address, None, grpc.ssl_channel_credentials(cert.read_bytes())).apply)
        known = grpc.ssl_channel_credentials(cert.read_bytes(), key.read_bytes(), cert.read_bytes())
        assert Client(server.address, None, known).apply() == "SUCCEEDED"


def test_the_messages_do_not_clash_with_a_users_own():
    program = """
from google.protobuf import descriptor_pb2, descriptor_pool
own = descriptor_pb2.FileDescriptorProto(name="remit/v1/target.proto", package="remit.v1")
own.message_type.add(name="ApplyRequest")
descriptor_pool.Default().Add(own)
from remit.target import messages
assert messages.message_class("ApplyRequest")(attempt=1).attempt == 1
"""
    subprocess.run([sys.executable, "-c", program], env=environment(), check=True)


def test_the_compiled_proto_is_current():
    build = "scripts/tool buf build --path proto/remit/v1/target.proto --as-file-descriptor-set --exclude-source-info"
    fresh = subprocess.run([*build.split(), "-o", "-"], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    path = "client/python/src/remit/target/target.binpb"
    assert (ROOT / path).read_bytes() == fresh, f"run: {build} -o {path}"
