"""Derives each flaw's standing from its sightings and the auditor's word. In doubt, a flaw counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.domain.choices import SEVERITIES, is_worse
from locac_tui.domain.facts import (
    Citation,
    Evidence,
    Fact,
    Finding,
    FlawEdit,
    FlawMerge,
    FlawSplit,
    FlawVerdict,
    Verdict,
    Withdrawal,
)
from locac_tui.domain.register import Flaw, Happening, Remark, Sighting, flaw_id, has_seen
from locac_tui.domain.state import Case, counts
from locac_tui.domain.wording import attribution

_DISMISSALS = ("refuted", "accepted", "fixed")
_UPHOLDING = ("confirmed", "unproven")
# Where branches disagree, the first of these stands.
_RANKS = ("confirmed", "unproven", "open", "accepted", "fixed", "refuted", "duplicate")


class Word(NamedTuple):
    """A verdict of the auditor's, and the findings that it was about."""

    order: int
    verdict: Verdict
    fingerprints: Iterable[str]
    time: str = ""


class Decisions:
    """The fold of the project's own log, by fingerprint, since that is what a decision is about."""

    def __init__(self) -> None:
        self.words: dict[str, list[Word]] = defaultdict(list)
        self.edits: dict[str, tuple[int, FlawEdit]] = {}
        self.merges: list[FlawMerge] = []
        self.regroupings: dict[str, list[Happening]] = defaultdict(list)

    def apply(self, order: int, time: str, fact: Fact) -> None:
        match fact:
            case FlawVerdict():
                word = Word(order, fact.verdict, frozenset(fact.fingerprints), time)
                for fingerprint in fact.fingerprints:
                    self.words[fingerprint].append(word)
            case FlawEdit():
                self.edits |= dict.fromkeys(fact.fingerprints, (order, fact))
            case FlawMerge():
                self.merges.append(fact)
                self._note([*fact.fingerprints, *fact.into], time, f"{_who(fact)} merged two flaws")
            case FlawSplit():
                parted = set(fact.fingerprints)
                self.merges = [each for each in self.merges if parted.isdisjoint(each.fingerprints)]
                self._note(fact.fingerprints, time, f"{_who(fact)} split the group")

    def merged_into(self, flaws: Mapping[str, int]) -> dict[int, int]:
        """Each merged flaw, with the one at the end of its merges. `flaws` are the numbers by fingerprint."""
        into: dict[int, int] = {}

        def end_of(number: int) -> int:
            while number in into:
                number = into[number]
            return number

        for merge in self.merges:
            one, other = (
                next((flaws[f] for f in side if f in flaws), 0) for side in (merge.fingerprints, merge.into)
            )
            if one and other and (one := end_of(one)) != (other := end_of(other)):
                into[one] = other
        return {number: end_of(number) for number in into}

    def _note(self, fingerprints: Iterable[str], time: str, text: str) -> None:
        for fingerprint in fingerprints:
            self.regroupings[fingerprint].append(Happening(time, "", text))


