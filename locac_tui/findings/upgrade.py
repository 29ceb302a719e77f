"""Brings the findings and decisions of 0.1.0 and 0.2.0 into today's form, once.

Those releases kept no record of the code that a verdict rested on. Where a snapshot or a commit still has that code,
the verdict rests on it, and otherwise on the code as it is now. One that had lapsed gets an anchor that never holds.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.choices import Severity, is_worse, worst_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor, Evidence, Fact, Finding, FlawEdit, FlawVerdict, Verdict
from locac_tui.core.flaw import Remark, Sighting, flaw_id
from locac_tui.core.opinions import CLEARING, Voice, voice_of
from locac_tui.findings.anchors import around, never_holding
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.grounds import Grounds
from locac_tui.findings.past_code import PastCode, old_digest
from locac_tui.findings.support import adds_to_claim
from locac_tui.snapshots.repository import Snapshots
from locac_tui.store import upgrade as stored
from locac_tui.store.project_log import ProjectFact, ProjectLog
from locac_tui.store.repository import Repository
from locac_tui.store.sightings import read_sightings
from locac_tui.target.files import read_bytes


async def ground_old_facts(repository: Repository, code: CodeToday, snapshots: Snapshots) -> None:
    read = repository.database.read
    sightings = await read_sightings(read)
    grounds = await _grounds_of(code, sightings)
    past = PastCode(repository, code.target, snapshots)
    upgrade = _Upgrade(code, grounds, past, sightings, await stored.old_facts(read))
    decisions = await ProjectLog(repository.database).facts()
    for sighting in sightings:
        await upgrade.take_sighting(sighting, decisions)
    for decision in decisions:
        await upgrade.take_decision(decision)

    async with repository.writing() as writer:
        if not await stored.awaits_grounds(writer.run):
            return  # another process was quicker
        await stored.rewrite(writer, upgrade.rewritten)
        for remark, verdict in sorted(upgrade.verdicts_in_sessions, key=lambda pair: pair[0].order):
            await stored.move_to_project_log(writer, remark.order, remark.time, verdict)
        for edit in upgrade.edits_in_sessions:
            await ProjectLog.append(writer, log.note("finding", "A flaw was edited", facts=[edit]))
    repository.project_log = ProjectLog(repository.database)


class OldDecision(NamedTuple):
    """A person's decision in an export of those releases."""

    time: str
    fact: FlawVerdict | FlawEdit
    written: dict[str, Any]  # with the fields that today's facts no longer have


async def grounded_imports(
    code: CodeToday, past: PastCode, sightings: Sequence[Sighting], decisions: Sequence[OldDecision]
) -> list[FlawVerdict | FlawEdit]:
    """Each with the code and the severity that it would rest on if its store had been upgraded."""
    named = {fingerprint for each in decisions for fingerprint in each.fact.fingerprints}
    sightings = [each for each in sightings if not named.isdisjoint(each.fingerprints)]
    upgrade = _Upgrade(code, await _grounds_of(code, sightings), past, sightings, {})
    return [await upgrade.grounded_import(each) for each in decisions]


async def _grounds_of(code: CodeToday, sightings: Sequence[Sighting]) -> Grounds:
    facts = [remark.fact for each in sightings for remark in each.remarks]
    return await Grounds.of(code, [fact for fact in facts if isinstance(fact, Finding | Evidence)])


