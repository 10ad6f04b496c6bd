"""Turns a parameter's annotation into a check of the JSON value that it is given."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

from .exactjson import Json

# Gives the value in the annotation's type, or raises ValueError.
Converter: TypeAlias = Callable[[Json], object]

# Keeps a short text such as 1e999999999 from becoming a huge int.
MAX_DIGITS = 4300


def converter(annotation: object) -> Converter:
    """Raises TypeError for an annotation that it cannot check."""
    if annotation in (inspect.Parameter.empty, Any, object, Json, "Json"):
        return lambda value: value
    origin = get_origin(annotation) or annotation
    arguments = get_args(annotation)
    if origin is Annotated:
        return converter(arguments[0])
    if origin is Literal:
        return partial(_literal, arguments)
    if origin in (Union, UnionType):
        return partial(_first_fit, [converter(argument) for argument in arguments])
    if origin in (list, Sequence):
        return partial(_list, converter(arguments[0] if arguments else object))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return partial(_dict, converter(arguments[1] if arguments else object))
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    raise TypeError(f"JSON has no {inspect.formatannotation(annotation)}")


def _exactly(kind: type, value: Json) -> Json:
    if type(value) is not kind:
        raise ValueError
    return value


def _decimal(value: Json) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        raise ValueError
    return Decimal(value)


def _int(value: Json) -> int:
    # JSON Schema takes 5.0 for an integer, so an approved call can hold one.
    number = _decimal(value)
    if number.adjusted() >= MAX_DIGITS or number != number.to_integral_value():
        raise ValueError
    return int(number)


def _float(value: Json) -> float:
    number = _decimal(value)
    nearest = float(number)
    if Decimal(repr(nearest)) != number:
        raise ValueError
    return nearest


def _literal(choices: tuple[object, ...], value: Json) -> Json:
    # True equals 1, so the types are compared too.
    if not any(type(choice) is type(value) and choice == value for choice in choices):
        raise ValueError
    return value


def _first_fit(choices: list[Converter], value: Json) -> object:
    for convert in choices:
        try:
            return convert(value)
        except ValueError:
            continue
    raise ValueError


def _list(convert: Converter, value: Json) -> list[object]:
    if not isinstance(value, list):
        raise ValueError
    return [convert(item) for item in value]


def _dict(convert: Converter, value: Json) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError
    return {key: convert(item) for key, item in value.items()}


_SCALARS: dict[object, Converter] = {
    None: partial(_exactly, NoneType),
    NoneType: partial(_exactly, NoneType),
    bool: partial(_exactly, bool),
    str: partial(_exactly, str),
    int: _int,
    float: _float,
    Decimal: _decimal,
}
