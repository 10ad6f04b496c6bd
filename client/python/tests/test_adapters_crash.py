"""Agents in processes of their own are killed and started again, and the bank's books are counted."""

import json
import multiprocessing.forkserver
import os
import signal
import sys
import threading

import adapters_agents
import pytest
from adapters_agents import Script
from adapters_support import LARGE, approve, fresh, paid, payment, server

import remit

PROCESSES = multiprocessing.get_context("forkserver")


@pytest.fixture(scope="module", autouse=True)
def fork_server():
    """Children are forked from a clean process that has loaded this module and the frameworks, which takes seconds."""
    PROCESSES.set_forkserver_preload([__name__, "langchain_core.tracers.context"])
    with pytest.MonkeyPatch.context() as patch:
        # That process does not get sys.path, and passes over a module that it cannot find.
        patch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
        multiprocessing.forkserver.ensure_running()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class DiesAfterEffect(remit.Client):
    def call_tool(self, *args, **kwargs):
        report = super().call_tool(*args, **kwargs)
        if report.intent.state == remit.State.SUCCEEDED:
            die()
        return report


class DiesWaiting(remit.Client):
    """Its agent is killed while it waits for approvers."""


class KeyedByCallId(remit.Client):
    """The mistake that the adapters are there to avoid."""

    def call_tool(self, tool, arguments, *, job, call_id, hold):
        return super().call_tool(tool, arguments, job=call_id, call_id=call_id, hold=hold)


class KeyedByCallIdAndDies(DiesAfterEffect, KeyedByCallId):
    pass


def live(framework, step, client_class, url, token, params, folder, job):
    script = Script(params)
    with client_class(url, token=token) as client:
        agent = framework(client, script, folder, job)
        pauses = getattr(agent, step)()
        (agent.folder / "seen.json").write_text(json.dumps({"pauses": pauses, "reports": script.reports}))
        if client_class is DiesWaiting:
            threading.Timer(0.05, die).start()
        remit.langgraph.wait(client, pauses)


class Lives:
    """The processes that work on one job, one after another."""

    def __init__(self, framework, folder):
        self.framework = framework
        self.folder = folder
        self.job = fresh()

    def run(self, step, params, client_class=remit.Client):
        login = (client_class, server().url, server().tokens["payer"])
        child = PROCESSES.Process(target=live, args=(self.framework, step, *login, params, self.folder, self.job))
        child.start()
        child.join(120)
        child.kill()
        return child.exitcode

    def lose_state(self):
        self.folder /= "anew"
        self.folder.mkdir()

    def seen(self):
        return json.loads((self.folder / "seen.json").read_text())


def reordered(params):
    return dict(reversed(params.items()))


def payments_after_a_new_plan(lives, first_client, second_client):
    params = payment()
    assert lives.run("start", params, first_client) == -signal.SIGKILL
    assert paid(params) == 1
    lives.lose_state()
    assert lives.run("start", reordered(params), second_client) == 0
    return paid(params)


@pytest.mark.parametrize("framework", adapters_agents.ALL)
def test_killed_after_the_effect_and_planned_again(framework, tmp_path):
    lives = Lives(framework, tmp_path)
    assert payments_after_a_new_plan(lives, DiesAfterEffect, remit.Client) == 1
    [report] = lives.seen()["reports"]
    assert report["state"] == "SUCCEEDED"
    assert "started nothing new" in report["next"]


@pytest.mark.parametrize("framework", adapters_agents.ALL)
def test_a_key_from_the_call_id_would_pay_twice(framework, tmp_path):
    assert payments_after_a_new_plan(Lives(framework, tmp_path), KeyedByCallIdAndDies, KeyedByCallId) == 2


@pytest.mark.parametrize("framework", adapters_agents.LANGGRAPH)
def test_killed_after_the_effect_and_resumed_from_a_checkpoint(framework, tmp_path):
    lives = Lives(framework, tmp_path)
    params = payment()
    assert lives.run("start", params, DiesAfterEffect) == -signal.SIGKILL
    assert lives.run("resume", params) == 0
    assert "started nothing new" in lives.seen()["reports"][0]["next"]
    assert paid(params) == 1


@pytest.mark.parametrize("framework", adapters_agents.ALL)
def test_killed_while_waiting_and_again_after_the_effect(framework, tmp_path):
    lives = Lives(framework, tmp_path)
    params = payment(LARGE)
    assert lives.run("start", params, DiesWaiting) == -signal.SIGKILL
    [pause] = lives.seen()["pauses"]
    approve(pause["intent_id"])
    assert paid(params) == 0
    assert lives.run("resume", params, DiesAfterEffect) == -signal.SIGKILL
    assert lives.run("resume", params) == 0
    [report] = lives.seen()["reports"]
    assert report["intent_id"] == pause["intent_id"]
    assert report["state"] == "SUCCEEDED"
    assert paid(params) == 1
