"""Working in a run of a topology."""

import dataclasses
import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from remit import api
from remit._calls import FIRST_PAUSE, ask, change
from remit._json import Params
from remit._replies import encode
from remit._steps import Pause, Settings, Steps
from remit.errors import NoWork

# How long Remit holds one Gather, after which the client asks again.
_GATHER_WAIT = timedelta(seconds=30)


@dataclass(frozen=True, kw_only=True, repr=False)
class Inputs(api.GatherResponse):
    """A closed Gather. Its handle is the basis of the task's result."""

    def of(self, task: str) -> api.Message:
        """Give the last input that a task sent, or raise KeyError."""
        for message in reversed(self.inputs):
            if message.task == task:
                return message
        raise KeyError(f"there is no input from {task}")

    def evidence(self, *tasks: str) -> dict[str, str]:
        """Give the handles of the inputs from some tasks, for the evidence of a proposal."""
        return {task: self.of(task).handle for task in tasks}


def open_run(
    settings: Settings, topology: str, subject: str, *, key: str, without: Iterable[tuple[str, str]] = ()
) -> Steps[str]:
    """Start a run about a subject, and return its id. The same key always gives the same run.

    without leaves edges out, each as the task that sends and the one that receives. Such a run gives no evidence.
    """
    edges = [api.Edge(from_task=sender, to_task=receiver) for sender, receiver in without]
    request = api.OpenRunRequest(topology=topology, subject=subject, idempotency_key=key, without=edges)
    return (yield from change(settings, api.OPEN_RUN, request)).run


def cancel_run(settings: Settings, run: str, *, reason: str = "") -> Steps[api.RunState]:
    """End a run and its evidence. It returns the state, which is CANCELLED unless the run had failed or was halted."""
    return (yield from change(settings, api.CANCEL_RUN, api.CancelRunRequest(run=run, reason=reason))).state


def gather(settings: Settings, run: str, task: str, *, slot: str = "") -> Steps[Inputs]:
    """Wait until a task's inputs are in. The slot is empty unless the task can have several.

    It raises NoWork if they never will be, and Refused with the reason RUN_CLOSED if the run ends first.
    """
    request = api.GatherRequest(run=run, task=task, slot=slot, wait=_GATHER_WAIT)
    while True:
        response = yield from ask(settings, api.GATHER, request)
        match response.state:
            case api.GatherState.READY:
                return Inputs(**vars(response))
            case api.GatherState.FAILED:
                gaps = [f"{f'{gap.task}/{gap.slot}'.rstrip('/')} ({gap.reason})" for gap in response.missing]
                raise NoWork(f"{task} cannot go on without {', '.join(gaps)}")
            case api.GatherState.UNUSED:
                raise NoWork(f"{task} was not used")
        yield Pause(FIRST_PAUSE)


def send(
    settings: Settings,
    run: str,
    task: str,
    summary: Params | None = None,
    *,
    basis: str = "",
    lease: str = "",
    body: bytes = b"",
    outcome: str = "",
    cost: api.Cost | None = None,
) -> Steps[api.SendResponse]:
    """Send a task's result, on the basis of a Gather's handle; a task with no inputs needs none.

    The outcome is "failed" or "abstain", or empty for done. With a lease, it is refused once that is lost.
    """
    item = api.Item(summary=summary, body=body, outcome=outcome, cost=cost)
    return send_items(settings, run, task, [item], basis=basis, lease=lease)


def send_items(
    settings: Settings, run: str, task: str, items: Iterable[api.Item], *, basis: str = "", lease: str = ""
) -> Steps[api.SendResponse]:
    """Hand out slots, or ask for revisions.

    The key comes from what is sent, so an agent that starts over and sends the same gets the first answer.
    """
    request = api.SendRequest(run=run, task=task, basis=basis, items=list(items))
    key = hashlib.sha256(encode(request)).hexdigest()
    # A second failure looks just like the first, and is another event. A lease is for one try, so it tells them apart.
    if any(item.outcome == "failed" for item in request.items):
        key = hashlib.sha256(f"{key}/{lease}".encode()).hexdigest() if lease else secrets.token_hex()
    return change(settings, api.SEND, dataclasses.replace(request, idempotency_key=key, lease=lease))


def receive(settings: Settings, run: str, *, after: int = 0, wait: float = 0) -> Steps[api.ReceiveResponse]:
    """Read what has reached the caller after a cursor, waiting at most so many seconds for something."""
    return ask(settings, api.RECEIVE, api.ReceiveRequest(run=run, after=after, wait=timedelta(seconds=wait)))


def activate(settings: Settings, run: str, route: str, *, reason: str = "") -> Steps[None]:
    """Wake a route that names the caller."""
    yield from change(settings, api.ACTIVATE_ROUTE, api.ActivateRouteRequest(run=run, route=route, reason=reason))


def get_run(settings: Settings, run: str) -> Steps[api.GetRunResponse]:
    """Say where a run stands."""
    return ask(settings, api.GET_RUN, api.GetRunRequest(run=run))


def artefact(settings: Settings, handle: str) -> Steps[api.GetArtefactResponse]:
    """Read a message with its body."""
    return ask(settings, api.GET_ARTEFACT, api.GetArtefactRequest(handle=handle))
