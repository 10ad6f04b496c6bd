"""An agent in each real framework, with a scripted model, behind one interface.

start() and resume() return the pauses. What a resume needs is kept in a folder, so another process can do it.
"""

import asyncio
import json
import os
import secrets
from pathlib import Path

import agents
import agents.testing
import pydantic
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.models.function import FunctionModel

import remit.langgraph
import remit.openai_agents
import remit.pydantic_ai

os.environ["LANGSMITH_TRACING"] = "false"
os.environ["LANGCHAIN_TRACING_V2"] = "false"
agents.set_trace_processors([])
agents.set_tracing_disabled(True)


class Script:
    """A model that calls payment_send with each of its arguments at once, and ends when it is told the results."""

    def __init__(self, *arguments):
        self.arguments = [each if isinstance(each, str) else json.dumps(each) for each in arguments]
        self.told = []

    def calls(self, results):
        self.told = results
        return [] if results else [(f"call_{secrets.token_hex(6)}", text) for text in self.arguments]

    @property
    def reports(self):
        return [json.loads(text) for text in self.told]

    @property
    def states(self):
        return [report.get("state") for report in self.reports]


class ChatModel(BaseChatModel):
    script: Script
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        results = [message for message in messages if isinstance(message, ToolMessage)]
        assert all(result.status == "success" for result in results), results
        calls = self.script.calls([result.content for result in results])
        calls = [{"id": call_id, "name": "payment_send", "args": json.loads(text)} for call_id, text in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


def langchain_model(script):
    return ChatModel(script=script)


def openai_model(script):
    def respond(request):
        results = [item["output"] for item in request.input if item.get("type") == "function_call_output"]
        calls = script.calls(results)
        items = [agents.testing.function_call("payment_send", text, call_id=call_id) for call_id, text in calls]
        return items or [agents.testing.assistant_message("ok")]

    return agents.testing.ScriptedModel([agents.testing.ModelStep.respond(respond)] * 4)


def pydantic_model(script):
    def respond(messages, info):
        parts = [part for message in messages for part in message.parts]
        results = [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")]
        calls = [pydantic_ai.ToolCallPart("payment_send", text, call_id) for call_id, text in script.calls(results)]
        return pydantic_ai.ModelResponse(calls or [pydantic_ai.TextPart("ok")])

    return FunctionModel(respond)


class Agent:
    def __init__(self, client, script, folder, job):
        self.client = client
        self.script = script
        self.folder = Path(folder)
        self.job = job


class CustomGraph(Agent):
    """A ToolNode that turns every error into a message, in a sync run. The job is the thread."""

    def graph(self, saver):
        model = langchain_model(self.script)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(remit.langgraph.tools(self.client), handle_tool_errors=True))
        graph.add_edge(START, "model")
        graph.add_conditional_edges("model", tools_condition)
        graph.add_edge("tools", "model")
        return graph.compile(checkpointer=saver)

    def run(self, request):
        config = {"configurable": {"thread_id": self.job}}
        with SqliteSaver.from_conn_string(str(self.folder / "checkpoints")) as saver:
            return remit.langgraph.pauses(self.graph(saver).invoke(request, config, durability="sync"))

    def start(self):
        return self.run({"messages": [("user", "Pay.")]})

    def resume(self):
        return self.run(None)


class CreateAgent(CustomGraph):
    """LangChain's create_agent, in an async run."""

    def run(self, request):
        return asyncio.run(self.run_async(request))

    async def run_async(self, request):
        config = {"configurable": {"thread_id": self.job}}
        tools = await remit.langgraph.async_tools(self.client)
        async with AsyncSqliteSaver.from_conn_string(str(self.folder / "checkpoints")) as saver:
            agent = create_agent(langchain_model(self.script), tools, checkpointer=saver)
            return remit.langgraph.pauses(await agent.ainvoke(request, config, durability="sync"))


class OpenAIAgents(Agent):
    def start(self):
        return asyncio.run(self.run(None))

    def resume(self):
        return asyncio.run(self.run(remit.openai_agents.resume))

    def refuse(self):
        def reject_all(state):
            for item in state.get_interruptions():
                state.reject(item)
            return state

        return asyncio.run(self.run(reject_all))

    async def run(self, decide):
        tools = await remit.openai_agents.async_tools(self.client, job=lambda run: run.context["job"])
        agent = agents.Agent(name="payer", model=openai_model(self.script), tools=tools)
        stored = self.folder / "state.json"
        if decide:
            state = await agents.RunState.from_string(agent, stored.read_text())
            result = await agents.Runner.run(agent, decide(state))
        else:
            result = await agents.Runner.run(agent, "Pay.", context={"job": self.job})
        stored.write_text(result.to_state().to_string())
        return await remit.openai_agents.pauses(result)


class PydanticAI(Agent):
    STORED = pydantic.TypeAdapter(tuple[list[pydantic_ai.ModelMessage], pydantic_ai.DeferredToolRequests | str])

    def start(self):
        return self.run(user_prompt="Pay.")

    def resume(self):
        history, output = self.STORED.validate_json((self.folder / "state.json").read_bytes())
        return self.run(message_history=history, deferred_tool_results=remit.pydantic_ai.resume(output))

    def refuse(self):
        history, output = self.STORED.validate_json((self.folder / "state.json").read_bytes())
        denials = output.build_results(approvals={call.tool_call_id: False for call in output.approvals})
        return self.run(message_history=history, deferred_tool_results=denials)

    def run(self, **request):
        agent = pydantic_ai.Agent(
            pydantic_model(self.script),
            toolsets=[remit.pydantic_ai.tools(self.client, job=lambda run: run.deps)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            tool_timeout=1e-6,  # It must not apply to Remit's tools.
        )
        result = agent.run_sync(deps=self.job, **request)
        (self.folder / "state.json").write_bytes(self.STORED.dump_json((result.all_messages(), result.output)))
        return remit.pydantic_ai.pauses(result.output)


LANGGRAPH = [CustomGraph, CreateAgent]
WITH_REFUSAL = [OpenAIAgents, PydanticAI]
ALL = LANGGRAPH + WITH_REFUSAL
