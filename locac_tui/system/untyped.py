"""Reads JSON in which any field may be missing, null or of another type."""

from typing import Any

MAX_COUNT = 10**12  # sums of larger counts could overflow the store's integers


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    # Calling `dig` here would slow the reading of a large SARIF file.
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is str else ""


def list_at(value: object, *keys: str) -> list[object]:
    return found if type(found := dig(value, *keys)) is list else []


def item_at(items: list[object], index: object) -> object:
    return items[index] if type(index) is int and 0 <= index < len(items) else None


def count_at(value: object, *keys: str) -> int | None:
    found = dig(value, *keys)
    return found if type(found) is int and 0 <= found <= MAX_COUNT else None
