"""A move of HEAD, as by a pull or a checkout, and the files that it changed."""

from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.git.repository import open_repository
from locac_tui.target.target import Target


class HeadMove(NamedTuple):
    old: str
    new: str

    @classmethod
    def between(cls, old: str, new: str) -> "HeadMove | None":
        """None if HEAD has stayed, or if either commit is unknown."""
        return cls(old, new) if old and new and old != new else None

    @property
    def in_words(self) -> str:
        return f"HEAD has moved from {self.old[:8]} to {self.new[:8]}"

    def paths(self, target: Target) -> set[str] | None:
        """None if git no longer has the old commit."""
        try:
            with open_repository(target) as repository:
                old = repository.entry(repository.resolve(self.old))
                new = repository.entry(repository.resolve(self.new))
                return {path for path, _, _ in repository.differences(old, new)}
        except LocacError:
            return None
