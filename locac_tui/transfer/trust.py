"""`import --trust`: what people decided in a file becomes their word here.

It only adds to the project's log, so it also works on a project that was imported without it before. What the file
itself marks as imported stays so, since its writer did not vouch for it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.brief import brief_in_words, require_within_limits
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Fact, Finding, FlawEdit, FlawVerdict, ProjectBrief, Verdict
from locac_tui.core.flaw import Sighting, flaw_id
from locac_tui.core.text import listing, one_line, plural
from locac_tui.findings.past_code import PastCode
from locac_tui.findings.upgrade import OldDecision, grounded_imports
from locac_tui.resources import Resources
from locac_tui.store.sightings import read_sightings
from locac_tui.transfer.blocks import text_in
from locac_tui.transfer.records import Record
from locac_tui.transfer.source import SourceFile
from locac_tui.transfer.validation import clean_decision, time_in

_BATCH = 200


class _Said(NamedTuple):
    time: str
    fact: Fact
    old: dict[str, Any] | None = None  # as 0.1.0 or 0.2.0 wrote it, with no record of the code


def is_vouched_for(raw: Any) -> bool:
    """Whether the file's writer held this decision for a person's."""
    if isinstance(raw, dict) and raw.get("kind") == FlawVerdict.kind:
        raw = raw.get("verdict")
        return isinstance(raw, dict) and raw.get("author") == "auditor" and not raw.get("imported")
    return isinstance(raw, dict) and not raw.get("imported")


class Trust:
    def __init__(self, resources: Resources) -> None:
        self._register = resources.register
        self._repository = resources.repository
        self._past = PastCode(resources.repository, resources.workspace.target, resources.workspace.snapshots)

    async def take(self, source: SourceFile) -> list[str]:
        """The file's sessions must be stored. Returns what was and was not taken, in words."""
        sightings = await read_sightings(self._repository.database.read)
        said = _said_in(source, sightings)
        if not said:
            nothing = "it holds no decision of a person's. Those are in the file of `export --all`."
            return [nothing, *await self._retests_not_taken(sightings)]
        stored = await self._repository.project_log.facts()
        known = {_identity(each.time, each.fact) for each in stored if not _is_imported(each.fact)}
        new = [each for each in said if _identity(each.time, each.fact) not in known]

        lines = []
        briefs = [each for each in new if isinstance(each.fact, ProjectBrief)]
        new = [each for each in new if not isinstance(each.fact, ProjectBrief)]
        if briefs:
            own = [
                each.time for each in stored if isinstance(each.fact, ProjectBrief) and not each.fact.imported
            ]
            brief = briefs[-1].fact
            assert isinstance(brief, ProjectBrief)
            if own and own[-1] >= briefs[-1].time:
                lines.append("its brief was not taken, since the one here is newer.")
            elif problem := _problem_with(brief):
                lines.append(f"its brief was not taken. {problem}")
            else:
                new.append(briefs[-1])
                lines.append(f"its brief is now the project's ({brief_in_words(brief)}).")
        await self._store(new, sightings)
        return [
            _taken_in_words([each.fact for each in new]),
            *lines,
            *await self._retests_not_taken(sightings),
        ]

    async def _retests_not_taken(self, sightings: Sequence[Sighting]) -> list[str]:
        facts = (remark.fact for sighting in sightings for remark in sighting.remarks)
        if not any(isinstance(fact, Verdict) and fact.retest for fact in facts):
            return []
        ids = [
            flaw.id
            for flaw in await self._register.flaws()
            if flaw.counts and flaw.last_retest is None and any(each.retest for each in flaw.verdicts)
        ]
        if not ids:
            return []
        return [
            f"the re-test of {listing(ids, 10)} was not taken, since no person had accepted its outcome. "
            "`locac --retest` checks again."
        ]

    async def _store(self, new: Sequence[_Said], sightings: Sequence[Sighting]) -> None:
        old = {
            at: OldDecision(time, fact, raw)
            for at, (time, fact, raw) in enumerate(new)
            if raw is not None and isinstance(fact, FlawVerdict | FlawEdit)
        }
        facts = await grounded_imports(self._register.code, self._past, sightings, [*old.values()])
        grounded = dict(zip(old, facts, strict=True))
        notes = []
        for at, each in enumerate(new):
            note = log.note("import", f"Trusted {each.fact.kind}", facts=[grounded.get(at, each.fact)])
            notes.append(replace(note, created_at=each.time))
        for start in range(0, len(notes), _BATCH):
            async with self._repository.writing() as writer:
                await self._repository.project_log.append(writer, *notes[start : start + _BATCH])


