"""Amounts as people write them."""

from decimal import Decimal

from remit.api import BatchTotal, Intent


def decimal_amount(subject: Intent | BatchTotal) -> Decimal | None:
    """Give an amount in whole units, such as 42.00 for 4200 cents. It is None if it or its places are not known."""
    if subject.amount is None or subject.decimals is None:
        return None
    # Arithmetic would round to the caller's precision.
    return Decimal(f"{subject.amount}e-{subject.decimals}")
