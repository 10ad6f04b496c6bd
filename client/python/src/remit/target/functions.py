"""A user's functions, and the fitting of a payload to their parameters."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter

from .converters import Converter, converter
from .errors import Misfit
from .exactjson import Json
from .outcomes import Call


class Function:
    """Takes a payload's members as keyword arguments."""

    def __init__(self, function: Callable[..., object]) -> None:
        """Raises TypeError if no payload could be passed, so that the mistake shows at start."""
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function!r} is a generator, so calling it would do nothing")
        self._function = function
        self._call_names: list[str] = []
        self._required: list[str] = []
        self._named: dict[str, Converter] = {}
        self._others: Converter | None = None
        for parameter in inspect.signature(function, eval_str=True).parameters.values():
            try:
                self._add(parameter)
            except TypeError as error:
                raise TypeError(f"parameter {parameter.name} of {function!r}: {error}; wrap the function") from None

    def bind(self, call: Call) -> Callable[[], object]:
        """Gives the call ready to be made, or raises Misfit. None of the user's code runs yet."""
        for name in self._required:
            if name not in call.payload:
                raise Misfit(f"the payload lacks {name!r}")
        arguments = {name: self._argument(name, value) for name, value in call.payload.items()}
        return partial(self._function, **arguments, **dict.fromkeys(self._call_names, call))

    def _add(self, parameter: Parameter) -> None:
        if parameter.kind is Parameter.POSITIONAL_ONLY:
            raise TypeError("it cannot be passed by name")
        if parameter.kind is Parameter.VAR_KEYWORD:
            self._others = converter(parameter.annotation)
        elif parameter.annotation in (Call, Call | None):
            self._call_names.append(parameter.name)
        elif parameter.kind is not Parameter.VAR_POSITIONAL:
            self._named[parameter.name] = converter(parameter.annotation)
            if parameter.default is Parameter.empty:
                self._required.append(parameter.name)

    def _argument(self, name: str, value: Json) -> object:
        convert = self._named.get(name, self._others)
        if convert is None or name in self._call_names:
            raise Misfit(f"the function takes no {name[:100]!r}")
        try:
            return convert(value)
        except ValueError:
            raise Misfit(f"{name[:100]!r} does not fit its parameter's type") from None


@dataclass
class Functions:
    """Everything that a target has registered. Actions and lookups go by the action's name."""

    actions: dict[str, Function] = field(default_factory=dict)
    lookups: dict[str, Callable[[Call], object]] = field(default_factory=dict)
    queries: dict[str, Function] = field(default_factory=dict)
