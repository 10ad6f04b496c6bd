"""What each adapter tells the model and the app, in the real frameworks."""

import asyncio
import json
import threading
from decimal import Decimal

import adapters_agents
import agents
import pydantic_ai
import pytest
from adapters_agents import OpenAIAgents, PydanticAI, Script, langchain_model, openai_model, pydantic_model
from adapters_support import LARGE, approve, client_of, fresh, losing_replies, paid, payment, reject, server
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

import remit.langgraph
import remit.openai_agents
import remit.pydantic_ai
from remit import api

PAY = {"messages": [("user", "Pay.")]}
each_framework = pytest.mark.parametrize("framework", adapters_agents.ALL)


@pytest.fixture
def make(framework, tmp_path):
    def make(*arguments, client=None, job=None):
        folder = tmp_path / fresh()
        folder.mkdir()
        return framework(client or client_of("payer"), Script(*arguments), folder, fresh() if job is None else job)

    return make


@each_framework
def test_params_may_have_any_name_and_be_left_out(make):
    params = payment(config="a", self="b", runtime="c", run_manager="d", callbacks="e", ctx="f")
    agent = make({**params, "rate": None, "remit_again": None})
    assert agent.start() == []
    assert agent.client.get(agent.script.reports[0]["intent_id"]).params == params


@each_framework
def test_a_pause_names_its_intent_and_can_be_waited_for(make):
    params = payment(LARGE)
    agent = make(params)
    [pause] = agent.start()
    intent = agent.client.get(pause["intent_id"])
    assert pause["summary"] == intent.summary != ""
    assert pause["url"] == intent.url != ""
    with pytest.raises(remit.Waiting):
        remit.langgraph.wait(agent.client, [pause], timeout=0)
    with pytest.raises(remit.Waiting):
        asyncio.run(remit.langgraph.async_wait(agent.client, [pause], timeout=0))
    reject(intent.id)
    remit.langgraph.wait(agent.client, [pause])
    assert agent.resume() == []
    assert agent.script.states == ["REJECTED"]
    assert paid(params) == 0


@each_framework
def test_parallel_calls_each_happen_once(make):
    small = payment()
    calls = [small, small, payment(LARGE), payment(LARGE), payment(to="blocked")]
    agent = make(*calls)
    pauses = agent.start()
    while pauses:
        for pause in pauses:
            approve(pause["intent_id"])
        pauses = agent.resume()
    assert sorted(agent.script.states) == ["DENIED"] + ["SUCCEEDED"] * 4
    assert [paid(params) for params in calls] == [1, 1, 1, 1, 0]


@each_framework
def test_resuming_gives_no_authority(make, framework):
    params = payment(LARGE)
    agent = make(params)
    pauses = agent.start()
    if framework is OpenAIAgents:  # A tool that has begun cannot pause.
        assert agent.resume() == []
        assert agent.script.states == ["AWAITING_APPROVAL"]
    else:
        assert agent.resume() == pauses
    assert paid(params) == 0


@each_framework
def test_a_paused_call_can_be_cancelled(make):
    params = payment(LARGE)
    agent = make(params)
    [pause] = agent.start()
    approve(pause["intent_id"])
    agent.client.cancel(pause["intent_id"])
    assert agent.resume() == []
    assert agent.script.states == ["CANCELLED"]
    assert paid(params) == 0


@pytest.mark.parametrize("framework", adapters_agents.WITH_REFUSAL)
def test_a_call_that_the_app_refused_is_not_sent_when_approvers_agree(make):
    params = payment(LARGE)
    agent = make(params)
    [pause] = agent.start()
    assert agent.refuse() == []
    intent = approve(pause["intent_id"])
    assert intent.state == remit.State.APPROVED
    assert intent.executor == ""
    assert paid(params) == 0


@each_framework
def test_a_call_that_will_be_sent_or_was_is_never_offered_for_refusal(make):
    client = client_of("payer")
    params = payment(LARGE)
    job = fresh()
    [tool] = client.tools(actions=["payment.send"])
    intent = client.call_tool(tool, params, job=job, call_id="earlier").intent
    agent = make(params, job=job)
    assert agent.start() == []
    assert agent.script.states == ["AWAITING_APPROVAL"]
    approve(intent.id)
    client.wait(intent.id)
    agent = make(params, job=job)
    assert agent.start() == []
    assert agent.script.states == ["SUCCEEDED"]
    assert paid(params) == 1


