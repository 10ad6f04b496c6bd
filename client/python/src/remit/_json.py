"""JSON in which no number changes.

Params travel as doubles. A number goes out only if the double's shortest digits are its own, and one
with a fraction comes back as a Decimal.
"""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import TypeAlias

JsonValue: TypeAlias = "bool | int | Decimal | str | list[JsonValue] | dict[str, JsonValue] | None"
JsonObject: TypeAlias = "dict[str, JsonValue]"
Params: TypeAlias = Mapping[str, object] | str | bytes
"""A mapping of JSON values and Decimals, or the text of a JSON object."""

_LARGEST = 2**53
# Twice what Remit takes, which also ends a value that contains itself.
_DEEPEST = 64


class NotExact(ValueError):
    """A value that JSON, or a double, cannot carry as it is."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")
        self.field = field
        self.problem = problem


class _Members(list[tuple[str, object]]):
    """An object as it was written, with any key that it repeats."""


def loads(text: bytes | str) -> JsonValue:
    """Read what Remit sent."""
    value: JsonValue = json.loads(text, parse_float=Decimal)
    return value


def exact_object(params: object, field: str) -> dict[str, object]:
    """Give params as the json module can write them, or raise NotExact."""
    if isinstance(params, str | bytes):
        try:
            text = params.encode() if isinstance(params, str) else params
            params = json.loads(text, parse_float=Decimal, parse_int=Decimal, object_pairs_hook=_Members)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise NotExact(field, f"is not JSON: {error}") from error
    value = exact(params, field)
    if not isinstance(value, dict):
        raise NotExact(field, 'must be a JSON object, such as {"cents": 100}')
    return value


def exact(value: object, field: str, depth: int = 0) -> object:
    """Give a value as the json module can write it, or raise NotExact."""
    if depth > _DEEPEST:
        raise NotExact(field, "is nested too deeply")
    match value:
        case None | bool():
            return value
        case str():
            return unicode_text(value, field)
        case float():
            return _exact_number(Decimal(float.__repr__(value)), field)
        case int() | Decimal():
            return _exact_number(Decimal(value), field)
        case _Members():
            return _exact_members(value, field, depth)
        case Mapping():
            return _exact_members(list(value.items()), field, depth)
        case list() | tuple():
            return [exact(item, f"{field}[{i}]", depth + 1) for i, item in enumerate(value)]
    raise NotExact(field, f"has the type {type(value).__name__}, which JSON lacks; convert it")


def unicode_text(text: str, field: str) -> str:
    """Refuse half of a surrogate pair, which would arrive as another character or not at all."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise NotExact(field, "is not Unicode text; encode binary data, for example in base64") from error
    return text


def _exact_members(members: list[tuple[str, object]], field: str, depth: int) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in members:
        if not isinstance(key, str):
            raise NotExact(field, f"has the key {key!r}, which is not a string")
        if unicode_text(key, field) in found:
            raise NotExact(f"{field}.{key}", "is given twice; keep one")
        found[key] = exact(value, f"{field}.{key}", depth + 1)
    return found


def _exact_number(number: Decimal, field: str) -> int | float:
    if not number.is_finite():
        raise NotExact(field, f"is {number}, which JSON lacks")
    double = float(number)
    if abs(double) >= _LARGEST:
        raise NotExact(field, "is 2^53 or more, and would lose digits; send it as a string")
    if Decimal(repr(double)) != number:
        raise NotExact(field, f"would be rounded to {double!r}; send it as a string")
    return int(double) if double.is_integer() else double
