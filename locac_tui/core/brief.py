"""The project's brief: its scope, its threat model and the auditor's standing instructions."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ProjectBrief
from locac_tui.core.text import clip, listing, plural

MAX_BRIEF = 20_000  # characters; it is part of every request
MAX_GLOBS = 100
NO_BRIEF = ProjectBrief("")
TOPIC = "brief"  # of the notes that hold one


class Briefs(Struct, frozen=True):
    saved: ProjectBrief = NO_BRIEF  # the auditor's own
    draft: ProjectBrief | None = (
        None  # a later one from an import or a model: data, until the auditor saves it
    )

    @classmethod
    def of(cls, briefs: Iterable[ProjectBrief]) -> "Briefs":
        """`briefs` come oldest first."""
        found = cls()
        for brief in briefs:
            found = cls(found.saved, brief) if brief.imported else cls(brief)
        return found

    @property
    def facts(self) -> list[ProjectBrief]:
        """Those from which `of` makes it again, whatever came before."""
        return [self.saved, *([self.draft] if self.draft else [])]

    @property
    def scope(self) -> tuple[str, ...]:
        """A draft has no say in it, since a narrower scope makes an audit look more complete."""
        return self.saved.scope

    @property
    def for_the_model(self) -> "Briefs":
        """A draft stands in only where the auditor has written nothing."""
        return Briefs(self.saved) if self.saved.text else self


def require_within_limits(text: str, scope: Sequence[str]) -> None:
    if len(text) > MAX_BRIEF:
        raise LocacError(
            f"A brief can have at most {MAX_BRIEF:,} characters, since every request holds it. "
            f"This one has {len(text):,}. Shorten it, or put the detail in a skill."
        )
    if len(scope) > MAX_GLOBS:
        raise LocacError(
            f"A scope can have at most {MAX_GLOBS} globs, not {len(scope):,}. Name folders instead."
        )


def brief_in_words(brief: ProjectBrief) -> str:
    size = plural(len(brief.text.split("\n")), "line") if brief.text else "no text"
    return f"{size}; scope: {scope_in_words(brief.scope)}"


def scope_in_words(scope: Sequence[str]) -> str:
    return listing([clip(glob, 80) for glob in scope], 8) if scope else "the whole target"
