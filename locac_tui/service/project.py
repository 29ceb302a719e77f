"""A target with its store. A front end starts here, and reaches everything else through it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakSet

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core.brief import Briefs
from locac_tui.core.choices import Mode
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ProjectBrief, Review
from locac_tui.core.model import Provider
from locac_tui.core.paths import escape_name
from locac_tui.core.session import Overview, SessionInfo, checked_title
from locac_tui.core.snapshots import SnapshotError
from locac_tui.core.steps import MAX_ATTEMPTS
from locac_tui.resources import Resources
from locac_tui.sessions.other_stores import leave_marker
from locac_tui.sessions.runner import Attempt, has_begun
from locac_tui.sessions.session import Session
from locac_tui.sessions.stage import NOT_ON_SCREEN, Stage
from locac_tui.sessions.view import SessionView
from locac_tui.store.briefs import briefs_of
from locac_tui.store.journal import Journal
from locac_tui.store.repository import Repository, new_id
from locac_tui.store.upgrade import awaits_grounds

if TYPE_CHECKING:
    from locac_tui.core.coverage import Coverage
    from locac_tui.core.flaw import Flaw
    from locac_tui.findings.gate import Gate
    from locac_tui.findings.register import Register
    from locac_tui.reports.saved_cover import Covers
    from locac_tui.review.gaps import JobGap
    from locac_tui.scans.scans import Scans
    from locac_tui.sessions.files import RestoreOffer
    from locac_tui.sessions.source import Source
    from locac_tui.transfer.importer import Imported, ImportProgress
    from locac_tui.transfer.project import ImportedProject

T = TypeVar("T")
_PAST_PROMPTS = 200


class Switch:
    """A move to another session or to a new fork, with the question of which files should be on disk.

    Show `session`, await `find_offer`, and if there is one, `session.files.accept` it or `decline` it.
    """

    def __init__(self, session: Session, left: Session | None, *, is_fork: bool) -> None:
        self.session = session
        self.is_fork = is_fork
        self._left = left
        self._runs_on = left is not None and left.busy  # the stage closes it
        self.unprotected = ""  # set if the steps left behind changed files that no snapshot covers

    async def find_offer(self) -> "RestoreOffer | None":
        """Return the offer of files, if any, and close the previous session unless it is running."""
        files = self.session.files
        left = self._left
        try:
            if self.session.busy:
                return None
            offer = await (
                files.offer_of_session(left.info if left.saved else None)
                if left and not self.is_fork
                else files.offer_of_step(left.files if left else None)
            )
            if left and offer:
                await left.files.leave(to_be_replaced=True)
            elif left:
                with suppress(SnapshotError):  # the files stay on disk, so nothing is lost
                    await left.files.leave(to_be_replaced=False)
        finally:
            if left and not self._runs_on:
                await left.close()
        if self.is_fork and offer is None:
            self.unprotected = await files.tell_of_unprotected()
        return offer

    async def decline(self, offer: "RestoreOffer") -> None:
        """Keep the files on disk. A fork's model is told now, any other before its next run."""
        if self.is_fork:
            await self.session.files.tell_of_declined(offer)