@each_framework
@pytest.mark.parametrize(("method", "payments"), [(api.PROPOSE, 0), (api.EXECUTE, 1)])
def test_a_lost_reply_reaches_the_model_as_an_unknown_outcome(make, method, payments):
    params = payment()
    with losing_replies(method) as client:
        agent = make(params, client=client)
        assert agent.start() == []
    assert agent.script.states == ["UNKNOWN"]
    assert paid(params) == payments


@pytest.mark.parametrize("framework", [OpenAIAgents])
def test_a_call_that_missed_its_pause_stays_held(make):
    with losing_replies(api.PROPOSE, times=1) as client:
        agent = make(payment(LARGE), client=client)
        assert agent.start() == []
    assert agent.script.states == ["AWAITING_APPROVAL"]
    assert approve(agent.script.reports[0]["intent_id"]).executor == ""


@pytest.mark.parametrize("framework", [OpenAIAgents])
def test_arguments_that_are_not_json_pause_for_nobody(make):
    agent = make("{")
    pauses = agent.start()
    remit.openai_agents.wait(agent.client, pauses)
    assert agent.resume() == []
    assert "is not JSON" in agent.script.told[0]


@each_framework
@pytest.mark.parametrize("calls", [1, 2])
def test_a_run_without_a_job_ends_and_the_model_is_told_nothing(make, calls):
    params = payment()
    agent = make(*[params] * calls, job=" ")
    with pytest.raises(Exception, match="job must name the work"):
        agent.start()
    assert agent.script.told == []
    assert paid(params) == 0


@each_framework
def test_no_digit_is_lost(make, framework):
    params = payment(rate=0.1234567890123456)
    agent = make(params)
    agent.start()
    if framework in adapters_agents.LANGGRAPH:  # It has only the parsed arguments.
        assert "may have been rounded" in agent.script.told[0]
        return
    assert agent.client.get(agent.script.reports[0]["intent_id"]).params["rate"] == Decimal("0.1234567890123456")
    too_long = payment(rate=0.5)
    agent = make(json.dumps(too_long).replace("0.5", "0.50000000000000000001"))
    agent.start()
    assert "would be rounded" in agent.script.told[0]
    assert paid(too_long) == 0


async def run_langgraph(client, script):
    tools = await remit.langgraph.async_tools(client, job=fresh())
    await create_agent(langchain_model(script), tools).ainvoke(PAY)


async def run_openai_agents(client, script):
    tools = await remit.openai_agents.async_tools(client, job=fresh())
    await agents.Runner.run(agents.Agent(name="payer", model=openai_model(script), tools=tools), "Pay.")


async def run_pydantic_ai(client, script):
    toolset = await remit.pydantic_ai.async_tools(client, job=fresh())
    await pydantic_ai.Agent(pydantic_model(script), toolsets=[toolset]).run("Pay.")


each_async_run = pytest.mark.parametrize("run", [run_langgraph, run_openai_agents, run_pydantic_ai])


@each_async_run
def test_an_async_client(run):
    async def main():
        async with server().async_client("payer") as client:
            await run(client, script)

    script = Script(payment())
    asyncio.run(main())
    assert script.states == ["SUCCEEDED"]


@each_async_run
def test_a_blocking_client_stays_off_the_event_loop(run):
    class OffTheLoop(remit.Client):
        def __getattribute__(self, name):
            if name == "_pools":
                threads.add(threading.current_thread())
            return super().__getattribute__(name)

    threads = set()
    with OffTheLoop(server().url, token=server().tokens["payer"]) as client:
        asyncio.run(run(client, Script(payment())))
        assert threads
        assert threading.current_thread() not in threads


@each_async_run
@pytest.mark.parametrize("error", [asyncio.CancelledError, RuntimeError])
def test_an_error_after_the_effect_never_reaches_the_model(run, error):
    class Breaks(remit.AsyncClient):
        async def call_tool(self, *args, **kwargs):
            await super().call_tool(*args, **kwargs)
            raise error

    async def main():
        async with Breaks(server().url, token=server().tokens["payer"]) as client:
            await run(client, script)

    params = payment()
    script = Script(params)
    with pytest.raises((Exception, asyncio.CancelledError)):
        asyncio.run(main())
    assert script.told == []
    assert paid(params) == 1