class Deriving(NamedTuple):
    decisions: Decisions
    merged_into: Mapping[int, int]
    ancestry: Mapping[str, tuple[str | None, int]]
    fix_holds: Callable[[Verdict, Citation], bool]
    is_gone: Callable[[Citation], bool]
    in_full: bool = False

    def flaws(self, sightings: Iterable[Sighting]) -> dict[int, Flaw]:
        own, groups = defaultdict[int, list[Sighting]](list), defaultdict[int, list[Sighting]](list)
        for each in sightings:
            own[each.flaw].append(each)
            groups[self.merged_into.get(each.flaw, each.flaw)].append(each)
        made = {number: self._flaw(number, group) for number, group in groups.items()}
        flaws = {
            number: self._as_duplicate(flaw, original, made) for number, (flaw, original) in made.items()
        }
        by_auditor = {f for each in self.decisions.merges if not each.imported for f in each.fingerprints}
        for number in own.keys() & self.merged_into.keys():
            into = flaw_id(self.merged_into[number])
            finding = replace(own[number][0].versions[-1], label=flaw_id(number))
            imported = all(by_auditor.isdisjoint(each.fingerprints) for each in own[number])
            verdict = Verdict(
                finding.label, "duplicate", f"It was merged into {into}.", "auditor", imported, into
            )
            flaws[number] = Flaw(
                number,
                Case(finding, own[number][0].seq, (), (verdict,)),
                own[number],
                duplicate_of=into,
                merged=True,
            )
        return flaws

    def _as_duplicate(
        self, flaw: Flaw, original: int | None, made: Mapping[int, tuple[Flaw, int | None]]
    ) -> Flaw:
        """A model's duplicate is set aside only while its original counts and is rated no lower."""
        if flaw.status != "duplicate":
            return flaw
        other, _ = made.get(self.merged_into.get(original or 0, original or 0), (None, None))
        if (
            other
            and other.case.counts
            and not is_worse(flaw.case.finding.severity, other.case.finding.severity)
        ):
            return replace(flaw, duplicate_of=other.id)
        return replace(flaw, case=replace(flaw.case, standing=None))

    def _flaw(self, number: int, group: list[Sighting]) -> tuple[Flaw, int | None]:
        """The flaw, and the flaw of which the model holds it to be a duplicate."""
        if not self.in_full and (plain := self._plain_flaw(number, group)):
            return plain, None
        words, imported = self._words(group)
        word = words[-1] if words else None
        since = word.order if word and word.verdict.ruling == "open" else 0
        votes = {id(each): self._votes(each, since) for each in group}
        unsettled, standing, reopened = self._settle(group, words, votes)
        vote = None
        if upheld := [each for each in unsettled if each.word and each.word.ruling in _UPHOLDING]:
            standing = upheld[0].word
        elif unsettled:
            vote = min((vote for each in unsettled for vote in votes[id(each)]), key=_rank, default=None)
            standing = vote.fact if vote and isinstance(vote.fact, Verdict) else None
            if reopened and standing and (standing.ruling == "fixed" or counts(standing)):
                standing = None
            if standing is None and word and since:
                standing = word.verdict
        shown = [each for each in unsettled if each in upheld or any(map(_counts, votes[id(each)]))]
        finding, earlier, edit = self._finding(number, shown or group, group)
        remarks = sorted(
            (remark for each in group for remark in each.remarks), key=lambda remark: remark.order
        )
        verdicts = [(r.order, r.fact) for r in remarks if isinstance(r.fact, Verdict) and not r.fact.carried]
        verdicts += [(each.order, each.verdict) for each in [*words, *imported] if each.time]
        case = Case(
            replace(finding, label=flaw_id(number)),
            group[0].seq,
            self._evidence(group) if self.in_full else (),
            tuple(verdict for _, verdict in sorted(verdicts, key=lambda pair: pair[0])),
            earlier=earlier,
            standing=standing,
        )
        dismissals = (
            each.verdict for each in [*imported[-1:], *words[-1:]] if each.verdict.ruling in _DISMISSALS
        )
        disregarded = (each.disregarded for each in group if each.disregarded)
        hint = next(dismissals, next(disregarded, None)) if case.counts and not reopened else None
        history = self._history(group, [*words, *imported]) if self.in_full else ()
        flaw = Flaw(number, case, group, hint, reopened and case.counts, edit=edit, history=history)
        return flaw, vote.original if vote else None

    def _plain_flaw(self, number: int, group: list[Sighting]) -> Flaw | None:
        """A short cut for most flaws: found once, judged at most once, and then at most once by the auditor."""
        sighting, decisions = group[0], self.decisions
        if len(group) > 1 or len(sighting.versions) > 1 or len(sighting.remarks) > 2:
            return None
        [finding], [fingerprint], last = sighting.versions, sighting.fingerprints, sighting.remarks[-1]
        if finding.imported or sighting.disregarded or fingerprint in decisions.edits:
            return None
        verdicts: tuple[Verdict, ...] = ()
        if isinstance(vote := last.fact, Verdict):
            if vote.author == "auditor" or vote.carried or vote.ruling in ("fixed", "duplicate"):
                return None
            verdicts = (vote,)
        if words := decisions.words.get(fingerprint):
            order, word, *_ = words[0]
            if len(words) > 1 or order < last.order or word.imported or word.ruling in ("fixed", "open"):
                return None
            sighting.word, verdicts = word, (*verdicts, word)
        finding, standing = replace(finding, label=flaw_id(number)), verdicts[-1] if verdicts else None
        return Flaw(number, Case(finding, sighting.seq, (), verdicts, standing=standing), group)

    def _words(self, group: list[Sighting]) -> tuple[list[Word], list[Word]]:
        """The auditor's own verdicts, oldest first; and those that a file attributes to an auditor."""
        found: dict[int, Word] = {}
        for each in group:
            fingerprints = each.fingerprints
            found |= {word.order: word for f in fingerprints for word in self.decisions.words.get(f, ())}
            found |= {
                r.order: Word(r.order, r.fact, fingerprints)
                for r in each.remarks
                if _is_word(r) and isinstance(r.fact, Verdict)
            }
        words = [found[order] for order in sorted(found)]
        return [w for w in words if not w.verdict.imported], [w for w in words if w.verdict.imported]

    def _votes(self, sighting: Sighting, since: int) -> list[Remark | None]:
        """The last verdict of each branch that the auditor did not give. None stands for no verdict."""
        given = [
            each
            for each in sighting.remarks
            if isinstance(each.fact, Verdict)
            and each.order > since
            and not (each.fact.carried or _is_word(each))
        ]
        votes = [*self._unsuperseded(given)]
        # A colleague's triage holds for their own findings, as a model's would.
        if sighting.versions[0].imported:
            _, imported = self._words([sighting])
            if imported and imported[-1].order > max([since, *(each.order for each in given)]):
                votes = [Remark(imported[-1].order, sighting.session, sighting.seq, imported[-1].verdict)]
        return [*votes] or ([] if sighting.is_copy else [None])

    def _unsuperseded(self, remarks: list[Remark]) -> list[Remark]:
        if len(remarks) < 2:
            return remarks
        last = list({each.session: each for each in remarks}.values())
        return [
            each
            for each in last
            if not any(
                other.order > each.order and has_seen(self.ancestry, other.session, each) for other in last
            )
        ]

    def _settle(
        self, group: list[Sighting], words: list[Word], votes: Mapping[int, list[Remark | None]]
    ) -> tuple[list[Sighting], Verdict | None, bool]:
        """Apply the auditor's word and any fix. Returns the sightings left, the verdict, and if a fix is undone."""
        word = words[-1] if words else None
        own_words = words
        fixes = [
            (vote.order, vote.fact, each)
            for each in group
            for vote in votes[id(each)]
            if vote
            and isinstance(vote.fact, Verdict)
            and vote.fact.ruling == "fixed"
            and _overtakes(vote.order, vote.fact, word)
        ]
        if fixes:
            order, verdict, fixed = max(fixes, key=lambda fix: fix[0])
            word = Word(order, verdict, fixed.fingerprints)
            words = [word]
        if word is None or word.verdict.ruling == "open":
            for each in group:
                each.word = word.verdict if word and not any(votes[id(each)]) else None
            return group, None, False
        verdict = word.verdict
        if verdict.ruling not in _DISMISSALS:
            for each in group:
                each.word = verdict if _covers(word, each, group) else None
            return [], verdict, False
        for each in group:
            each.word = self._dismissal_of(each, words, group)
        back = [
            each
            for each in group
            if each.word and each.word.ruling == "fixed" and not self._stays_fixed(each, word)
        ]
        left = []
        for each in group:
            if each.word is None or each in back:
                each.word = _upheld(each, own_words, group)
                if each.word or each in back or any(map(_counts, votes[id(each)])):
                    left.append(each)
        return left, verdict, bool(back)

    def _dismissal_of(self, sighting: Sighting, words: list[Word], group: list[Sighting]) -> Verdict | None:
        """A dismissal is narrow: it holds for an equal fingerprint. A fix also holds for lines that it removed."""
        if words[-1].verdict.imported and not sighting.versions[0].imported:
            # A file's fix of its own finding says nothing of one that was made here.
            return None
        for word in reversed(words):
            if word.verdict.ruling not in _DISMISSALS:
                break
            if _covers(word, sighting, group):
                return word.verdict
        is_fix = words[-1].verdict.ruling == "fixed"
        return words[-1].verdict if is_fix and self.is_gone(sighting.versions[-1].citation) else None

    def _stays_fixed(self, sighting: Sighting, fix: Word) -> bool:
        citation = sighting.versions[-1].citation
        found_again = (
            sighting.remarks[0].order > fix.order and not sighting.is_copy and not self.is_gone(citation)
        )
        return sighting.word is not None and not found_again and self.fix_holds(sighting.word, citation)

    def _finding(
        self, number: int, shown: list[Sighting], group: list[Sighting]
    ) -> tuple[Finding, tuple[Finding, ...], FlawEdit | None]:
        """The claim that the auditor judged, or else the worst; at the worst severity, and under their edit."""
        first = min(
            shown,
            key=lambda each: (
                each.word is None,
                SEVERITIES.index(each.versions[-1].severity),
                each.flaw != number,
                each.is_copy,
            ),
        )
        held = [
            (
                SEVERITIES.index(remark.fact.severity),
                each.is_copy,
                each.remarks[0].order,
                -remark.order,
                at,
                remark.fact,
            )
            for at, each in enumerate(shown)
            for remark in self._unsuperseded([r for r in each.remarks if isinstance(r.fact, Finding)])
            if isinstance(remark.fact, Finding)
        ]
        *_, written, _, worst = min(held)
        *_, at, finding = min(
            (each for each in held if any(map(each[-1].is_surely, first.versions))), default=min(held)
        )
        versions = shown[at].versions
        earlier = tuple(versions[: versions.index(finding)])
        finding = replace(finding, severity=worst.severity)
        edits = [
            self.decisions.edits[f] for each in group for f in each.fingerprints if f in self.decisions.edits
        ]
        if not edits:
            return finding, earlier, None
        order, edit = max(edits, key=lambda pair: pair[0])
        keeps_rating = is_worse(finding.severity, edit.severity) and (edit.imported or -written > order)
        words = {name: getattr(edit, name) for name in ("title", "description", "impact", "fix")}
        severity = finding.severity if keeps_rating else edit.severity
        why = "The edit was imported." if edit.imported else ""
        edited = replace(finding, **words, severity=severity, revised_by="auditor", revised_because=why)
        if replace(finding, **words, severity=severity) != finding:
            finding, earlier = edited, (*earlier, finding)
        return finding, earlier, None if keeps_rating or edit.imported else edit

    def _evidence(self, group: list[Sighting]) -> tuple[Evidence, ...]:
        found: dict[object, Evidence] = {}
        for sighting in group:
            given = [each for each in sighting.remarks if isinstance(each.fact, Evidence)]
            withdrawn: dict[int, str] = {}
            for remark in sighting.remarks:
                if isinstance(remark.fact, Withdrawal):
                    seen = [each for each in given if has_seen(self.ancestry, remark.session, each)]
                    withdrawn |= {
                        each.order: remark.fact.reason for each in seen[remark.fact.number - 1 :][:1]
                    }
            for each in given:
                if isinstance(item := each.fact, Evidence):
                    item = replace(item, withdrawn=withdrawn.get(each.order, item.withdrawn))
                    key = (
                        item.against,
                        bool(item.withdrawn),
                        item.run or item.search,
                        item.citation.quote if item.citation else item.note,
                    )
                    found.setdefault(key, item)
        return tuple(found.values())

    def _history(self, group: list[Sighting], words: list[Word]) -> list[Happening]:
        happenings = {
            Happening(each.time, "", _verdict_in_words(each.verdict)) for each in words if each.time
        }
        for sighting in group:
            happenings.update(
                each for f in sighting.fingerprints for each in self.decisions.regroupings.get(f, ())
            )
            for remark in sighting.remarks:
                match remark.fact:
                    case Finding(severity=severity) if remark is sighting.remarks[0]:
                        text = (
                            f"{'Taken over' if sighting.is_copy else 'Found'} as {sighting.label}, {severity}"
                        )
                    case Finding(severity=severity):
                        text = f"{sighting.label} was revised, and is {severity}"
                    case Verdict(carried=""):
                        text = _verdict_in_words(remark.fact)
                    case _:
                        continue
                happenings.add(Happening(remark.time, remark.session, text))
        return sorted(happenings)


