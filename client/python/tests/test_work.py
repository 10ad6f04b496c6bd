"""The worker loops, against a real Remit."""

import asyncio
import threading

import httpx
import pytest

import remit
from remit import api
from remit.testing import DevServer

TEAM = """
principals:
  lead: {kind: agent}
  worker: {kind: agent}
  operator: {kind: human}
grants:
  operate: {to: operator, rights: [freeze]}
artefacts:
  note:
    schema: {properties: {text: {type: string}}}
topologies:
  notes:
    opened_by: lead
    output: file
    tasks:
      draft: {by: worker, makes: note}
      file: {by: lead, makes: note, needs: [draft], gather: {partial: {retry: 2}}}
  search:
    opened_by: lead
    output: report
    tasks:
      plan: {by: worker, makes: note}
      look:
        by: worker
        makes: note
        needs: [{task: plan, kind: allocation, max: 2}, {task: report, kind: revision, rounds: 1, carries: note}]
      report: {by: worker, makes: note, needs: [look], gather: {partial: {disclose: 1}}}
"""
PATIENCE = 30
SHORT_LEASE = 0.15


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    bundle = tmp_path_factory.mktemp("bundle")
    (bundle / "remit.yaml").write_text(TEAM)
    with DevServer(bundle) as server:
        yield server


@pytest.fixture
def run(dev, request):
    lead = dev.client("lead")
    opened = lead.open_run("notes", request.node.name, key=request.node.name)
    yield opened
    lead.cancel_run(opened)


@pytest.fixture
def stop():
    event = threading.Event()
    watchdog = threading.Timer(PATIENCE, event.set)
    watchdog.start()
    yield event
    watchdog.cancel()


def draft(dev, run):
    return dev.client("lead").get_run(run).tasks[0]


def work_async(dev, handler, stop, **options):
    async def main():
        async with dev.async_client("worker") as worker, asyncio.timeout(PATIENCE):
            await worker.work("notes", handler, stop=stop, **options)

    asyncio.run(main())


def leased_until(dev):
    [ready] = dev.client("worker").call(api.LIST_TASKS, api.ListTasksRequest(topology="notes")).tasks
    return ready.leased_until


def test_the_lease_is_extended_and_a_mapping_is_the_result(dev, run, stop):
    def handler(task):
        first = leased_until(dev)
        while leased_until(dev) == first:
            assert not task.interrupted.wait(0.02)
        stop.set()
        return {"text": task.name}

    dev.client("worker").work("notes", handler, lease=SHORT_LEASE, stop=stop)
    assert dev.client("lead").gather(run, "file").of("draft").summary == {"text": "draft"}


def test_a_handler_hears_of_a_lost_lease(dev, run, stop):
    heard = []

    def handler(task):
        dev.client("lead").cancel_run(run)
        heard.append(task.interrupted.wait(PATIENCE) and not stop.is_set())
        stop.set()
        return {"text": "too late"}

    dev.client("worker").work("notes", handler, lease=SHORT_LEASE, stop=stop)
    assert heard == [True]


def test_a_stop_interrupts_the_handler_and_frees_its_task(dev, run, stop):
    def handler(task):
        stop.set()
        task.interrupted.wait(PATIENCE)

    dev.client("worker").work("notes", handler, stop=stop)
    assert dev.client("worker").claim_task("notes").run == run


@pytest.mark.parametrize(
    ("handler", "error"),
    [(lambda task: 1 / 0, ZeroDivisionError), (lambda task: "text", TypeError), (lambda task: {"a": 1}, remit.Refused)],
    ids=["raises", "no-mapping", "refused"],
)
def test_a_handlers_error_releases_its_task(dev, run, stop, handler, error):
    with pytest.raises(error):
        dev.client("worker").work("notes", handler, stop=stop)
    assert dev.client("worker").claim_task("notes").run == run


