"""Answers a read for a fact or an inventory, which the journal has no part in."""

from collections.abc import Mapping

from google.protobuf.message import Message

from . import exactjson, messages
from .errors import NoAnswer
from .functions import Function
from .outcomes import Call, Page
from .runner import Runner


def answer(queries: Mapping[str, Function], runner: Runner, request: messages.ReadbackRequest) -> Message:
    payload = exactjson.read_payload(request.payload)
    name = payload.pop("query", None)
    if not isinstance(name, str) or name not in queries:
        raise NoAnswer(f'the json of a fact or an inventory needs a "query" from {sorted(queries)}')
    call = Call(request.intent_id, request.action, payload, page_token=request.page_token)
    found = runner.run(queries[name].bind(call))
    page = Page(found) if isinstance(found, list) else found
    # A forgotten return must not pass for an empty list.
    if not isinstance(page, Page) or not isinstance(page.records, list | tuple):
        raise NoAnswer(f"the query {name} must return a list, or a Page of one")
    response = messages.readback_response([exactjson.write(record) for record in page.records], page.next_page_token)
    if response.ByteSize() > messages.MAX_MESSAGE_BYTES:
        raise NoAnswer(f"a page of the query {name} is over 4 MiB; return smaller pages")
    return response
