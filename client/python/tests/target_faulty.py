"""The example's functions, with a fault that the call's customer names."""

import os
import signal
import time
from pathlib import Path

import serve

from remit.target import Call, Failed, Processing, Target

target = Target()
target.query("balance")(serve.balance)


@target.action("credit.give")
def give(call: Call, ticket: str, customer: str, cents: int) -> object:
    if customer == "killed-before":
        os.kill(os.getpid(), signal.SIGKILL)
    if customer == "declined":
        return Processing("job-1")
    if customer == "slow":
        time.sleep(0.3)
    if customer == "held":
        Path("entered").touch()
        while not Path("released").exists():
            time.sleep(0.01)
    credit = serve.give(call, ticket, customer, cents)
    if customer == "killed-after":
        os.kill(os.getpid(), signal.SIGKILL)
    return credit


def find(call: Call) -> object:
    return Failed("declined") if call.progress == "job-1" else serve.find(call)


if os.environ.get("LOOKUP"):
    target.lookup("credit.give")(find)

if __name__ == "__main__":
    target.serve(os.environ["CREDITS_ADDRESS"], journal="credits.journal", token=os.environ["CREDITS_TOKEN"])
