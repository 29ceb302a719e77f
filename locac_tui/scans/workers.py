"""Runs a scan's workers, a few at a time, on one budget. Each is a `Session` that the auditor can open."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from locac_tui.core import log, prompts
from locac_tui.core.brief import Briefs
from locac_tui.core.clock import now
from locac_tui.core.closing import Closing, closing_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned, Covered, Lead, LeadCheck, Part, ProjectBrief, ScanStart
from locac_tui.core.log import Entry, ReplyEntry
from locac_tui.core.model import ProviderError
from locac_tui.core.refusals import is_written_call, refusal_line
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.text import listing, plural
from locac_tui.core.updates import Crashed, Notice, Stored, ToolStarted, Update
from locac_tui.core.usage import Budget
from locac_tui.coverage.contents import contents_of
from locac_tui.findings.lead_index import all_leads
from locac_tui.review.board import Worker, status_of
from locac_tui.review.openings import Openings
from locac_tui.review.plan import lead_key, terms_of
from locac_tui.review.source import Source
from locac_tui.scans.sessions import Sessions
from locac_tui.scans.unjudged import ask_for_verdicts, was_asked
from locac_tui.sessions.runner import Runner, has_begun
from locac_tui.sessions.session import Session, runner_of
from locac_tui.store.errors import StoreError
from locac_tui.store.journal import Journal

_FAILURES_IN_A_ROW = 3  # with no reply between them, after which the server is taken to be down
_OPENING = 20  # entries, at most, before a worker's first reply
_CLOSING = 5  # replies, at most, that make up a closing note
_ASKED = "closing"  # the topic of the note that asks for the closing line
_CHANGED = "Its files changed or went after the plan was made"


class Workers:
    def __init__(
        self,
        scan: Runner,
        sessions: Sessions,
        source: Source,
        start: ScanStart,
        openings: Openings,
        states: dict[str, Worker],
        budget: Budget,
        changed: Callable[[], None],
    ) -> None:
        self.running: dict[str, Session] = {}
        self.fault = ""  # one that would hit every part
        self._scan = scan
        self._sessions = sessions
        self._source = source
        self._start = start
        self._states = states
        self._openings = openings
        self._budget = budget
        self._changed = changed
        self._repository = scan.resources.repository
        self._target = scan.resources.workspace.target
        self._queue = deque[tuple[int, str]]()
        self._begun = defaultdict[str, asyncio.Event](asyncio.Event)
        self._halted = ""
        self._failures = 0
        self._news = asyncio.Event()

    async def run(self, jobs: int) -> None:
        """Return when no worker is running and none can start."""
        for number in range(1, len(self._start.parts) + 1):
            self.enqueue(number)
        tasks = set[asyncio.Task[None]]()
        try:
            while True:
                while self._queue and len(tasks) < jobs and not (self._halted or self._budget.is_spent):
                    tasks.add(task := asyncio.create_task(self._review(*self._queue.popleft())))
                    task.add_done_callback(lambda _: self._news.set())
                if not tasks:
                    return
                self._show_progress()
                await self._news.wait()
                self._news.clear()
                for task in [task for task in tasks if task.done()]:
                    tasks.remove(task)
                    task.result()
        finally:
            self._scan.progress("")
            self.halt(f"the {self._source.kind.job} failed")
            await asyncio.gather(*tasks, return_exceptions=True)

    @property
    def is_open(self) -> bool:
        return not self._halted

    def enqueue(self, number: int) -> int:
        """Queue the part's passes that are neither finished nor on their way. Returns how many."""
        due = [
            (number, id)
            for id in self._start.parts[number - 1].workers
            if not (state := self._states.get(id))
            or not (state.ended_at or state.status in ("waiting", "running"))
        ]
        for _, id in due:
            self._begun.pop(id, None)
            self._set(id, status="waiting", reason="")
        self._queue += due
        self._news.set()
        return len(due)

    def halt(self, reason: str) -> None:
        self._halted = self._halted or reason
        for session in self.running.values():
            session.stop(self._halted)

    async def _review(self, number: int, id: str) -> None:
        part = self._start.parts[number - 1]
        begun = self._begun[id]
        self._set(id, status="running")
        try:
            if id != (first := part.workers[0]) and self._states[first].status == "running":
                await self._begun[first].wait()  # the cache is empty until then
            if self._halted:
                self._set(id, status="waiting")
                return
            session, opening = await self._session_of(number, part, id)
            try:
                await self._work(session, opening, part, begun)
            finally:
                await self._sessions.leave(session)
        except StoreError:
            raise
        except LocacError as error:
            self._set(id, status="failed", reason=str(error))
        finally:
            begun.set()

    async def _session_of(self, number: int, part: Part, id: str) -> tuple[Session, list[Entry]]:
        if info := await self._repository.get(id):
            return await self._sessions.open(info), []
        scan = self._scan.journal.info
        title = f"{self._source.kind.part} {number}: {part.name}"
        if index := part.workers.index(id):
            first = await self._repository.get(part.workers[0])
            if first is None or self._states[first.id].status == "refused":
                raise LocacError(f"The first pass {'was refused' if first else 'could not start'}.")
            entries = await (await self._repository.history(first.id)).page(0, _OPENING)
            boundary = next((entry.seq for entry in entries if entry.kind == "reply"), len(entries)) - 1
            title = f"pass {index + 1} of {title}"
            fork = replace(first, id=id, title=title, parent=first.id, boundary=boundary)
            async with self._repository.writing(self._scan.journal.wait) as writer:
                fork = await writer.create(replace(fork, created_at="", updated_at=""))
            return await self._sessions.open(fork), []
        opening = await self._openings.of(number, part)
        if not opening:
            raise LocacError(_CHANGED)
        info = SessionInfo(id, title, scan.model, scan.target, parent=scan.id, kind=self._source.kind.worker)
        return self._sessions.new(info), opening

    async def _work(self, session: Session, opening: list[Entry], part: Part, begun: asyncio.Event) -> None:
        runner = runner_of(session)
        id = session.info.id
        runner.effort = self._scan.effort
        ended = asyncio.get_running_loop().create_future()

        async def conduct() -> Run:
            if self._halted:
                session.stop(self._halted)
            run = await self._get_answer(runner)
            covered = await self._close(runner.journal, part) if run.status == "finished" else None
            ended.set_result((run, covered))
            return run

        unsubscribe = session.subscribe(partial(self._hear, session, begun))
        try:
            await runner.begin(conduct, *opening)
            self.running[id] = session
            await self._sessions.leave(session)
            await session.wait()
        finally:
            unsubscribe()
            self.running.pop(id, None)
        if not ended.done():
            raise StoreError(session.last_run.reason if session.last_run else "A worker could not be stored.")
        run, covered = ended.result()
        status, reason = status_of(self._source.kind, run, covered)
        lines, time = (covered.lines, now()) if covered else (0, "")
        self._set(
            id, status=status, reason=reason, covered=lines, ended_at=time, activity="", **_tally(session)
        )

    async def _get_answer(self, runner: Runner) -> Run:
        run = Run("finished") if await _has_answered(runner) else await self._converse(runner)
        if run.status == "finished" and await ask_for_verdicts(runner.journal):
            run = await self._converse(runner)
        if run.status == "finished" and await _lacks_closing_line(runner.journal):
            headline = "The worker is asked, once, whether it reviewed its part"
            await runner.journal.append(log.note(_ASKED, headline, prompts.WHICH_CLOSING))
            run = await self._converse(runner)
        return run

    async def _converse(self, runner: Runner) -> Run:
        history = runner.journal.history
        if (await history.entry(history.length - 1)).kind == "reply":
            await runner.journal.append(
                log.note("retry", f"The {self._source.kind.job} goes on", prompts.GO_ON_WITH_PART)
            )
        run, error = await runner.converse(self._budget)
        if isinstance(error, ProviderError):
            self._failures += 1
            # With no part left to start, those that run are stopped only if the server itself has failed.
            is_hopeless = bool(self._queue) or error.fault == "unavailable"
            if not error.is_particular or (self._failures >= _FAILURES_IN_A_ROW and is_hopeless):
                self.fault = self.fault or run.reason
                self.halt(f"another worker met a fault that would hit every {self._source.kind.part}")
        return run

    async def _close(self, journal: Journal, part: Part) -> Covered:
        """Only now do the lines count as read: if the worker says so, and their files are as they were given."""
        reviewed, note = await _closing(journal)
        [(_, assigned)] = await journal.history.facts(Assigned)
        given = self._source.lines_read(assigned)
        today = await asyncio.to_thread(contents_of, self._target, {read.path for read in given})
        versions = {file.path: file.version for file in today}
        changed = sorted({read.path for read in given if versions[read.path] != read.version})
        reads = tuple(read for read in given if reviewed and read.path not in changed)
        heard = Briefs.of(fact for _, fact in await journal.history.facts(ProjectBrief))
        covered = Covered(
            terms_of(heard, self._start.focus, journal.info.model, self._source.kind),
            spans=tuple(span for span in assigned.spans if reviewed and span.path not in changed),
            tokens=part.tokens,
            missed=(*assigned.missed, *changed),
            refused=tuple(map(refusal_line, journal.state.open_refusals)),
            leads=tuple([_check_of(lead, journal) for lead in await all_leads(journal)]),
            reads=tuple(read for read in assigned.reads if reviewed and read.path not in changed),
            reviewed=reviewed,
            part=part.name,
            note=note,
        )
        headline = f"The part is reviewed: {self._source.kind.amount(covered.lines)}"
        if covered.missed:
            headline += f". Changed meanwhile, and not covered: {listing(covered.missed, 3)}"
        text = "The scan has taken your review of this part."
        if not reviewed:
            headline = text = "The part does not count as reviewed."
        warning = bool(covered.missed) or not reviewed
        await journal.append(log.note("covered", headline, text, [covered, *reads], warning=warning))
        return covered

    def _hear(self, session: Session, begun: asyncio.Event, update: Update) -> None:
        if has_begun(update):
            begun.set()
        match update:
            case ToolStarted(call):
                self._set(session.info.id, activity=call.line)
            case Stored(entry):
                if entry.kind == "reply":
                    self._failures = 0
                for fact in entry.facts:
                    if isinstance(fact, Lead) and fact.came_from == "suspicion":
                        self._openings.add_suspicion(fact)
                self._set(session.info.id, **_tally(session))
            case Notice(text, "warning"):
                self._scan.journal.emit(Notice(text, "warning"))
            case Crashed():
                self.halt(f"the {self._source.kind.job} failed")

    def _set(self, id: str, **changes: object) -> None:
        self._states[id] = replace(self._states.get(id) or Worker(id), **changes)
        self._changed()

    def _show_progress(self) -> None:
        done = sum(bool(state.ended_at) for state in self._states.values())
        kind = self._source.kind
        self._scan.progress(f"{kind.doing}: {done:,} of {plural(len(self._states), kind.verb)} done")


