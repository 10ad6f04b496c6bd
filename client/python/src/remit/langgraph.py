"""Remit's actions as tools for LangGraph's ToolNode and LangChain's create_agent.

    agent = create_agent(model, remit.langgraph.tools(client, purpose="invoices"), checkpointer=saver)
    result = agent.invoke(request, config)
    while pauses := remit.langgraph.pauses(result):
        remit.langgraph.wait(client, pauses)
        result = agent.invoke(None, config)

A call that needs approval interrupts the graph. On a resume the tool runs again and asks Remit, so the value
of a resume decides nothing.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Unpack, cast

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import GraphOutput, Interrupt, StateSnapshot, interrupt

from remit._adapters import EitherClient, Job, Options, Pause, async_wait, job_in, pause_for, wait
from remit._async_client import AsyncClient
from remit._client import Client
from remit._reports import Report
from remit._tools import Tool

__all__ = ["Halted", "Pause", "async_tools", "async_wait", "pauses", "tools", "wait"]

# An interrupt's value has the Pause under this key, which tells it from the graph's other interrupts.
_MARK = "remit"


class Halted(GraphBubbleUp):
    """A tool could not give a report, as when the run has no job. Its cause says why.

    It ends the run. Handlers of tool errors would tell the model to try again, and they let only this kind pass.
    """


def tools(client: Client, *, job: Job[RunnableConfig] | None = None, **options: Unpack[Options]) -> list[BaseTool]:
    """Make tools for sync and async runs, with the options of Client.tools. The default job is the thread_id."""
    return [_RemitTool(client, tool, job) for tool in client.tools(**options)]


async def async_tools(
    client: Client | AsyncClient, *, job: Job[RunnableConfig] | None = None, **options: Unpack[Options]
) -> list[BaseTool]:
    """Do as tools does, from async code. The tools of an AsyncClient work only in async runs."""
    return [_RemitTool(client, tool, job) for tool in await EitherClient(client).tools(**options)]


def pauses(result: Mapping[str, object] | GraphOutput[object] | StateSnapshot) -> list[Pause]:
    """List the calls that wait for Remit's approvers, in what invoke or get_state gave."""
    if isinstance(result, GraphOutput | StateSnapshot):
        interrupts: Sequence[Interrupt[object]] = result.interrupts
    else:
        interrupts = cast(Sequence[Interrupt[object]], result.get("__interrupt__", ()))
    values = [each.value for each in interrupts]
    return [value[_MARK] for value in values if isinstance(value, dict) and _MARK in value]


class _RemitTool(BaseTool):
    _client: Client | AsyncClient
    _tool: Tool
    _job: Job[RunnableConfig]

    def __init__(self, client: Client | AsyncClient, tool: Tool, job: Job[RunnableConfig] | None) -> None:
        super().__init__(name=tool.name, description=tool.description, args_schema=tool.schema)
        self._client = client
        self._tool = tool
        self._job = _thread_id if job is None else job

    # LangChain fills in parameters by their names. These methods have none, so a param may have any name.
    def _run(self, /, **arguments: object) -> str:
        config = ensure_config()
        call_id = _call_id(config)
        with _halting():
            if isinstance(self._client, AsyncClient):
                raise TypeError("the tools of an AsyncClient need an async run, such as ainvoke")
            job = job_in(self._job, config)
            report = self._client.call_tool(self._tool, arguments, job=job, call_id=call_id, hold=True)
        return self._pause_or_answer(report, call_id)

    async def _arun(self, /, **arguments: object) -> str:
        config = ensure_config()
        call_id = _call_id(config)
        with _halting():
            job = job_in(self._job, config)
            client = EitherClient(self._client)
            report = await client.call_tool(self._tool, arguments, job=job, call_id=call_id, hold=True)
        return self._pause_or_answer(report, call_id)

    def _pause_or_answer(self, report: Report, call_id: str) -> str:
        # interrupt returns once for each value that the graph was resumed with, and then raises.
        while report.held:
            interrupt({_MARK: pause_for(report, self._tool, call_id)})
        return report.text


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Halted(str(error)) from error


def _thread_id(config: RunnableConfig) -> str:
    thread_id = config.get("configurable", {}).get("thread_id")
    if thread_id is None:
        raise LookupError("the config has no thread_id; give it one that names the work, or give the tools a job")
    return str(thread_id)


def _call_id(config: RunnableConfig) -> str:
    # Only reads use it in their keys, so outside a ToolNode any fresh id will do.
    return str(config.get("metadata", {}).get("lc_tool_call_id") or secrets.token_hex())
