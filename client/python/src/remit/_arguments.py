"""A tool's arguments: the schema that a model is shown, and the reading of what it writes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal

from remit import _json
from remit._json import JsonObject, JsonValue, Params
from remit.api import ToolForm
from remit.errors import Refused

_AGAIN = (
    "Leave this out or empty. Only when a result tells you how to ask for the same thing again,"
    " give that result's intent_id."
)
_NOTE = "Optional. What a person who must approve this should know."
# A double holds any decimal of this many digits, so a longer one may have been rounded when it was parsed.
_SURE_DIGITS = 15


@dataclass(frozen=True)
class Arguments:
    """What a model wrote, with Remit's own arguments taken out of the params."""

    params: JsonObject
    note: str
    again: str


def own_name(form: ToolForm, argument: str) -> str:
    """Name one of Remit's own arguments, so that it hides no param."""
    name = f"remit_{argument}"
    while name in _properties(form):
        name = f"remit_{name}"
    return name


def schema(form: ToolForm, *, read_only: bool) -> JsonObject:
    """Give the schema of the params, with Remit's own arguments added."""
    properties = dict(_properties(form))
    properties[own_name(form, "note")] = {"type": "string", "description": _NOTE}
    if not read_only:
        properties[own_name(form, "again")] = {"type": "string", "description": _AGAIN}
    # Frameworks write the schema with the json module, which takes no Decimal.
    text = json.dumps({**form.schema, "type": "object", "properties": properties}, default=float)
    plain: JsonObject = json.loads(text)
    return plain


def read(form: ToolForm, written: Params) -> Arguments:
    """Read a model's arguments, or raise Refused."""
    params = parse(written)
    _refuse_rounded(written)
    note = _take_text(params, own_name(form, "note"))
    again = _take_text(params, own_name(form, "again"))
    params = {name: value for name, value in params.items() if not _stands_for_absent(form, name, value)}
    for argument, param in form.renamed.items():
        if argument in params and param in params:
            raise invalid(f"{argument} and {param!r} are the same argument; give only one")
        if argument in params:
            params[param] = params.pop(argument)
    return Arguments(params, note, again)


def parse(written: Params) -> JsonObject:
    """Give arguments in which every number has the digits that were written, or raise Refused."""
    try:
        params = _json.loads(json.dumps(_json.exact_object(written or {}, "params")))
    except _json.NotExact as error:
        raise invalid(str(error)) from None
    assert isinstance(params, dict)
    return params


def invalid(message: str) -> Refused:
    """Refuse arguments as Remit would."""
    return Refused(message, reason="INVALID_PARAMS")


def _properties(form: ToolForm) -> JsonObject:
    properties = form.schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _stands_for_absent(form: ToolForm, name: str, value: JsonValue) -> bool:
    """Report whether this is the null that a model in strict mode writes for a param that it leaves out."""
    declared = _properties(form).get(name)
    if value is not None or not isinstance(declared, dict) or "type" not in declared:
        return False
    types = declared["type"]
    return "null" not in (types if isinstance(types, list) else [types])


def _refuse_rounded(value: object) -> None:
    """Refuse a float whose digits may not be those that the model wrote."""
    match value:
        case Mapping():
            _refuse_rounded(list(value.values()))
        case list() | tuple():
            for inner in value:
                _refuse_rounded(inner)
        case float() if _may_be_rounded(value):
            raise invalid(
                f"{value!r} may have been rounded; give at most {_SURE_DIGITS} digits, or a string if the schema allows"
            )


def _may_be_rounded(value: float) -> bool:
    digits = Decimal(float.__repr__(value)).normalize(Context(prec=MAX_PREC)).as_tuple().digits
    # Zeros at the end of a long whole number count, since rounding can have made them.
    return abs(value) >= 10.0**_SURE_DIGITS or len(digits) > _SURE_DIGITS


def _take_text(params: JsonObject, name: str) -> str:
    value = params.pop(name, None)
    if value is not None and not isinstance(value, str):
        raise invalid(f"{name} must be a string")
    return value or ""
