"""Actions as a model's tools, in any framework.

A model's call has no key that lasts: after a crash it is planned again under a new id. So the key comes from
the job and the arguments, and within one job the same request is one intent. A model that wants a second one
must name the first, which it can do only after it has been told how the first ended.

The intents for one piece of work form a chain, in which each key is made from the id of the intent before.
Every call walks the chain from its start, and passes only intents that have ended. So whatever a model
names, the chain never forks, and at most its last intent is under way.
"""

import copy
import dataclasses
import hashlib
import inspect
import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from remit import _arguments, _intents, _json, _reports, api
from remit._arguments import Arguments
from remit._calls import ask, change
from remit._json import JsonObject, Params
from remit._outcomes import is_final
from remit._reports import Report
from remit._steps import Settings, Steps
from remit.api import Intent, State
from remit.errors import Error, Refused

KeyFunction = Callable[[str, JsonObject], str | None]
"""Names the work that an action and its params stand for, such as "invoice/1042", or gives None."""

_LONGEST_CHAIN = 100


@dataclass(frozen=True)
class Tool:
    """An action that the caller may propose, as a model sees it."""

    action: api.Action
    form: api.ToolForm
    purpose: str
    key: KeyFunction | None
    wait: float

    @property
    def name(self) -> str:
        """The name for the model, such as payment_send."""
        return self.form.name

    @property
    def description(self) -> str:
        """The description for the model."""
        description = self.action.description or self.action.name
        if not self.executable:
            return description + " You can only propose this; someone else has it carried out."
        return description

    @property
    def schema(self) -> JsonObject:
        """The JSON Schema of its arguments, which are the action's params and two of Remit's."""
        return _arguments.schema(self.form, read_only=self.action.read_only)

    @property
    def executable(self) -> bool:
        """The caller may have the action carried out, and not only propose it."""
        return "execute" in self.action.rights

    @property
    def again_argument(self) -> str:
        """The argument by which the model asks for the same thing again."""
        return _arguments.own_name(self.form, "again")


def tools(
    settings: Settings,
    *,
    purpose: str = "",
    actions: Sequence[str] | None = None,
    key: KeyFunction | None = None,
    wait: float = 30,
) -> Steps[list[Tool]]:
    """Make a tool of each action that the caller may propose, or of those that are named.

    key takes the place of the job and the arguments in deciding which calls are the same work. A call waits
    for its outcome for up to wait seconds.
    """
    if inspect.iscoroutinefunction(key):
        raise TypeError("key must be a plain function, and not an async one")
    listed = (yield from ask(settings, api.LIST_ACTIONS, api.ListActionsRequest(as_tools=True))).actions
    offered = {
        action.name: Tool(action, action.tool, purpose, key, wait)
        for action in listed
        if action.tool and "propose" in action.rights
    }
    for name in actions or []:
        if name not in offered:
            raise ValueError(f"the caller may not propose {name!r}; it may propose: {', '.join(offered) or 'nothing'}")
    return list(offered.values()) if actions is None else [offered[name] for name in dict.fromkeys(actions)]


def propose_tool(settings: Settings, tool: Tool, arguments: Params, *, job: str, call_id: str) -> Steps[Report]:
    """Have a model's call decided, and send nothing until call_tool, even if people approve it."""
    return _answer(_Call(settings, tool, checked_job(job), call_id, execute=False), arguments)


def call_tool(
    settings: Settings, tool: Tool, arguments: Params, *, job: str, call_id: str, hold: bool = False
) -> Steps[Report]:
    """Carry out a model's call. Whatever becomes of it is in the report, and is not raised.

    job names the work that the agent is doing, and must be the same after a crash. call_id is the id of the
    model's call, which tells only reads apart. Remit sends a call that needs approval as soon as people agree.
    With hold, such a call is only proposed, and is sent when it is made again after they have agreed.
    """
    return _answer(_Call(settings, tool, checked_job(job), call_id, execute=tool.executable, hold=hold), arguments)


def checked_job(job: object) -> str:
    """Refuse a job that names nothing, since all work would then share its keys."""
    if not isinstance(job, str) or not job.strip():
        raise ValueError(f'job must name the work, such as "invoice/1042", so that a repeat is known; it is {job!r}')
    return job


@dataclass(frozen=True)
class _Call:
    settings: Settings
    tool: Tool
    job: str
    id: str
    execute: bool
    hold: bool = False

    def key(self, params: JsonObject) -> str:
        return _hashed(self.job, self.tool.action.name, self.tool.purpose, _json.exact(params, "params"))


def _answer(call: _Call, written: Params) -> Steps[Report]:
    try:
        arguments = _arguments.read(call.tool.form, written)
        if call.tool.action.read_only:
            return (yield from _read(call, arguments))
        return (yield from _write(call, arguments))
    except Error as error:
        return _reports.on_error(error)


def _read(call: _Call, arguments: Arguments) -> Steps[Report]:
    """Make a read. Each wants a fresh answer, so the id of the model's call is in its key."""
    first = _hashed(call.key(arguments.params), call.id)
    # A read gives its reply once, and a call that was interrupted may have had it. The second key is not
    # random, so that a read which has to be approved anew is found again after the pause.
    for key in (first, _hashed(first), _hashed(secrets.token_hex())):
        intent = yield from _propose(call, arguments, key)
        report = yield from _carry_on(call, intent)
        reply_gone = intent.state == State.SUCCEEDED and report.intent is not None and report.intent.result is None
        if not (call.execute and reply_gone):
            break
    return report


