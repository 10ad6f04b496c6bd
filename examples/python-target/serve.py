"""Puts the shop's store credit behind Remit."""

import os
from datetime import datetime

import shop

from remit.target import Call, Page, Refused, Target

PAGE_SIZE = 100

target = Target()


@target.action("credit.give")
def give(call: Call, ticket: str, customer: str, cents: int) -> shop.Credit:
    if cents <= 0:
        raise Refused("a credit needs cents above zero")
    return shop.give_credit(ticket, customer, cents, reference=call.intent_id)


@target.lookup("credit.give")
def find(call: Call) -> shop.Credit | None:
    return next((credit for credit in shop.credits() if credit.reference == call.intent_id), None)


@target.query("balance")
def balance(customer: str) -> list[int]:
    return [sum(credit.cents for credit in shop.credits() if credit.customer == customer)]


@target.query("credits")
def credits(call: Call, since: str, until: str) -> Page:
    first = datetime.fromisoformat(since)
    last = datetime.fromisoformat(until)
    found = [credit for credit in shop.credits() if first <= datetime.fromisoformat(credit.time) <= last]
    # The books only grow at their end, so an offset skips no record.
    start = int(call.page_token or 0)
    end = start + PAGE_SIZE
    return Page(found[start:end], str(end) if end < len(found) else "")


def main() -> None:
    target.serve(os.environ["CREDITS_ADDRESS"], journal="credits.journal", token=os.environ["CREDITS_TOKEN"])


if __name__ == "__main__":
    main()