def _tally(session: Session) -> dict[str, object]:
    found = [each for each in session.state.findings.values() if not each.copied]
    return {"findings": len(found), "spend": dict(session.spend)}


async def _closing(journal: Journal) -> Closing:
    return closing_of(await journal.history.latest(ReplyEntry, _CLOSING))


async def _lacks_closing_line(journal: Journal) -> bool:
    """Whether it gave none, and has not been asked for one."""
    if (await _closing(journal)).reviewed is not None:
        return False
    return not await was_asked(journal, _ASKED)


async def _has_answered(runner: Runner) -> bool:
    """Whether locac was killed between the worker's last reply and the note that counts it."""
    journal = runner.journal
    run = runner.last_run
    if not (run and run.was_cut_short) or journal.prompted or journal.state.open_refusals:
        return False
    with suppress(LocacError):
        last = await journal.history.entry(journal.history.length - 1)
        if isinstance(last, ReplyEntry) and last.stop_reason == "end_turn" and not last.calls:
            return bool(last.text.strip()) and not is_written_call(last.text)
    return False


def _check_of(lead: Lead, journal: Journal) -> LeadCheck:
    state = journal.state
    if (verdict := state.verdict_on(lead.label)) is None:
        return LeadCheck(lead_key(lead))
    # A confirmed lead's verdict is also given on the finding that it became, there without that finding's name.
    on_finding = state.verdicts.get(verdict.became) or [verdict]
    return LeadCheck(lead_key(lead), verdict.ruling, on_finding[0].reason, verdict.became)
