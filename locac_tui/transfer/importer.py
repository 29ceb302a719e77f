"""Stores a JSONL file as a session.

A file that is refused stores nothing. An import that is killed leaves a session that says so, and the same import
completes it.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.events import Event, RunEnd
from locac_tui.core.log import Entry, PromptEntry
from locac_tui.core.profiles import CHALLENGE
from locac_tui.core.session import START, SessionInfo, title_from
from locac_tui.core.text import listing, plural
from locac_tui.store.errors import StoreError
from locac_tui.store.history import History
from locac_tui.store.repository import Repository
from locac_tui.transfer.header import (
    Opening,
    check_format,
    id_of,
    no_session,
    origin_of,
    read_opening,
    session_in,
)
from locac_tui.transfer.merger import Destination, ImportOutcome, Merger, Recheck
from locac_tui.transfer.reader import RecordReader
from locac_tui.transfer.records import CHILD_RECORD, message_record
from locac_tui.transfer.source import Remarks, SourceFile, SourceLine, opened
from locac_tui.transfer.validation import id_in, time_in

ImportProgress = Callable[[int, int], None]  # bytes read, and the file's size

_LINES_A_TURN = 200


class Imported(Struct, frozen=True):
    session: SessionInfo
    outcome: ImportOutcome
    added: int  # entries
    skipped: list[tuple[int, str]]  # the first lines that could not be used, each with the reason
    skipped_total: int
    repaired: list[tuple[int, str]]  # the first lines that were used with a change, each with what it was
    repaired_total: int
    of_trust: Sequence[str] = ()  # what `--trust` took

    def in_words(self, path: Path) -> list[str]:
        added = plural(self.added, "step")
        session = self.session.short_id
        parent = (self.session.parent or "")[:8]
        outcome = {
            "new": f"{added} stored as session {session}",
            "unchanged": f"session {session} already has all of its messages",
            "appended": f"{added} added to session {session}",
            "forked": f"it differs from the stored session, so {added} became session {session}, a fork of {parent}",
        }
        return [
            f"{path}: {outcome[self.outcome]}.",
            *(f"{path}: {line}" for line in self.of_trust),
            *remarks_in_words(path, "skipped", Remarks(self.skipped, self.skipped_total)),
            *remarks_in_words(path, "repaired", Remarks(self.repaired, self.repaired_total)),
        ]

    @property
    def ids(self) -> list[str]:
        return [self.session.id]


def remarks_in_words(path: Path, verb: str, remarks: Remarks) -> list[str]:
    details = listing([f"line {number} ({why})" for number, why in remarks.first], 10, "; ")
    return [f"{path}: {plural(remarks.total, 'line')} {verb}: {details}."] if remarks.total else []


async def import_file(
    repository: Repository,
    path: Path,
    *,
    target: str,
    model: str,
    recheck: Recheck,
    progress: ImportProgress | None = None,
) -> Imported:
    """`model` is the default if the file names none. `recheck` checks quotes against the target."""
    async with opened(path) as source:
        return await import_session(
            repository, source, path, target=target, model=model, recheck=recheck, progress=progress
        )


async def import_session(
    repository: Repository,
    source: SourceFile,
    path: Path,
    *,
    target: str,
    model: str,
    recheck: Recheck,
    progress: ImportProgress | None = None,
) -> Imported:
    lines = source.lines()
    opening = read_opening(lines, source.name)
    wanted = session_in(
        opening.header, id_of(opening, path), target=target, model=model, origin=origin_of(opening, path)
    )
    if not wanted.created_at:
        wanted = replace(wanted, created_at=time_in(opening.first.get("time") or opening.first.get("ts")))
    with closing(await repository.hold_imports()), ExitStack() as locks:
        job = SessionImport(Destination(repository, locks, recheck), source.name, opening, wanted)
        if await repository.get(wanted.id):  # what is added to a stored session cannot be taken back
            await job.check(paced(source, chain(opening.lines, lines), None))
            lines = source.lines()
            opening = read_opening(lines, source.name)
        merger = await job.run(paced(source, chain(opening.lines, lines), progress))
    skipped = job.skipped
    repaired = job.repaired
    session = await repository.resolve(merger.session)
    return Imported(
        session, merger.outcome, merger.added, skipped.first, skipped.total, repaired.first, repaired.total
    )


def parents_first(paths: Iterable[Path]) -> list[Path]:
    """Order the paths so that each fork comes after its ancestors."""
    files = [(path, *_lineage(path)) for path in paths]
    parents = {session: parent for _, session, parent in files if session}

    def depth(session: str | None) -> int:
        seen = set()
        while session in parents and session not in seen:
            seen.add(session)
            session = parents[session]
        return len(seen)

    return [path for path, _, parent in sorted(files, key=lambda file: depth(file[2]))]


def _lineage(path: Path) -> tuple[str | None, str | None]:
    # A pipe can be read only once. Errors are left for the import to report.
    with suppress(OSError, LocacError):
        if path.is_file():
            with path.open("rb") as file:
                opening = read_opening(SourceFile(file, path).lines(), "")
                return id_of(opening, path), id_in(opening.header.get("parent"))
    return None, None


async def paced(
    source: SourceFile, lines: Iterator[SourceLine], progress: ImportProgress | None
) -> AsyncIterator[SourceLine]:
    for count, line in enumerate(lines):
        if count % _LINES_A_TURN == 0:
            await asyncio.sleep(0)  # let the screen and ctrl+c run
            if progress:
                progress(source.done, source.size)
        yield line
    if progress:
        progress(source.size, source.size)


class _Log:
    """Imports one session of the file."""

    def __init__(self, reader: RecordReader, merger: Merger) -> None:
        self.reader = reader
        self.merger = merger
        self.length = 0

    async def skip_shared(self, stored: History) -> None:
        steps = await self.merger.skip_shared(stored)
        self.reader.begin_after([step.is_result for step in steps])
        self.length = len(steps)

    async def read(self, line: SourceLine) -> None:
        await self._add(self.reader.read(line))

    async def finish(self) -> None:
        rest, closing = self.reader.finish()
        await self._add(rest)
        if self.reader.torn and self.merger.added:  # a finding may be lost, so mark the audit incomplete
            reason = "the imported file ends in a damaged line, so later steps may be missing"
            await self.merger.add(RunEnd("interrupted", reason, seq=self.length - 1))
        await self.merger.finish(closing, self.reader.inbox)

    async def _add(self, items: list[Entry | Event]) -> None:
        for item in items:
            if isinstance(item, Entry):
                self.length += 1
            await self.merger.add(item)


class SessionImport:
    """`in_project` says that the lines are one session of a project's file, where a fork has only its own steps."""

    def __init__(
        self,
        destination: Destination,
        name: str,
        opening: Opening,
        wanted: SessionInfo,
        *,
        in_project: bool = False,
    ) -> None:
        self._in_project = in_project
        self.skipped = Remarks()
        self.repaired = Remarks()
        self._to = destination
        self._name = name
        self._opening = opening
        self._wanted = wanted
        self._child: _Log | None = None
        self._created: set[str] = set()

    async def check(self, lines: AsyncIterator[SourceLine]) -> None:
        """Raise now whatever would refuse the file halfway."""
        async for line in lines:
            if line.type == "session":
                self._check_header(line)

    async def run(self, lines: AsyncIterator[SourceLine]) -> Merger:
        try:
            return await self._run(lines)
        except (LocacError, asyncio.CancelledError) as error:
            if not isinstance(error, StoreError):  # a store that failed cannot delete either
                for created in self._to.created:
                    with suppress(LocacError):
                        await self._to.repository.delete_held(created)
            raise

    async def _run(self, lines: AsyncIterator[SourceLine]) -> Merger:
        opening = self._opening
        wanted = self._wanted
        reader = RecordReader(self.skipped, self.repaired, from_sir_bone=opening.from_sir_bone)
        log = _Log(reader, Merger(self._to, wanted, may_fork=self._in_project or not opening.start))
        await log.merger.start()
        if self._in_project and wanted.parent:
            await self._replay(log, wanted.parent, wanted.boundary)
        elif opening.start:
            await self._replay_stored(log, opening.start)
        await self._read_all(lines, log)

        merger = log.merger
        if merger.outcome == "new" or (merger.resumed and merger.session == wanted.id):
            if not (log.length or wanted.parent or reader.inbox or self._in_project):
                raise self._empty()
            if not isinstance(opening.header.get("title"), str):
                await self._name_after_first_prompt(wanted.id)
        return merger

    async def _read_all(self, lines: AsyncIterator[SourceLine], log: _Log) -> None:
        ended = False  # challenges come last, once their parent is known
        async for line in lines:
            if line.type == "session":
                self._check_header(line)
            elif line.type == CHILD_RECORD:
                if not ended:
                    await log.finish()
                    ended = True
                await self._read_child(line, log.merger.session)
            elif not ended:
                await log.read(line)
            elif not line.record and self._child:
                await self._child.read(line)
            elif line.type in ("", "message", "event", "inbox"):
                self.skipped.add(line.number, line.problem or "it comes after the session's challenges")
        if not ended:
            await log.finish()
        elif self._child:
            await self._child.finish()

    async def _name_after_first_prompt(self, session: str) -> None:
        repository = self._to.repository
        prompts = await (await repository.history(session)).first(PromptEntry)
        async with repository.writing() as writer:
            await writer.rename(session, title_from(prompts[0].text) if prompts else "")

    async def _replay_stored(self, log: _Log, start: int) -> None:
        """Supply, from the store, the steps before a file that begins in the middle of its session."""
        wanted = self._wanted
        repository = self._to.repository
        known = await repository.get(wanted.id)
        if not known and wanted.parent and wanted.boundary + 1 == start:
            known = await repository.get(wanted.parent)
        if not known or known.length < start:
            has = f"has only {plural(known.length, 'step')} of it" if known else "does not have it"
            raise LocacError(
                f"{self._name} starts at step {start} of session {wanted.short_id}, and this store {has}. "
                "Import the earlier part first, or a full export."
            )
        await self._replay(log, known.id, start - 1)

    async def _replay(self, log: _Log, session: str, last: int) -> None:
        history = (await self._to.repository.history(session)).until(last)
        await log.skip_shared(history)
        async for entry in history.entries(log.length):
            await log.read(SourceLine(0, message_record(entry)))

    def _check_header(self, line: SourceLine) -> None:
        check_format(line.record, self._name)
        if id_in(line.record.get("id")) not in (None, self._wanted.id):
            raise LocacError(
                f"{self._name} holds a second session, from line {line.number:,}. Nothing was stored; "
                "give each session a file of its own."
            )

    async def _read_child(self, line: SourceLine, parent: str) -> None:
        """Import a challenge, unless it is stored already: an ended one never changes."""
        record = line.record.get("record")
        if not isinstance(record, dict) or not record:
            self.skipped.add(line.number, "a challenge has no `record`")
        elif record.get("type") != "session":
            if self._child:
                await self._child.read(replace(line, record=record))
        else:
            if self._child:
                await self._child.finish()
            self._child = None
            session = id_in(record.get("id"))
            wanted = self._wanted
            taken = session in self._created or session in (parent, wanted.id)
            if session and not taken and not await self._to.repository.get(session):
                self._created.add(session)
                given = session_in(
                    record, session, target=wanted.target, model=wanted.model, origin=wanted.origin
                )
                kind = CHALLENGE.kind if given.profile.listed else given.kind
                merger = Merger(self._to, replace(given, parent=parent, boundary=START, kind=kind))
                await merger.start_new()
                self._child = _Log(RecordReader(self.skipped, self.repaired), merger)

    def _empty(self) -> LocacError:
        return no_session(self._name, [SourceLine(number, {}, why) for number, why in self.skipped.first])
