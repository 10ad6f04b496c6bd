"""The messages of target.proto.

target.binpb is that file, compiled. Unlike generated code it is tied to no version of the protobuf runtime,
and in a pool of its own it cannot clash with a user's remit.v1. Make it again from the repository's root:

    scripts/tool buf build --path proto/remit/v1/target.proto --as-file-descriptor-set --exclude-source-info \\
        -o client/python/src/remit/target/target.binpb
"""

from datetime import timedelta
from importlib import resources
from typing import Literal, Protocol

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

SERVICE = "remit.v1.TargetService"

# The most that Remit reads of a reply.
MAX_MESSAGE_BYTES = 4 << 20

Outcome = Literal["SUCCEEDED", "PROCESSING", "FAILED", "REFUSED", "RETRY"]


class ApplyRequest(Protocol):
    intent_id: str
    action: str
    attempt: int
    payload: str


class ReadbackRequest(Protocol):
    intent_id: str
    action: str
    payload: str
    page_token: str


class FenceRequest(Protocol):
    intent_id: str
    attempt: int


def _load() -> descriptor_pool.DescriptorPool:
    compiled = resources.files(__package__).joinpath("target.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _load()


def message_class(name: str) -> type[Message]:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"remit.v1.{name}"))


def apply_response(outcome: Outcome, result: str, retry_after: timedelta = timedelta()) -> Message:
    wait = max(retry_after, timedelta())
    duration = {"seconds": wait // timedelta(seconds=1), "nanos": wait.microseconds * 1000}
    return _make("ApplyResponse", outcome=f"APPLY_OUTCOME_{outcome}", result=result, retry_after=duration)


def readback_response(records: list[str], next_page_token: str = "") -> Message:
    return _make("ReadbackResponse", records=records, next_page_token=next_page_token)


def fence_response() -> Message:
    return _make("FenceResponse")


def _make(name: str, **fields: object) -> Message:
    return message_class(name)(**fields)