class Project:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._repository = resources.repository
        self._open: WeakSet[Session] = WeakSet()
        self.locations = resources.locations
        self.settings = resources.settings
        self.subscribe = resources.subscribers.subscribe
        self._stage = Stage()
        self.subscribe(self._stage.hear)
        self.sessions = self._repository.sessions
        self.overviews = self._repository.overviews
        self.resolve = self._repository.resolve
        self.integrity = self._repository.integrity

    @classmethod
    async def open(
        cls,
        locations: Locations,
        settings: Settings,
        provider: Provider | None = None,
        *,
        read_only: bool = False,
    ) -> "Project":
        """With `read_only`, sessions can only be viewed."""
        repository = await Repository.open(locations.database, read_only=read_only)
        resources = Resources(locations, settings, repository, provider)
        try:
            if await awaits_grounds(repository.database.read):
                from locac_tui.findings.upgrade import ground_old_facts

                await ground_old_facts(repository, resources.register.code, resources.workspace.snapshots)
        except BaseException:
            await resources.close()
            raise
        return cls(resources)

    async def aclose(self) -> None:
        """Stop and close every open session."""
        try:
            await asyncio.gather(*(session.close() for session in self._open))
            await self._stage.aclose()
        finally:
            await self._resources.close()

    @property
    def provider(self) -> Provider:
        return self._resources.provider

    @property
    def register(self) -> "Register":
        return self._resources.register

    @cached_property
    def source(self) -> "Source":
        from locac_tui.sessions.source import Source

        return Source(self._resources)

    @cached_property
    def scans(self) -> "Scans":
        from locac_tui.scans.scans import Scans
        from locac_tui.scans.sessions import Sessions

        return Scans(self._resources, Sessions(self._session, self._open, self._stage))

    async def with_tallies(self, overviews: Sequence[Overview]) -> list[Overview]:
        """The overviews with the flaws that count, which only the register knows."""
        from locac_tui.review.session_flaws import with_tallies

        return await with_tallies(self._resources, overviews)

    async def gaps(self, fail_on: str = "") -> list["JobGap"]:
        """What its latest job and its latest scan have left."""
        from locac_tui.review.gaps import gaps_of
        from locac_tui.review.jobs import jobs_of_project

        jobs = await jobs_of_project(self._resources, fail_on)
        return list(dict.fromkeys(gap for job in jobs.values() for gap in gaps_of(job)))

    async def judge(self, ids: Sequence[str], status: str, reason: str) -> list["Flaw"]:
        """Give the auditor's verdict on flaws. Returns them as they stand now."""
        from locac_tui.findings import deciding

        await deciding.judge(self.register, await self.register.flaws_named(ids), status, reason)
        return await self.register.flaws_named(ids)

    async def merge(self, ids: Sequence[str], into: str) -> "Flaw":
        from locac_tui.findings import deciding

        return await deciding.merge(self.register, ids, into)

    async def split(self, id: str) -> list["Flaw"]:
        from locac_tui.findings import deciding

        return await self.register.flaws_named(await deciding.split(self.register, id))

    async def gate(self, fail_on: str, flaws: Sequence["Flaw"] | None = None) -> "Gate":
        """Of these flaws, or else of all in scope."""
        from locac_tui.findings.gate import Gate
        from locac_tui.review.session_flaws import flaws_in_scope

        return Gate(fail_on, await flaws_in_scope(self._resources) if flaws is None else flaws)

    async def use_triage(self, name: str, base: str, tell: Callable[[str], None], *, is_run: bool) -> None:
        """Let a triage file's decisions count. With a `base`, one in the repository is read from there."""
        if name or await self._repository.project_log.last_triage():
            from locac_tui.transfer.triage import use_triage

            await use_triage(self.register, name, base, tell, is_run=is_run)

    async def base_of(self, info: SessionInfo) -> str:
        """The base of the change that a session reviews, as it was named, or ""."""
        reviews = await (await self._repository.history(info.id)).facts(Review)
        return reviews[-1][1].named if reviews else ""

    async def flaws_lost_with(self, info: SessionInfo) -> list["Flaw"]:
        """Those that deleting this session would remove, clear or lower."""
        from locac_tui.findings.deletion import flaws_lost_with

        return await flaws_lost_with(self.register, info.id)

    @property
    def unsaved(self) -> str:
        """What is not safe and the way out, or "" if all is saved. After `aclose`, it tells how things were left."""
        return self._resources.unsaved

    @property
    def running(self) -> list[Session]:
        return [session for session in self._open if session.busy]

    @property
    def behind(self) -> list[Session]:
        """Those that run on after the auditor has left them."""
        return list(self._stage.behind.values())

    async def stop_all(self) -> None:
        for session in (running := self.running):
            session.stop()
        await asyncio.gather(*(session.wait() for session in running))

    def new_session(self, mode: Mode, title: str = "", model: str = "") -> Session:
        """Create a session. It is stored with its first prompt, which is also its default title."""
        target = escape_name(str(self.locations.target))
        return self._session(SessionInfo(new_id(), title, model or self.settings.model, target), mode)

    async def open_session(self, info: SessionInfo, mode: Mode, model: str = "") -> Session:
        session = self._session(info, mode)
        await session.load(model)
        return session

    async def view(self, info: SessionInfo) -> SessionView:
        journal = Journal(self._repository, info)
        await journal.load()
        return SessionView(self._resources, journal)

    async def fork(self, source: SessionInfo, seq: int, left: Session | None = None) -> Switch:
        """Keep the entries up to `seq` in a new session. With no session to leave, it opens in read-only mode."""
        fork = await self.open_session(
            await self._repository.fork(source, seq), left.permissions.mode if left else "read-only"
        )
        await self._copy_scratch(source, fork.info)
        return self._move(left, fork, is_fork=True)

    async def _copy_scratch(self, source: SessionInfo, fork: SessionInfo) -> None:
        scratch = self._resources.workspace.scratch
        await asyncio.to_thread(scratch(fork.id).copy_from, scratch(source.id))

    async def switch(self, info: SessionInfo, left: Session) -> Switch:
        session = await self._stage.take(info.id) or await self.open_session(info, left.permissions.mode)
        return self._move(left, session, is_fork=False)

    async def start_afresh(self, left: Session) -> Session:
        session = self.new_session(left.permissions.mode, model=left.info.model)
        self._stage.move(left, session)
        if not left.busy:
            await left.close()
        return session

    async def attempt(self, first: Session, count: int, hint: str = "") -> list[Session]:
        """Run a new fork and `count - 1` more like it side by side, with this prompt or with none."""
        if not (1 <= count <= MAX_ATTEMPTS and first.info.parent) or first.last_run or first.busy:
            raise LocacError(f"Up to {MAX_ATTEMPTS} attempts can start from a fork that has not run yet.")
        parent = await self.resolve(first.info.parent)
        begun = asyncio.Event()
        # With the same notes, each attempt's request begins as the first one's, so the prompt cache serves it.
        notes = await first.own_entries()
        others = [
            await self.open_session(
                await self._repository.fork(parent, first.info.boundary), first.permissions.mode
            )
            for _ in range(count - 1)
        ]
        for other in others:
            await self._copy_scratch(first.info, other.info)
        first.subscribe(lambda update: begun.set() if has_begun(update) else None)
        budget = first.new_budget()
        for session in [first, *others]:
            session.is_attempt = bool(others)
            session.effort = first.effort
            if session is not first:
                await session.set_model(first.info.model)
                for note in notes:
                    await session.files.tell(note)
                session.permissions.barred = NOT_ON_SCREEN
            attempt = Attempt(budget, None if session is first else begun)
            await (session.send(hint, attempt=attempt) if hint else session.go_on(attempt))
            if session is not first:
                self._stage.send_behind(session)
        return [first, *others]

    def _move(self, left: Session | None, session: Session, *, is_fork: bool) -> Switch:
        self._stage.move(left, session)
        return Switch(session, left, is_fork=is_fork)

    async def latest(self) -> SessionInfo:
        """The session that `-c` continues."""
        for session in await self.sessions(1, listed_only=True):
            return session
        raise LocacError(
            f'There is no session to continue in {self.locations.target}. Start one: locac "<prompt>"'
        )

    async def rename(self, info: SessionInfo, title: str) -> str:
        title = checked_title(title)
        async with self._repository.writing() as writer:
            await writer.rename(info.id, title)
        return title

    async def delete(self, info: SessionInfo) -> None:
        """Remove a session that has no forks, its unlisted children, and the snapshots that only it used.

        The findings on which a person has decided stay.
        """
        from locac_tui.findings.deletion import findings_to_keep, keep

        kept = await findings_to_keep(self.register, info.id)
        if unused := await self._repository.delete(info, lambda writer: keep(writer, info, kept)):
            with suppress(LocacError):  # the session is gone, and what git cannot free now only takes space
                await asyncio.to_thread(self._resources.workspace.snapshots.drop, unused)
        await asyncio.to_thread(self._resources.workspace.scratch(info.id).remove)

    def export(
        self, format: str, *, confirmed: bool = False, prompts: bool = False, cover: str = ""
    ) -> AsyncIterator[str]:
        from locac_tui.reports.exports import exported

        return exported(self._resources, None, format, confirmed, prompts, cover)

    async def export_to(
        self, format: str, path: Path, *, confirmed: bool = False, prompts: bool = False, cover: str = ""
    ) -> str:
        from locac_tui.reports.exports import export_to

        return await export_to(self._resources, None, format, path, confirmed, prompts, cover)

    async def covers(self) -> "Covers":
        from locac_tui.reports.saved_cover import covers_of

        return await covers_of(self._repository)

    async def save_cover(self, text: str, *, over: str) -> None:
        from locac_tui.reports.saved_cover import save_cover

        await save_cover(self._repository, text, over)
        leave_marker(self.locations)

    async def import_file(self, path: Path, progress: "ImportProgress | None" = None) -> "Imported":
        """One session. `import_any` also takes a whole project."""
        from locac_tui.transfer.importer import import_file

        return await self._import(import_file, path, progress)

    async def import_any(
        self, path: Path, progress: "ImportProgress | None" = None, *, trust: bool = False
    ) -> "Imported | ImportedProject":
        from locac_tui.transfer.project import import_any
        from locac_tui.transfer.trust import Trust

        if trust:
            return await self._import(partial(import_any, trust=Trust(self._resources)), path, progress)
        return await self._import(import_any, path, progress)

    async def _import(
        self, store: Callable[..., Awaitable[T]], path: Path, progress: "ImportProgress | None"
    ) -> T:
        from locac_tui.findings.citations import vouch_for_import

        imported = await store(
            self._repository,
            path,
            target=escape_name(str(self.locations.target)),
            model=self.settings.model,
            recheck=partial(vouch_for_import, self._resources.workspace.target),
            progress=progress,
        )
        leave_marker(self.locations)
        return imported

    async def matching_sessions(self, overviews: Sequence[Overview], query: str) -> dict[str, str]:
        """Match sessions by title, first prompt, id or status, or else by content, with a snippet."""
        from locac_tui.core.search import match_expression, snippet, terms_of
        from locac_tui.store.search import match_in_each_session

        words = query.casefold().split()
        terms = terms_of(query)
        found = (
            await match_in_each_session(self._repository.database, match_expression(terms, prefix=True))
            if terms
            else {}
        )
        matches = {session: snippet(text[:20_000], terms, 160) for session, text in found.items()}
        for each in overviews:
            about = f"{each.session.name} {each.first_prompt} {each.status or ''}".casefold()
            if all(word in about or each.session.id.startswith(word) for word in words):
                matches[each.session.id] = ""
        return matches

    async def past_prompts(self) -> list[str]:
        """Newest first."""
        from locac_tui.store.search import Scope, newest

        return [
            hit.passage.text
            for hit in await newest(self._repository.database, Scope("requests"), _PAST_PROMPTS)
        ]

    async def brief(self) -> Briefs:
        """The auditor's brief, and any later draft that they have not saved."""
        return await briefs_of(self._repository)

    async def set_brief(
        self, text: str | None = None, scope: Sequence[str] | None = None, *, over: ProjectBrief | None = None
    ) -> ProjectBrief:
        """Save it as the auditor's own. None keeps that part. With `over`, it fails if that is no longer the brief."""
        from locac_tui.sessions.brief import set_brief

        brief = await set_brief(self._resources, text, scope, over)
        leave_marker(self.locations)
        return brief

    async def coverage(self) -> "Coverage":
        """What all the sessions together have read of the source in scope."""
        from locac_tui.coverage.measuring import project_coverage

        workspace = self._resources.workspace
        return await project_coverage(
            self._repository, workspace.target, await asyncio.to_thread(workspace.exports)
        )

    async def paths(self) -> list[str]:
        """The target's files, and its folders with a slash at the end. Excluded files are not among them."""
        from locac_tui.target.walk import walk

        def listed() -> list[str]:
            files = [file.path for file in walk(self._resources.workspace.target).files]
            return [
                *{path[: at + 1] for path in files for at, char in enumerate(path) if char == "/"},
                *files,
            ]

        return await asyncio.to_thread(listed)

    def absolute(self, path: str) -> Path:
        return self._resources.workspace.target.absolute(path)

    async def has_sandbox(self) -> bool:
        return not await self._resources.workspace.sandbox.unavailable()

    def _session(self, info: SessionInfo, mode: Mode) -> Session:
        self._open.add(session := Session(self._resources, info, mode))
        return session
