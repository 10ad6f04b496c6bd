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
from typing import Any, Unpack, cast

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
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
# Keys that tell a state from the chunks of the modes tasks, checkpoints and debug, and of astream_events.
_OTHER_CHUNKS = (
    {"id", "name", "interrupts"},
    {"config", "values", "next", "tasks"},
    {"step", "type", "payload"},
    {"event", "run_id", "data"},
)
_READABLE = 'give it what invoke or get_state gave, or a chunk of the stream mode "updates" or "values"'


class Halted(GraphBubbleUp):
    """A tool could not give a report, as when the run has no job or a callback raised. Its cause says why.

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


def pauses(result: object) -> list[Pause]:
    """List the calls that wait for Remit's approvers, in what invoke or get_state gave, or in a chunk of a stream.

    It raises TypeError for what it cannot read, since an empty list would say that nothing waits.
    """
    values = [each.value for each in _interrupts(result)]
    return [value[_MARK] for value in values if isinstance(value, dict) and _MARK in value]


def _interrupts(result: object) -> Sequence[Interrupt[object]]:
    match result:
        case GraphOutput() | StateSnapshot():
            return result.interrupts
        case {"type": "values", "ns": _, "interrupts": interrupts} | {"__interrupt__": interrupts}:
            return cast(Sequence[Interrupt[object]], interrupts)
        case {"type": str(mode), "ns": _, "data": data} | tuple((str(mode), data)) | tuple((tuple(), str(mode), data)):
            return _interrupts_in_mode(mode, data)
        case tuple((tuple(), data)):  # from a stream with subgraphs
            return _interrupts(data)
        case list():  # from invoke with a stream_mode
            return [each for chunk in result for each in _interrupts(chunk)]
        case Mapping() if not any(keys <= result.keys() for keys in _OTHER_CHUNKS):
            return ()
    raise TypeError(f"pauses cannot read this {type(result).__name__}; {_READABLE}")


def _interrupts_in_mode(mode: str, data: object) -> Sequence[Interrupt[object]]:
    if mode in ("values", "updates"):
        return _interrupts(data)
    if mode in ("messages", "custom", "tools"):
        return ()
    raise TypeError(f"pauses cannot read the stream mode {mode!r}; {_READABLE}")


class _RemitTool(BaseTool):
    _client: Client | AsyncClient
    _tool: Tool
    _job: Job[RunnableConfig]

    def __init__(self, client: Client | AsyncClient, tool: Tool, job: Job[RunnableConfig] | None) -> None:
        super().__init__(name=tool.name, description=tool.description, args_schema=tool.schema)
        self._client = client
        self._tool = tool
        self._job = _thread_id if job is None else job

    # These also run the callbacks, which can raise after the effect.
    def run(self, *args: Any, **kwargs: Any) -> Any:
        with _halting():
            return super().run(*args, **kwargs)

    async def arun(self, *args: Any, **kwargs: Any) -> Any:
        with _halting():
            return await super().arun(*args, **kwargs)

    # LangChain fills in parameters by their names. These methods have none, so a param may have any name.
    def _run(self, /, **arguments: object) -> str:
        if isinstance(self._client, AsyncClient):
            raise TypeError("the tools of an AsyncClient need an async run, such as ainvoke")
        config = ensure_config()
        call_id = _call_id(config)
        job = job_in(self._job, config)
        report = self._client.call_tool(self._tool, arguments, job=job, call_id=call_id, hold=True)
        return self._pause_or_answer(report, call_id, config)

    async def _arun(self, /, **arguments: object) -> str:
        config = ensure_config()
        call_id = _call_id(config)
        job = job_in(self._job, config)
        client = EitherClient(self._client)
        report = await client.call_tool(self._tool, arguments, job=job, call_id=call_id, hold=True)
        return self._pause_or_answer(report, call_id, config)

    def _pause_or_answer(self, report: Report, call_id: str, config: RunnableConfig) -> str:
        # Outside a graph, or with no checkpointer, nothing could resume. The model is then told that the call waits.
        can_resume = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER) is not None
        # interrupt returns once for each value that the graph was resumed with, and then raises.
        while report.held and can_resume:
            interrupt({_MARK: pause_for(report, self._tool, call_id)})
        return report.text


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except GraphBubbleUp:
        raise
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
