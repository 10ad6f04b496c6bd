"""An MCP client that reads one letter. A regular expression stands in for the model."""

import asyncio
import os
import re
from decimal import Decimal
from typing import Any

from mcp import Client
from mcp.client.oauth import BearerAuth


async def call(client: Client, tool: str, **arguments: object) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    if result.is_error or not isinstance(result.structured_content, dict):
        raise SystemExit(f"{tool}: {result.content}")
    return result.structured_content


def read(letter: str) -> dict[str, object]:
    """Give the arguments of remit_send."""
    asked = re.search(r"EUR (\d+\.\d\d) to (\w+)", letter)
    if asked is None:
        return {"outcome": "abstain"}
    return {"summary": {"payee": asked[2], "cents": int(Decimal(asked[1]) * 100)}}


async def main() -> None:
    async with Client(os.environ["REMIT_URL"] + "/mcp", auth=BearerAuth(os.environ["REMIT_TOKEN"])) as client:
        task = await call(client, "remit_claim")
        while task["state"] == "NO_TASK":
            task = await call(client, "remit_claim")
        [letter] = task["inputs"]
        sent = await call(client, "remit_send", ticket=task["ticket"], **read(letter["summary"]["text"]))
        print(task["subject"], sent["state"])


if __name__ == "__main__":
    asyncio.run(main())
