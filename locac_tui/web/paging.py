"""One page of a long list."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    items: Sequence[T]
    number: int  # from 1
    last: int
    start: int  # the index of its first item
    total: int


def page_of(items: Sequence[T], number: int, size: int) -> Page[T]:
    """A list can shrink while it is on view, so a number past the end gives the last page."""
    last = max(-(-len(items) // size), 1)
    number = min(max(number, 1), last)
    start = (number - 1) * size
    return Page(items[start : start + size], number, last, start, len(items))
