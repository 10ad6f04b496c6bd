"""JSON that loses no digit. The standard library can read a Decimal, but cannot write one as a number."""

import dataclasses
import json
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import NoReturn, TypeAlias

from .errors import Misfit

Json: TypeAlias = bool | int | Decimal | str | list["Json"] | dict[str, "Json"] | None


def read(text: str) -> Json:
    value: Json = json.loads(text, parse_float=Decimal, parse_constant=_no_constant, object_pairs_hook=_object)
    return value


def read_payload(text: str) -> dict[str, Json]:
    try:
        value = read(text)
    except (ValueError, InvalidOperation, RecursionError):
        raise Misfit("the payload cannot be read as JSON") from None
    if not isinstance(value, dict):
        raise Misfit("the payload is not a JSON object")
    return value


def write(value: object) -> str:
    """Gives ASCII. Raises for a value that JSON cannot hold, and never falls back to its text."""
    if value is None or isinstance(value, bool | int | float | str):
        return json.dumps(value, allow_nan=False)
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no number {value}")
        return Decimal.__str__(value)
    if isinstance(value, list | tuple):
        return "[" + ",".join(write(item) for item in value) + "]"
    if isinstance(value, Mapping):
        return "{" + ",".join(_member(key, item) for key, item in value.items()) + "}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return write({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


def _member(key: object, value: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"a key of JSON must be a str, not {type(key).__name__}")
    return f"{write(key)}:{write(value)}"


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object has one key twice")
    return members
