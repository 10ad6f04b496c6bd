"""Actions as a model's tools, in any framework.

A model's call has no key that lasts: after a crash it is planned again under a new id. So the key comes from
the job and the arguments, and within one job the same request is one intent. A model that wants a second one
must name the first, which it can do only after it has been told how the first ended.
"""

import copy
import dataclasses
import hashlib
import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from remit import _intents, _json, api
from remit._calls import ask, change
from remit._json import JsonObject, Params
from remit._outcomes import is_final
from remit._reports import Report, report_done_before, report_error, report_on
from remit._steps import Settings, Steps
from remit.api import Intent, State
from remit.errors import Error, Refused

KeyFunction = Callable[[str, JsonObject], str | None]
"""Names the work that an action and its params stand for, such as "invoice/1042", or gives None."""

_AGAIN = (
    "Leave this out. Only when a result tells you how to ask for the same thing again, give that result's intent_id."
)
_NOTE = "Optional. What a person who must approve this should know."
# A double holds any decimal of this many digits, so a longer one may have been rounded when it was parsed.
_SURE_DIGITS = 15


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
        if "execute" not in self.action.rights:
            return description + " You can only propose this; someone else has it carried out."
        return description

    @property
    def schema(self) -> JsonObject:
        """The JSON Schema of its arguments, which are the action's params and two of Remit's."""
        schema = copy.deepcopy(self.form.schema)
        properties = dict(self._properties())
        properties[self._own("note")] = {"type": "string", "description": _NOTE}
        if not self.action.read_only:
            properties[self._own("again")] = {"type": "string", "description": _AGAIN}
        # Frameworks write the schema with the json module, which takes no Decimal.
        plain: JsonObject = json.loads(
            json.dumps({**schema, "type": "object", "properties": properties}, default=float)
        )
        return plain

    def _properties(self) -> JsonObject:
        properties = self.form.schema.get("properties")
        return properties if isinstance(properties, dict) else {}

    def _own(self, argument: str) -> str:
        """Name one of Remit's own arguments, so that it hides no param."""
        name = f"remit_{argument}"
        return self._own(name) if name in self._properties() else name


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
    return _answer(settings, _Call(tool, job, call_id), arguments, execute=False)


def call_tool(settings: Settings, tool: Tool, arguments: Params, *, job: str, call_id: str) -> Steps[Report]:
    """Carry out a model's call. Whatever becomes of it is in the report, and is not raised.

    job names the work that the agent is doing, and must be the same after a crash. call_id is the id of the
    model's call, which tells only reads apart.
    """
    return _answer(settings, _Call(tool, job, call_id), arguments, execute="execute" in tool.action.rights)


@dataclass(frozen=True)
class _Call:
    tool: Tool
    job: str
    id: str

    def __post_init__(self) -> None:
        if not isinstance(self.job, str) or not self.job.strip():
            raise ValueError('job must name the work, such as "invoice/1042", so that a repeat of it is known')

    def named_key(self, params: JsonObject) -> str | None:
        return self.tool.key(self.tool.action.name, copy.deepcopy(params)) if self.tool.key else None

    def key(self, params: JsonObject) -> str:
        work = [self.job, self.tool.action.name, self.tool.purpose, _json.exact(params, "params")]
        if self.tool.action.read_only:  # each read wants a fresh answer
            return _hashed(*work, self.id)
        return self.named_key(params) or _hashed(*work)


def _answer(settings: Settings, call: _Call, arguments: Params, *, execute: bool) -> Steps[Report]:
    again = call.tool._own("again")
    try:
        report = yield from _submit(settings, call, arguments, execute)
    except Error as error:
        return report_error(error, again)
    if report.intent and report.intent.duplicate_of:
        try:
            holder = yield from _intents.get(settings, report.intent.duplicate_of)
        except Error:  # The caller may not see another's intent.
            return report
        return dataclasses.replace(report, duplicate_of_state=holder.state)
    return report


