"""The client of the Python SDK. It takes the orders that orders.ts describes.

With the argument "auto" it takes the newest revision that a server has.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from pydantic import BaseModel, JsonValue


class Endpoint(BaseModel):
    url: str = ""
    token: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}


class Call(BaseModel):
    name: str
    arguments: dict[str, JsonValue]


class Order(BaseModel):
    connect: Endpoint | None = None
    call: Call | None = None
    progress: bool = False


def as_sent(message: BaseModel) -> object:
    return message.model_dump(mode="json", by_alias=True, exclude_unset=True)


def client_of(endpoint: Endpoint) -> Client:
    mode = sys.argv[1]
    if endpoint.url:
        return Client(endpoint.url, auth=BearerAuth(endpoint.token), mode=mode)
    server = StdioServerParameters(command=endpoint.command, args=endpoint.args, env=endpoint.env)
    return Client(server, mode=mode)


async def call_tool(client: Client, call: Call, wants_progress: bool) -> dict[str, object]:
    steps: list[object] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append({"progress": progress, "total": total})

    try:
        result = await client.call_tool(call.name, call.arguments, progress_callback=note if wants_progress else None)
    except Exception as error:  # noqa: BLE001 - the test judges every failure
        return {"error": repr(error)}
    return {"result": as_sent(result), "progress": steps}


async def obey() -> None:
    async with AsyncExitStack() as connection:
        client: Client | None = None
        while line := await asyncio.to_thread(sys.stdin.readline):
            order = Order.model_validate_json(line)
            reply: dict[str, object] = {"error": "not connected"}
            if order.connect:
                await connection.aclose()
                client = await connection.enter_async_context(client_of(order.connect))
                listed = await client.list_tools()
                reply = {"revision": client.protocol_version, "tools": [as_sent(tool) for tool in listed.tools]}
            elif order.call and client:
                reply = await call_tool(client, order.call, order.progress)
            print(json.dumps(reply), flush=True)


asyncio.run(obey())