def _write(call: _Call, arguments: Arguments) -> Steps[Report]:
    """Walk the work's chain of intents to the one that this call stands for, and carry that on."""
    again = call.tool.again_argument
    own_key = _own_key(call.tool, arguments.params)
    repeatable = not own_key
    named = yield from _named_intent(call, arguments.again)
    if named and not is_final(named):
        return _reports.on_not_ended(named, again)
    first = own_key or call.key(arguments.params)
    key = first
    for _ in range(_LONGEST_CHAIN):
        # Proposing before executing also shows whether the effect is older than this call.
        intent, taken = yield from _intent_under(call, arguments, key)
        key = _hashed(first, intent.id)
        if named and _is_passed(call, intent, named, repeatable):
            if intent.id == named.id:
                named = None
        elif _ended_without_effect(intent) and (yield from _intents.find(call.settings, key)):
            continue  # It was tried again before a crash, so its failure is not how the work stands.
        elif taken:
            return _reports.on_key_taken(taken, intent, again)
        elif intent.state == State.SUCCEEDED:
            return _reports.on_done_before(intent, again, repeatable=repeatable)
        else:
            return (yield from _carry_on(call, intent))
    raise _arguments.invalid(f"the same work has been asked for {_LONGEST_CHAIN} times, which is the most")


def _is_passed(call: _Call, intent: Intent, named: Intent, repeatable: bool) -> bool:
    """Report whether a model that names one intent asks for what comes after this one."""
    if not is_final(intent) or (intent.state == State.SUCCEEDED and not repeatable):
        return False
    if intent.id == named.id:
        return True
    if intent.state == State.SUCCEEDED and not _ask_the_same(call, intent, named):
        return False
    return bool(intent.proposed_at and named.proposed_at and intent.proposed_at < named.proposed_at)


def _ended_without_effect(intent: Intent) -> bool:
    return is_final(intent) and intent.state != State.SUCCEEDED


def _ask_the_same(call: _Call, one: Intent, other: Intent) -> bool:
    return one.action == other.action and call.key(one.params) == call.key(other.params)


def _own_key(tool: Tool, params: JsonObject) -> str | None:
    try:
        return tool.key(tool.action.name, copy.deepcopy(params)) if tool.key else None
    except Exception as error:
        # The function sees the params before Remit has held them to their schema.
        raise _arguments.invalid(f"these arguments do not say which work is meant: {error!r}") from error


def _named_intent(call: _Call, intent_id: str) -> Steps[Intent | None]:
    if not intent_id:
        return None
    try:
        return (yield from _intents.get(call.settings, intent_id))
    except Refused as refused:
        if refused.reason not in ("INTENT_NOT_FOUND", "INVALID_REQUEST"):
            raise
        again = call.tool.again_argument
        raise _arguments.invalid(f"{again} must be the intent_id of an earlier result; leave it out") from refused


def _intent_under(call: _Call, arguments: Arguments, key: str) -> Steps[tuple[Intent, Refused | None]]:
    """Give the intent of a key, and the refusal too if that intent asked for something else."""
    try:
        return (yield from _propose(call, arguments, key)), None
    except Refused as refused:
        holder = (yield from _intents.find(call.settings, key)) if refused.reason == "IDEMPOTENCY_KEY_REUSED" else None
        if holder is None:
            raise
        return holder, refused


def _propose(call: _Call, arguments: Arguments, key: str) -> Steps[Intent]:
    proposal = api.Proposal(
        action=call.tool.action.name,
        params=arguments.params,
        idempotency_key=key,
        purpose=call.tool.purpose,
        note=arguments.note,
    )
    response = yield from change(call.settings, api.PROPOSE, api.ProposeRequest(proposal=proposal))
    return response.intent or Intent()


def _carry_on(call: _Call, intent: Intent) -> Steps[Report]:
    """Execute an intent if that is due, and report it."""
    held = call.hold and intent.state == State.AWAITING_APPROVAL
    if not call.execute or held or _ended_without_effect(intent):
        return (yield from _report(call, intent))
    request = api.ExecuteRequest(intent_id=intent.id, wait=timedelta(seconds=call.tool.wait))
    try:
        response = yield from change(call.settings, api.EXECUTE, request)
    except Error as error:
        return dataclasses.replace(_reports.on_error(error), intent=intent)
    return (yield from _report(call, response.intent or Intent()))


def _report(call: _Call, intent: Intent) -> Steps[Report]:
    tool = call.tool
    report = _reports.on_read(intent) if tool.action.read_only else _reports.on_intent(intent, tool.again_argument)
    # Once execution has been asked for, or if it is another's to ask, approval alone sends the call.
    if report.awaits_approval and tool.executable and not intent.executor and not intent.attempts:
        return dataclasses.replace(report, held=True)
    if not intent.duplicate_of:
        return report
    try:
        holder = yield from _intents.get(call.settings, intent.duplicate_of)
    except Error:  # The caller may not see another's intent.
        return report
    return dataclasses.replace(report, holder=holder)


def _hashed(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "tool/" + hashlib.sha256(text.encode()).hexdigest()
