"""The recent state of a project: where the work stopped, and what is left. Each fact is given once."""

import asyncio
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Plan
from locac_tui.core.flaw import Flaw, worst_first
from locac_tui.core.lookup import Section
from locac_tui.core.search import Hit, Passage, plan_passage
from locac_tui.core.text import listing, plural
from locac_tui.findings.descriptions import marks_of
from locac_tui.findings.register import Register
from locac_tui.git.head import head_commit
from locac_tui.git.moves import HeadMove
from locac_tui.git.repository import open_repository
from locac_tui.store.reads import history_reads
from locac_tui.store.repository import Repository
from locac_tui.store.search import Scope, newest
from locac_tui.target.target import Target
from locac_tui.target.walk import walk
from locac_tui.workspace.workspace import Workspace

_SESSIONS = 5  # the latest, whose plans, files and failures are recent
_EACH = 12  # the most hits of a section
_READ = 200  # the most passages of one field that are read
_FINISHED = "Run finished"


async def recent_state(repository: Repository, workspace: Workspace | None) -> list[Section]:
    sessions = [each.id for each in await repository.sessions(_SESSIONS, listed_only=True)]
    if not sessions:
        return []
    flaws = []
    if workspace:
        register = Register(repository, workspace.target)
        flaws = worst_first(flaw for flaw in await register.flaws() if flaw.counts)
    stopped = await _last_words(repository, sessions)
    failures = [hit for hit in await _failures(repository, sessions) if hit not in stopped]
    return [
        Section("Stopped at", stopped),
        await _changed(repository, workspace, sessions, stopped, flaws),
        await _unjudged(repository, flaws),
        _limited("Open plans", await _open_steps(repository, sessions)),
        _limited("Failed", failures),
    ]


def _limited(title: str, hits: Sequence[Hit]) -> Section:
    return Section(title, hits[:_EACH], left_out=len(hits[_EACH:]))


def _once_each(hits: Iterable[Hit]) -> list[Hit]:
    first: dict[str, Hit] = {}
    for hit in hits:
        first.setdefault(hit.passage.text, hit)
    return list(first.values())


async def _latest(repository: Repository, scope: Scope, sessions: Sequence[str]) -> list[Hit]:
    return [hit for hit in await newest(repository.database, scope, _READ) if hit.session in sessions]


async def _last_words(repository: Repository, sessions: Sequence[str]) -> list[Hit]:
    """The last prompt, the last reply and the end of the last run, all of the session that worked last."""
    requests = await _latest(repository, Scope("requests"), sessions)
    endings = await _latest(repository, Scope("status"), sessions)
    last = max([*requests[:1], *endings[:1]], key=lambda hit: hit.created_at, default=None)
    if last is None:
        return []
    answers = await _latest(repository, Scope("answers"), sessions)
    replies = [hit for hit in answers if not (hit.passage.key or hit.passage.text.startswith("Verdict on "))]
    words = []
    for hits in (requests, replies, endings):
        words += [hit for hit in hits if hit.session == last.session][:1]
    return words


async def _changed(
    repository: Repository,
    workspace: Workspace | None,
    sessions: Sequence[str],
    stopped: Sequence[Hit],
    flaws: Sequence[Flaw],
) -> Section:
    remarks = []
    if workspace and stopped:
        remarks = await _changes_since(repository, workspace, stopped)
    edits = await _latest(repository, Scope("files"), sessions)
    if workspace:
        edits = await still_changed(repository, workspace, edits)
    edits = _once_each(edits)
    gone = [flaw for flaw in flaws if flaw.is_gone]
    hits = [*await _flaw_hits(repository, gone[:_EACH]), *edits][:_EACH]
    return Section("Changed", hits, remarks, len(gone) + len(edits) - len(hits))


async def _changes_since(repository: Repository, workspace: Workspace, stopped: Sequence[Hit]) -> list[str]:
    remarks = []
    history = await repository.history(stopped[0].session)
    run = await repository.last_run(history)
    head = head_commit(workspace.locations.target)
    if run and (move := HeadMove.between(run.commit, head)):
        remarks.append(f"{move.in_words}.")
    since = datetime.fromisoformat(max(hit.created_at for hit in stopped))
    if paths := await asyncio.to_thread(_written_since, workspace, since):
        remarks.append(f"{plural(len(paths), 'file')} written since: {listing(paths, 8)}")
    read = {each.path for each in await history_reads(repository.database, history)}
    commit = run.commit if run else ""
    if paths := await asyncio.to_thread(_deleted_since, workspace.target, read, commit, since):
        remarks.append(f"{plural(len(paths), 'file')} deleted since: {listing(paths, 8)}")
    return remarks


