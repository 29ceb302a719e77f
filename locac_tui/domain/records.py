"""Records."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def encode(value: Any) -> Any:
    return msgspec.to_builtins(value)


def decode(kind: type[T], data: Any) -> T:
    return msgspec.convert({k: v for k, v in data.items() if v is not None}, kind)
