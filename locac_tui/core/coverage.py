"""How much of the source in scope the model was shown."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from locac_tui.core.hand_reviews import ByHand
from locac_tui.core.text import plural

Reason = Literal[
    "vendored",
    "lock file",
    "data",
    "generated",
    "minified",
    "font",
    "image",
    "binary",
    "ignored",
    "licence",
    "declarations",
]
REASONS: dict[Reason, str] = {
    "vendored": "Vendored code",
    "lock file": "Lock files",
    "data": "Data and translations",
    "generated": "Generated code",
    "licence": "Licences",
    "declarations": "Type declarations",
    "minified": "Minified files",
    "font": "Fonts",
    "image": "Images",
    "binary": "Binary files",
    "ignored": "Untracked files that git ignores",
}
WITHHELD = "Withheld as credential files"
LAPSED = "read before it changed"


class FileCoverage(Struct, frozen=True):
    path: str
    lines: int
    read: int  # by a model, of the file as it is now
    changed: bool = False  # more of it was read before it changed, and that no longer counts
    imported: int = 0  # how much of `read` rests on the word of an imported file alone
    by_hand: ByHand = ""  # it is counted apart, and adds nothing to `read`


class SetAside(Struct, frozen=True):
    """A file within the scope that is no source. It counts neither as read nor as unread."""

    path: str
    reason: Reason
    lines: int | None = None  # None if it is binary, too large or ignored


class Coverage(Struct, frozen=True):
    files: list[FileCoverage]  # the source in scope: the denominator
    skipped: list[str]
    excluded: list[str]
    unreadable: list[str]  # in scope, but too large, denied, binary, or not a regular file
    truncated: bool = False
    set_aside: list[SetAside] = []
    outside: list[str] = []  # the files that the scope leaves out
    scope: tuple[str, ...] = ()  # its globs; with none, it is the whole target
    withheld: list[str] = []  # the files in scope that hold credentials
    code_aside: int = 0  # files of code in scope that were set aside, or are committed in a skipped folder
    absent: list[str] = []  # in scope and listed by git, but not checked out
    # If the figures are those of an audited commit, the source files that were edited, added or removed since.
    changed_since: Sequence[str] = ()

    @property
    def lines(self) -> int:
        return sum(file.lines for file in self.files)

    @property
    def read(self) -> int:
        return sum(file.read for file in self.files)

    @property
    def imported(self) -> int:
        return sum(file.imported for file in self.files)

    @property
    def changed(self) -> list[str]:
        return [file.path for file in self.files if file.changed]

    def by_hand(self, state: ByHand = "reviewed") -> list[FileCoverage]:
        return [file for file in self.files if file.by_hand == state]

    @property
    def by_hand_in_words(self) -> str:
        """A sentence on what the auditor reviewed by hand, or "" if that is nothing."""
        if not (files := self.by_hand()):
            return ""
        lines = sum(file.lines for file in files)
        return (
            f"Counted apart: the auditor marked {plural(len(files), 'file')} as reviewed by hand, with "
            f"{plural(lines, 'line')} ({percent(lines, self.lines)})."
        )

    @property
    def share(self) -> float:
        """From 0 to 1. A target with no lines does not count as covered."""
        return self.read / (self.lines or 1)

    @property
    def whole(self) -> str:
        """What the share is a share of, so that a narrow scope never passes for the target."""
        if self.scope:
            return "the source lines in scope"
        if self.absent:
            return "the source lines on disk"
        return "the target's source lines" if self.set_aside else "the target's lines"

    @property
    def not_counting(self) -> str:
        """The clause that follows the share, with the code that is no part of it. "" if there is none."""
        return not_counting(self.code_aside, len(self.absent))

    @property
    def by_reason(self) -> dict[Reason, list[str]]:
        """The paths that were set aside, in the order of `REASONS`."""
        found = {file.reason for file in self.set_aside}
        return {
            reason: [file.path for file in self.set_aside if file.reason == reason]
            for reason in REASONS
            if reason in found
        }


def not_counting(code_aside: int, absent: int = 0) -> str:
    parts = []
    if code_aside:
        parts.append(f"{plural(code_aside, 'file')} of vendored, generated or skipped code")
    if absent:
        parts.append(f"{plural(absent, 'path')} that git lists and the disk lacks")
    if not parts:
        return ""
    return f", not counting {' and '.join(parts)}"


def percent(read: int, lines: int) -> str:
    """Rounded down, so that 100% means every line."""
    share = 100 * read // (lines or 1)
    return "under 1%" if read and not share else f"{share}%"
