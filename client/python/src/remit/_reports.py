"""What a model is told about its call of a tool."""

import json
from dataclasses import dataclass

from remit._amounts import decimal_amount
from remit.api import Intent, State
from remit.errors import Error, Refused, Unknown

_ASK_LATER = (
    " Do not reword it or do it another way. To learn how it ends, call this tool again with exactly the same"
    " arguments, which repeats nothing."
)
_NOT_KNOWN = "Outcome not known yet: it may have happened. Tell the user so." + _ASK_LATER
_TRY_ANEW = " It did not happen and never will. Only if it is still wanted, call again with this intent_id as {again}."

_ADVICE = {
    State.SUCCEEDED: "Done: it happened. Do not repeat it.",
    State.AWAITING_APPROVAL: "Not done yet: it is waiting for approval by people. Tell the user so." + _ASK_LATER,
    State.APPROVED: "Not done yet: it is approved and waits to be carried out." + _ASK_LATER,
    State.PROCESSING: "Not done yet: the target has it and is still working." + _ASK_LATER,
    State.ESCALATED: (
        "Outcome not known yet: it may have happened, and a person has to find out. Tell the user so." + _ASK_LATER
    ),
    State.DENIED: "Denied, and nothing was done. Tell the user the reasons, and do not look for a way round them."
    " Only once the user says that the cause is fixed, call again with this intent_id as {again}.",
    State.REJECTED: "An approver said no, and nothing was done. Tell the user, and do not ask again.",
    State.CANCELLED: (
        "It was cancelled, and nothing was done. Only if the user says so, call again with this intent_id as {again}."
    ),
    State.FAILED: "It failed." + _TRY_ANEW,
    State.EXPIRED: "Its deadline passed." + _TRY_ANEW,
    State.DUPLICATE: "This call did nothing, because the intent under duplicate_of covers the same work."
    " Only if duplicate_of_state is SUCCEEDED is that known to have happened. Do not look for another way to do it.",
}
_REVISE = (
    "An approver asks for changes, and nothing was done. Make the changes that the reason gives, and call "
    "again with this intent_id as {again}."
)
_UNDONE = (
    "It happened, and has since been undone by the intent under undone_by, so its effect no longer stands. Do"
    " not repeat it unless the user says so."
)
_DUPLICATE_UNDONE = (
    "This call did nothing, because an earlier intent covers the same work. That one has been undone, so the "
    "effect does not stand,"
    " and this action cannot do the same work again. Tell the user, and do not look for a way round it."
)
_DONE_BEFORE = (
    "Done: it happened once, at effect_at. That was for the same request from earlier in this job, such as "
    "one that was interrupted"
    " or waited for approval, so this call started nothing new."
)
_SECOND_TIME = " Only if the user wants it done a second time, call again with this intent_id as {again}."
_BAD_ARGUMENTS = "This call started nothing. The reasons say what is wrong with its arguments."
_NOT_STARTED = (
    "This call started nothing, and the reasons say why. An earlier call with the same arguments may still "
    "have happened." + _ASK_LATER
)
_KEY_TAKEN = (
    "This call started nothing, because the intent that the reasons name covers the same work with other "
    "arguments. That one may have happened."
    " To find out, call again with its id as {again}, which starts something only if that one had no effect."
)


@dataclass(frozen=True)
class Report:
    """The answer to a call of a tool. Give the model its text."""

    next: str
    """What the model should do. It holds only Remit's own words, and nothing that others wrote."""
    intent: Intent | None = None
    error: Error | None = None
    duplicate_of_state: State | None = None

    @property
    def awaits_approval(self) -> bool:
        """It can go on only once people have decided, so the agent may pause."""
        return self.intent is not None and self.intent.state == State.AWAITING_APPROVAL

    @property
    def text(self) -> str:
        """The report as a JSON object."""
        return json.dumps(self.to_json(), ensure_ascii=False)

    def to_json(self) -> dict[str, object]:
        """Give the report in values that json.dumps can write."""
        intent = self.intent or Intent()
        written = intent.to_json()
        amount = decimal_amount(intent)
        reasons = [reason.to_json() for reason in intent.reasons]
        if self.error:
            reasons.append({"code": getattr(self.error, "reason", "NO_ANSWER"), "message": str(self.error)})
        fields = {
            "next": self.next,
            "state": self._state(),
            "intent_id": intent.id,
            "summary": intent.summary,
            "amount": "" if amount is None else f"{intent.unit} {amount:f}",
            "effect_at": written.get("effectAt", ""),
            "reasons": reasons,
            "url": intent.url,
            "duplicate_of": intent.duplicate_of,
            "duplicate_of_state": str(self.duplicate_of_state or ""),
            "undone_by": intent.undone_by,
            "target_said": intent.target_said,
        }
        report = {name: value for name, value in fields.items() if value}
        if "result" in written:
            report["result"] = written["result"]
        return report

    def _state(self) -> str:
        if isinstance(self.error, Unknown):
            return str(State.UNKNOWN)
        return str(self.intent.state) if self.intent else ""


def report_on(intent: Intent, again: str) -> Report:
    """Report an intent. again is the argument by which the model asks for another."""
    advice = _ADVICE.get(intent.state, _NOT_KNOWN)
    if any(reason.code == "REVISION_REQUESTED" for reason in intent.reasons):
        advice = _REVISE
    if intent.undone_by:
        advice = _UNDONE
    if intent.duplicate_of_undone_by:
        advice = _DUPLICATE_UNDONE
    return Report(advice.format(again=again), intent)


def report_done_before(intent: Intent, again: str, *, repeatable: bool) -> Report:
    """Report an intent that had SUCCEEDED before this call."""
    advice = _UNDONE if intent.undone_by else _DONE_BEFORE
    return Report(advice + _SECOND_TIME.format(again=again) if repeatable else advice, intent)


def report_error(error: Error, again: str) -> Report:
    """Report a call that gave no intent. It never says that nothing happened, since one before a crash may have."""
    if isinstance(error, Unknown):
        return Report(_NOT_KNOWN, error=error)
    reason = error.reason if isinstance(error, Refused) else ""
    advice = {"INVALID_PARAMS": _BAD_ARGUMENTS, "INVALID_REQUEST": _BAD_ARGUMENTS, "IDEMPOTENCY_KEY_REUSED": _KEY_TAKEN}
    return Report(advice.get(reason, _NOT_STARTED).format(again=again), error=error)
