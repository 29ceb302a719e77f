"""Makes a `Flaw` of all that the logs say of it and of today's code. It gathers, and `status.py` decides."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.ancestry import Ancestry, has_seen, last_of_each_branch
from locac_tui.core.choices import SEVERITIES, Severity, is_worse, worst_of
from locac_tui.core.facts import (
    Anchor,
    Citation,
    Evidence,
    Finding,
    FlawEdit,
    FlawMerge,
    FlawVerdict,
    Verdict,
    Withdrawal,
)
from locac_tui.core.flaw import Decided, Flaw, Remark, Sighting, flaw_id
from locac_tui.core.grouping import Known
from locac_tui.core.opinions import NO_VERDICT, Claim, Opinion, Original, Standing, Voice, voice_of
from locac_tui.findings.dossier import Cited, Dossier, Today
from locac_tui.findings.people import filed_original, last_of_each_person, opinions_in
from locac_tui.findings.status import standing_of


class _Rating(NamedTuple):
    severity: Severity
    version: Finding  # the words that go with it


def flaw_from(dossier: Dossier, today: Today, flaw_numbered: Callable[[int], Flaw | None]) -> Flaw:
    return _Reading(dossier, today, flaw_numbered).flaw()


def merged_flaw(dossier: Dossier, today: Today, into: int) -> Flaw:
    """What is left under the id of a flaw that was merged into another."""
    id = flaw_id(dossier.number)
    merges = [each.fact for each in dossier.decisions if isinstance(each.fact, FlawMerge)]
    verdict = Verdict(
        id,
        "duplicate",
        f"It was merged into {flaw_id(into)}.",
        author="auditor",
        imported=all(each.imported for each in merges),
        duplicate_of=flaw_id(into),
    )
    finding = next(each for each in dossier.sightings if each.flaw == dossier.number).latest
    place = today.places[Cited.of(finding)]
    return Flaw(
        dossier.number,
        replace(finding, label=id, flaw=id, citation=place or finding.citation, identity=finding.fingerprint),
        Standing(Opinion(verdict, voice_of(verdict))),
        dossier.sightings,
        decisions=dossier.decisions,
        verdicts=[verdict],
        is_gone=place is None,
        gone=_gone_of(dossier, today),
        duplicate_of=flaw_id(into),
        merged=True,
    )


class _Reading:
    def __init__(self, dossier: Dossier, today: Today, flaw_numbered: Callable[[int], Flaw | None]) -> None:
        self._dossier = dossier
        self._today = today
        self._flaw_numbered = flaw_numbered
        self._decided_at = max((each.order for each in dossier.decisions if _is_persons(each)), default=0)
        self._evidence = {each.key: _evidence_of(each, dossier.ancestry) for each in dossier.sightings}
        self._ratings = {each.key: self._rating_of(each) for each in dossier.sightings}
        self._edits = _edits_by_flaw(dossier)

    def flaw(self) -> Flaw:
        dossier = self._dossier
        groups = _grouped_by_claim(dossier.sightings)
        claims = [self._claim(group) for group in groups]
        standing = standing_of(claims, self._today.broken)

        shown, *others = self._main_first(groups, claims, standing)
        rating = self._ratings[shown.key]
        earlier = shown.versions[: shown.versions.index(rating.version)]
        # What has been cleared of a flaw does not add to the severity of what still counts.
        counting = claims
        if len(claims) > 1:
            counting = [each for each in claims if self._counts(each)] or claims
        severity = worst_of(each.severity for each in counting)
        edit = self._edits.get(shown.flaw)
        finding = _edited(rating.version, edit, severity) if edit else rating.version
        if finding is not rating.version:
            earlier.append(rating.version)

        id = flaw_id(dossier.number)
        place = self._place_of(finding)
        is_lowered = rating.severity != rating.version.severity and not edit
        original = standing.opinion.original
        return Flaw(
            dossier.number,
            replace(self._at_todays_place(finding), label=id, flaw=id, severity=severity),
            standing,
            dossier.sightings,
            decisions=dossier.decisions,
            evidence=self._all_evidence(),
            verdicts=self._all_verdicts(),
            earlier=earlier,
            other_claims=[self._at_todays_place(each.latest) for each in others],
            known_as=[self._placed(shown, finding), *self._placed_versions()],
            worst_severity=worst_of(each.severity for each in claims),
            finders_severity=self._worst_rating(dossier.sightings),
            proposed_severity=rating.version.severity if is_lowered else None,
            recorded_at=finding.citation if place and place.place != finding.citation.place else None,
            is_gone=place is None,
            gone=_gone_of(dossier, self._today),
            duplicate_of=original.id if original and not standing.counts else "",
        )

    def _counts(self, claim: Claim) -> bool:
        return standing_of([claim], self._today.broken).counts

    def _claim(self, group: list[Sighting]) -> Claim:
        is_gone = all(self._place_of(each.latest) is None for each in group)
        opinions = self._opinions_of_people(group) + self._opinion_of_tests(group, is_gone)
        for sighting in group:
            opinions += self._opinions_of_models(sighting)

        in_new_code = [
            remark.order
            for sighting in group
            for remark, evidence in self._evidence[sighting.key]
            if evidence.in_new_code and not evidence.withdrawn and not evidence.imported
        ]
        return Claim(
            self._severity_under_edit(group),
            opinions,
            last_found=0 if is_gone else max(map(_last_found, group)),
            last_evidence_in_new_code=max(in_new_code, default=0),
            other_branch=self._other_branch(group),
        )

    def _opinions_of_people(self, group: list[Sighting]) -> list[Opinion]:
        fingerprints = {fingerprint for each in group for fingerprint in each.fingerprints}
        verdicts = [each for each in self._dossier.decisions if isinstance(each.fact, FlawVerdict)]
        return opinions_in([each for each in verdicts if not fingerprints.isdisjoint(each.fact.fingerprints)])

    def _opinion_of_tests(self, group: list[Sighting], is_gone: bool) -> list[Opinion]:
        """All branches share the files, so only the last test matters. It also closes claims whose lines are gone."""
        tests = [
            Opinion(remark.fact, Voice.TEST, remark.order, remark.fact.rests_on)
            for sighting in (self._dossier.sightings if is_gone else group)
            for remark in sighting.remarks
            if isinstance(remark.fact, Verdict) and voice_of(remark.fact) == Voice.TEST
        ]
        last = sorted(tests, key=lambda each: each.order)[-1:]
        return [each for each in last if each.ruling in ("fixed", "confirmed")]

    def _opinions_of_models(self, sighting: Sighting) -> list[Opinion]:
        """The last word of each voice in each branch. A proposed fix replaces nothing."""
        spoken = defaultdict[tuple[Voice, bool], list[Remark]](list)
        for remark in sighting.remarks:
            if isinstance(remark.fact, Verdict) and voice_of(remark.fact) < Voice.TEST:
                if remark.fact.retest and not self._is_standing_proposal(remark.fact):
                    continue
                spoken[voice_of(remark.fact), remark.fact.ruling == "fixed"].append(remark)

        opinions = []
        for (voice, _), remarks in spoken.items():
            for remark in last_of_each_branch(self._dossier.ancestry, remarks):
                assert isinstance(remark.fact, Verdict)
                rests_on = self._grounds_for(remark, sighting, voice)
                original = self._original(remark, sighting)
                opinions.append(Opinion(remark.fact, voice, remark.order, rests_on, original))

        finder = voice_of(sighting.versions[0])
        if (finder, False) not in spoken and not sighting.is_copy:
            opinions.append(replace(NO_VERDICT, voice=finder, order=sighting.remarks[0].order))
        return opinions

    def _is_standing_proposal(self, retest: Verdict) -> bool:
        """A model's re-test does not judge the claim. It can only propose a fix, until the next re-test."""
        retests = [each for each in self._all_verdicts() if each.retest and voice_of(each) > Voice.FILE]
        return retest.ruling == "fixed" and retests[-1:] == [retest]

    def _grounds_for(self, said: Remark, sighting: Sighting, voice: Voice) -> list[Anchor]:
        """The code of the evidence against that the same voice gave, in the same line of sessions."""
        ancestry = self._dossier.ancestry
        anchors: list[Anchor] = []
        for remark, evidence in self._evidence[sighting.key]:
            if evidence.withdrawn or voice_of(evidence) != voice:
                continue
            if has_seen(ancestry, said.session, remark) or has_seen(ancestry, remark.session, said):
                anchors += evidence.rests_on
                if match := self._today.new_matches.get(remark.order):
                    anchors.append(match)
        return anchors

    def _original(self, remark: Remark, sighting: Sighting) -> Original | None:
        assert isinstance(remark.fact, Verdict)
        key = remark.fact.duplicate_of
        if (words := self._dossier.filed_originals.get((sighting.key, key))) is not None:
            return filed_original(key, words, self._today.broken)
        flaw = self._flaw_numbered(remark.original) if remark.original else None
        if flaw is None:
            return None
        finding = self._at_todays_place(sighting.latest)
        return Original(
            flaw.id,
            flaw.finding.severity,
            flaw.counts,
            dismissed_by_a_person=flaw.judged_by_a_person and flaw.status in ("refuted", "accepted"),
            in_same_function=finding.is_in_function_of(flaw.finding),
        )

    def _other_branch(self, group: list[Sighting]) -> str:
        findings = [each.latest for each in group if not each.is_copy]
        if findings and all(each in self._today.foreign for each in findings):
            return findings[-1].branch or findings[-1].commit[:8]
        return ""

    def _rating_of(self, sighting: Sighting) -> _Rating:
        """Where branches disagree, the worst stands."""
        versions = [each for each in sighting.remarks if isinstance(each.fact, Finding)]
        versions = [each for each in versions if not self._is_late_import(each)] or versions
        tips = last_of_each_branch(self._dossier.ancestry, versions)
        ratings = [self._rating_in_branch(sighting, versions, tip) for tip in reversed(tips)]
        worst = min(ratings, key=lambda each: SEVERITIES.index(each.severity))
        if voice_of(worst.version) < voice_of(sighting.latest):
            return _Rating(worst.severity, sighting.latest)
        return worst

    def _is_late_import(self, remark: Remark) -> bool:
        """A file's rating has no say in a flaw on which a person had already decided."""
        is_imported = isinstance(remark.fact, Finding) and remark.fact.imported
        return is_imported and 0 < self._decided_at < remark.order

    def _rating_in_branch(self, sighting: Sighting, versions: list[Remark], tip: Remark) -> _Rating:
        """A model can always raise a severity. Its lower one rests on its evidence against, as a refutation does."""
        assert isinstance(tip.fact, Finding)
        severity = sighting.versions[0].severity
        for remark in versions[1:]:
            assert isinstance(remark.fact, Finding)
            if not has_seen(self._dossier.ancestry, tip.session, remark):
                continue
            if is_worse(remark.fact.severity, severity) or self._is_grounded(remark, remark.fact, sighting):
                severity = remark.fact.severity
        return _Rating(severity, tip.fact)

    def _is_grounded(self, remark: Remark, version: Finding, sighting: Sighting) -> bool:
        voice = voice_of(version)
        anchors = self._grounds_for(remark, sighting, voice)
        if voice == Voice.FILE or not anchors:
            return False
        return not any(anchor in self._today.broken for anchor in anchors)

    def _worst_rating(self, sightings: Sequence[Sighting]) -> Severity:
        sightings = [each for each in sightings if not self._is_late_import(each.remarks[0])] or sightings
        raters = [each for each in sightings if not each.only_repeats]
        return worst_of(self._ratings[each.key].severity for each in raters or sightings)

    def _not_overruled(self, group: list[Sighting]) -> list[Sighting]:
        """A second opinion's lower rating replaces those that the claim's finders gave before it."""

        def last_rated(sighting: Sighting) -> int:
            return max(each.order for each in sighting.remarks if isinstance(each.fact, Finding))

        since = 0
        for sighting in group:
            severity, version = self._ratings[sighting.key]
            if voice_of(version) == Voice.SECOND_OPINION and severity == version.severity:
                since = max(since, last_rated(sighting))
        return [each for each in group if last_rated(each) >= since]

    def _severity_under_edit(self, group: list[Sighting]) -> Severity:
        """A person's rating stands until the flaw is found again, and worse than they saw it."""
        severity = self._worst_rating(self._not_overruled(group))
        number = group[0].flaw
        edit = self._edits.get(number)
        if edit is None:
            return severity
        finders = self._worst_rating([each for each in self._dossier.sightings if each.flaw == number])
        if edit.imported or is_worse(finders, edit.over or edit.severity):
            return worst_of([severity, edit.severity])
        return edit.severity

    def _main_first(
        self, groups: list[list[Sighting]], claims: list[Claim], standing: Standing
    ) -> list[Sighting]:
        """One finding for each claim. The first is the one that a person edited or judged, or else the worst."""

        def rank(sighting: Sighting) -> tuple[int, bool, int, bool, int]:
            severity = SEVERITIES.index(self._ratings[sighting.key].severity)
            is_merged_in = sighting.flaw != self._dossier.number
            revisions = [each.order for each in sighting.remarks[1:] if isinstance(each.fact, Finding)]
            last_revised = max(revisions, default=0)
            return -voice_of(sighting.latest), sighting.only_repeats, severity, is_merged_in, -last_revised

        if len(self._dossier.sightings) == 1:
            return groups[0]
        ranked = []
        for group, claim in zip(groups, claims, strict=True):
            best = min(group, key=rank)
            is_cleared = standing.counts and not self._counts(claim)
            is_judged = standing.opinion.voice == Voice.PERSON and standing.opinion in claim.opinions
            edit = self._edits.get(best.flaw)
            is_edited = (
                edit is not None and not edit.imported and not best.fingerprints.isdisjoint(edit.fingerprints)
            )
            ranked.append(((is_cleared, not is_edited, not is_judged, rank(best)), best))
        return [sighting for _, sighting in sorted(ranked, key=lambda pair: pair[0])]

    def _all_evidence(self) -> list[Evidence]:
        """Evidence that several sessions gave is listed once."""
        found: dict[object, Evidence] = {}
        for pairs in self._evidence.values():
            for _, evidence in pairs:
                cited = self._place_of(evidence) or evidence.citation
                place = cited.place if cited else ""
                found.setdefault((evidence.substance, place), replace(evidence, citation=cited))
        return list(found.values())

    def _all_verdicts(self) -> list[Verdict]:
        given: dict[int, Verdict] = {}
        for sighting in self._dossier.sightings:
            given |= {each.order: each.fact for each in sighting.remarks if isinstance(each.fact, Verdict)}
        # A decision may have come more than once: in a triage file, and by an import with and without trust.
        decided: dict[tuple[str, str, str], tuple[int, Verdict]] = {}
        for order, time, decision in sorted(self._dossier.decisions, key=_is_persons):
            if isinstance(decision, FlawVerdict):
                verdict = decision.verdict
                decided[time, verdict.ruling, verdict.reason] = order, verdict
        given |= dict(decided.values())
        return [given[order] for order in sorted(given)]

    def _place_of(self, fact: Finding | Evidence) -> Citation | None:
        cited = Cited.by(fact)
        return self._today.places[cited] if cited else None

    def _placed_versions(self) -> list[Known]:
        return [self._placed(each, version) for each in self._dossier.sightings for version in each.versions]

    def _placed(self, sighting: Sighting, finding: Finding) -> Known:
        place = self._place_of(finding)
        fingerprint = sighting.versions[0].fingerprint
        return Known(
            sighting.key, sighting.flaw, fingerprint, finding.cwe, place or finding.citation, place is None
        )

    def _at_todays_place(self, finding: Finding) -> Finding:
        place = self._place_of(finding)
        if place is None or place == finding.citation:
            return finding
        return replace(finding, citation=place, identity=finding.fingerprint)


