"""Read-only access to one session."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Finding, Review, Verdict
from locac_tui.core.log import Entry, NoteEntry, PromptEntry, ReplyEntry
from locac_tui.core.session import Run, SessionInfo
from locac_tui.core.snapshots import FileDiff
from locac_tui.core.state import AuditState
from locac_tui.core.steps import AUDITORS_TOPICS, StepRow
from locac_tui.core.updates import Update
from locac_tui.core.usage import Cost, Usage, cost
from locac_tui.resources import Resources
from locac_tui.review.gaps import JobGap, gaps_of, in_words
from locac_tui.store.journal import Journal
from locac_tui.store.steps import branchable_steps, count_kind, step_rows

if TYPE_CHECKING:
    from locac_tui.core.coverage import Coverage
    from locac_tui.core.flaw import Flaw
    from locac_tui.findings.gate import Gate
    from locac_tui.review.due import Look
    from locac_tui.sessions.comparison import Comparison
    from locac_tui.workspace.changes import Changes

FOLLOW_SECONDS = 0.1
# The most prompts and notes that the preview of a fork reads.
_NAMED = 50
_NOTES = 2_000
# How far it looks back for a step that is worth retrying.
_BATCH = 50
_BATCHES = 20


class Ending(Struct, frozen=True):
    """How a session ended, for a preview."""

    state: AuditState
    run: Run | None
    incomplete: str
    held: bool


class ForkPreview(Struct, frozen=True):
    """What a fork at a step keeps and leaves behind."""

    boundary: int
    entries: int  # this and the fields below are what is left behind
    prompt_count: int
    prompts: Sequence[Entry]  # the latest
    auditors: Sequence[Entry]  # the notes of their findings, challenges, leads and the like
    verdicts: int  # of the model
    findings: list[Finding]
    files: list[str]


class SessionView:
    """Never locks, repairs or writes. Report modules are imported on first use."""

    def __init__(self, resources: Resources, journal: Journal) -> None:
        self._resources = resources
        self._journal = journal

    @property
    def info(self) -> SessionInfo:
        return self._journal.info

    @property
    def length(self) -> int:
        return self._journal.history.length

    @property
    def saved(self) -> bool:
        """Whether it is stored yet, which happens with its first entry."""
        return self._journal.saved

    @property
    def state(self) -> AuditState:
        return self._journal.state

    @property
    def expected_state(self) -> AuditState:
        """The state as it will be once the inbox has joined the log."""
        return self._journal.expected_state()

    @property
    def inbox(self) -> Sequence[Entry]:
        return self._journal.inbox

    @property
    def spend(self) -> Mapping[str, Usage]:
        return self._journal.spend

    @property
    def cost(self) -> Cost | None:
        return cost(self.spend, self._resources.settings.prices)

    @property
    def held(self) -> bool:
        """Whether any process has it open for writing."""
        return self._resources.repository.is_held(self.info.id)

    @property
    def changes(self) -> "Changes":
        from locac_tui.workspace.changes import Changes

        return Changes(self._resources.workspace, self._journal.history)

    def boundaries(self) -> dict[int, str]:
        """Return each fork boundary in the history, with the id of the session forked there."""
        pairs = pairwise(self._journal.history.stretches) if self.info.profile.listed else ()
        return {fork.first - 1: parent.session for parent, fork in pairs if fork.first - 1 <= fork.last}

    @property
    def root(self) -> str:
        """The id of the session that it descends from, or its own."""
        stretches = self._journal.history.stretches
        return stretches[0].session if stretches else self.info.id

    async def follow(self) -> AsyncIterator[Update]:
        """Yield each entry and event that others store from now on, updating the view."""
        while True:
            for update in await self._journal.catch_up():
                yield update
            await asyncio.sleep(FOLLOW_SECONDS)

    async def page(self, start: int, stop: int) -> list[Entry]:
        return await self._journal.history.page(start, stop)

    async def own_entries(self) -> list[Entry]:
        """Those that it did not inherit, with their facts."""
        return [
            entry async for entry in self._journal.history.entries(self.info.boundary + 1, with_facts=True)
        ]

    async def find(self, text: str, start: int, backwards: bool) -> int | None:
        return await self._journal.history.find(text, start, backwards)

    async def steps(
        self, query: str = "", *, prompts_only: bool = False, also: Sequence[int] = ()
    ) -> list[int]:
        return await branchable_steps(self._journal.history, query, prompts_only=prompts_only, also=also)

    async def step_rows(self, seqs: Sequence[int]) -> dict[int, StepRow]:
        return await step_rows(self._journal.history, seqs)

    async def step_at(self, seq: int) -> StepRow:
        return (await self.step_rows([seq]))[seq]

    async def last_worth_retrying(self, steps: Sequence[int]) -> int | None:
        """Of `steps`, the latest that is a prompt or did more than bookkeeping."""
        for stop in range(len(steps), 0, -_BATCH)[:_BATCHES]:
            rows = await self.step_rows(steps[max(stop - _BATCH, 0) : stop])
            if worthy := [seq for seq, row in rows.items() if row.is_worth_retrying]:
                return max(worthy)
        return None

    async def step_to_retry(self) -> int:
        """The step on which the picker opens. A prompt is done again by keeping it, and asking for its reply anew."""
        steps = await self.steps()
        worthy = await self.last_worth_retrying(steps)
        later = steps[-1:] if worthy is None else steps[steps.index(worthy) :]
        for seq, row in (await self.step_rows(later[:_BATCH])).items():
            if row.kind == "reply":
                return seq
        raise LocacError("There is no recent reply to do again. Pick a step with /fork.")

    async def has_own_steps(self) -> bool:
        """Whether it has a prompt or a reply that it did not inherit."""
        history = self._journal.history
        start = self.info.boundary + 1
        return bool(
            await history.latest(ReplyEntry, start=start) or await count_kind(history, "prompt", start)
        )

    async def rerated(self) -> list[tuple[Finding, Finding]]:
        """Each inherited finding to which its model gave another severity: as it was, and as it is."""
        state = self.state
        boundary = self.info.boundary
        revisions = Counter(
            each.label for _, each in await self._journal.history.facts(Finding, boundary + 1)
        )
        pairs = (
            (state.earlier[label][-count], state.findings[label])
            for label, count in revisions.items()
            if state.recorded_at.get(label, boundary + 1) <= boundary
            and count <= len(state.earlier.get(label, ()))
        )
        return [
            (was, now) for was, now in pairs if was.severity != now.severity and now.revised_by != "auditor"
        ]

    async def ends_with_answer(self) -> bool:
        return any(entry.kind == "reply" for entry in await self.page(self.length - 1, self.length))

    async def fork_preview(self, boundary: int) -> ForkPreview:
        history = self._journal.history
        state = self.state
        after = boundary + 1
        verdicts = await history.facts(Verdict, after)
        notes = (await history.latest(NoteEntry, _NOTES, after))[::-1]
        return ForkPreview(
            boundary,
            history.length - after,
            await count_kind(history, "prompt", after),
            (await history.latest(PromptEntry, _NAMED, after))[::-1],
            [note for note in notes if note.topic in (*AUDITORS_TOPICS, "challenge")],
            sum(verdict.author == "model" for _, verdict in verdicts),
            [state.findings[label] for label, seq in state.recorded_at.items() if seq > boundary],
            await self._resources.workspace.changed_files(history, after),
        )

    async def ending(self) -> Ending:
        run = await self._resources.repository.last_run(self._journal.history)
        return Ending(self.state, run, in_words(await self.gaps()), self.held)

    async def gaps(self, fail_on: str = "", recent: "Look | None" = None) -> list[JobGap]:
        """What is due and not done. Without `fail_on`, the gate is the one under which it last ran."""
        from locac_tui.review.jobs import job_of

        run = await self._resources.repository.last_run(self._journal.history)
        return gaps_of(await job_of(self._resources, self._journal, run, fail_on, recent))

    async def diffs_since(self, base: str) -> tuple[list[FileDiff], str]:
        from locac_tui.review.comparing import diffs_since

        return await diffs_since(self._resources.workspace, base)

    async def change_since(self, base: str) -> Review:
        """What differs between the merge base with `base` and the working tree."""
        from locac_tui.git.change_text import Reviewed, following
        from locac_tui.review.comparing import change_since

        return following(Reviewed.of(self.state), await change_since(self._resources.workspace, base))

    async def flaws(self) -> list["Flaw"]:
        """Those of the register that it answers for, worst first."""
        from locac_tui.review.session_flaws import flaws_of_session

        return await flaws_of_session(self._resources, self._journal)

    async def flaws_by_label(self) -> dict[str, "Flaw"]:
        """The flaw of each finding in its history."""
        return await self._resources.register.of_history(self._journal.history)

    async def flaws_gained(self) -> list["Flaw"]:
        """Those of its flaws that it did not inherit."""
        recorded_at = self.state.recorded_at
        own = await self.flaws_by_label()
        inherited = {
            own[label].id for label in own if recorded_at.get(label, self.length) <= self.info.boundary
        }
        return [flaw for flaw in await self.flaws() if flaw.id not in inherited]

    async def gate(self, fail_on: str) -> "Gate":
        from locac_tui.findings.gate import Gate
        from locac_tui.review.session_flaws import flaws_at_the_gate

        return Gate(fail_on, await flaws_at_the_gate(self._resources, self._journal))

    async def compare(self, other: SessionInfo) -> "Comparison":
        from locac_tui.sessions.comparison import compare

        return await compare(self._resources, self._journal, other)

    async def coverage(self) -> "Coverage":
        from locac_tui.reports.gathering import coverage_of

        return await coverage_of(self._resources, self._journal.history)

    def export(self, format: str, *, confirmed: bool = False) -> AsyncIterator[str]:
        from locac_tui.reports.exports import exported

        return exported(self._resources, self.info, format, confirmed)

    async def export_to(self, format: str, path: Path, *, confirmed: bool = False) -> str:
        from locac_tui.reports.exports import export_to

        return await export_to(self._resources, self.info, format, path, confirmed)
