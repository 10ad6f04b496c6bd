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
_TRY_ANEW = (
    " This attempt had no effect and never will. Only if it is still wanted, call again with this intent_id as"
    " {again}. If that was done before an interruption, you are told how that attempt went, and nothing is repeated."
)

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
_READ_ADVICE = {
    State.SUCCEEDED: "Read: the answer is under result.",
    State.DENIED: "Denied. Tell the user the reasons, and do not look for a way round them.",
    State.CANCELLED: "It was cancelled. Read again only if the user says so.",
    State.FAILED: "The read failed. It changes nothing, so you may try again.",
    State.EXPIRED: "Its deadline passed. A read changes nothing, so you may try again.",
    State.REJECTED: "An approver said no. Tell the user, and ask again only with changes that the reasons ask for.",
    State.AWAITING_APPROVAL: "There is no answer yet: the read is waiting for approval by people. Tell the user so.",
}
_READ_NOT_BACK = "There is no answer yet. A read changes nothing, so you may try again."
_REVISE = (
    "An approver asks for changes, and nothing was done. Make the changes that the reason gives, and call "
    "again with this intent_id as {again}."
)
_UNDONE = (
    "It happened, and has since been undone by the intent under undone_by, so its effect no longer stands. Do"
    " not repeat it unless the user says so."
)
_DUPLICATE_UNDONE = (
    "This call did nothing, because an earlier intent covers the same work. That one has been undone, so the effect"
    " does not stand, and this action cannot do the same work again. Tell the user, and do not look for a way round it."
)
_DONE_BEFORE = (
    "Done: it happened once, at effect_at. That was for the same request made earlier, such as one that was"
    " interrupted or waited for approval, so this call started nothing new."
)
_SECOND_TIME = " Only if the user wants it done a second time, call again with this intent_id as {again}."
_BAD_ARGUMENTS = "This call started nothing. The reasons say what is wrong with its arguments."
_NOT_STARTED = (
    "This call started nothing, and the reasons say why. An earlier call with the same arguments may still "
    "have happened." + _ASK_LATER
)
_KEY_TAKEN = (
    "This call started nothing, because another intent covers the same work, perhaps with other arguments."
    " That one may have happened. Tell the user, and do not look for another way to do it."
)
_KEY_HELD = (
    "This call started nothing, because the intent under duplicate_of covers the same work, perhaps with other"
    " arguments. Its state is duplicate_of_state. Only if that is DENIED, REJECTED, FAILED, EXPIRED or CANCELLED,"
    " and this is still wanted, call again with its id as {again}. Otherwise it has happened or still may."
)
_NOT_ENDED = (
    "This call started nothing, because {again} names an intent that has not ended, so it may have happened or still"
    " may. To learn how it ends, repeat the call that made it with exactly the same arguments."
)


@dataclass(frozen=True)
class Report:
    """The answer to a call of a tool. Give the model its text."""

    next: str
    """What the model should do. It holds only Remit's own words, and nothing that others wrote."""
    intent: Intent | None = None
    """The call's intent as last seen."""
    error: Error | None = None
    """Why the call went no further."""
    holder: Intent | None = None
    """Another intent that covers the same work, and so stands in this call's way."""
    held: bool = False
    """It awaits approval, and is not sent until the call is made again. Only such a call can still be dropped."""

    @property
    def awaits_approval(self) -> bool:
        """It can go on only once people have decided."""
        return self.error is None and self.intent is not None and self.intent.state == State.AWAITING_APPROVAL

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
            "duplicate_of": self.holder.id if self.holder else intent.duplicate_of,
            "duplicate_of_state": str(self.holder.state) if self.holder else "",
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


def on_intent(intent: Intent, again: str) -> Report:
    """Report an intent. again is the argument by which the model asks for another."""
    advice = _ADVICE.get(intent.state, _NOT_KNOWN)
    if any(reason.code == "REVISION_REQUESTED" for reason in intent.reasons):
        advice = _REVISE
    if intent.undone_by:
        advice = _UNDONE
    if intent.duplicate_of_undone_by:
        advice = _DUPLICATE_UNDONE
    return Report(advice.format(again=again), intent)


def on_read(intent: Intent) -> Report:
    """Report the intent of a read, which is always safe to make again."""
    return Report(_READ_ADVICE.get(intent.state, _READ_NOT_BACK), intent)


def on_done_before(intent: Intent, again: str, *, repeatable: bool) -> Report:
    """Report an intent that had SUCCEEDED before this call."""
    advice = _UNDONE if intent.undone_by else _DONE_BEFORE
    if repeatable:
        advice += _SECOND_TIME.format(again=again)
    return Report(advice, intent)


def on_key_taken(refusal: Refused, holder: Intent, again: str) -> Report:
    """Report a call whose key belongs to an intent that asked for something else."""
    return Report(_KEY_HELD.format(again=again), error=refusal, holder=holder)


def on_not_ended(named: Intent, again: str) -> Report:
    """Report a call that asks for another intent while the one that it names is under way."""
    return Report(_NOT_ENDED.format(again=again), holder=named)


def on_error(error: Error) -> Report:
    """Report a call that met an error. It never says that nothing happened, since one before a crash may have."""
    if isinstance(error, Unknown):
        return Report(_NOT_KNOWN, error=error)
    reason = error.reason if isinstance(error, Refused) else ""
    advice = {"INVALID_PARAMS": _BAD_ARGUMENTS, "INVALID_REQUEST": _BAD_ARGUMENTS, "IDEMPOTENCY_KEY_REUSED": _KEY_TAKEN}
    return Report(advice.get(reason, _NOT_STARTED), error=error)
