"""examples/desk, with its own programs and the console's own form."""

import html
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

from remit.testing import DevServer

REPOSITORY = Path(__file__).parents[3]
DESK = REPOSITORY / "examples/desk"
PATIENCE = 60


def start(cleanup, dev, principal, program, *args):
    env = {
        **os.environ,
        "PYTHONPATH": str(REPOSITORY / "client/python/src"),
        "REMIT_URL": dev.url,
        "REMIT_TOKEN": dev.tokens[principal],
    }
    process = cleanup.enter_context(subprocess.Popen([sys.executable, DESK / program, *args], env=env))
    cleanup.callback(process.kill)
    return process


def answer_in_the_console(dev, run, justified):
    with httpx.Client(base_url=dev.url, follow_redirects=True, trust_env=False) as browser:
        inbox = browser.post("/signin", data={"token": dev.tokens["reviewer"]})
        [link] = set(re.findall(rf'href="(/runs/{run}/tasks/check[^"]*)"', inbox.text))
        page = browser.get(html.unescape(link)).text
        assert "arrived broken" in page
        action, form = re.search(r'(?s)id="decision".*?<form method="post" action="([^"]*)"(.*?)</form>', page).groups()
        hidden = re.findall(r'<input type="hidden" name="([^"]*)" value="([^"]*)"', form)
        [choice] = re.findall(rf'<input type="radio" name="([^"]*)" value="{justified}"', form)
        fields = {name: html.unescape(value) for name, value in hidden} | {choice: justified, "do": "result"}
        assert "Your result is recorded" in browser.post(html.unescape(action), data=fields).text


def ending(client, run):
    give_up = time.monotonic() + PATIENCE
    while (state := client.get_run(run).state) == "OPEN" and time.monotonic() < give_up:
        time.sleep(0.05)
    return state


def test_the_desk_pays_once_and_only_what_a_person_agreed_to():
    with DevServer(DESK / "bundle", args=["--bank", "127.0.0.1:0"]) as dev, ExitStack() as cleanup:
        workers = [start(cleanup, dev, role, "workers.py", role) for role in ["clerk", "payer"]]
        clerk = dev.client("clerk")
        refused = clerk.open_run("refunds", "order-6", key="6")
        agreed = clerk.open_run("refunds", "order-7", key="7")
        models = [start(cleanup, dev, "reader", "model.py") for _ in [refused, agreed]]
        assert [model.wait(PATIENCE) for model in models] == [0, 0]

        answer_in_the_console(dev, refused, "false")
        assert ending(clerk, refused) == "FAILED"
        answer_in_the_console(dev, agreed, "true")
        assert ending(clerk, agreed) == "DONE"

        [payment] = httpx.get(f"{dev.bank_url}/payments", trust_env=False).json()["payments"]
        assert (payment["to"], payment["cents"]) == ("acme", 4200)
        reply = clerk.artefact(clerk.get_run(agreed).tasks[-1].handle)
        assert payment["reference"] in reply.summary["text"]
        for worker in workers:
            worker.terminate()
        assert [worker.wait(PATIENCE) for worker in workers] == [0, 0]
