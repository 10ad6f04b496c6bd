"""The examples in the guides to tools, run as they are written."""

import ast
import asyncio
import inspect
import re
from pathlib import Path

import pytest
from adapters_agents import Script, langchain_model, openai_model, pydantic_model
from adapters_support import LARGE, approve, client_of, paid, payment

import remit
from remit import _adapters

GUIDES = Path(__file__).parents[3] / "docs" / "guides"


@pytest.fixture
def approved_while_waiting(monkeypatch):
    look = _adapters._look

    def approve_and_look(settings, decision):
        approve(decision.intent_id)
        return look(settings, decision)

    monkeypatch.setattr(_adapters, "_look", approve_and_look)


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", (GUIDES / page).read_text(), re.DOTALL | re.MULTILINE)


def run(example, names):
    outcome = eval(compile(example, "<example>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)


@pytest.mark.parametrize(
    ("example", "model"),
    list(zip(examples("python-frameworks.md"), [langchain_model, openai_model, pydantic_model], strict=True)),
    ids=["langgraph", "openai-agents", "pydantic-ai"],
)
@pytest.mark.usefixtures("approved_while_waiting")
def test_a_frameworks_example_pauses_and_pays(example, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = payment(LARGE)
    script = Script(params)
    run(example, {"client": client_of("payer"), "model": model(script)})
    assert script.states == ["SUCCEEDED"]
    assert paid(params) == 1


def test_the_loop_pays_a_rewording_twice_until_it_has_a_key_function():
    names = {"remit": remit, "client": client_of("payer")}
    for example, payments in zip(examples("agent-tools.md"), [2, 1], strict=True):
        run(example, names)
        params = payment()
        for payee in ("acme", "acme", "ACME"):
            names["answer"]("payment_send", {**params, "to": payee}, "call_1")
        assert paid(params) == payments
