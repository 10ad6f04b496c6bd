"""What the tests of remit.target share: a client of a target, and the processes that they start."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import grpc

from remit.target import messages

ROOT = Path(__file__).resolve().parents[3]
EXAMPLE = ROOT / "examples/python-target"
TOKEN = "a-token-for-tests"
# Only a test that is failing waits this long.
PATIENCE = 60


class Client:
    """Calls a target as Remit does."""

    def __init__(self, address, token=TOKEN, credentials=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if credentials is None:
            self.channel = grpc.insecure_channel(address, options)
        else:
            self.channel = grpc.secure_channel(address, credentials, options)
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def send(self, method, timeout=PATIENCE, **fields):
        call = self.channel.unary_unary(
            f"/{messages.SERVICE}/{method}",
            request_serializer=lambda request: request.SerializeToString(),
            response_deserializer=messages.message_class(f"{method}Response").FromString,
        )
        request = messages.message_class(f"{method}Request")(**({"intent_id": "in_1", "action": "act"} | fields))
        return call.future(request, timeout=timeout, metadata=self.metadata)

    def apply(self, attempt=1, payload="{}", **fields):
        return outcome(self.send("Apply", attempt=attempt, payload=payload, **fields).result())

    def fence(self, attempt=1, **fields):
        self.send("Fence", attempt=attempt, **fields).result()

    def readback(self, **fields):
        records = self.send("Readback", **fields).result().records
        return [json.loads(record, parse_float=Decimal) for record in records]


def outcome(response):
    names = response.DESCRIPTOR.fields_by_name["outcome"].enum_type.values_by_number
    return names[response.outcome].name.removeprefix("APPLY_OUTCOME_")


def remit_binary():
    binary = os.environ.get("REMIT_BINARY") or shutil.which("remit")
    assert binary, "set REMIT_BINARY, or put remit on PATH"
    return os.path.abspath(binary)


def environment(**more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("REMIT_", "CREDITS_"))}
    paths = os.pathsep.join([str(ROOT / "client/python/src"), str(EXAMPLE)])
    return inherited | {"PYTHONPATH": paths, "CREDITS_TOKEN": TOKEN} | more


def eventually(read):
    deadline = time.monotonic() + PATIENCE
    while not (value := read()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)
    return value


@contextmanager
def running(command, folder, env, ready):
    """Gives the process, and the first whole line of its output that starts with ready."""
    log = folder / f"output-{time.monotonic_ns()}"
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)

    def ready_line():
        ended = process.poll() is not None
        lines = [line for line in log.read_text().split("\n")[:-1] if line.startswith(ready)]
        assert lines or not ended, log.read_text()
        return lines and lines[0]

    try:
        yield process, eventually(ready_line)
    finally:
        process.terminate()
        try:
            process.wait(PATIENCE)
        finally:
            process.kill()


@contextmanager
def target_process(folder, program=EXAMPLE / "serve.py", address="127.0.0.1:0", **env):
    variables = environment(CREDITS_ADDRESS=address, **env)
    with running([sys.executable, program], folder, variables, "listening on ") as (process, line):
        yield process, line.split()[-1]


def books(folder):
    file = folder / "credits.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
