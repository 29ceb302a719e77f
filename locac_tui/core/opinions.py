"""What goes into a flaw's status, and what comes out. `status.py` has the rule."""

from collections.abc import Sequence
from enum import IntEnum

from msgspec import Struct

from locac_tui.core.choices import Severity
from locac_tui.core.facts import Anchor, Evidence, Finding, Ruling, Verdict

CLEARING = ("refuted", "accepted", "fixed", "duplicate")


class Voice(IntEnum):
    """Who speaks, from the weakest up."""

    FILE = 0  # An imported file can claim any author, so it has none.
    FINDER = 1
    SECOND_OPINION = 2
    TEST = 3
    PERSON = 4


def voice_of(said: Finding | Evidence | Verdict) -> Voice:
    """The one place where the mark of an import bears on a status."""
    if said.imported:
        return Voice.FILE
    if isinstance(said, Finding):
        return Voice.SECOND_OPINION if said.revised_by == "challenge" else Voice.FINDER
    if said.author == "auditor":
        return Voice.PERSON
    if isinstance(said, Verdict) and said.known_by == "test":
        return Voice.TEST
    if said.author == "challenge":
        return Voice.SECOND_OPINION
    return Voice.FINDER


class Original(Struct, frozen=True):
    """The flaw of which another is said to be a duplicate."""

    id: str
    severity: Severity
    counts: bool
    dismissed_by_a_person: bool = False
    in_same_function: bool = False


class Opinion(Struct, frozen=True):
    """A speaker's last word on a claim."""

    verdict: Verdict
    voice: Voice
    order: int = 0  # Across the whole store, a later fact has a higher one.
    rests_on: Sequence[Anchor] = ()
    original: Original | None = None
    time: str = ""  # set for a person

    @property
    def ruling(self) -> Ruling:
        return self.verdict.ruling

    @property
    def would_clear(self) -> bool:
        return self.verdict.ruling in CLEARING

    def settles(self, unheeded: "Unheeded") -> bool:
        """Whether this opinion leaves nothing to say of one that was not heeded."""
        if self.would_clear:
            return True
        if unheeded.is_disputed:
            return False
        return self.voice == Voice.PERSON and self.order > unheeded.opinion.order

    def disputes(self, other: "Opinion") -> bool:
        """Whether one person holds that a flaw counts, and another has dismissed it. Each has only one such word."""
        are_people = self.voice == other.voice == Voice.PERSON
        return are_people and not self.would_clear and other.ruling in ("refuted", "accepted")


NO_VERDICT = Opinion(Verdict("", "open", ""), Voice.FINDER)


class Claim(Struct, frozen=True):
    """The findings of a flaw that cite the same code and weakness."""

    severity: Severity
    opinions: Sequence[Opinion] = ()  # A finding that has no verdict adds `NO_VERDICT`.
    last_found: int = 0  # The order of its latest finding, or 0 if its lines are gone.
    last_evidence_in_new_code: int = 0  # The order of the latest evidence in code that a dismissal never saw.
    other_branch: str = ""  # Set if its code is not here, and was only ever on that git branch.


class Unheeded(Struct, frozen=True):
    """A verdict that would clear a flaw and does not."""

    opinion: Opinion
    why: str
    is_disputed: bool = False  # another person holds that the flaw counts


class Standing(Struct, frozen=True):
    opinion: Opinion  # The one that stands.
    unheeded: Sequence[Unheeded] = ()
    other_branch: str = ""

    @property
    def counts(self) -> bool:
        return not (self.opinion.would_clear or self.other_branch)

    @property
    def status(self) -> str:
        return "elsewhere" if self.other_branch else self.opinion.ruling
