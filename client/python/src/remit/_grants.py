"""Giving a sub-agent a part of the caller's authority."""

from datetime import timedelta

from remit import api
from remit._calls import call, change
from remit._steps import Settings, Steps
from remit.errors import Unknown


def delegate(
    settings: Settings,
    parent: str,
    *,
    new: str = "",
    to: str = "",
    ttl: timedelta | None = None,
    rights: list[str] | None = None,
    actions: list[str] | None = None,
    resources: list[str] | None = None,
    purposes: list[str] | None = None,
    max_amount: dict[str, int] | None = None,
    budgets: list[api.Budget] | None = None,
    depth: int | None = None,
) -> Steps[api.DelegateResponse]:
    """Give a narrower grant to a new sub-agent, whose token is in the response, or to a principal that exists.

    What is left out is inherited from the parent grant. A second request would make a second grant, so it is
    not repeated once it may have arrived, and raises Unknown.
    """
    limits = {
        "rights": rights,
        "actions": actions,
        "resources": resources,
        "purposes": purposes,
        "max_amount": max_amount,
    }
    for name, allowed in limits.items():
        if allowed is not None and not allowed:
            # On the wire an empty limit is one that was left out.
            raise ValueError(f"{name} is empty, which would inherit all of the parent's; name some, or leave it out")
    request = api.DelegateRequest(
        parent=parent,
        new_principal=new or None,
        to=to or None,
        ttl=ttl,
        rights=rights or [],
        actions=actions or [],
        resources=resources or [],
        purposes=purposes or [],
        max_amount=max_amount or {},
        budgets=budgets or [],
        depth=depth,
    )
    response = yield from call(settings, api.DELEGATE, request)
    if response.grant is None:
        raise Unknown("outcome unknown: the request may have reached Remit, and the reply names no grant")
    return response


def revoke_grant(settings: Settings, grant: str, *, reason: str = "") -> Steps[None]:
    """End a grant, and all that was delegated from it."""
    yield from change(settings, api.REVOKE_GRANT, api.RevokeGrantRequest(grant=grant, reason=reason))
