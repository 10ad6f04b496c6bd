"""The example behind the real Remit. Effects are counted in the shop's own books."""

import json
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import grpc
import pytest
from target_support import (
    EXAMPLE,
    PATIENCE,
    ROOT,
    Client,
    books,
    environment,
    eventually,
    remit_binary,
    running,
    target_process,
)

from remit.target import create_journal

FAULTY = Path(__file__).with_name("target_faulty.py")


@pytest.fixture
def folder(tmp_path):
    create_journal(tmp_path / "credits.journal")
    return tmp_path


def run(*command, folder, **env):
    return subprocess.run(
        command, cwd=folder, env=environment(**env), capture_output=True, text=True, timeout=PATIENCE, check=False
    )


@contextmanager
def dev(folder, bundle, address):
    """Gives a function that runs a command of remit against a new dev server."""
    # As root, Postgres runs as another user, who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as data:
        ports = ["--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"]
        command = [remit_binary(), "dev", bundle, "--json", "--data", data, *ports]
        with running(command, folder, environment(CREDITS_ADDRESS=address), "{") as (_, line):
            server = json.loads(line)["grpc"]
            yield lambda *words: run(remit_binary(), *words, folder=folder, REMIT_ADDR=server, REMIT_DATA=data)


def readme_command(beginning):
    lines = (EXAMPLE / "README.md").read_text().splitlines()
    (line,) = [line for line in lines if line.startswith(beginning)]
    return shlex.split(line)[1:]


def test_the_readme_of_the_example(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("credits.j*", ".*"))
    assert run(sys.executable, *readme_command("python -m remit.target"), folder=tmp_path).returncode == 0
    with target_process(tmp_path, "serve.py") as (_, address):
        drill = run(remit_binary(), *readme_command("remit drill"), folder=tmp_path, CREDITS_ADDRESS=address)
        assert drill.returncode == 0, drill.stdout + drill.stderr
        assert re.findall(r"(?m)^(\S+) +held  ", drill.stdout) == ["lost-reply", "lost-request", "fence", "fence-race"]
        drilled = len(books(tmp_path))
        assert drilled in (3, 4)  # The last trial's fence may win its race.
        assert len({credit["reference"] for credit in books(tmp_path)}) == drilled

        with dev(tmp_path, "bundle", address) as remit:
            for _ in range(2):
                assert "SUCCEEDED" in remit(*readme_command("remit execute")).stdout
            assert [credit["cents"] for credit in books(tmp_path)[drilled:]] == [500]

            # The policy reads the balance as a fact.
            over = ["ticket=T-2", "customer=c-1", "cents:=19999"]
            assert "DENIED" in remit("execute", "credit.give", *over, "--key", "T-2", "--as", "support").stdout

            by_hand = "import shop\nfor n in range(120): shop.give_credit(str(n), 'c-2', 1)"
            assert run(sys.executable, "-c", by_hand, folder=tmp_path).returncode == 0
            report = remit(*readme_command("remit reconcile")).stdout
            assert re.search(rf"credit\.give +\S+ +{drilled + 121} +1 ", report), report
            assert report.count("went around Remit") == drilled + 120, report


def test_the_guide_shows_the_code_of_the_example():
    program = (EXAMPLE / "serve.py").read_text()
    guide = (ROOT / "docs/guides/python-targets.md").read_text()
    for block in re.findall(r"(?s)```python\n(.*?)```", guide):
        for paragraph in re.split(r"\n\n+", block.strip()):
            assert paragraph in program


def test_a_drill_holds_when_the_fence_meets_a_running_function(folder):
    with target_process(folder, FAULTY) as (_, address):
        words = ["drill", EXAMPLE / "bundle", "credit.give", "ticket={trial}", "customer=slow", "cents:=1"]
        flags = ["--only", "fence-race", "--watch", "100ms", "--yes"]
        drill = run(remit_binary(), *words, *flags, folder=folder, CREDITS_ADDRESS=address)
    assert drill.returncode == 0, drill.stdout + drill.stderr
    assert len(books(folder)) <= 1


def execute(remit, customer, wait):
    params = [f"ticket={customer}", f"customer={customer}", "cents:=5"]
    done = remit("execute", "credit.give", *params, "--key", customer, "--as", "support", "--wait", wait)
    return re.search(r"Intent +(\S+)\nState +(\w+)", done.stdout).groups()