def _is_persons(decided: Decided) -> bool:
    fact = decided.fact
    if isinstance(fact, FlawVerdict):
        return not fact.verdict.imported
    return isinstance(fact, FlawEdit) and not fact.imported


def _edits_by_flaw(dossier: Dossier) -> dict[int, FlawEdit]:
    """The edit that stands on each flaw of a merged group. A merge does not carry one over to the others."""
    edits = defaultdict[int, list[Decided]](list)
    for decided in dossier.decisions:
        if not isinstance(decided.fact, FlawEdit):
            continue
        for sighting in dossier.sightings:
            if not sighting.fingerprints.isdisjoint(decided.fact.fingerprints):
                edits[sighting.flaw].append(decided)
    return {number: _standing_edit(given) for number, given in edits.items()}


def _standing_edit(given: Sequence[Decided]) -> FlawEdit:
    """Where people's ratings differ, the worst stands. A file's edit stands only if no person has made one."""
    words = last_of_each_person(filter(_is_persons, given)) or given[-1:]
    edits = [each.fact for each in reversed(words) if isinstance(each.fact, FlawEdit)]
    return min(edits, key=lambda each: SEVERITIES.index(each.severity))


def _edited(finding: Finding, edit: FlawEdit, severity: Severity) -> Finding:
    edited = replace(
        finding,
        title=edit.title,
        severity=severity,
        description=edit.description,
        impact=edit.impact,
        fix=edit.fix,
    )
    if edit.cwe is not None:
        edited = replace(edited, cwe=edit.cwe)
    if edit.assumes is not None:
        edited = replace(edited, assumes=edit.assumes)
    if edit.citation:
        edited = replace(edited, citation=edit.citation, site=edit.site)
    if edited == finding:
        return finding
    why = "The edit was imported." if edit.imported else ""
    return replace(edited, identity=finding.fingerprint, revised_by="auditor", revised_because=why)