class _Upgrade:
    def __init__(
        self,
        code: CodeToday,
        grounds: Grounds,
        past: PastCode,
        sightings: Sequence[Sighting],
        old: dict[int, dict[str, Any]],
    ) -> None:
        self.rewritten: dict[int, Fact] = {}
        self.verdicts_in_sessions: list[tuple[Remark, FlawVerdict]] = []
        self.edits_in_sessions: list[FlawEdit] = []
        self._target = code.target
        self._grounds = grounds
        self._past = past
        self._old = old
        self._by_fingerprint = defaultdict[str, list[Sighting]](list)
        for sighting in sightings:
            for fingerprint in sighting.fingerprints:
                self._by_fingerprint[fingerprint].append(sighting)

    async def take_sighting(self, sighting: Sighting, decisions: Sequence[ProjectFact]) -> None:
        for remark in sighting.remarks:
            fact = remark.fact
            if remark.order not in self._old:
                continue
            if isinstance(fact, Finding):
                self.rewritten[remark.order] = self._with_site(fact, sighting)
            elif isinstance(fact, Evidence):
                self.rewritten[remark.order] = self._grounded_evidence(fact, sighting.latest)
            elif isinstance(fact, Verdict):
                await self._take_verdict(remark, fact, sighting)
        self._take_auditors_edit(sighting, decisions)

    async def take_decision(self, decided: ProjectFact) -> None:
        order, time, fact = decided
        if order not in self._old or not isinstance(fact, FlawVerdict | FlawEdit):
            return
        if sightings := self._about(fact):
            written = self._old[order].get("verdict", {})
            self.rewritten[order] = await self._grounded(OldDecision(time, fact, written), order, sightings)

    async def grounded_import(self, decision: OldDecision) -> FlawVerdict | FlawEdit:
        """Its place among what was said is known only by its time."""
        sightings = self._about(decision.fact)
        sightings = [each for each in sightings if each.versions[0].imported] or sightings
        if not sightings:
            return decision.fact
        earlier = [
            remark.order for each in sightings for remark in each.remarks if remark.time <= decision.time
        ]
        return await self._grounded(decision, max(earlier, default=0) + 1, sightings)

    def _about(self, fact: FlawVerdict | FlawEdit) -> list[Sighting]:
        about = {each.key: each for name in fact.fingerprints for each in self._by_fingerprint[name]}
        return list(about.values())

    async def _grounded(
        self, decision: OldDecision, order: int, sightings: Sequence[Sighting]
    ) -> FlawVerdict | FlawEdit:
        time, fact, written = decision
        if isinstance(fact, FlawVerdict):
            verdict = await self._grounded_verdict(fact.verdict, written, order, sightings)
            return replace(fact, verdict=await self._as_judged(verdict, time))
        if any(is_worse(each.severity, fact.severity) for each in _found_after(order, sightings)):
            return fact
        return replace(fact, over=_worst_before(order, sightings))

    def _with_site(self, finding: Finding, sighting: Sighting) -> Finding:
        # The file may have changed since, so the lines must be looked for, and the anchor has no version.
        site = self._grounds.site_today(finding)
        if site:
            site = replace(site, anchor=replace(site.anchor, version=""))
        return replace(finding, site=site, flaw=flaw_id(sighting.flaw))

    def _grounded_evidence(self, evidence: Evidence, finding: Finding) -> Evidence:
        site = self._grounds.site_today(evidence)
        if site:
            evidence = replace(evidence, site=replace(site, anchor=replace(site.anchor, version="")))
        if not (evidence.against and adds_to_claim(self._target, evidence, finding.citation)):
            return evidence
        if evidence.citation and self._grounds.is_gone(evidence) and site is None:
            return replace(evidence, rests_on=(never_holding(evidence.citation.path),))
        site = site or self._grounds.site_today(finding)
        return replace(evidence, rests_on=(around(site.anchor),) if site else ())

    async def _take_verdict(self, remark: Remark, verdict: Verdict, sighting: Sighting) -> None:
        voice = voice_of(verdict)
        if voice < Voice.TEST:
            self.rewritten[remark.order] = replace(verdict, severity=_worst_before(remark.order, [sighting]))
            return
        verdict = await self._grounded_verdict(verdict, self._old[remark.order], remark.order, [sighting])
        if voice == Voice.TEST:
            self.rewritten[remark.order] = await self._as_tested(verdict, remark, sighting)
            return
        verdict = await self._as_judged(verdict, remark.time)
        verdict = replace(verdict, finding=flaw_id(sighting.flaw))
        self.verdicts_in_sessions.append((remark, FlawVerdict(tuple(sorted(sighting.fingerprints)), verdict)))

    async def _as_judged(self, verdict: Verdict, time: str) -> Verdict:
        if verdict.ruling != "refuted":
            return verdict
        anchors = [await self._past.function_as_of(time, anchor) for anchor in verdict.rests_on]
        return replace(verdict, rests_on=tuple(anchors))

    async def _as_tested(self, verdict: Verdict, remark: Remark, sighting: Sighting) -> Verdict:
        """The test's passing run was stored in the same step, with the snapshot that had the fix."""
        facts = [
            each.fact for each in sighting.remarks if (each.session, each.seq) == (remark.session, remark.seq)
        ]
        runs = [each.run for each in facts if isinstance(each, Evidence) and each.run and each.run.snapshot]
        anchors: list[Anchor] = []
        for run in runs:
            for path, unfixed in self._old[remark.order].get("unfixed", ()):
                anchors += await self._past.fix_in(remark.session, path, unfixed, run.snapshot)
        if not anchors:
            return verdict
        return replace(verdict, rests_on=(*anchors, *self._grounds.absent_lines([sighting.latest])))

    def _take_auditors_edit(self, sighting: Sighting, decisions: Sequence[ProjectFact]) -> None:
        """An edit that only a session holds. In 0.1.0 only the auditor could revise, so no author was stored."""
        *earlier, last = [each for each in sighting.remarks if isinstance(each.fact, Finding)]
        edited = last.fact
        assert isinstance(edited, Finding)
        if not earlier or edited.imported or last.order not in self._old:
            return
        if edited.revised_by != "auditor" and (edited.revised_by or edited.copied):
            return
        for _, _, decision in decisions:
            if isinstance(decision, FlawEdit) and not sighting.fingerprints.isdisjoint(decision.fingerprints):
                return
        self.edits_in_sessions.append(
            FlawEdit(
                tuple(sorted(sighting.fingerprints)),
                edited.title,
                edited.severity,
                edited.description,
                edited.impact,
                edited.fix,
                over=_worst_before(last.order, [sighting]),
            )
        )

    async def _grounded_verdict(
        self, verdict: Verdict, old: dict[str, Any], order: int, sightings: Sequence[Sighting]
    ) -> Verdict:
        if verdict.ruling not in CLEARING or verdict.imported:
            return verdict
        findings = [each.latest for each in sightings]
        remarks = [remark for each in sightings for remark in each.remarks if remark.order < order]
        evidence = [each.fact for each in remarks if isinstance(each.fact, Evidence)]
        anchors: list[Anchor] = [*await self._grounds.for_verdict(verdict.ruling, findings, evidence)]

        if verdict.ruling == "fixed":
            lapsed = self._undone_files(old, findings)
        else:
            lapsed = self._files_in_unjudged_changes(order, sightings)
        if verdict.ruling == "refuted":
            guards = [each for each in evidence if each.against and self._grounds.is_gone(each)]
            lapsed += [each.citation.path for each in guards if each.citation]
        anchors += map(never_holding, lapsed)
        return replace(verdict, rests_on=tuple(anchors), severity=_worst_before(order, sightings))

    def _undone_files(self, old: dict[str, Any], findings: Sequence[Finding]) -> list[str]:
        """A fix was known by whether it removed the cited lines, and by digests of the files without it."""
        paths = []
        if old.get("lines_gone"):
            paths += [each.citation.path for each in findings if not self._grounds.is_gone(each)]
        for path, unfixed in old.get("unfixed", ()):
            with suppress(LocacError):
                content = read_bytes(self._target, self._target.resolve(path))
                if unfixed == old_digest(content):
                    paths.append(path)
        return paths

    def _files_in_unjudged_changes(self, order: int, sightings: Sequence[Sighting]) -> list[str]:
        """A dismissal lapsed once the flaw was found in a change under review, or beside a new copy of its line."""
        judged = set[tuple[str, int]]()
        later = []
        for remark in (remark for each in sightings for remark in each.remarks):
            if isinstance(finding := remark.fact, Finding) and remark.order in self._old:
                state = (self._old[remark.order].get("in_change", ""), finding.citation.copies)
                if remark.order < order:
                    judged |= {state, ("", finding.citation.copies)}
                elif finding.revised_by != "auditor" and not finding.copied:
                    later.append((finding, state))
        is_counted = any(copies for _, copies in judged)
        return [
            each.citation.path for each, state in later if state not in judged and (is_counted or state[0])
        ]


def _worst_before(order: int, sightings: Sequence[Sighting]) -> Severity:
    remarks = [remark for each in sightings for remark in each.remarks if remark.order < order]
    severities = [each.fact.severity for each in remarks if isinstance(each.fact, Finding)]
    return worst_of(severities or [each.versions[0].severity for each in sightings])


def _found_after(order: int, sightings: Sequence[Sighting]) -> list[Finding]:
    remarks = [remark for each in sightings for remark in each.remarks if remark.order >= order]
    findings = [each.fact for each in remarks if isinstance(each.fact, Finding)]
    return [each for each in findings if each.revised_by != "auditor" and not each.copied]
