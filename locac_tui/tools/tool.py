"""How a tool is declared, and how its arguments are checked against its own schema."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from locac_tui.domain.errors import LocacError
from locac_tui.domain.frozen import frozen
from locac_tui.domain.text import one_line
from locac_tui.tools.context import Output

Schema = dict[str, Any]
Handler = Callable[..., Awaitable[Output]]
_MAX_NUMBER = 10**9


@frozen
class Tool:
    name: str
    description: str
    schema: Schema
    handler: Handler
    only_reads: bool  # it may run beside other such calls, and be cancelled at any point


def tool(about: str, /, *, only_reads: bool = False, **properties: Schema) -> Callable[[Handler], Tool]:
    """Declare a tool, named after its function. An argument with no default is required."""

    def declare(handler: Handler) -> Tool:
        parameters = inspect.signature(handler).parameters
        required = [name for name in properties if parameters[name].default is inspect.Parameter.empty]
        return Tool(
            handler.__name__, " ".join(about.split()), record(properties, required), handler, only_reads
        )

    return declare


def string(about: str, longest: int = 4_096) -> Schema:
    return {"type": "string", "description": about, "maxLength": longest}


def integer(about: str, least: int = 1, most: int = _MAX_NUMBER) -> Schema:
    return {"type": "integer", "description": about, "minimum": least, "maximum": most}


def boolean(about: str) -> Schema:
    return {"type": "boolean", "description": about}


def choice(about: str, choices: Sequence[str]) -> Schema:
    return {"type": "string", "description": about, "enum": list(choices)}


def array(about: str, items: Schema, longest: int) -> Schema:
    return {"type": "array", "description": about, "items": items, "maxItems": longest}


def record(properties: Mapping[str, Schema], required: Sequence[str]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def checked(schema: Schema, value: Any, name: str = "") -> Any:
    """`value` if it fits the schema, with null arguments left out. Otherwise an error says what to change."""

    def require(fits: bool, expected: str) -> None:
        if not fits:
            raise LocacError(f"`{name or 'input'}` must be {expected}, not {one_line(repr(value), 60)}.")

    match schema["type"]:
        case "object":
            require(isinstance(value, dict), "an object")
            return _checked_object(schema, value, f"{name}." if name else "")
        case "array":
            require(isinstance(value, list), "a list")
            require(len(value) <= schema["maxItems"], f"a list of at most {schema['maxItems']} items")
            return [checked(schema["items"], item, f"{name}[{at}]") for at, item in enumerate(value)]
        case "integer":
            whole = type(value) is int or (type(value) is float and value.is_integer())
            least, most = schema["minimum"], schema["maximum"]
            upper = "up" if most == _MAX_NUMBER else f"to {most}"
            require(whole and least <= value <= most, f"a whole number from {least} {upper}")
            return int(value)
        case "boolean":
            require(isinstance(value, bool), "true or false")
        case _ if "enum" in schema:
            require(value in schema["enum"], "one of " + ", ".join(schema["enum"]))
        case _:
            require(isinstance(value, str), "text")
            require(len(value) <= schema["maxLength"], f"at most {schema['maxLength']:,} characters long")
    return value


def _checked_object(schema: Schema, value: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    properties = schema["properties"]
    given = {key: item for key, item in value.items() if item is not None}
    if unknown := [key for key in given if key not in properties]:
        takes = ", ".join(properties) or "none"
        raise LocacError(
            f"There is no argument `{prefix}{one_line(unknown[0], 60)}`. The arguments are: {takes}."
        )
    if missing := [f"`{prefix}{key}`" for key in schema["required"] if key not in given]:
        raise LocacError(f"{', '.join(missing)} must be given.")
    return {key: checked(properties[key], item, prefix + key) for key, item in given.items()}


def fitting(lines: Sequence[str], room: int) -> list[str]:
    """As many of the first `lines` as fit in `room` characters."""
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return list(lines[:count])
    return list(lines)
