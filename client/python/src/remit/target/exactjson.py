"""JSON that loses no digit. The standard library can read a Decimal, but cannot write one as a number."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal, InvalidOperation
from enum import Enum
from pathlib import PurePath
from typing import NoReturn, TypeAlias
from uuid import UUID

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
    """Raises TypeError for a type that it does not know, and ValueError for a number that JSON lacks."""
    value = _plain(value)
    if value is None or isinstance(value, bool | int | float | str):
        # Half of a surrogate pair has no UTF-8, so it alone is escaped.
        return json.dumps(value, allow_nan=False, ensure_ascii=False).encode(errors="backslashreplace").decode()
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError(f"JSON has no number {value}")
        return Decimal.__str__(value)
    if isinstance(value, list | tuple):
        return "[" + ",".join(write(item) for item in value) + "]"
    if isinstance(value, set | frozenset):
        return "[" + ",".join(sorted(write(item) for item in value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ",".join(_member(key, item) for key, item in value.items()) + "}"
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


def _plain(value: object) -> object:
    """Gives the usual JSON form of a common type, and any other value as it is."""
    if isinstance(value, type):
        return value
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | PurePath):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # Pydantic's, which this package does not import
        return value.model_dump(mode="json")
    return value


def _member(key: object, value: object) -> str:
    name = _plain(key)
    if not isinstance(name, str | int):
        raise TypeError(f"a key of type {type(key).__name__} cannot be written as JSON")
    return f"{write(name if isinstance(name, str) else write(name))}:{write(value)}"


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object has one key twice")
    return members
