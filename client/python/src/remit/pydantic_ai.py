"""Remit's actions as a toolset for Pydantic AI.

    toolset = remit.pydantic_ai.tools(client, job="invoice/1042", purpose="invoices")
    agent = Agent(model, toolsets=[toolset], output_type=[str, DeferredToolRequests])
    result = agent.run_sync(request)
    while pauses := remit.pydantic_ai.pauses(result.output):
        remit.pydantic_ai.wait(client, pauses)
        approvals = remit.pydantic_ai.resume(result.output)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=approvals)

The app can deny a deferred call, and the model is then told that it was not made. So a call is deferred only
while Remit holds it: proposed, waiting for approvers, and never sent unless the tool runs again.
"""

from collections.abc import Mapping
from typing import Unpack

from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    ToolDefinition,
)
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from remit import _arguments
from remit._adapters import Context, EitherClient, Job, Options, Pause, async_wait, job_in, pause_for, wait
from remit._async_client import AsyncClient
from remit._client import Client
from remit._json import JsonObject
from remit._tools import Tool
from remit.errors import Refused

__all__ = ["Pause", "async_tools", "async_wait", "pauses", "resume", "tools", "wait"]

# A deferred call's metadata has the Pause under this key, which tells it from those of other tools.
_MARK = "remit"


def tools(client: Client, *, job: Job[RunContext[Context]], **options: Unpack[Options]) -> AbstractToolset[Context]:
    """Make a toolset, with the options of Client.tools. No id of a run outlasts a crash, so you must name the job."""
    return _Toolset(EitherClient(client), client.tools(**options), job)


async def async_tools(
    client: Client | AsyncClient, *, job: Job[RunContext[Context]], **options: Unpack[Options]
) -> AbstractToolset[Context]:
    """Do as tools does, from async code."""
    either = EitherClient(client)
    return _Toolset(either, await either.tools(**options), job)


def pauses(output: object) -> list[Pause]:
    """List the calls that wait for Remit's approvers, in the output of a run."""
    if not isinstance(output, DeferredToolRequests):
        return []
    metadata = [output.metadata.get(call.tool_call_id, {}) for call in output.approvals]
    return [each[_MARK] for each in metadata if _MARK in each]


def resume(output: object) -> DeferredToolResults:
    """Give the results that let the deferred calls to Remit's tools run. This approves nothing in Remit."""
    return DeferredToolResults(approvals={pause["call_id"]: True for pause in pauses(output)})


class _Toolset(AbstractToolset[Context]):
    """It is not a FunctionToolset, because that answers a timeout by telling the model to try again."""

    def __init__(self, client: EitherClient, offered: list[Tool], job: Job[RunContext[Context]]) -> None:
        self._client = client
        self._tools = {tool.name: tool for tool in offered}
        self._job = job

    @property
    def id(self) -> None:
        return None

    async def get_tools(self, ctx: RunContext[Context]) -> dict[str, ToolsetTool[Context]]:
        return {
            name: ToolsetTool(
                toolset=self, tool_def=_definition(tool), max_retries=ctx.max_retries, args_validator=_ExactArguments()
            )
            for name, tool in self._tools.items()
        }

    async def call_tool(
        self, name: str, tool_args: Mapping[str, object], ctx: RunContext[Context], tool: ToolsetTool[Context]
    ) -> str:
        job = job_in(self._job, ctx)
        call_id = ctx.tool_call_id or ""
        report = await self._client.call_tool(self._tools[name], tool_args, job=job, call_id=call_id, hold=True)
        if report.held:
            raise ApprovalRequired({_MARK: pause_for(report, self._tools[name], call_id)})
        return report.text


def _definition(tool: Tool) -> ToolDefinition:
    # Strict mode would make every optional param required, and close every open object.
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
    )


class _ExactArguments:
    """Parses the model's own text, in which Pydantic would round long numbers and overlook repeated keys."""

    def validate_json(self, input: str | bytes | bytearray, **_: object) -> JsonObject:
        try:
            return _arguments.parse(input if isinstance(input, str) else bytes(input))
        except Refused as refused:
            # No request has left, so here it is safe to ask for another try.
            raise ModelRetry(str(refused)) from refused

    def validate_python(self, input: object, **_: object) -> object:
        return input
