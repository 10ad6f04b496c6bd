"""The desk's workers: `workers.py clerk` fetches letters and answers them, and `workers.py payer` pays."""

import os
import signal
import sys
import threading

import remit


def clerk(task: remit.Task) -> dict[str, str]:
    if task.name == "letter":
        return {"text": f"Order {task.subject} arrived broken. Please refund EUR 42.00 to acme."}
    # Remit wrote this input itself, once the payment had succeeded.
    paid = task.inputs.of("pay").summary
    assert isinstance(paid, dict)
    return {"text": f"We have refunded order {task.subject}, under the reference {paid['intent_id']}."}


def payer(task: remit.Task) -> None:
    refund = task.inputs.of("read").summary
    assert isinstance(refund, dict)
    # If the person said no, Remit denies this. The run then fails, and the loop goes on.
    task.execute({**refund, "order": task.subject}, evidence=task.inputs.evidence("read", "check"))


def main(role: str) -> None:
    handler = {"clerk": clerk, "payer": payer}[role]
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        # In a thread, because the signal may come while this one holds the event's lock.
        signal.signal(each, lambda *_: threading.Thread(target=stop.set).start())
    with remit.Client(os.environ["REMIT_URL"], token=os.environ["REMIT_TOKEN"]) as client:
        client.work("refunds", handler, stop=stop)


if __name__ == "__main__":
    main(sys.argv[1])
