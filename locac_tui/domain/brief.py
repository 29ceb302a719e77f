"""The project's brief: its scope, its threat model and the auditor's standing instructions."""

from collections.abc import Iterable

from msgspec import Struct

from locac_tui.domain.facts import ProjectBrief

NO_BRIEF = ProjectBrief("")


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
    def scope(self) -> tuple[str, ...]:
        """A draft has no say in it, since a narrower scope makes an audit look more complete."""
        return self.saved.scope

    @property
    def for_the_model(self) -> ProjectBrief:
        return self.draft if self.draft and self.saved == NO_BRIEF else self.saved