def _who(fact: FlawMerge | FlawSplit) -> str:
    return "An imported file" if fact.imported else "The auditor"


def _is_word(remark: Remark) -> bool:
    fact = remark.fact
    return isinstance(fact, Verdict) and fact.author == "auditor" and not (fact.imported or fact.carried)


def _covers(word: Word, sighting: Sighting, group: list[Sighting]) -> bool:
    """Whether the verdict was about this claim. A dismissal lapses once any later version outgrows what was judged."""
    first, judged, later = sighting.versions[0], list[Finding](), list[Finding]()
    for each in group:
        for remark in each.remarks:
            version = remark.fact
            if not isinstance(version, Finding):
                continue
            if remark.order < word.order:
                judged += [version] * (version.fingerprint in sighting.fingerprints)
            elif version.revised_by == "model" or not (version.copied or version.revised_by):
                later += [version] * (each is sighting or version.is_surely(first))
    if sighting.remarks[0].order < word.order:
        is_same = not sighting.fingerprints.isdisjoint(word.fingerprints)
    else:
        is_same = first.fingerprint in word.fingerprints and (not judged or any(map(first.is_surely, judged)))
    can_lapse = bool(judged) and word.verdict.ruling in ("refuted", "accepted")
    return is_same and not (can_lapse and any(all(map(each.outgrows, judged)) for each in later))


