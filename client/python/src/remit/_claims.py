"""Claiming a task, and what its holder can do with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

from remit import _intents, _runs, api
from remit._calls import ask
from remit._json import Params
from remit._steps import Settings, Steps
from remit.errors import Refused

T = TypeVar("T")

DEFAULT_LEASE = 60.0


@dataclass(frozen=True)
class Wanted:
    """What to claim, and for how many seconds. An empty task means any of the caller's."""

    topology: str
    task: str
    lease: float

    def __post_init__(self) -> None:
        # Remit would read 0 as its default, and a worker would extend such a lease without a pause.
        if not self.lease > 0:
            raise ValueError("the lease must be longer than 0 seconds")


@dataclass
class Claim:
    """A task that the caller has leased."""

    settings: Settings
    granted: api.ClaimTaskResponse
    inputs: _runs.Inputs
    length: float
    """The seconds for which the lease was asked."""
    handed_in: bool = False
    """The work is with Remit or on its way there, so the end of the lease is no loss."""


def claim_task(settings: Settings, wanted: Wanted, wait: float, *, retry: bool = True) -> Steps[Claim | None]:
    """Lease a task. If the reply is lost, that task only waits until its lease lapses."""
    request = api.ClaimTaskRequest(
        topology=wanted.topology,
        task=wanted.task,
        wait=timedelta(seconds=wait),
        lease=timedelta(seconds=wanted.lease),
    )
    granted = yield from ask(settings if retry else replace(settings, retry_for=0), api.CLAIM_TASK, request)
    if granted.inputs is None:
        return None
    return Claim(settings, granted, _runs.Inputs(**vars(granted.inputs)), wanted.lease)


def send(claim: Claim, summary: Params, *, body: bytes = b"", cost: api.Cost | None = None) -> Steps[api.SendResponse]:
    """Send the task's result."""
    return send_items(claim, [api.Item(summary=summary, body=body, cost=cost)])


def fail(claim: Claim) -> Steps[api.SendResponse]:
    """End this try. Another follows if the topology allows it."""
    return send_items(claim, [api.Item(outcome="failed")])


def abstain(claim: Claim) -> Steps[api.SendResponse]:
    """End the task with no result, for all its owners."""
    return send_items(claim, [api.Item(outcome="abstain")])


def hand_out(
    claim: Claim, to: str, slots: Iterable[Params], *, result: Params | None = None
) -> Steps[api.SendResponse]:
    """Hand out slots of a task, best first, with this task's result. A wave has no result."""
    items = [api.Item(to=to, summary=summary) for summary in slots]
    if result is not None:
        items.append(api.Item(summary=result))
    return send_items(claim, items)


def send_back(claim: Claim, to: str, request: Params, *, slot: str = "") -> Steps[api.SendResponse]:
    """Ask for a revision of an input. This task can be claimed again once that is in."""
    return send_items(claim, [api.Item(to=to, slot=slot, summary=request)])


def send_items(claim: Claim, items: Iterable[api.Item]) -> Steps[api.SendResponse]:
    """Send any items as the task, on the basis of its inputs. It is refused with LEASE_LOST once the lease is lost."""
    granted = claim.granted
    sending = _runs.send_items(
        claim.settings, granted.run, granted.task, items, basis=claim.inputs.handle, lease=granted.lease
    )
    return _hand_in(claim, sending)


def execute(
    claim: Claim,
    params: Params,
    *,
    purpose: str = "",
    note: str = "",
    evidence: Mapping[str, str] | None = None,
    wait: float = 30,
) -> Steps[api.Intent]:
    """Execute the task's effect under its key, and end as Client.execute does. Remit records the outcome by itself."""
    effect = claim.inputs.effect
    if effect is None:
        raise Refused(f"the task {claim.granted.task} is not an effect; send its result", reason="INVALID_REQUEST")
    executing = _intents.execute(
        claim.settings,
        effect.action,
        params,
        key=effect.idempotency_key,
        purpose=purpose,
        note=note,
        evidence=evidence,
        wait=wait,
    )
    return _hand_in(claim, executing)


def extend(claim: Claim) -> Steps[None]:
    """Make the lease last from now for as long as it was claimed for."""
    request = api.ExtendLeaseRequest(lease=claim.granted.lease, duration=timedelta(seconds=claim.length))
    yield from ask(claim.settings, api.EXTEND_LEASE, request)


def release(claim: Claim) -> Steps[None]:
    """Let another worker claim the task at once. It uses up no try."""
    yield from ask(claim.settings, api.EXTEND_LEASE, api.ExtendLeaseRequest(lease=claim.granted.lease, release=True))


def _hand_in(claim: Claim, operation: Steps[T]) -> Steps[T]:
    before = claim.handed_in
    # An extension can be refused because of this call before the call's own reply is here.
    claim.handed_in = True
    try:
        return (yield from operation)
    except BaseException:
        claim.handed_in = before
        raise