@pytest.mark.parametrize("asynchronous", [False, True])
def test_langchains_retries_do_not_hide_a_missing_thread(asynchronous):
    script = Script(payment(), payment())
    tools = remit.langgraph.tools(client_of("payer"))
    agent = create_agent(langchain_model(script), tools, middleware=[ToolRetryMiddleware(initial_delay=0)])
    with pytest.raises(remit.langgraph.Halted, match="no thread_id"):
        asyncio.run(agent.ainvoke(PAY)) if asynchronous else agent.invoke(PAY)
    assert script.told == []


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_langchain_callback_that_raises_after_the_effect_halts_the_run(asynchronous):
    class Audit(BaseCallbackHandler):
        raise_error = True

        def on_tool_end(self, *args, **kwargs):
            raise RuntimeError("the audit log is down")

    params = payment()
    script = Script(params)
    tools = remit.langgraph.tools(client_of("payer"), job=fresh())
    agent = create_agent(langchain_model(script), tools, middleware=[ToolRetryMiddleware(initial_delay=0)])
    config = {"callbacks": [Audit()]}
    with pytest.raises(remit.langgraph.Halted, match="audit log"):
        asyncio.run(agent.ainvoke(PAY, config)) if asynchronous else agent.invoke(PAY, config)
    assert script.told == []
    assert paid(params) == 1


def test_a_langgraph_tool_that_cannot_pause_reports_that_it_waits():
    [tool] = remit.langgraph.tools(client_of("payer"), job=fresh(), actions=["payment.send"])
    assert json.loads(tool.invoke(payment(LARGE)))["state"] == "AWAITING_APPROVAL"
    script = Script(payment(LARGE))
    assert remit.langgraph.pauses(create_agent(langchain_model(script), [tool]).invoke(PAY)) == []
    assert script.states == ["AWAITING_APPROVAL"]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("subgraphs", [False, True])
def test_a_pause_is_found_in_a_langgraph_stream_or_the_chunk_is_refused(version, subgraphs):
    def pauses_in(mode):
        config = {"configurable": {"thread_id": fresh()}}
        chunks = list(agent.stream(PAY, config, stream_mode=mode, version=version, subgraphs=subgraphs))
        return [pause for chunk in chunks for pause in remit.langgraph.pauses(chunk)]

    tools = remit.langgraph.tools(client_of("payer"))
    agent = create_agent(langchain_model(Script(payment(LARGE))), tools, checkpointer=InMemorySaver())
    for mode in ("values", "updates", ["messages", "updates"]):
        assert len(pauses_in(mode)) == 1
    for mode in ("tasks", "checkpoints", "debug"):
        with pytest.raises(TypeError, match="cannot read"):
            pauses_in(mode)


def test_the_value_of_a_langgraph_resume_decides_nothing():
    params = payment(LARGE)
    tools = remit.langgraph.tools(client_of("payer"))
    agent = create_agent(langchain_model(Script(params)), tools, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": fresh()}}
    [pause] = remit.langgraph.pauses(agent.invoke(PAY, config, version="v2"))
    for _ in range(2):
        assert remit.langgraph.pauses(agent.invoke(Command(resume="approved"), config)) == [pause]
    assert remit.langgraph.pauses(agent.get_state(config)) == [pause]
    approve(pause["intent_id"])
    assert remit.langgraph.pauses(agent.invoke(Command(resume="go"), config)) == []
    assert paid(params) == 1


def test_a_langgraph_read_is_found_again_after_its_pause():
    graph = StateGraph(MessagesState).add_node("tools", ToolNode(remit.langgraph.tools(client_of("payer"))))
    graph = graph.add_edge(START, "tools").compile(checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": fresh()}}
    call = {"id": "call_1", "name": "account_read", "args": {"account": fresh(), "cents": LARGE}}
    [pause] = remit.langgraph.pauses(graph.invoke({"messages": [AIMessage("", tool_calls=[call])]}, config))
    assert pause["call_id"] == "call_1"
    approve(pause["intent_id"])
    assert json.loads(graph.invoke(None, config)["messages"][-1].content)["result"]["spent"] == 0


def test_openai_agents_runs_sync_with_optional_params_left_optional():
    [tool] = remit.openai_agents.tools(client_of("payer"), job=fresh(), actions=["payment.send"])
    assert tool.params_json_schema["required"] == ["invoice", "from", "to", "cents"]
    script = Script(payment())
    agents.Runner.run_sync(agents.Agent(name="payer", model=openai_model(script), tools=[tool]), "Pay.")
    assert script.states == ["SUCCEEDED"]


@pytest.mark.parametrize("framework", [PydanticAI])
def test_pydantic_ai_refuses_a_repeated_key(make):
    params = payment()
    agent = make(json.dumps(params).replace("{", '{"cents": 1, '))
    agent.start()
    assert "given twice" in agent.script.told[0]
    assert paid(params) == 0
