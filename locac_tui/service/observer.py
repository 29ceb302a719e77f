"""Reads a project that other processes write. What is costly to derive is kept until its sources change."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.agent.historia import Found, find_hits
from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.coverage import Coverage
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry, ReplyEntry, ToolCall
from locac_tui.core.search import SearchField
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.text import clip
from locac_tui.findings.masking import Masker, Value
from locac_tui.reports.gathering import gather_report
from locac_tui.reports.report import Report
from locac_tui.resources import Resources
from locac_tui.review.board import Board
from locac_tui.service.endings import ending_in_words
from locac_tui.service.project import Project
from locac_tui.sessions.source import TextFile
from locac_tui.sessions.tree import Standing
from locac_tui.store import pulse
from locac_tui.store.repository import Repository
from locac_tui.target.target import Withheld
from locac_tui.workspace.changes import Changes
from locac_tui.workspace.edits import is_in_git_folder

T = TypeVar("T")
FRESH_SECONDS = 2.0  # how long the files are taken to be as they were last seen

_EXCLUDED = "The `exclude` setting covers this file, so it is not shown."


class Flaws(Struct, frozen=True, eq=False):
    """The register at one moment, not yet masked. It is the same object for as long as nothing in it has changed."""

    worst_first: Sequence[Flaw]


class Passage(Struct, frozen=True):
    """Some entries of a session."""

    entries: Sequence[Entry]
    calls: dict[str, ToolCall]  # by id, those that its results answer among them
    writers: dict[int, str]  # each seq from which another session wrote the history, with its id
    endings: dict[int, list[str]]  # by seq, how the runs that stopped there fell short


class Fix(Struct, frozen=True):
    """The session that fixed a flaw, with all that its patch holds."""

    session: SessionInfo
    seq: int  # of the verdict
    diffs: dict[str, str]  # by path
    gaps: str  # what they leave out, or why there are none


class _Activity(NamedTuple):
    writes: int
    open_runs: Sequence[str]


class _Kept(Generic[T]):
    """A derived value. Those who ask while it is renewed wait for that one renewal."""

    def __init__(self, derive: Callable[[], Awaitable[T]]) -> None:
        self._derive = derive
        self._turn = asyncio.Lock()
        self._kept: tuple[object, float, T] | None = None

    async def get(self, key: object, seconds: float = float("inf")) -> T:
        async with self._turn:
            if not self._kept or self._kept[0] != key or time.monotonic() - self._kept[1] > seconds:
                value = await self._derive()
                self._kept = key, time.monotonic(), value
            return self._kept[2]


class Observer:
    """Its store is open only for reading, and it holds no session."""

    def __init__(self, resources: Resources, load_settings: Callable[[], Settings]) -> None:
        self._load_settings = load_settings
        self._repository = resources.repository
        self._store = _identity(resources.locations)
        self._settings_changes = 0
        self._masker = Masker()  # It knows the credentials in and around the flaws.
        self._learnt: dict[int, Flaw] = {}  # each flaw as the masker last saw it, by number
        self._activity = _Kept(self._read_activity)
        self._use(resources)

    @classmethod
    async def open(
        cls, locations: Locations, load_settings: Callable[[], Settings], upgrade: str
    ) -> "Observer":
        """`upgrade` is the command that brings an older store up to date."""
        settings = load_settings()
        empty = f'There is no session to show yet in {locations.target}. Start one: locac "<prompt>"'
        if not os.path.lexists(locations.database):
            raise LocacError(
                empty
                if locations.has_own_database
                else f"There is no database at {locations.database}. Check --db."
            )
        repository = await Repository.open(locations.database, read_only=True)
        try:
            if pulse.needs_migration(repository):
                raise LocacError(
                    f"An older locac wrote {locations.database}, and the viewer changes nothing. "
                    f"Bring it up to date first: {upgrade}"
                )
            if not await repository.sessions(1, folded_too=True):
                raise LocacError(empty)
            return cls(Resources(locations, settings, repository, None), load_settings)
        except BaseException:
            await repository.aclose()
            raise

    async def aclose(self) -> None:
        await self.project.aclose()

    def follow_settings(self) -> None:
        """Call it before each answer. It raises while the settings are invalid, since `exclude` is then unknown."""
        try:
            settings = self._load_settings()
        except LocacError as error:
            raise LocacError(f"Nothing is shown until the settings are valid again. {error}") from None
        if settings != self._resources.settings:
            self._settings_changes += 1  # so that open pages are fetched again
            self._use(Resources(self._resources.locations, settings, self._repository, None))

    async def version(self, seconds: float = FRESH_SECONDS) -> str:
        """It changes with each write, when a run's process dies, and within `seconds` of a cited file."""
        activity = await self._current()
        return f"{activity.writes}.{len(self._running(activity))}.{await self._files.get(activity.writes, seconds)}"

    async def running(self) -> list[str]:
        """The ids of the sessions that are at work."""
        return self._running(await self._current())

    async def flaws(self) -> Flaws:
        await self._files.get((await self._current()).writes, FRESH_SECONDS)
        return await self._flaws.get(self._resources.register.version)

    def masked(self, value: Value) -> Value:
        return self._masker.copy().mask(value)

    async def report(self) -> Report:
        """The project's. A decision changes only its flaws, which are not masked, so show no text of theirs."""
        key = (await pulse.mark_of_work(self._repository), await self.running(), await self.coverage())
        return replace(await self._report.get(key), flaws=(await self.flaws()).worst_first)

    async def report_now(self, session: SessionInfo | None) -> Report:
        """What `export` would write, of one session or of the project."""
        return await gather_report(self._resources, session)

    async def source(self, path: str) -> TextFile:
        """The file tools' refusals advise the model, so these are put in words for a person."""
        target = self._resources.workspace.target
        name = clip(path, 200)
        if not target.holds(path):
            raise LocacError(f"{name} leads outside the target, so it is not shown.")
        try:
            resolved = target.resolve(path)
        except Withheld:
            raise LocacError(f"{name} can hold a token or a key, so it is not shown.") from None
        except LocacError:
            raise LocacError(
                f"{name} is excluded by the `exclude` setting, or is part of locac's store, so it is not shown."
            ) from None
        if is_in_git_folder(target, path):
            raise LocacError(f"{name} is part of a .git folder, which can hold a token, so it is not shown.")
        if os.path.isdir(target.raw(resolved)):
            raise LocacError(f"{name} is a folder. Pick one of its files under Coverage.")
        return await self.project.source.read(path)

    async def fix(self, flaw: Flaw) -> Fix | None:
        """The latest that a session made. It need not be in today's files."""
        made = [
            (remark.order, remark.session, remark.seq)
            for sighting in flaw.sightings
            for remark in sighting.remarks
            if isinstance(fact := remark.fact, Verdict)
            and fact.known_by in ("test", "reading")
            and fact.ruling == "fixed"
            and not fact.imported
        ]
        if not made:
            return None
        _, id, seq = max(made)
        workspace = self._resources.workspace
        session = await self.project.resolve(id)
        changes = Changes(workspace, await self._repository.history(id))
        try:
            diffs = await changes.diffs()
            gaps = await changes.gaps()
        except LocacError as error:
            diffs = []
            gaps = str(error)
        texts = {
            each.path: _EXCLUDED if workspace.target.hides(each.path) else each.diff.text for each in diffs
        }
        return Fix(session, seq, texts, gaps)

    async def coverage(self) -> Coverage:
        return await self._coverage.get(await self.version(), FRESH_SECONDS)

    async def scans(self) -> list[Board]:
        """The latest scan, and any other that is running."""
        ids = await pulse.with_scans(self._repository)
        running = await self.running()
        shown = [await self.project.resolve(each) for each in ids if each == ids[0] or each in running]
        return [board for each in shown if (board := await self.project.scans.board(each))]

    async def scanning_sessions(self) -> set[str]:
        """The ids of the sessions that began a scan."""
        return set(await pulse.with_scans(self._repository))

    async def scan_of(self, session: SessionInfo) -> str | None:
        """The id of the session whose scan this one began or works for."""
        while session.profile.folded and session.parent:
            session = await self.project.resolve(session.parent)
        if session.id in await self.scanning_sessions():
            return session.id
        return None

    async def passage(self, session: SessionInfo, start: int, stop: int) -> Passage:
        """It does not fold the session's state, so it costs the same at any length."""
        history = await self._repository.history(session.id)
        entries = await history.page(start, stop)
        before = await history.until(start - 1).latest(ReplyEntry)
        endings: dict[int, list[str]] = {}
        for end in await history.run_ends():
            if start <= end.seq < stop and (words := ending_in_words(Run(end.status, end.reason))):
                endings.setdefault(end.seq, []).append(words)
        return Passage(
            entries,
            {call.id: call for entry in [*before, *entries] for call in entry.calls},
            {each.first: each.session for each in history.stretches if each.first <= each.last},
            endings,
        )

    async def end_of_step(self, session: str, seq: int) -> int:
        """The last seq of the step that holds `seq`. A fork at an earlier one would leave the whole step out."""
        history = await self._repository.history(session)
        replies = await history.until(seq).latest(ReplyEntry)
        return min(max([seq, *(each.seq + len(each.calls) for each in replies)]), history.length - 1)

    async def standing(self, session: SessionInfo) -> Standing:
        """Only a finished run needs the session's state, to tell whether the audit is incomplete all the same."""
        run = await self._repository.last_run(await self._repository.history(session.id))
        if run is None or run.status != "finished":
            return Standing(run.status, run.reason) if run else Standing(None)
        if session.id not in self._standings or self._standings[session.id][0] != (session.length, run):
            ending = await (await self.project.view(session)).ending()
            self._standings[session.id] = (
                (session.length, run),
                Standing.of(ending, is_audit=session.profile.listed),
            )
        return self._standings[session.id][1]

    async def diff(self, old: str, new: str, path: str) -> str:
        """Of one file between two snapshots."""
        workspace = self._resources.workspace
        if workspace.target.hides(path):
            raise LocacError(_EXCLUDED)
        return (await asyncio.to_thread(workspace.snapshots.diff, old, new, path)).text

    async def search(self, query: str, field: SearchField | None) -> Found:
        return await find_hits(
            self._repository, query, field, workspace=self._resources.workspace, unfinished=True
        )

    def _use(self, resources: Resources) -> None:
        """Nothing that was derived under other settings is kept."""
        self._resources = resources
        self.project = Project(resources)
        self._standings: dict[str, tuple[Hashable, Standing]] = {}
        self._files = _Kept(self._look_at_files)
        self._flaws = _Kept(self._derive_flaws)
        self._coverage = _Kept(self.project.coverage)
        self._report = _Kept(lambda: gather_report(resources, with_flaws=False))

    def _running(self, activity: _Activity) -> list[str]:
        return [session for session in activity.open_runs if self._repository.is_held(session)]

    async def _current(self) -> _Activity:
        if _identity(locations := self._resources.locations) != self._store:
            raise LocacError(
                f"The store {locations.database} was deleted, moved or replaced. Start `locac web` again."
            )
        return await self._activity.get(await pulse.write_count(self._repository))

    async def _read_activity(self) -> _Activity:
        repository = self._repository
        return _Activity(
            await pulse.write_count(repository),
            await pulse.with_open_runs(repository),
        )

    async def _derive_flaws(self) -> Flaws:
        flaws = await self._resources.register.flaws()
        changed = [flaw for flaw in flaws if self._learnt.get(flaw.number) is not flaw]
        masker = self._masker.copy()  # Other pages use the old one meanwhile.
        await asyncio.to_thread(masker.learn, changed)
        self._masker = masker
        self._learnt |= {flaw.number: flaw for flaw in changed}
        return Flaws(flaws)

    async def _look_at_files(self) -> int:
        register = self._resources.register
        await register.look()
        return self._settings_changes * 2**32 + register.version


def _identity(locations: Locations) -> tuple[int, int] | None:
    try:
        status = os.stat(locations.database)
    except OSError:
        return None
    return status.st_dev, status.st_ino
