"""The register: every session's findings, grouped into flaws. It is derived from the logs; only ids are stored."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from locac_tui.core.choices import SEVERITIES, Severity, worst_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Author, Citation, Decision, Evidence, Finding, Verdict, Withdrawal
from locac_tui.core.grouping import Known
from locac_tui.core.opinions import Standing, Unheeded, Voice, voice_of
from locac_tui.core.text import one_line

STATUSES = ("open", "confirmed", "refuted", "unproven", "fixed", "accepted")  # the auditor's choices
# How well a flaw is known to be real, from the best down.
PROOFS = ("shown by a test", "held under a second opinion", "traced by its finder", "")
_SIGNING = ("confirmed", "fixed", "accepted")


class Remark(NamedTuple):
    """A fact about a finding, with the session that wrote it."""

    order: int  # across the whole store
    session: str
    seq: int
    fact: Finding | Verdict | Evidence | Withdrawal
    original: int | None = None  # for a verdict of `duplicate`, the flaw of the finding that it names
    time: str = ""


class Decided(NamedTuple):
    """A fact about flaws in the project's own log."""

    order: int
    time: str
    fact: Decision


class Sighting(Struct):
    """A finding of one session, with all that it and its forks said of it."""

    key: int
    flaw: int
    label: str
    remarks: list[Remark] = []  # the first records the finding
    versions: list[Finding] = []

    def add(self, remark: Remark) -> None:
        self.remarks.append(remark)
        if isinstance(remark.fact, Finding):
            self.versions.append(remark.fact)

    @property
    def session(self) -> str:
        return self.remarks[0].session

    @property
    def seq(self) -> int:
        return self.remarks[0].seq

    @property
    def fingerprints(self) -> set[str]:
        return {version.fingerprint for version in self.versions}

    @property
    def latest(self) -> Finding:
        """The last version in the strongest voice, so that a file cannot rewrite what was found here."""
        return max(reversed(self.versions), key=voice_of)

    @property
    def is_copy(self) -> bool:
        """Whether it was taken over from another session, and not found."""
        return self.versions[0].copied

    @property
    def only_repeats(self) -> bool:
        """Whether it is a copy that was never revised."""
        return self.is_copy and len(self.versions) == 1


class Flaw(Struct, frozen=True):
    """The findings that are taken for one weakness, as things stand today."""

    number: int
    finding: Finding  # Its label is the flaw's id, and it has today's place, severity and words.
    standing: Standing
    sightings: Sequence[Sighting]  # those of the flaws that were merged into it too
    decisions: Sequence[Decided] = ()
    evidence: Sequence[Evidence] = ()  # at today's places
    verdicts: Sequence[Verdict] = ()  # all that were given, oldest first
    earlier: Sequence[Finding] = ()  # the finding before each revision, oldest first
    other_claims: Sequence[Finding] = ()  # the findings in it that cite other lines or another weakness
    known_as: Sequence[Known] = ()  # each place and weakness under which it was reported, as of today
    worst_severity: Severity = "low"  # of all its claims, the cleared ones too, since a verdict judges all
    finders_severity: Severity = "low"  # as it would be rated without a person's edit
    proposed_severity: Severity | None = None  # a model's lower rating, for which it has no evidence
    recorded_at: Citation | None = None  # the place as it was recorded, if the code has moved since
    is_gone: bool = False  # the target no longer has the cited lines
    gone: Container[Citation] = ()  # those of all its citations whose lines the target no longer has
    duplicate_of: str = ""
    merged: bool = False  # into `duplicate_of`, by the auditor or by an imported file

    @property
    def id(self) -> str:
        return self.finding.label

    @property
    def counts(self) -> bool:
        return self.standing.counts

    @property
    def status(self) -> str:
        return self.standing.status

    @property
    def verdict(self) -> Verdict | None:
        """The one that stands."""
        verdict = self.standing.opinion.verdict
        return verdict if verdict.reason else None

    @property
    def judged_by(self) -> Author | None:
        verdict = self.verdict
        if verdict is None or voice_of(verdict) == Voice.FILE:
            return None
        return verdict.author

    @property
    def judged_by_a_person(self) -> bool:
        return self.standing.opinion.voice == Voice.PERSON

    @property
    def judge(self) -> str:
        """The name of the person whose verdict stands, if they have one."""
        return self.standing.opinion.verdict.judge if self.judged_by_a_person else ""

    @property
    def is_disputed(self) -> bool:
        """Whether one person has dismissed it, and another holds that it counts."""
        return any(each.is_disputed for each in self.standing.unheeded)

    @property
    def is_signed(self) -> bool:
        """Whether a person vouches that it is or was real. That outlasts a fix, and the undoing of the fix."""
        if self.judged_by_a_person:
            return self.standing.opinion.ruling in _SIGNING
        words = [each for each in self.verdicts if voice_of(each) == Voice.PERSON]
        return bool(words) and words[-1].ruling in _SIGNING

    @property
    def unheeded(self) -> Unheeded | None:
        """The weightiest verdict that would clear it and does not."""
        notes = self.standing.unheeded
        return max(notes, key=lambda each: (each.opinion.voice, each.opinion.order), default=None)

    @property
    def reopened(self) -> bool:
        """Whether it had been fixed, by a test or a person, and counts again."""
        opinions = (each.opinion for each in self.standing.unheeded)
        return any(each.ruling == "fixed" and each.voice >= Voice.TEST for each in opinions)

    @property
    def lowered_from(self) -> Severity | None:
        """The worst earlier rating, if a model's lower one stands."""
        worst = worst_of(each.severity for each in (*self.earlier, self.finding))
        return worst if worst != self.finding.severity and self.finding.revised_by != "auditor" else None

    @property
    def dissent(self) -> Verdict | None:
        """The latest second opinion, if another verdict outranks it."""
        given = [each for each in self.verdicts if each.author == "challenge"]
        if given and given[-1].ruling != self.status:
            return given[-1]
        return None

    @property
    def has_second_opinion(self) -> bool:
        return any(voice_of(each) == Voice.SECOND_OPINION for each in self.verdicts)

    @property
    def proof(self) -> str:
        """One of `PROOFS`, by the strongest of a test, a second opinion and a finder whose last word confirms it."""
        judging = [each for each in self.verdicts if each.ruling != "fixed" and not each.retest]
        last_words = {voice_of(each): each.ruling for each in judging}
        for voice, proof in zip((Voice.TEST, Voice.SECOND_OPINION, Voice.FINDER), PROOFS, strict=False):
            if last_words.get(voice) == "confirmed":
                return proof
        return ""

    @property
    def last_retest(self) -> Verdict | None:
        retests = [each for each in self.verdicts if each.retest and voice_of(each) > Voice.FILE]
        return retests[-1] if retests else None

    @property
    def citations(self) -> list[Citation]:
        return [self.finding.citation, *(each.citation for each in self.evidence if each.citation)]

    @property
    def found_by(self) -> list[Sighting]:
        return [each for each in self.sightings if not each.is_copy] or list(self.sightings)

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


def worst_first(flaws: Iterable[Flaw]) -> list[Flaw]:
    """By severity, and then by proof. Those that no longer count come last."""

    def rank(flaw: Flaw) -> tuple[bool, int, int, int]:
        return not flaw.counts, SEVERITIES.index(flaw.finding.severity), PROOFS.index(flaw.proof), flaw.number

    return sorted(flaws, key=rank)