def _gone_of(dossier: Dossier, today: Today) -> set[Citation]:
    gone = set()
    for fact in dossier.facts():
        cited = None if isinstance(fact, Verdict) else Cited.by(fact)
        if cited and today.places[cited] is None:
            gone.add(cited.citation)
    return gone


def _grouped_by_claim(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    groups: list[list[Sighting]] = []
    by_fingerprint: dict[str, list[Sighting]] = {}
    for sighting in sightings:
        group = by_fingerprint.get(sighting.versions[0].fingerprint)
        if group is None:
            group = []
            groups.append(group)
        group.append(sighting)
        for fingerprint in sighting.fingerprints:
            by_fingerprint.setdefault(fingerprint, group)
    return groups


def _evidence_of(sighting: Sighting, ancestry: Ancestry) -> list[tuple[Remark, Evidence]]:
    """Each piece, marked if any branch has withdrawn it."""
    pieces: list[tuple[Remark, Evidence]] = []
    for remark in sighting.remarks:
        if isinstance(remark.fact, Evidence):
            pieces.append((remark, remark.fact))
        elif isinstance(remark.fact, Withdrawal):
            seen = [at for at, (given, _) in enumerate(pieces) if has_seen(ancestry, remark.session, given)]
            if 0 < remark.fact.number <= len(seen):
                at = seen[remark.fact.number - 1]
                given, evidence = pieces[at]
                pieces[at] = given, replace(evidence, withdrawn=remark.fact.reason)
    return pieces


def _last_found(sighting: Sighting) -> int:
    """A finder that records its own finding again stores that as a verdict of `open`."""
    orders = [0]
    if not sighting.is_copy and voice_of(sighting.versions[0]) > Voice.FILE:
        orders.append(sighting.remarks[0].order)
    for remark in sighting.remarks:
        said = remark.fact
        if isinstance(said, Verdict) and said.ruling == "open" and voice_of(said) == Voice.FINDER:
            orders.append(remark.order)
    return max(orders)
