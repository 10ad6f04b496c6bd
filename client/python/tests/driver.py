"""Makes the calls of the table that all clients share, which is in internal/tests/contract."""

import asyncio
import inspect
import json
import re
import sys
from datetime import timedelta

import remit


def proposal(given):
    return remit.Proposal(given["action"], given["params"], key=given.get("key", ""))


def start(client, do, given):
    """Begin a call. Most commands name a method and its arguments."""
    method = getattr(client, do.replace("-", "_"))
    match do:
        case "preview":
            return method(given["action"], given["params"])
        case "approve":
            return method(remit.Intent(**given))
        case "approve-batch":
            return method(remit.Batch(id=given["id"], digest=given["digest"]), reject=given["reject"])
        case "watch":
            return method(*given["ids"])
        case "gather":
            return method(given["run"], given["task"])
        case "claim-task":
            return method(given["topology"], wait=given.get("wait", 0), lease=given["leaseFor"])
        case "delegate":
            ttl = timedelta(seconds=given["ttl"])
            return method(given["parent"], new=given["new"], ttl=ttl, max_amount=given["maxAmount"])
    if "members" in given:
        return method(**{**given, "members": map(proposal, given["members"])})
    return method(given["id"]) if "id" in given else method(**given)


async def finish(started):
    if inspect.isasyncgen(started):
        return [value async for value in started]
    if inspect.isgenerator(started):
        return list(started)
    return await started if inspect.isawaitable(started) else started


def written(do, given, value):
    match do:
        case "open-run":
            return {"run": value}
        case "claim-task" if value is None:
            return {"run": ""}
        case "claim-task":
            return {"run": value.run, "task": value.name, "lease": value.lease}
        case "cancel-run":
            return {"state": f"RUN_STATE_{value}"}
        case "gather":
            return {"handle": value.handle, "evidence": value.evidence(*given["tasks"])}
        case "watch":
            assert all(value.count(intent) == 1 for intent in value), value
            states = [[f"STATE_{intent.state}" for intent in value if intent.id == wanted] for wanted in given["ids"]]
            return [{"first": seen[0], "last": seen[-1]} for seen in states]
    return value.to_json()


async def run(kind, command):
    client = kind(f"http://{command['addr']}", token=command["token"], retry_for=command["retryFor"])
    try:
        value = await finish(start(client, command["do"], command["with"]))
        return {"outcome": "ok", "value": written(command["do"], command["with"], value)}
    except remit.Error as error:
        subject = getattr(error, "intent", None) or getattr(error, "batch", None)
        return {
            "outcome": re.sub("(?<=.)(?=[A-Z])", "-", type(error).__name__).lower(),
            "reason": getattr(error, "reason", ""),
            "field": getattr(error, "field", ""),
            "message": str(error),
            "value": subject and subject.to_json(),
        }
    finally:
        await finish(client.close())


if __name__ == "__main__":
    for line in sys.stdin:
        kind = remit.AsyncClient if sys.argv[1] == "async" else remit.Client
        print(json.dumps(asyncio.run(run(kind, json.loads(line)))), flush=True)
