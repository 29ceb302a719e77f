"""Reads JSON from a server that may leave any field out, make it null or give it another type."""

from typing import Any

MAX_COUNT = 10**12  # more is nonsense, and sums of it would overflow the store's integers


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""


def count_at(value: object, *keys: str) -> int | None:
    found = dig(value, *keys)
    return found if type(found) is int and 0 <= found <= MAX_COUNT else None
