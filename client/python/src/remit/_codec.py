"""The JSON form of protobuf messages, for the dataclasses in remit.api."""

import base64
import dataclasses
import enum
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import ClassVar, Generic, Literal, Self, TypeVar, overload

from remit import _json
from remit._json import JsonValue

T = TypeVar("T")
Shape = Literal["one", "list", "map"]

_records: dict[str, type["Record"]] = {}
_choices: dict[str, type["Choice"]] = {}
_prefixes: dict[type["Choice"], str] = {}


class Choice(enum.StrEnum):
    """An enum of the API. Each member equals its name, such as "SUCCEEDED"."""

    def __init_subclass__(cls, prefix: str) -> None:
        _choices[cls.__name__] = cls
        _prefixes[cls] = prefix

    @classmethod
    def _missing_(cls, value: object) -> Self:
        # A later server may have more members.
        member = str.__new__(cls, value)
        member._name_ = str(value)
        member._value_ = str(value)
        return member


class Record:
    """A message of the API."""

    __dataclass_fields__: ClassVar[dict[str, "dataclasses.Field[object]"]]

    def __init_subclass__(cls) -> None:
        _records.setdefault(cls.__name__, cls)

    def to_json(self) -> dict[str, object]:
        """Give the message as it travels, in values that json.dumps can write."""
        written: dict[str, object] = {}
        for field, form in self._forms():
            value = getattr(self, field.name)
            default = field.default_factory() if callable(field.default_factory) else field.default
            if value is not None and value != default:
                written[form.name] = form.write(value)
        return written

    @classmethod
    def from_json(cls, value: JsonValue) -> Self:
        """Read a message, and ignore the fields that a later server has added."""
        given = _must_be(dict, value)
        known = [(field.name, form) for field, form in cls._forms() if given.get(form.name) is not None]
        return cls(**{name: form.read(given[form.name]) for name, form in known})

    def __repr__(self) -> str:
        shown = [field.name for field, _ in self._forms() if field.repr and getattr(self, field.name)]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @classmethod
    def _forms(cls) -> list[tuple["dataclasses.Field[object]", "_Form"]]:
        return [(field, field.metadata["form"]) for field in dataclasses.fields(cls)]


Request = TypeVar("Request", bound=Record)
Response = TypeVar("Response", bound=Record)


@dataclasses.dataclass(frozen=True)
class Method(Generic[Request, Response]):
    """A method that answers once."""

    path: str
    request: type[Request]
    response: type[Response]


@dataclasses.dataclass(frozen=True)
class Stream(Generic[Request, Response]):
    """A method that answers many times."""

    path: str
    request: type[Request]
    response: type[Response]


@overload
def wire(name: str, kind: str, shape: Shape, *, default: T, repr: bool = True) -> T: ...
@overload
def wire(name: str, kind: str, shape: Shape, *, factory: Callable[[], T]) -> T: ...
def wire(
    name: str,
    kind: str,
    shape: Shape,
    *,
    default: object = None,
    factory: Callable[[], object] | None = None,
    repr: bool = True,
) -> object:
    """Declare a field with its JSON form."""
    metadata = {"form": _Form(name, kind, shape)}
    if factory:
        return dataclasses.field(default_factory=factory, metadata=metadata)
    return dataclasses.field(default=default, repr=repr, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class _Form:
    name: str
    kind: str
    shape: Shape

    def write(self, value: object) -> object:
        match self.shape, value:
            case "one", _:
                return _write(self.kind, value, self.name)
            case "list", list() | tuple():
                return [_write(self.kind, item, f"{self.name}[{i}]") for i, item in enumerate(value)]
            case "map", Mapping():
                return {key: _write(self.kind, item, f"{self.name}.{key}") for key, item in value.items()}
        raise _json.NotExact(self.name, f"must be a {self.shape}, and is a {type(value).__name__}")

    def read(self, value: JsonValue) -> object:
        if self.shape == "list":
            return [_read(self.kind, item) for item in _must_be(list, value)]
        if self.shape == "map":
            return {key: _read(self.kind, item) for key, item in _must_be(dict, value).items()}
        return _read(self.kind, value)


def _write(kind: str, value: object, field: str) -> object:
    match kind, value:
        case "string", str():
            return _json.unicode_text(value, field)
        case "bool", bool():
            return value
        case "int32" | "int64", int():
            return str(value)
        case "bytes", bytes():
            return base64.b64encode(value).decode()
        case "timestamp", datetime():
            return value.astimezone(UTC).isoformat()
        case "duration", timedelta():
            return f"{value.total_seconds():.6f}s"
        case "object", _:
            return _json.exact_object(value, field)
        case "array" | "value", _:
            return _json.exact(value, field)
        case _, str() if kind in _choices:
            return _prefixes[_choices[kind]] + value
        case _, Record() if kind in _records:
            try:
                return value.to_json()
            except _json.NotExact as error:
                # Remit too names one of many by its place, and a lone proposal not at all.
                place = f"{field}." if field.endswith("]") else ""
                raise _json.NotExact(place + error.field, error.problem) from None
    raise _json.NotExact(field, f"must be of the kind {kind}, and has the type {type(value).__name__}")


def _read(kind: str, value: JsonValue) -> object:
    match kind:
        case "string":
            return _must_be(str, value)
        case "bool":
            return _must_be(bool, value)
        case "int32" | "int64":
            return int(str(value))
        case "bytes":
            return base64.b64decode(_must_be(str, value))
        case "timestamp":
            return datetime.fromisoformat(_must_be(str, value))
        case "duration":
            return read_duration(_must_be(str, value))
        case "object" | "array" | "value":
            return value
    if kind in _choices:
        choice = _choices[kind]
        return choice(str(value).removeprefix(_prefixes[choice]))
    return _records[kind].from_json(value)


def read_duration(text: str) -> timedelta:
    """Read a duration such as "1.5s"."""
    return timedelta(microseconds=int(Decimal(text.removesuffix("s")) * 1_000_000))


def _must_be(kind: type[T], value: JsonValue) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"found {type(value).__name__} in place of {kind.__name__}")
    return value