def _written_since(workspace: Workspace, since: datetime) -> list[str]:
    """A session that only reads takes no snapshot, so the files' times are all there is to go by."""
    exports = workspace.exports()
    paths = []
    for file in walk(workspace.target).files:
        with suppress(OSError):
            written = workspace.target.absolute(file.path).lstat().st_mtime
            if written > since.timestamp() and file.path not in exports:
                paths.append(file.path)
    return sorted(paths)


def _deleted_since(target: Target, read: set[str], commit: str, since: datetime) -> list[str]:
    """The files that the session read and those of its commit are all that it is known to have had."""
    known = set(read)
    if commit:
        with suppress(LocacError), open_repository(target) as repository:
            known.update(repository.files(repository.resolve(commit)))
    paths = []
    for path in sorted(known):
        if target.has(path) or target.hides(path) or any(map(target.skips, path.split("/")[:-1])):
            continue
        if _folder_written_at(target, path) > since.timestamp():
            paths.append(path)
    return paths


def _folder_written_at(target: Target, path: str) -> float:
    """A deletion sets the time of the nearest folder that is left, so an earlier one can be told apart."""
    for folder in PurePosixPath(path).parents:
        with suppress(OSError):
            return os.lstat(target.raw(str(folder))).st_mtime
    return 0


async def still_changed(repository: Repository, workspace: Workspace, hits: list[Hit]) -> list[Hit]:
    """Leave out the files whose change was taken back."""
    changed = {
        session: set(await workspace.changed_files(await repository.history(session)))
        for session in {hit.session for hit in hits if hit.passage.field == "files"}
    }
    return [hit for hit in hits if hit.passage.field != "files" or hit.passage.text in changed[hit.session]]


async def _unjudged(repository: Repository, flaws: Sequence[Flaw]) -> Section:
    """With those whose code has changed, this accounts for every flaw that counts."""
    in_place = [flaw for flaw in flaws if not flaw.is_gone]
    waiting = [flaw for flaw in in_place if not flaw.judged_by_a_person]
    remarks = []
    if judged := [flaw.id for flaw in in_place if flaw.judged_by_a_person]:
        remarks.append(f"Judged, and still counting: {listing(judged, _EACH)}")
    hits = await _flaw_hits(repository, waiting[:_EACH])
    return Section("Unjudged", hits, remarks, len(waiting) - len(hits))


async def _flaw_hits(repository: Repository, flaws: Sequence[Flaw]) -> list[Hit]:
    hits = []
    for flaw in flaws:
        finding = flaw.finding
        first = flaw.found_by[0]
        session = await repository.resolve(first.session)
        history = await repository.history(session.id)
        time = (await history.entry(first.seq)).created_at
        text = f"{flaw.id} ({finding.severity}) {finding.title}, at {finding.citation.place}"
        passage = Passage("answers", text, first.label)
        hits.append(Hit(session.id, session.title, first.seq, time, passage, standing=standing_of(flaw)))
    return hits


def standing_of(flaw: Flaw) -> str:
    return f"{flaw.id} is {flaw.status}{marks_of(flaw)}"


async def _open_steps(repository: Repository, sessions: Sequence[str]) -> list[Hit]:
    hits = []
    seen: set[str] = set()  # The sessions come newest first, so a finished step stays finished.
    for id in sessions:
        history = await repository.history(id)
        if (planned := await history.last_fact(Plan)) is None:
            continue
        seq, plan = planned
        title = (await repository.resolve(id)).title
        time = (await history.entry(seq)).created_at
        for step in plan.open_steps:
            if step.text not in seen:
                hits.append(Hit(id, title, seq, time, plan_passage(step.text, step.status)))
        seen.update(step.text for step in plan.steps)
    return hits


async def _failures(repository: Repository, sessions: Sequence[str]) -> list[Hit]:
    """The runs that did not finish, and then the calls that failed."""
    endings = await _latest(repository, Scope("status"), sessions)
    runs = [hit for hit in endings if not hit.passage.text.startswith(_FINISHED)]
    return _once_each([*runs, *await _latest(repository, Scope("problems"), sessions)])
