"""The project's flaws as they stand now. A flaw is derived again only when its records or its code have changed."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.core.ancestry import ForkPoint
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import (
    Anchor,
    Citation,
    Decision,
    Evidence,
    Fact,
    Finding,
    FlawMerge,
    FlawSplit,
    TriageFile,
    Verdict,
    Withdrawal,
)
from locac_tui.core.flaw import Decided, Flaw, Remark, Sighting, flaw_id, flaw_number, worst_first
from locac_tui.core.opinions import CLEARING
from locac_tui.findings.branches import foreign_among
from locac_tui.findings.citations import locate_all
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.decisions import Decisions, fingerprints_of
from locac_tui.findings.derivation import flaw_from, merged_flaw
from locac_tui.findings.dossier import Cited, Dossier, Today
from locac_tui.findings.filed import NO_FILE, FiledDecisions
from locac_tui.findings.wording import Located, Places
from locac_tui.git.head import head_commit
from locac_tui.store import sightings as stored
from locac_tui.store.history import OPEN_END, History
from locac_tui.store.repository import Repository
from locac_tui.target.target import Target

if TYPE_CHECKING:
    from locac_tui.findings.new_matches import NewMatches


class Register:
    """Each call sees what other sessions and terminals have written, and what has changed in the files."""

    def __init__(self, repository: Repository, target: Target, auditor: str = "") -> None:
        self.auditor = auditor  # the name that is put on decisions
        self.repository = repository
        self.code = CodeToday(target)
        self.filed = FiledDecisions(NO_FILE, self.code)  # as of the last look
        self._has_own_triage = False
        self.version = 0  # it rises whenever a look finds that any flaw has changed
        self._read = repository.database.read
        self._turn = asyncio.Lock()
        self._mark: stored.Mark | None = None
        self._head = ""
        self._decisions = Decisions()
        self._decided = 0  # how many facts of the project's log are in `_decisions`
        self._merged_into: dict[int, int] = {}
        self._ancestry: dict[str, ForkPoint] = {}
        self._sightings: dict[int, list[Sighting]] = {}  # by the number that they were given
        self._flaws: dict[int, Flaw] = {}
        self._in_order: list[Flaw] | None = None
        # Which flaws are due again when something changes.
        self._by_path: dict[str, set[int]] = defaultdict(set)
        self._by_fingerprint: dict[str, set[int]] = defaultdict(set)
        self._by_original: dict[int, set[int]] = defaultdict(set)
        self._looking_elsewhere: set[int] = set()
        self._resting_on_a_search: set[int] = set()
        self._due: set[int] = set()

    def use_triage(self, file: TriageFile) -> None:
        """Go by this file from now on, and not by that of the store's latest run."""
        self._has_own_triage = True
        self._file(file)

    def _file(self, file: TriageFile) -> None:
        self.filed = FiledDecisions(file, self.code)
        self._due |= self._flaws.keys()

    async def flaws(self) -> list[Flaw]:
        """Worst first, with those that no longer count last."""
        await self.look()
        if self._in_order is None:
            self._in_order = worst_first(self._flaws.values())
        return self._in_order

    async def flaw(self, id: str) -> Flaw:
        [flaw] = await self.flaws_named([id])
        return flaw

    async def flaws_named(self, ids: Iterable[str]) -> list[Flaw]:
        numbers = list(dict.fromkeys(map(flaw_number, ids)))
        await self.look()
        for number in numbers:
            if number not in self._flaws:
                raise LocacError(f"There is no flaw {flaw_id(number)}. `locac findings` lists them.")
        return [self._flaws[number] for number in numbers]

    async def of_history(self, history: History) -> dict[str, Flaw]:
        """The flaw of each of a session's findings, by label. For a merged one, that is the flaw that it joined."""
        numbers = await stored.flaws_of(self._read, history)
        if numbers:
            await self.look()
        flaws = {label: self.group_of(number) for label, number in numbers.items()}
        return {label: flaw for label, flaw in flaws.items() if flaw}

    def group_of(self, number: int) -> Flaw | None:
        """The flaw, or the one that it was merged into, as of the last look."""
        return self._flaws.get(self._merged_into.get(number, number))

    def flaws_in(self, path: str) -> list[Flaw]:
        """Those that cite the file or rest on it, as of the last look."""
        return [
            self._flaws[number] for number in sorted(self._by_path.get(path, ())) if number in self._flaws
        ]

    def has_read(self, sighting: int, flaw: int) -> bool:
        return any(each.key == sighting for each in self._sightings.get(flaw, ()))

    async def places(self, flaws: Iterable[Flaw], context: int = 3) -> Places:
        """The code around all that these flaws cite."""
        flaws = list(flaws)
        cited = [each for flaw in flaws for each in _all_citations(flaw)]
        places = dict(await asyncio.to_thread(locate_all, self.code.target, cited, context))
        for flaw in flaws:
            # The text alone may lead to a twin of lines that are gone.
            for each in _all_citations(flaw):
                if each in flaw.gone and places[each].state != "stale":
                    places[each] = Located(each, "stale", [])
            if flaw.recorded_at:
                now = flaw.finding.citation
                places[now] = replace(places[now], state="moved", recorded_at=flaw.recorded_at.place)
        return places

    async def foresee(self, history: History, finding: Finding, facts: Sequence[Fact]) -> Flaw | None:
        """The flaw of a session's finding, as it will stand once the session has stored these facts."""
        await self.look()
        numbers = {
            each.label: flaw_number(each.flaw) for each in facts if isinstance(each, Finding) and each.flaw
        }
        numbers |= await stored.flaws_of(self._read, history)
        if (number := numbers.get(finding.label)) is None:
            return None
        flaw = self.group_of(number)
        sightings = list(flaw.sightings if flaw else ())

        own = Sighting(OPEN_END, number, finding.label)
        for at, known in enumerate(sightings):
            if known.label == finding.label and history.holds(known.session, known.seq):
                sightings[at] = own = replace(known, remarks=[*known.remarks], versions=[*known.versions])
                break
        else:
            sightings.append(own)

        session = history.stretches[-1].session
        for order, fact in enumerate(facts, OPEN_END):
            if (
                isinstance(fact, Finding | Verdict | Evidence | Withdrawal)
                and _label_in(fact) == finding.label
            ):
                original = numbers.get(fact.duplicate_of) if isinstance(fact, Verdict) else None
                own.add(Remark(order, session, history.length, fact, original))
        if not own.versions:
            return None
        return await self._derived_aside(flaw.number if flaw else number, sightings, [session])

    async def with_only(self, flaw: Flaw, sightings: list[Sighting]) -> Flaw:
        """The flaw as it would stand if it had only these findings."""
        return await self._derived_aside(flaw.number, sightings, ())

    async def look(self) -> None:
        """Bring all flaws up to date."""
        async with self._turn:
            await self._take_in_records()
            await self._notice_changed_code()
            if self._due:
                await self._derive(self._with_dependents(self._due))
                self._due = set()
                self._in_order = None
                self.version += 1

    async def _take_in_records(self) -> None:
        # Nothing is kept before all is read, so a look that is cancelled can simply be made again.
        mark = await stored.mark_of(self._read)
        facts = await self.repository.project_log.facts()
        decided_to = len(facts)
        decided = [
            Decided(order, time, fact)
            for order, time, fact in facts[self._decided :]
            if isinstance(fact, Decision)
        ]
        files = [each.fact for each in facts[self._decided :] if isinstance(each.fact, TriageFile)]
        if files and not self._has_own_triage:
            self._file(files[-1])
        if mark == self._mark and not decided:
            self._decided = decided_to
            return

        is_regrouped = any(isinstance(each.fact, FlawMerge | FlawSplit) for each in decided)
        if (
            self._mark is None
            or is_regrouped
            or await stored.mark_of(self._read, self._mark.last_fact) != self._mark
        ):
            numbers = None
        else:
            numbers = await stored.flaws_spoken_of(self._read, self._mark.last_fact)
        sightings = await stored.read_sightings(self._read, numbers)
        forks = {each.session for one in sightings for each in one.remarks if each.session != one.session}
        ancestry = await stored.ancestry_of(self._read, forks) if forks else {}

        if numbers is None:
            self._due |= self._flaws.keys()
            self._sightings = {}
        self._keep(sightings)
        self._ancestry |= ancestry
        for each in decided:
            self._decisions.add(each)
            for fingerprint in fingerprints_of(each.fact):
                self._due |= self._by_fingerprint.get(fingerprint, set())
        if self._decisions.merges or self._merged_into:
            self._merged_into = self._decisions.merged_into(self._numbers_of_merged())
        self._mark = mark
        self._decided = decided_to

    def _keep(self, sightings: Sequence[Sighting]) -> None:
        by_flaw = defaultdict[int, list[Sighting]](list)
        for sighting in sightings:
            by_flaw[sighting.flaw].append(sighting)
            for fingerprint in sighting.fingerprints:
                self._by_fingerprint[fingerprint].add(sighting.flaw)
        self._sightings |= by_flaw
        self._due |= by_flaw.keys()

    def _numbers_of_merged(self) -> dict[str, int]:
        numbers = {}
        for fingerprint in (each for merge in self._decisions.merges for each in fingerprints_of(merge)):
            for number in sorted(self._by_fingerprint.get(fingerprint, ()), reverse=True):
                if any(fingerprint in each.fingerprints for each in self._sightings.get(number, ())):
                    numbers[fingerprint] = number
        return numbers

    async def _notice_changed_code(self) -> None:
        for path in await self.code.files.take_changes():
            self._due |= self._by_path.get(path, set()) | self._looking_elsewhere
        if self._resting_on_a_search and await self._new_matches.may_have_changed():
            self._due |= self._resting_on_a_search
        if not self._looking_elsewhere:
            return
        head = await asyncio.to_thread(head_commit, self.code.target.root)
        if await asyncio.to_thread(self.code.moves.may_have_changed) or head != self._head:
            self._due |= self._looking_elsewhere
        self._head = head

    def _with_dependents(self, numbers: set[int]) -> set[int]:
        """A merged flaw bears on its group, and an original on its duplicates."""
        due = set[int]()
        waiting = list(numbers)
        while waiting:
            if (number := waiting.pop()) not in due:
                due.add(number)
                waiting += [self._merged_into.get(number, number), *self._by_original.get(number, ())]
        return due

    async def _derive(self, numbers: set[int]) -> None:
        members = defaultdict[int, list[int]](list)
        for number, group in self._merged_into.items():
            members[group].append(number)
        dossiers = {}
        for number in numbers & self._sightings.keys():
            sightings = [each for one in (number, *members[number]) for each in self._sightings.get(one, ())]
            dossiers[number] = await self._dossier(number, sorted(sightings, key=lambda each: each.key))
        today = await self._today(dossiers.values())

        flaws = self._flaws.copy()
        for number in numbers:
            flaws.pop(number, None)

        def original(number: int) -> Flaw | None:
            return flaws.get(self._merged_into.get(number, number))

        for dossier in self._originals_first(dossiers):
            if into := self._merged_into.get(dossier.number):
                flaws[dossier.number] = merged_flaw(dossier, today, into)
            else:
                flaws[dossier.number] = flaw_from(dossier, today, original)
            if len(flaws) % 200 == 0:
                await asyncio.sleep(0)  # thousands of flaws must not hold up the screen
        self._flaws = flaws

    def _originals_first(self, dossiers: dict[int, Dossier]) -> list[Dossier]:
        """In a circle of duplicates, one comes before its original, so it has none and counts."""
        ordered = []
        waiting = dict(sorted(dossiers.items(), reverse=True))
        while waiting:
            path = [waiting.popitem()[1]]
            while path:
                groups = (self._merged_into.get(each, each) for each in path[-1].originals())
                if number := next((each for each in groups if each in waiting), None):
                    path.append(waiting.pop(number))
                else:
                    ordered.append(path.pop())
        return ordered

    async def _derived_aside(self, number: int, sightings: list[Sighting], sessions: Collection[str]) -> Flaw:
        async with self._turn:
            self._ancestry |= await stored.ancestry_of(self._read, sessions)
            dossier = await self._dossier(number, sightings)

            def original(other: int) -> Flaw | None:
                flaw = self.group_of(other)
                return flaw if flaw and flaw.number != number else None

            return flaw_from(dossier, await self._today([dossier]), original)

    async def _dossier(self, number: int, sightings: Sequence[Sighting]) -> Dossier:
        fingerprints = {fingerprint for each in sightings for fingerprint in each.fingerprints}
        decisions = [*await self.filed.about(sightings), *self._decisions.about(fingerprints)]
        return Dossier(number, sightings, decisions, self._ancestry, await self.filed.originals_of(sightings))

    async def _today(self, dossiers: Collection[Dossier]) -> Today:
        """Survey the code that these flaws depend on, and note which flaw depends on what."""
        needs = {dossier.number: _code_in(dossier) for dossier in dossiers}
        needed = {each for code in needs.values() for each in code}
        cited = [each for each in needed if isinstance(each, Cited)]
        survey = await self.code.survey(cited, [each for each in needed if isinstance(each, Anchor)])

        absent: list[Finding] = []
        for dossier in dossiers:
            number = dossier.number
            for each in needs[number]:
                self._by_path[each.path if isinstance(each, Anchor) else each.citation.path].add(number)
                if isinstance(each, Cited) and (place := survey.places[each]):
                    self._by_path[place.path].add(number)
            for original in dossier.originals():
                self._by_original[original].add(number)
                self._by_original[self._merged_into.get(original, original)].add(number)
            # Lines that a change removed are never gone, since a commit has them. They are absent where it is not.
            findings = [each.latest for each in dossier.sightings]
            findings = [f for f in findings if f.citation.revision or not survey.places[Cited.of(f)]]
            absent += findings
            if findings or not survey.searched_for.isdisjoint(needs[number]):
                self._looking_elsewhere.add(number)

        foreign = await asyncio.to_thread(foreign_among, self.code.target, absent) if absent else set()
        matches = await self._new_matches_of(dossiers)
        return Today(survey.places, survey.broken.union(matches.values()), foreign, matches)

    async def _new_matches_of(self, dossiers: Iterable[Dossier]) -> dict[int, Anchor]:
        searches = []
        for dossier in dossiers:
            for search in dossier.searches():
                searches.append(search)
                self._resting_on_a_search.add(dossier.number)
        return await self._new_matches.of(searches) if searches else {}

    @cached_property
    def _new_matches(self) -> "NewMatches":
        from locac_tui.findings.new_matches import NewMatches  # Most projects need not load it.

        return NewMatches(self.code)


def _all_citations(flaw: Flaw) -> list[Citation]:
    return [*flaw.citations, *(each.citation for each in flaw.other_claims)]


def _code_in(dossier: Dossier) -> set[Anchor | Cited]:
    code = set[Anchor | Cited]()
    for fact in dossier.facts():
        if not isinstance(fact, Verdict) and (cited := Cited.by(fact)):
            code.add(cited)
        if isinstance(fact, Evidence) or (isinstance(fact, Verdict) and fact.ruling in CLEARING):
            code.update(fact.rests_on)
    return code


def _label_in(fact: Finding | Verdict | Evidence | Withdrawal) -> str:
    return fact.label if isinstance(fact, Finding) else fact.finding
