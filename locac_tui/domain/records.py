"""Frozen dataclasses to and from JSON values, with their types checked on the way in."""

from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

T = TypeVar("T")
_LARGEST = 2**48  # sums of such numbers still fit SQLite's integers


def encode(value: Any) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    return {name: encode(getattr(value, name)) for name in value.__dataclass_fields__}


def decode(kind: type[T], data: object) -> T:
    """Build a `kind`, skipping unknown keys. Raises ValueError, naming the field, for a wrong shape."""
    built: T = _reader(kind)(data)  # type: ignore[arg-type]
    return built


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        present = _reader(next(argument for argument in arguments if argument is not NoneType))
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        as_list, item = _reader(list), _reader(arguments[0])
        return lambda value: tuple(map(item, as_list(value)))
    if origin is Literal:
        return _checked(lambda value: value in arguments, "one of " + ", ".join(arguments))
    if kind is int:
        return _checked(lambda value: type(value) is int and abs(value) < _LARGEST, "a whole number")
    if is_dataclass(kind):
        return _record_reader(kind)
    names = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
    return _checked(lambda value: isinstance(value, kind), names[kind])


def _checked(fits: Callable[[Any], bool], expected: str) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not fits(value):
            raise ValueError(f"must be {expected}")
        return value

    return read


def _record_reader(kind: Any) -> Callable[[Any], Any]:
    hints, as_object = get_type_hints(kind), _reader(dict)
    readers = [(field.name, _reader(hints[field.name]), field.default is MISSING) for field in fields(kind)]

    def read(value: Any) -> Any:
        data, values = as_object(value), {}
        for name, reader, required in readers:
            if data.get(name) is not None:
                try:
                    values[name] = reader(data[name])
                except ValueError as error:
                    raise ValueError(f"`{name}` {error}") from None
            elif required:
                raise ValueError(f"`{name}` is missing")
        return kind(**values)

    return read