def _upheld(sighting: Sighting, words: list[Word], group: list[Sighting]) -> Verdict | None:
    """The auditor's confirmation outlasts a fix that is undone, or that closed only another finding of the group."""
    word = next((each for each in reversed(words) if each.verdict.ruling != "fixed"), None)
    return (
        word.verdict
        if word and word.verdict.ruling in _UPHOLDING and _covers(word, sighting, group)
        else None
    )


def _overtakes(order: int, fix: Verdict, word: Word | None) -> bool:
    """A tested fix disputes nothing that the auditor said, so it can follow their confirmation. Reading cannot."""
    if word is None or word.verdict.ruling == "open":
        return True
    may_follow = word.verdict.ruling in (*_UPHOLDING, "fixed")
    return order > word.order and may_follow and fix.known_by == "test" and not fix.imported


def _counts(vote: Remark | None) -> bool:
    return vote is None or not isinstance(vote.fact, Verdict) or counts(vote.fact)


def _rank(vote: Remark | None) -> tuple[bool, int, int]:
    ruling = vote.fact.ruling if vote and isinstance(vote.fact, Verdict) else "open"
    return not _counts(vote), _RANKS.index(ruling), -vote.order if vote else 0


def _verdict_in_words(verdict: Verdict) -> str:
    ruling = "Reopened" if verdict.ruling == "open" else verdict.ruling.capitalize()
    return f"{ruling} ({attribution(verdict)}): {verdict.reason}"
