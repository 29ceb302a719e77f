"""The register: every session's findings, grouped into flaws. It is derived from the logs; only ids are stored."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, is_worse
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Author, Evidence, Finding, FlawEdit, Verdict, Withdrawal
from locac_tui.domain.state import SET_ASIDE, Case
from locac_tui.domain.text import one_line

STATUSES = ("open", "confirmed", "refuted", "unproven", "fixed", "accepted")  # the auditor's choices
NEAR_LINES = 5
# Weaknesses that two reviewers often choose between for one flaw.
_FAMILIES = (
    {22, 23, 24, 29, 35, 36, 59, 61, 73, 706},
    {74, 77, 78, 88},
    {74, 89, 564, 943},
    {74, 94, 95, 96, 917, 1336},
    {79, 80, 83, 116},
    {284, 285, 639, 862, 863},
    {287, 288, 290, 306},
    {259, 321, 798},
    {326, 327, 328, 916},
    {330, 331, 338},
    {400, 409, 770, 1333},
    {200, 209, 532},
    {119, 120, 121, 122, 125, 787},
    {611, 776},
    {502, 915},
)


class Remark(NamedTuple):
    """A fact about a finding, with the session that wrote it."""

    order: int  # across the whole store
    session: str
    seq: int
    fact: Finding | Verdict | Evidence | Withdrawal
    original: int | None = None  # for a verdict of `duplicate`, the flaw of the finding that it names
    time: str = ""  # only if it was loaded in full


class Sighting(Struct):
    """A finding of one session, with all that it and its forks said of it."""

    flaw: int
    label: str
    remarks: list[Remark]  # the first records the finding
    # What the register holds of it, where that outranks the session's own verdicts.
    word: Verdict | None = None
    versions: list[Finding] = []
    fingerprints: set[str] = set()  # of the versions
    disregarded: Verdict | None = None  # an imported file's dismissal of a finding that was made here

    def add(self, remark: Remark) -> None:
        """An imported file can neither dismiss nor lower a finding that was made here."""
        if self.versions and not self.versions[0].imported:
            match fact := remark.fact:
                case Verdict(imported=True) if fact.ruling in SET_ASIDE:
                    self.disregarded = fact
                    return
                case Finding(imported=True) if is_worse(rated := self.versions[-1].severity, fact.severity):
                    remark = remark._replace(fact=replace(fact, severity=rated))
        self.remarks.append(remark)
        if isinstance(remark.fact, Finding):
            self.versions.append(remark.fact)
            self.fingerprints.add(remark.fact.fingerprint)

    def without(self, sessions: Collection[str]) -> "Sighting":
        rest = Sighting(self.flaw, self.label, [])
        for remark in self.remarks:
            if remark.session not in sessions:
                rest.add(remark)
        return rest

    @property
    def session(self) -> str:
        return self.remarks[0].session

    @property
    def seq(self) -> int:
        return self.remarks[0].seq

    @property
    def is_copy(self) -> bool:
        """Whether it was taken over from another session, and not found."""
        return self.versions[0].copied


class Happening(NamedTuple):
    time: str
    session: str  # "" for what the auditor did to the project as a whole
    text: str


class Flaw(Struct, frozen=True):
    number: int
    case: Case  # as one finding, whose label is the flaw's id and whose verdict is the flaw's
    sightings: Sequence[Sighting]  # those of the flaws that were merged into it too
    # A dismissal that silences nothing, since it was of a near finding or was imported.
    hint: Verdict | None = None
    reopened: bool = False  # it was fixed, and the flawed code is back
    duplicate_of: str = ""
    edit: FlawEdit | None = None
    history: Sequence[Happening] = ()  # only if it was loaded in full
    merged: bool = False  # into `duplicate_of`, by the auditor or by an imported file

    @property
    def id(self) -> str:
        return self.case.finding.label

    @property
    def status(self) -> str:
        return self.case.status

    @property
    def judged_by(self) -> Author | None:
        """A file can claim any author, so an imported verdict has none."""
        return verdict.author if (verdict := self.case.verdict) and not verdict.imported else None

    @property
    def found_by(self) -> list[Sighting]:
        return [each for each in self.sightings if not each.is_copy] or list(self.sightings)

    @property
    def other_claims(self) -> list[Finding]:
        """The findings that were grouped or merged into it, and cite other lines or another weakness."""
        claims = [self.case.finding]
        for each in self.sightings:
            if not any(version.is_surely(claim) for version in each.versions for claim in claims):
                claims.append(each.versions[-1])
        return claims[1:]

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(sorted({fingerprint for each in self.sightings for fingerprint in each.fingerprints}))


def flaw_id(number: int) -> str:
    return f"V{number}"


def is_flaw_id(text: str) -> bool:
    return bool(re.fullmatch(r"[Vv][0-9]{1,9}", text.strip()))


def flaw_number(text: str) -> int:
    if not is_flaw_id(text):
        raise LocacError(
            f"`{one_line(text, 40)}` is no flaw's id. Give one such as V12; `locac findings` lists them."
        )
    return int(text.strip()[1:])


def worst_first(flaws: Sequence[Flaw]) -> list[Flaw]:
    return sorted(
        flaws, key=lambda f: (not f.case.counts, SEVERITIES.index(f.case.finding.severity), f.number)
    )


def are_related(cwe: str, other: str) -> bool:
    if not cwe or not other or cwe == other:
        return True
    numbers = {int(each.removeprefix("CWE-")) for each in (cwe, other)}
    return any(numbers <= family for family in _FAMILIES)


def has_seen(ancestry: Mapping[str, tuple[str | None, int]], session: str, remark: Remark) -> bool:
    """Whether a remark is in a session's history. `ancestry` gives each session's parent and boundary."""
    at: str | None = session
    last = remark.seq
    while at is not None and at != remark.session:
        at, boundary = ancestry.get(at, (None, -1))
        last = min(last, boundary)
    return at is not None and last == remark.seq