def _said_in(source: SourceFile, sightings: Sequence[Sighting]) -> list[_Said]:
    """Oldest first. The import has already told of the lines that cannot be read."""
    decided: list[_Said] = []
    in_sessions: dict[tuple[str, str, str], Record] = {}
    for line in source.lines():
        time = time_in(line.record.get("time"))
        raw = line.record.get("fact")
        if line.type == "decision" and time and is_vouched_for(raw):
            with suppress(ValueError):
                decided.append(_Said(time, _as_trusted(clean_decision(raw)), _old_form(line.record["fact"])))
        elif line.type == "message" and isinstance(facts := line.record.get("facts"), list):
            for fact in filter(_is_auditors, facts):
                label = text_in(fact.get("finding") or fact.get("label"))
                in_sessions[time, text_in(fact.get("kind")), label] = fact

    # 0.2.0 wrote a decision in the session and in the project's log, where it is the one that counts.
    logged = defaultdict[str, set[str]](set)
    for _, decision, _ in decided:
        if isinstance(decision, FlawVerdict | FlawEdit):
            logged[decision.kind].update(decision.fingerprints)
    for each in _said_in_sessions(in_sessions, sightings):
        assert isinstance(each.fact, FlawVerdict | FlawEdit)
        if logged[each.fact.kind].isdisjoint(each.fact.fingerprints):
            decided.append(each)
    return sorted(decided, key=lambda each: each.time)


def _is_auditors(raw: Any) -> bool:
    """In 0.1.0 only the auditor could revise a finding, so it names no reviser."""
    if not isinstance(raw, dict) or raw.get("imported") or raw.get("carried") or raw.get("copied"):
        return False
    if raw.get("kind") == Finding.kind:
        return bool(raw.get("revised_by", "auditor") == "auditor")
    return raw.get("kind") == Verdict.kind and raw.get("author") == "auditor"


def _said_in_sessions(
    given: dict[tuple[str, str, str], Record], sightings: Sequence[Sighting]
) -> list[_Said]:
    said = []
    for sighting in sightings:
        fingerprints = tuple(sorted(sighting.fingerprints))
        for remark in sighting.remarks[1:]:
            fact = remark.fact
            raw = given.get((remark.time, fact.kind, sighting.label))
            if raw is None:
                continue
            if isinstance(fact, Verdict) and fact.imported and fact.author == "auditor":
                verdict = FlawVerdict(fingerprints, replace(fact, finding=flaw_id(sighting.flaw)))
                said.append(_Said(remark.time, _as_trusted(verdict), _with_valid_files(raw)))
            elif isinstance(fact, Finding) and fact.imported:
                edit = FlawEdit(
                    fingerprints, fact.title, fact.severity, fact.description, fact.impact, fact.fix
                )
                said.append(_Said(remark.time, _as_trusted(edit), raw))
    return said


def _old_form(raw: Record) -> Record | None:
    if raw["kind"] == FlawVerdict.kind and "rests_on" not in raw["verdict"]:
        return _with_valid_files(raw["verdict"])
    if raw["kind"] == FlawEdit.kind and "over" not in raw:
        return raw
    return None


def _with_valid_files(verdict: Record) -> Record:
    """A fix of 0.2.0 lists each file with its digest."""
    try:
        unfixed = msgspec.convert(verdict.get("unfixed", []), list[tuple[str, str]])
    except msgspec.ValidationError:
        unfixed = []
    return {**verdict, "unfixed": unfixed}


def _as_trusted(fact: Fact) -> Fact:
    if isinstance(fact, FlawVerdict):
        verdict = replace(fact.verdict, imported=False, judge=one_line(fact.judge, 100))
        return replace(fact, verdict=verdict, trusted=True)
    if isinstance(fact, FlawEdit):
        return replace(fact, imported=False, judge=one_line(fact.judge, 100), trusted=True)
    return replace(fact, imported=False)


def _is_imported(fact: Fact) -> bool:
    marked = fact.verdict if isinstance(fact, FlawVerdict) else fact
    return getattr(marked, "imported", False)


def _identity(time: str, fact: Fact) -> object:
    """It is the same before and after an old decision is given its grounds."""
    if isinstance(fact, FlawVerdict):
        return time, fact.fingerprints, fact.verdict.ruling, fact.verdict.reason
    if isinstance(fact, FlawEdit):
        return time, fact.fingerprints, fact.title, fact.severity
    return time, fact


def _problem_with(brief: ProjectBrief) -> str:
    try:
        require_within_limits(brief.text, brief.scope)
    except LocacError as error:
        return str(error)
    return ""


def _taken_in_words(facts: Sequence[Fact]) -> str:
    judges = Counter(each.judge for each in facts if isinstance(each, FlawVerdict | FlawEdit))
    if not judges:
        return "it has no verdict or edit that is new here."
    shares = [f"{count:,} by {name or 'someone with no name'}" for name, count in judges.items()]
    taken = plural(judges.total(), "verdict or edit counts", "verdicts and edits count")
    words = f"{taken} now ({listing(shares, 5)})."
    if judges[""]:
        words += " One with no name gives way to your next on the same flaw."
    return words