def _submit(settings: Settings, call: _Call, arguments: Params, execute: bool) -> Steps[Report]:
    tool = call.tool
    again = tool._own("again")
    params = _read_params(tool, arguments)
    note = _take_text(params, tool._own("note"))
    earlier_id = _take_text(params, again)
    key = call.key(params)
    repeatable = not call.named_key(params)
    if earlier_id and not tool.action.read_only:
        earlier = yield from _earlier(settings, earlier_id, again)
        if earlier.action == tool.action.name and not earlier.erased and call.key(earlier.params) == key:
            if not is_final(earlier):
                return (yield from _carry_on(settings, tool, earlier, execute))
            if earlier.state == State.SUCCEEDED and not repeatable:
                return report_done_before(earlier, again, repeatable=False)
            key = _hashed(key, earlier.id)
    proposal = api.Proposal(
        action=tool.action.name, params=params, idempotency_key=key, purpose=tool.purpose, note=note
    )
    # Proposing first shows whether the effect is older than this call.
    intent = yield from _propose(settings, proposal)
    if intent.state == State.SUCCEEDED and not tool.action.read_only:
        return report_done_before(intent, again, repeatable=repeatable)
    report = yield from _carry_on(settings, tool, intent, execute)
    if execute and intent.state == State.SUCCEEDED and report.intent and report.intent.result is None:
        # A read gives its reply once, and a call that was interrupted has had it.
        intent = yield from _propose(settings, dataclasses.replace(proposal, idempotency_key=secrets.token_hex()))
        return (yield from _carry_on(settings, tool, intent, execute))
    return report


def _propose(settings: Settings, proposal: api.Proposal) -> Steps[Intent]:
    return (yield from change(settings, api.PROPOSE, api.ProposeRequest(proposal=proposal))).intent or Intent()


def _carry_on(settings: Settings, tool: Tool, intent: Intent, execute: bool) -> Steps[Report]:
    again = tool._own("again")
    if not execute or (is_final(intent) and intent.state != State.SUCCEEDED):
        return report_on(intent, again)
    request = api.ExecuteRequest(intent_id=intent.id, wait=timedelta(seconds=tool.wait))
    try:
        return report_on((yield from change(settings, api.EXECUTE, request)).intent or Intent(), again)
    except Error as error:
        return dataclasses.replace(report_error(error, again), intent=intent)


def _earlier(settings: Settings, intent_id: str, again: str) -> Steps[Intent]:
    try:
        return (yield from _intents.get(settings, intent_id))
    except Refused as refused:
        if refused.reason in ("INTENT_NOT_FOUND", "INVALID_REQUEST"):
            raise _bad(f"{again} must be the intent_id of an earlier result; leave it out") from refused
        raise


def _read_params(tool: Tool, arguments: Params) -> JsonObject:
    try:
        params = _json.loads(json.dumps(_json.exact_object(arguments or {}, "params")))
    except _json.NotExact as error:
        raise _bad(str(error)) from None
    assert isinstance(params, dict)
    if not isinstance(arguments, str | bytes):
        _refuse_rounded(arguments)
    for argument, param in tool.form.renamed.items():
        if argument in params and param in params:
            raise _bad(f"{argument} and {param!r} are the same argument; give only one")
        if argument in params:
            params[param] = params.pop(argument)
    return params


def _refuse_rounded(value: object) -> None:
    """Refuse a float whose digits may not be those that the model wrote."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _refuse_rounded(inner)
    elif isinstance(value, float) and len(Decimal(repr(value)).normalize().as_tuple().digits) > _SURE_DIGITS:
        raise _bad(
            f"{value!r} may have been rounded; give at most {_SURE_DIGITS} digits, or a string if the schema allows"
        )


def _take_text(params: JsonObject, name: str) -> str:
    value = params.pop(name, None)
    if value is not None and not isinstance(value, str):
        raise _bad(f"{name} must be a string")
    return value or ""


def _bad(message: str) -> Refused:
    return Refused(message, reason="INVALID_PARAMS")


def _hashed(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "tool/" + hashlib.sha256(text.encode()).hexdigest()
