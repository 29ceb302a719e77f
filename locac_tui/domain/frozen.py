"""Frozen dataclasses that are quick to define.

`dataclass` compiles each method anew for each class, which came to a tenth of the launch. These share three.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(plain: type[T]) -> type[T]:
    """As `dataclass(frozen=True, slots=True)`."""
    plain.__doc__ = plain.__doc__ or plain.__name__  # or `dataclass` works one out, slowly
    made: Any = dataclass(frozen=True, slots=True, eq=False, repr=False)(plain)
    names = [each.name for each in fields(made) if each.compare]
    values = attrgetter("__class__", *names)
    made.__eq__ = lambda self, other: values(self) == values(other) if type(other) is made else NotImplemented
    made.__hash__ = lambda self: hash(values(self))
    made.__repr__ = lambda self: f"{made.__name__}({', '.join(f'{n}={getattr(self, n)!r}' for n in names)})"
    result: type[T] = made
    return result
