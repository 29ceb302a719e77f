"""Stores a whole project's file: its sessions, and what its auditor decided.

The file is checked first, so one that is cut short stores nothing. An import that is killed leaves a mark that the
project's report shows, and the same import completes it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, groupby, islice
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Fact, FlawEdit, FlawMerge, FlawSplit, FlawVerdict, ProjectBrief, TriageFile
from locac_tui.core.flaw import flaw_number, is_flaw_id
from locac_tui.core.profiles import AUDIT
from locac_tui.core.text import plural
from locac_tui.store.import_marks import import_mark, unfinished_imports
from locac_tui.store.numbering import Numbering
from locac_tui.store.repository import Repository
from locac_tui.store.sightings import flaws_by_fingerprint
from locac_tui.transfer.blocks import text_in
from locac_tui.transfer.header import Opening, check_format, origin_of, session_in
from locac_tui.transfer.importer import (
    Imported,
    ImportProgress,
    SessionImport,
    import_session,
    paced,
    remarks_in_words,
)
from locac_tui.transfer.merger import Destination, ImportOutcome, Recheck
from locac_tui.transfer.records import END_RECORD, is_project_record
from locac_tui.transfer.source import Remarks, SourceFile, SourceLine, opened
from locac_tui.transfer.stored_steps import StoredSteps
from locac_tui.transfer.trust import Trust, is_vouched_for
from locac_tui.transfer.validation import as_imported, clean_decision, count_in, id_in, time_in

MAX_PROJECT_RECORDS = 200_000  # flaws and decisions, which are held in memory
_BATCH = 200
_OF_PROJECT = ("flaw", "decision", END_RECORD)
_OUTCOMES: dict[ImportOutcome, str] = {
    "new": "new",
    "appended": "extended",
    "forked": "stored as a fork of yours",
    "unchanged": "already here",
}


class ImportedProject(Struct):
    ids: list[str] = []  # of the sessions, as they are stored
    outcomes: list[ImportOutcome] = []
    decisions: int = 0  # that were added
    withheld: int = 0  # merges, splits and edits of flaws that the importer has
    renumbered: int = 0  # flaws whose id here is not the file's
    has_brief: bool = False
    of_trust: list[str] = []  # what `--trust` took
    skipped: Remarks = field(default_factory=Remarks)
    repaired: Remarks = field(default_factory=Remarks)

    def in_words(self, path: Path) -> list[str]:
        counts = Counter(self.outcomes)
        sessions = ", ".join(f"{counts[each]:,} {words}" for each, words in _OUTCOMES.items() if counts[each])
        project = f"a project of {plural(len(self.ids), 'session')} ({sessions})"
        if self.of_trust:
            lines = [f"{project}.", *self.of_trust]
            if self.decisions:
                lines.append(
                    f"{plural(self.decisions, 'decision')} that its writer had only imported stay marked so."
                )
        else:
            lines = [f"{project}, with {plural(self.decisions, 'new decision')}."]
            if self.decisions:
                lines.append("its verdicts are marked as imported, and none of them counts as yours.")
                lines.append("to let its people's decisions count under their names, import it with --trust.")
        if self.renumbered:
            lines.append(f"another id was given to {plural(self.renumbered, 'flaw')}; see `locac findings`.")
        if self.withheld:
            withheld = plural(self.withheld, "decision")
            lines.append(f"{withheld} left out: a file cannot merge, split or edit a flaw of yours.")
        if self.has_brief:
            lines.append("its brief is only a draft until you save it with /brief.")
        return [
            *(f"{path}: {line}" for line in lines),
            *remarks_in_words(path, "skipped", self.skipped),
            *remarks_in_words(path, "repaired", self.repaired),
        ]


async def import_any(
    repository: Repository,
    path: Path,
    *,
    target: str,
    model: str,
    recheck: Recheck,
    progress: ImportProgress | None = None,
    trust: Trust | None = None,
) -> Imported | ImportedProject:
    """Import the file of a session or of a project."""
    async with opened(path) as source:
        if not any(is_project_record(line.record) for line in islice(source.lines(), 1)):
            imported = await import_session(
                repository, source, path, target=target, model=model, recheck=recheck, progress=progress
            )
            if trust:
                with closing(await repository.hold_imports()):
                    return replace(imported, of_trust=await trust.take(source))
            return imported
        job = _ProjectImport(repository, source, is_trusted=trust is not None)
        await job.check()
        with closing(await repository.hold_imports()):
            await job.run(path, target=target, model=model, recheck=recheck, progress=progress)
            if trust:
                job.result.of_trust = await trust.take(source)
        return job.result


class _ProjectImport:
    def __init__(self, repository: Repository, source: SourceFile, *, is_trusted: bool) -> None:
        self._is_trusted = is_trusted
        self.result = ImportedProject()
        self._repository = repository
        self._source = source
        self._sessions: dict[str, str] = {}  # each of the file's ids, with the one under which it is stored
        self._groups: dict[int, list[str]] = {}
        self._decisions: list[tuple[str, Fact]] = []
        self._has_lost_lines = False  # Any of them may have been a decision, which no session would miss.

    async def check(self) -> None:
        """Raise whatever refuses the file, and take in its flaws and decisions."""
        lines = self._source.lines()
        ended = False
        promised = count_in(next(lines).record.get("sessions"))
        async for line in paced(self._source, lines, None):
            if ended:
                raise self._refusal(f"goes on after its end, at line {line.number:,}")
            ended = line.type == END_RECORD
            if not line.record:
                self._has_lost_lines = True
            if line.type == "session":
                self._check_session(line)
            elif line.type in _OF_PROJECT or not self._sessions:
                try:
                    self._take(line)
                except ValueError as error:
                    self._has_lost_lines = True
                    self.result.skipped.add(line.number, str(error))
            if len(self._groups) + len(self._decisions) > MAX_PROJECT_RECORDS:
                raise LocacError(
                    f"{self._source.name} has over {MAX_PROJECT_RECORDS:,} flaws and decisions, the most that locac "
                    "imports. Nothing was stored; export its sessions one by one."
                )
        if not ended:
            raise self._refusal("is cut short: its last line is missing")
        if promised != len(self._sessions) or not promised:
            raise self._refusal(
                f"holds {plural(len(self._sessions), 'session')}, and promises {promised or 'none'}"
            )

    async def run(
        self, path: Path, *, target: str, model: str, recheck: Recheck, progress: ImportProgress | None
    ) -> None:
        repository = self._repository
        read = self._repository.database.read
        stored = [each.fact for each in await repository.project_log.facts()]
        stored = [fact for fact in stored if not isinstance(fact, TriageFile)]
        numbering = Numbering(
            self._groups, (f for fact in stored if fact != as_imported(fact) for f in _about(fact))
        )
        name = next(iter(self._sessions))
        is_marked = name in await unfinished_imports(read)
        if not is_marked and not all([await repository.get(each) for each in self._sessions]):
            await self._append([import_mark(name, ended=False)])
            is_marked = True
        steps = StoredSteps()
        for header, lines in _by_session(self._source.lines()):
            opening = Opening([], header.record, {})
            given = id_in(header.record.get("id")) or ""
            wanted = session_in(
                header.record, given, target=target, model=model, origin=origin_of(opening, path)
            )
            kind = wanted.kind if wanted.profile.listed else AUDIT.kind
            wanted = replace(wanted, kind=kind, parent=wanted.parent and self._sessions[wanted.parent])
            with ExitStack() as locks:
                to = Destination(repository, locks, recheck, numbering=numbering, stored_steps=steps)
                job = SessionImport(to, self._source.name, opening, wanted, in_project=True)
                job.skipped = self.result.skipped
                job.repaired = self.result.repaired
                merger = await job.run(paced(self._source, lines, progress))
            self._sessions[given] = merger.session
            self.result.ids.append(merger.session)
            self.result.outcomes.append(merger.outcome)
        await self._decide(numbering, stored)
        if is_marked and not self._has_lost_lines:
            await self._append([import_mark(name, ended=True)])
        here = await flaws_by_fingerprint(read, chain.from_iterable(self._groups.values()))
        self.result.renumbered = sum(
            any(here.get(each, number) != number for each in group) for number, group in self._groups.items()
        )

    async def _decide(self, numbering: Numbering, stored: list[Fact]) -> None:
        """Add the decisions that the log lacks. A verdict can always go in: the register weighs it as imported."""
        read = self._repository.database.read
        known = Counter(map(as_imported, stored))
        new = []
        for time, fact in self._decisions:
            if known[fact]:
                known[fact] -= 1
            elif not isinstance(fact, FlawVerdict) and await numbering.touches_own(read, _about(fact)):
                self.result.withheld += 1
            else:
                new.append((time, fact))
        notes = [
            replace(log.note("import", f"Imported {f.kind}", facts=[f]), created_at=at, imported=True)
            for at, f in new
        ]
        for start in range(0, len(notes), _BATCH):
            await self._append(notes[start : start + _BATCH])
        self.result.decisions = len(notes)
        self.result.has_brief = any(isinstance(fact, ProjectBrief) for _, fact in new)

    def _check_session(self, line: SourceLine) -> None:
        check_format(line.record, self._source.name)
        session = id_in(line.record.get("id"))
        parent = id_in(line.record.get("parent"))
        if not session or session in self._sessions:
            raise self._refusal(f"has a session with no id of its own, at line {line.number:,}")
        if parent and parent not in self._sessions:
            raise self._refusal(f"has a fork without its parent, at line {line.number:,}")
        self._sessions[session] = session

    def _take(self, line: SourceLine) -> None:
        record = line.record
        if line.type == "decision":
            time = time_in(record.get("time"))
            decision = clean_decision(record.get("fact"))
            if not (self._is_trusted and time and is_vouched_for(record["fact"])):
                self._decisions.append((time, decision))
        elif line.type == "flaw":
            id = text_in(record.get("id"))
            group = record.get("fingerprints")
            if not (is_flaw_id(id) and flaw_number(id) and isinstance(group, list)):
                raise ValueError("a flaw needs an `id` such as V12, and `fingerprints`")
            self._groups[flaw_number(id)] = list(map(text_in, group))
        elif not record or line.type == "message":
            raise ValueError(line.problem or "it belongs to no session")

    async def _append(self, notes: Iterable[log.Entry]) -> None:
        async with self._repository.writing() as writer:
            await self._repository.project_log.append(writer, *notes)

    def _refusal(self, what: str) -> LocacError:
        return LocacError(f"{self._source.name} {what}. Nothing was stored; export the project again.")


def _by_session(lines: Iterator[SourceLine]) -> Iterator[tuple[SourceLine, Iterator[SourceLine]]]:
    """Each session's header, with the lines that follow it."""
    header: SourceLine | None = None

    def owner(line: SourceLine) -> SourceLine | None:
        nonlocal header
        header = line if line.type == "session" else header
        return header

    own = (line for line in islice(lines, 1, None) if line.type not in _OF_PROJECT)
    return ((header, group) for header, group in groupby(own, owner) if header)


def _about(decision: Fact) -> tuple[str, ...]:
    """The fingerprints that it bears on."""
    if isinstance(decision, FlawMerge):
        return (*decision.fingerprints, *decision.into)
    return decision.fingerprints if isinstance(decision, FlawVerdict | FlawEdit | FlawSplit) else ()
