"""How much of the target the model was shown."""

from msgspec import Struct


class FileCoverage(Struct, frozen=True):
    path: str
    lines: int
    read: int
    changed: bool = False  # the file changed after some of it was read


class Coverage(Struct, frozen=True):
    files: list[FileCoverage]
    skipped: list[str]
    excluded: list[str]
    unreadable: list[str]  # binary, too large, denied, or not a regular file
    truncated: bool = False

    @property
    def lines(self) -> int:
        return sum(file.lines for file in self.files)

    @property
    def read(self) -> int:
        return sum(file.read for file in self.files)

    @property
    def changed(self) -> list[str]:
        return [file.path for file in self.files if file.changed]

    @property
    def share(self) -> float:
        """From 0 to 1. A target with no lines does not count as covered."""
        return self.read / (self.lines or 1)


def percent(read: int, lines: int) -> str:
    """Rounded down, so that 100% means every line."""
    share = 100 * read // (lines or 1)
    return "under 1%" if read and not share else f"{share}%"