def await_state(remit, customer, state):
    eventually(lambda: execute(remit, customer, "100ms")[1] == state)


def test_remit_gets_no_second_effect_and_no_false_answer_from_a_killed_target(folder):
    shutil.copytree(EXAMPLE / "bundle", folder / "bundle")
    bundle = folder / "bundle/remit.yaml"
    bundle.write_text(bundle.read_text().replace("{fence: true}", "{fence: true, give_up: 6s}"))
    with target_process(folder, FAULTY) as (first, address), dev(folder, "bundle", address) as remit:
        execute(remit, "killed-before", "100ms")
        assert first.wait(PATIENCE) == -signal.SIGKILL

        with target_process(folder, FAULTY, address) as (second, _):
            eventually(lambda: remit_reaches_the_target(remit))
            execute(remit, "killed-after", "100ms")
            assert second.wait(PATIENCE) == -signal.SIGKILL

        with target_process(folder, FAULTY, address):
            await_state(remit, "killed-after", "ESCALATED")

        with target_process(folder, FAULTY, address, LOOKUP="yes"):
            await_state(remit, "killed-after", "SUCCEEDED")
            # The lookup finds nothing for the other, which proves nothing. A person decides.
            await_state(remit, "killed-before", "ESCALATED")
            intent, _ = execute(remit, "killed-before", "100ms")
            verdict = ["--outcome", "not-applied", "--attempts", "1", "--note", "not in the books"]
            assert "FAILED" in remit("resolve", intent, *verdict, "--as", "lead").stdout
    assert [credit["customer"] for credit in books(folder)] == ["killed-after"]


def remit_reaches_the_target(remit):
    # The policy denies this amount, but only once it has read the balance from the target.
    params = ["ticket=probe", "customer=probe", "cents:=20001"]
    key = secrets.token_hex(8)
    return "POLICY_NOT_ALLOWED" in remit("execute", "credit.give", *params, "--key", key, "--as", "support").stdout


def test_remit_learns_that_work_in_progress_has_failed(folder):
    shutil.copytree(EXAMPLE / "bundle", folder / "bundle")
    bundle = folder / "bundle/remit.yaml"
    guide = (ROOT / "docs/guides/python-targets.md").read_text()
    (keys,) = [block for block in re.findall(r"(?s)```yaml\n(.*?)```", guide) if "with_status" in block]
    indented = "".join(f"    {line}\n" for line in keys.splitlines())
    bundle.write_text(re.sub(r"    readback:\n(      .*\n)+", lambda _: indented, bundle.read_text()))
    with target_process(folder, FAULTY, LOOKUP="yes") as (_, address), dev(folder, "bundle", address) as remit:
        await_state(remit, "declined", "FAILED")
        await_state(remit, "c-1", "SUCCEEDED")
    assert [credit["customer"] for credit in books(folder)] == ["c-1"]


def test_sigterm_lets_a_running_function_finish(folder):
    call = {"action": "credit.give", "attempt": 1, "payload": '{"ticket":"t","customer":"held","cents":5}'}
    with target_process(folder, FAULTY) as (process, address):
        client = Client(address)
        reply = client.send("Apply", **call)
        eventually((folder / "entered").exists)
        process.terminate()
        eventually(lambda: client.send("Fence", intent_id="in_other", attempt=1).exception())
        (folder / "released").touch()
        assert reply.code() == grpc.StatusCode.OK
        assert process.wait(PATIENCE) == 0
    assert len(books(folder)) == 1


def test_a_fence_outlives_sigkill_and_a_second_process_is_kept_out(folder):
    call = {"action": "credit.give", "payload": '{"ticket":"t","customer":"c","cents":5}'}
    with target_process(folder) as (process, address):
        Client(address).fence(2, action="credit.give")
        second = run(sys.executable, EXAMPLE / "serve.py", folder=folder, CREDITS_ADDRESS="127.0.0.1:0")
        assert "cannot lock" in second.stderr
        process.kill()
    with target_process(folder) as (_, address):
        assert Client(address).apply(2, **call) == "RETRY"
        assert books(folder) == []
        assert Client(address).apply(3, **call) == "SUCCEEDED"
    assert len(books(folder)) == 1