def test_a_failure_under_one_lease_is_one_event(dev, run):
    worker = dev.client("worker")
    first = worker.claim_task("notes")
    assert first.fail() == first.fail()
    assert draft(dev, run).try_ == 2
    worker.claim_task("notes").fail()
    assert draft(dev, run).try_ == 3


def test_slots_are_handed_out_sent_back_and_abstained_from(dev, stop):
    lead = dev.client("lead")
    run = lead.open_run("search", "s", key="s")
    seen = []

    def handler(task):
        seen.append(task.name + task.slot)
        if task.name == "plan":
            return task.hand_out("look", [{"text": "here"}, {"text": "there"}], result={})
        if task.slot == "2":
            return task.abstain()
        if seen.count("report") == 1 and task.name == "report":
            return task.send_back("look", {"text": "again"}, slot="1")
        if task.name == "report":
            stop.set()
        return {}

    dev.client("worker").work("search", handler, stop=stop)
    assert seen == ["plan", "look1", "look2", "report", "look1", "report"]
    assert lead.get_run(run).state == "DONE"


def test_an_outage_and_a_freeze_are_waited_out(dev, run, stop, monkeypatch):
    operator = dev.client("operator")
    operator.call(api.FREEZE, api.FreezeRequest(principal="worker", reason="test"))
    send = httpx.Client.send
    statuses = []

    def away_then_frozen(http, request, **options):
        if not statuses:
            statuses.append("away")
            raise httpx.ConnectError("refused")
        reply = send(http, request, **options)
        statuses.append(reply.status_code)
        if reply.status_code == 403:
            operator.call(api.THAW, api.ThawRequest(principal="worker", reason="test"))
        return reply

    monkeypatch.setattr(httpx.Client, "send", away_then_frozen)
    monkeypatch.setattr("remit._working.OUTAGE_PAUSE", 0.01)
    dev.client("worker").work("notes", lambda task: stop.set() or {}, stop=stop)
    assert statuses[:2] == ["away", 403]
    assert draft(dev, run).state == "done"


def test_what_cannot_pass_ends_the_loop(dev, stop):
    worker = dev.client("worker")
    with pytest.raises(remit.Refused, match="file"):
        worker.work("notes", print, task="file", stop=stop)
    worker.close()
    with pytest.raises(remit.Unreachable):
        worker.work("notes", print, stop=stop)


def test_an_async_handler_is_cancelled_when_its_lease_is_lost_and_the_loop_goes_on(dev, run):
    lead = dev.client("lead")
    stop = asyncio.Event()
    later = lead.open_run("notes", "later", key="later")

    async def handler(task):
        if task.run == run:
            lead.cancel_run(run)
            await asyncio.Event().wait()
        stop.set()
        return {}

    work_async(dev, handler, stop, lease=SHORT_LEASE)
    assert draft(dev, later).state == "done"


def test_an_async_loop_frees_its_task_after_an_error_or_a_stop(dev, run):
    stop = asyncio.Event()

    async def broken(task):
        raise KeyError(task.name)

    async def stopped(task):
        stop.set()
        await asyncio.Event().wait()

    with pytest.raises(KeyError):
        work_async(dev, broken, None)
    work_async(dev, stopped, stop)
    assert dev.client("worker").claim_task("notes").run == run


def test_an_idle_async_loop_stops(dev):
    stop = asyncio.Event()

    async def handler(task):
        pytest.fail("there is no task")

    async def main():
        asyncio.get_running_loop().call_later(0.05, stop.set)
        async with dev.async_client("worker") as worker:
            await worker.work("notes", handler, stop=stop)

    asyncio.run(main())


def test_a_run_can_lack_an_edge(dev):
    lead = dev.client("lead")
    run = lead.open_run("notes", "trial", key="trial", without=[("draft", "file")])
    assert lead.get_run(run).without == [api.Edge(from_task="draft", to_task="file")]
    assert lead.cancel_run(run, reason="seen") == "CANCELLED"
