"""A call's arguments. One whose meaning is plain is taken; any other gets an error that says what to change."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from locac_tui.agent.tools.tool import MAX_NUMBER, Schema, string
from locac_tui.core.errors import LocacError
from locac_tui.core.log import ToolCall
from locac_tui.core.malformed import malformed_text
from locac_tui.core.prompts import MALFORMED_CALL
from locac_tui.core.text import one_line

# The words of other agents' tools, which models bring along.
_NAMES = {"file_path": "path", "file": "path", "old_string": "old", "new_string": "new", "line": "start_line"}
_CHOICES = {"in_progress": "active", "completed": "done", "moderate": "medium", "informational": "info"}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ANY_LENGTH = string("")["maxLength"]  # the default, for paths and patterns
_TOLD_LENGTHS = range(100, 20_001)  # a shorter limit is that of a label, and a longer one is never met


def schema_to_send(schema: Schema) -> Schema:
    """`schema` with its lengths in words, since llama.cpp cannot build a grammar for a `maxLength` from 2,000.

    A grammar that does obey one ends the text in mid-sentence. `validated_input` checks the lengths instead.
    """
    sent = {key: value for key, value in schema.items() if key != "maxLength"}
    if (longest := schema.get("maxLength", 0)) in _TOLD_LENGTHS and longest != _ANY_LENGTH:
        sent["description"] += f" At most {longest:,} characters."
    if "items" in schema:
        sent["items"] = schema_to_send(schema["items"])
    if "properties" in schema:
        sent["properties"] = {name: schema_to_send(each) for name, each in schema["properties"].items()}
    return sent


def require_well_formed(call: ToolCall) -> None:
    if malformed_text(call.input) is not None:
        raise LocacError(MALFORMED_CALL)


def validated_input(schema: Schema, value: Any, name: str = "") -> Any:
    """`value` as the schema wants it, without the optional arguments that were only filled in."""

    def require(fits: bool, expected: str) -> None:
        if not fits:
            raise LocacError(f"`{name or 'input'}` must be {expected}, not {one_line(repr(value), 60)}.")

    taken = _plain_meaning(schema, value)
    match schema["type"]:
        case "object":
            require(isinstance(taken, dict), "an object")
            return _checked_object(schema, taken, f"{name}." if name else "")
        case "array":
            require(isinstance(taken, list), "a list")
            require(len(taken) <= schema["maxItems"], f"a list of at most {schema['maxItems']} items")
            return [validated_input(schema["items"], item, f"{name}[{at}]") for at, item in enumerate(taken)]
        case "integer":
            least = schema["minimum"]
            most = schema["maximum"]
            upper = "up" if most == MAX_NUMBER else f"to {most}"
            require(type(taken) is int and least <= taken <= most, f"a whole number from {least} {upper}")
        case "boolean":
            require(isinstance(taken, bool), "true or false")
        case _ if "enum" in schema:
            require(taken in schema["enum"], "one of " + ", ".join(schema["enum"]))
        case _:
            require(isinstance(taken, str), "text")
            require(len(taken) <= schema["maxLength"], f"at most {schema['maxLength']:,} characters long")
    return taken


def _plain_meaning(schema: Schema, value: Any) -> Any:
    match schema["type"], value:
        case "object" | "array", str():
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        case "integer", str() if found := re.fullmatch(r"\s*(-?[0-9]{1,12})(?:\.0*)?\s*", value):
            return int(found[1])
        case "integer", float() if value.is_integer():
            return int(value)
        case "boolean", str() | int():
            return _TRUTHS.get(str(value).strip().lower(), value)
        case "string", str() if "enum" in schema:
            word = value.strip().lower()
            return _CHOICES.get(word.replace(" ", "_"), word)
        case "string", int() if not isinstance(value, bool):
            return str(value)
    return value


def _checked_object(schema: Schema, value: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    properties = schema["properties"]
    given = _meant_arguments(schema, value)
    if unknown := [key for key in given if key not in properties]:
        takes = ", ".join(properties) or "none"
        raise LocacError(
            f"There is no argument `{prefix}{one_line(unknown[0], 60)}`. The arguments are: {takes}."
        )
    if missing := [f"`{prefix}{key}`" for key in schema["required"] if key not in given]:
        raise LocacError(f"{', '.join(missing)} must be given.")
    return {key: validated_input(properties[key], item, prefix + key) for key, item in given.items()}


def _meant_arguments(schema: Schema, value: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments under their right names, without those that only fill a place."""
    properties = schema["properties"]
    meant = {}
    for key, item in value.items():
        if item is None:
            continue
        if key not in properties and _NAMES.get(key) in properties and value.get(_NAMES[key]) is None:
            key = _NAMES[key]
        if key in schema["required"] or not _is_filler(properties.get(key), item):
            meant[key] = item
    return meant


def _is_filler(schema: Schema | None, value: Any) -> bool:
    """Whether an optional argument holds an empty value that it cannot mean. Empty text can be meant."""
    if schema is None:
        return value in ("", [], {})
    if schema["type"] == "string" and "enum" not in schema:
        return value in ([], {})
    return value == "" or (schema.get("minimum", 0) > 0 and value in (0, "0"))
