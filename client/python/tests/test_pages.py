"""The fragments of Python in the manual. Its whole programs are run with its commands."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import remit
from remit.testing import DevServer

REPOSITORY = Path(__file__).parents[3]


def block(page, containing):
    [found] = [
        text for text in re.findall(r"(?ms)^```\w+\n(.*?)^```", (REPOSITORY / page).read_text()) if containing in text
    ]
    return found


@pytest.mark.parametrize("page", ["README.md", "client/python/README.md"])
def test_the_first_example_pays(page):
    with DevServer() as dev:
        params = {"invoice": "1042", "from": "ops", "to": "acme", "cents": 4200}
        names = {"remit": remit, "url": dev.url, "token": dev.tokens["payer"], "params": params}
        exec(block(page, "remit.Client"), names)
    assert names["intent"].state == "SUCCEEDED"


def test_the_run_pays_on_its_evidence(tmp_path, remit_binary):
    subprocess.run([remit_binary, "init", tmp_path], check=True, capture_output=True)
    (tmp_path / "team.yaml").write_text(block("docs/guides/working-in-a-run.md", "topologies:"))
    starter = tmp_path / "remit.yaml"
    starter.write_text(starter.read_text().replace("http://127.0.0.1:9090", "${BANK_URL}"))
    with DevServer(tmp_path, args=["--bank", "127.0.0.1:0"]) as dev:
        names = {"clerk": dev.client("clerk"), "payer": dev.client("payer")}
        exec(block("docs/guides/python.md", "clerk.open_run"), names)
        assert names["payer"].get_run(names["run"]).state == "DONE"


def test_the_worker_reads_a_total(tmp_path, remit_binary):
    subprocess.run([remit_binary, "init", tmp_path], check=True, capture_output=True)
    (tmp_path / "team.yaml").write_text(block("docs/guides/claiming-tasks.md", "topologies:"))
    starter = tmp_path / "remit.yaml"
    starter.write_text(starter.read_text().replace("http://127.0.0.1:9090", "${BANK_URL}"))
    with DevServer(tmp_path, args=["--bank", "127.0.0.1:0"]) as dev, ThreadPoolExecutor() as pool:
        stop = threading.Event()
        names = {"remit": remit, "reader": dev.client("reader-a"), "totals": {"1042": 4200}, "stop": stop}
        dev.client("clerk").open_run("invoices", "1042", key="1042")
        working = pool.submit(exec, block("docs/guides/python.md", "def read_total"), names)
        task = dev.client("payer").claim_task("invoices", wait=30)
        stop.set()
        working.result()
    assert task.inputs.of("amount").summary == {"cents": 4200}
