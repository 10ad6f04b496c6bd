"""Puts the service on gRPC: checks the credential, and keeps the text of exceptions off the wire."""

from __future__ import annotations

import hmac
import logging
from collections.abc import Callable
from typing import TypeVar, cast

import grpc
from google.protobuf.message import Message

from . import messages
from .errors import JournalError, Misfit, NoAnswer
from .service import Caller, Service

log = logging.getLogger("remit.target")

Request = TypeVar("Request", messages.ApplyRequest, messages.ReadbackRequest, messages.FenceRequest)


class Handler(grpc.GenericRpcHandler):
    def __init__(self, service: Service, token: str | None) -> None:
        self._authorization = None if token is None else f"Bearer {token}".encode()
        self._methods = {
            f"/{messages.SERVICE}/Apply": _method("Apply", service.apply),
            f"/{messages.SERVICE}/Readback": _method("Readback", service.readback),
            f"/{messages.SERVICE}/Fence": _method("Fence", service.fence),
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler[Message, Message] | None:
        if not self._admits(handler_call_details):
            # A unary handler would hold a thread until the stranger had sent a message.
            return grpc.stream_unary_rpc_method_handler(_turn_away)
        return self._methods.get(handler_call_details.method)

    def _admits(self, details: grpc.HandlerCallDetails) -> bool:
        if self._authorization is None:
            return True
        given = ",".join(str(value) for key, value in details.invocation_metadata if key == "authorization")
        return hmac.compare_digest(given.encode(errors="replace"), self._authorization)


def _turn_away(_: object, context: grpc.ServicerContext) -> Message:
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong or missing bearer token")


def _method(name: str, serve: Callable[[Request, Caller], Message]) -> grpc.RpcMethodHandler[Message, Message]:
    def handle(message: Message, context: grpc.ServicerContext) -> Message:
        request = cast(Request, message)
        try:
            return serve(request, context)
        except (NoAnswer, Misfit) as error:
            log.warning("%s of %.64r: %s", name, request.intent_id, error)
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except JournalError as error:
            log.error("%s of %.64r: %s", name, request.intent_id, error)
            context.abort(grpc.StatusCode.DATA_LOSS, "the journal cannot be trusted; see the target's log")
        except BaseException:  # grpcio would send an Exception's text, and leave any other unanswered.
            log.exception("%s of %.64r failed", name, request.intent_id)
            context.abort(grpc.StatusCode.INTERNAL, "an exception was raised; see the target's log")

    return grpc.unary_unary_rpc_method_handler(
        handle,
        request_deserializer=messages.message_class(f"{name}Request").FromString,
        response_serializer=lambda response: response.SerializeToString(),
    )
