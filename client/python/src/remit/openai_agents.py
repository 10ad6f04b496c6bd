"""Remit's actions as tools for the OpenAI Agents SDK.

    agent = Agent(name="payer", tools=remit.openai_agents.tools(client, job="invoice/1042", purpose="invoices"))
    result = await Runner.run(agent, request)
    while pauses := await remit.openai_agents.pauses(result):
        await remit.openai_agents.async_wait(client, pauses)
        result = await Runner.run(agent, remit.openai_agents.resume(result.to_state()))

The app can reject an interruption, and the model is then told that the call was not made. So a call interrupts
the run only while Remit holds it: proposed, waiting for approvers, and never sent unless the tool runs.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Unpack

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    RunState,
    ToolApprovalItem,
    UserError,
)
from agents import Tool as AgentTool
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from remit._adapters import Context, EitherClient, Job, Options, Pause, async_wait, job_in, pause_for, wait
from remit._async_client import AsyncClient
from remit._client import Client
from remit._json import Params
from remit._reports import Report
from remit._tools import Tool
from remit.errors import Refused

__all__ = ["Pause", "async_tools", "async_wait", "pauses", "resume", "tools", "wait"]


def tools(client: Client, *, job: Job[RunContextWrapper[Context]], **options: Unpack[Options]) -> list[AgentTool]:
    """Make tools, with the options of Client.tools. No id of a run outlasts a crash, so you must name the job."""
    return [_function_tool(_Invoker(EitherClient(client), tool, job)) for tool in client.tools(**options)]


async def async_tools(
    client: Client | AsyncClient, *, job: Job[RunContextWrapper[Context]], **options: Unpack[Options]
) -> list[AgentTool]:
    """Do as tools does, from async code."""
    either = EitherClient(client)
    return [_function_tool(_Invoker(either, tool, job)) for tool in await either.tools(**options)]


async def pauses(result: RunResult | RunResultStreaming) -> list[Pause]:
    """List Remit's calls that interrupted a run. An interruption holds no intent, so it asks Remit."""
    found = []
    for item in result.interruptions:
        invoker = _invoker_of(item)
        if invoker is None:
            continue
        report = await invoker.propose(result.context_wrapper, item.arguments or "", item.call_id or "")
        found.append(_pause(report, invoker.tool, item.call_id or ""))
    return found


def resume(state: RunState[Context, Agent[Context]]) -> RunState[Context, Agent[Context]]:
    """Let the interrupted calls to Remit's tools run, and return the state. This approves nothing in Remit."""
    for item in state.get_interruptions():
        if _invoker_of(item):
            state.approve(item)
    return state


@dataclass(frozen=True)
class _Invoker(Generic[Context]):
    client: EitherClient
    tool: Tool
    job: Job[RunContextWrapper[Context]]

    async def needs_approval(
        self, context: RunContextWrapper[Context], arguments: Mapping[str, object], call_id: str
    ) -> bool:
        try:
            return (await self.propose(context, arguments, call_id)).held
        except Exception as error:
            # In a resumed run, the SDK turns any other kind of error into an interruption.
            raise UserError(f"proposing {self.tool.name}: {error}") from error

    async def propose(self, context: RunContextWrapper[Context], arguments: Params, call_id: str) -> Report:
        return await self.client.propose_tool(self.tool, arguments, job=job_in(self.job, context), call_id=call_id)

    async def __call__(self, context: ToolContext[Context], arguments: str) -> str:
        job = job_in(self.job, context)
        call_id = context.tool_call_id
        # If needs_approval got no answer, the app has had no chance to reject the call, so it stays held.
        hold = not context.is_tool_approved(context.tool_name, call_id)
        report = await self.client.call_tool(self.tool, arguments, job=job, call_id=call_id, hold=hold)
        return report.text


def _function_tool(invoker: _Invoker[Context]) -> FunctionTool:
    tool = FunctionTool(
        name=invoker.tool.name,
        description=invoker.tool.description,
        params_json_schema=invoker.tool.schema,
        on_invoke_tool=invoker,
        needs_approval=invoker.needs_approval,
        # Strict mode would make every optional param required, and close every open object.
        strict_json_schema=False,
        timeout_behavior="raise_exception",
    )
    # By default, the model is told of a cancelled call that an error occurred.
    return set_function_tool_failure_error_function(tool, None)


def _invoker_of(item: ToolApprovalItem) -> _Invoker[object] | None:
    for tool in item.agent.tools:
        if isinstance(tool, FunctionTool) and tool.name == item.name and isinstance(tool.on_invoke_tool, _Invoker):
            return tool.on_invoke_tool
    return None


def _pause(report: Report, tool: Tool, call_id: str) -> Pause:
    if report.intent:
        return pause_for(report, tool, call_id)
    if report.error and not isinstance(report.error, Refused):
        raise report.error
    # The SDK also interrupts for arguments that are not JSON. A resume tells the model what is wrong.
    return Pause(intent_id="", summary=report.next, url="", tool=tool.name, call_id=call_id)
