"""The facade for reading and changing an open session."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.choices import Mode
from locac_tui.core.facts import Review
from locac_tui.core.prompts import HISTORIA_CONTRACT
from locac_tui.core.session import Run, SessionInfo, checked_title
from locac_tui.core.text import fence
from locac_tui.core.updates import Update
from locac_tui.resources import Resources
from locac_tui.review.gaps import JobGap
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.view import SessionView

if TYPE_CHECKING:
    from locac_tui.config.skills import Skill
    from locac_tui.core.lookup import Answer
    from locac_tui.sessions.commands import OwnCommands
    from locac_tui.sessions.files import Files
    from locac_tui.sessions.past import Past
    from locac_tui.sessions.source import Place, TextFile
    from locac_tui.sessions.triage import Triage

_EXIT_CODES = {"over budget": 2, "interrupted": 130}


class Session(SessionView):
    """Get one from a `Project`. The work itself is done by its `Runner`, its `Files` and its `Triage`."""

    def __init__(self, resources: Resources, info: SessionInfo, mode: Mode) -> None:
        super().__init__(resources, resources.journal(info))
        self._runner = Runner(resources, self._journal, mode, lambda: self.files.tell_of_drift())
        self.permissions = self._runner.permissions
        self.meter = self._runner.meter
        self.send = self._runner.send
        self.wait = self._runner.wait
        self.compact = self._runner.compact
        self.go_on = self._runner.go_on
        self.new_budget = self._runner.new_budget
        self.is_attempt = False  # one of several that run side by side
        self.catch_up_with_register = self._runner.catch_up_with_register
        self.take_back = self._runner.take_back
        self.subscribe = self._journal.subscribers.subscribe

    async def load(self, model: str = "") -> None:
        try:
            await self._runner.load()
        except BaseException:
            self._journal.release()
            raise
        if model and not self.read_only:
            # It is stored once the server has accepted it, so a typo does not stick.
            self._journal.info = replace(self.info, model=model)

    @cached_property
    def files(self) -> "Files":
        from locac_tui.sessions.files import Files

        return Files(self._runner)

    @cached_property
    def triage(self) -> "Triage":
        from locac_tui.sessions.triage import Triage

        return Triage(self._runner)

    @cached_property
    def commands(self) -> "OwnCommands":
        from locac_tui.sessions.commands import OwnCommands

        return OwnCommands(self._runner, self.files)

    @cached_property
    def past(self) -> "Past":
        from locac_tui.sessions.past import Past

        return Past(self._resources, self._journal)

    @property
    def can_take_back(self) -> bool:
        return self._journal.prompted and not self.read_only

    @property
    def busy(self) -> bool:
        return self._runner.busy

    @property
    def stopping(self) -> bool:
        return self._runner.stopper.requested

    @property
    def read_only(self) -> str:
        """Return why the session is read-only, or ""."""
        return self._runner.read_only

    @property
    def last_run(self) -> Run | None:
        return self._runner.last_run

    @property
    def is_unfinished(self) -> bool:
        """Whether its last run was cut short, or it is a fork that has not run yet."""
        return self.last_run is None or self.last_run.status != "finished"

    @property
    def effort(self) -> str | None:
        """The setting's, unless a retry chose another. That choice lasts while the session is open."""
        return self._runner.effort

    @effort.setter
    def effort(self, effort: str | None) -> None:
        self._runner.effort = effort

    @property
    def repairs(self) -> Sequence[Update]:
        """Return the updates stored on opening, before anyone could subscribe."""
        return self._journal.repairs

    def stop(self, reason: str = "stopped by the auditor") -> None:
        self._runner.stop(reason)

    async def close(self) -> None:
        await self._runner.close("locac was closed")

    async def rename(self, title: str) -> None:
        await self._journal.amend(title=checked_title(title))

    async def set_model(self, model: str) -> None:
        await self._journal.amend(model=model)

    async def add_skill(self, skill: "Skill") -> None:
        from locac_tui.agent.tools.places import about_files_of

        files = await asyncio.to_thread(about_files_of, skill, self._resources.workspace.target)
        text = (
            f"The auditor chose this playbook. Use it where it bears on what they ask.{files}\n\n{skill.text}"
        )
        headline = f"Skill: {skill.name}. {skill.description}"
        await self._runner.note(log.note("skill", headline, text, skill=skill.name))

    async def show_lines(self, file: "TextFile", place: "Place") -> None:
        """Give the model the lines that the next prompt is about."""
        from locac_tui.sessions.source import lines_note

        await self._runner.note(lines_note(file, place))

    async def fix(self, id: str) -> None:
        from locac_tui.sessions.fixes import ask_for_fix

        await ask_for_fix(self._runner, id)

    async def review(self, change: Review, prompt: str = "") -> None:
        """Have the model review a change: at once with `prompt`, or else from the next prompt on."""
        from locac_tui.review.comparing import review_note

        note = await review_note(self._journal, self._resources.workspace, change)
        if prompt:
            await self.send(prompt, note)
        else:
            await self._runner.note(note)

    async def look_back(self, query: str) -> "Answer":
        """Look past work up, within the room that this session's model has for it."""
        from locac_tui.agent.historia import MAX_ANSWER, look_up

        window = self.meter.window or self._resources.settings.context_window
        return await look_up(
            self._resources.repository,
            query,
            room=window // 2 if window else MAX_ANSWER,
            workspace=self._resources.workspace,
        )

    async def continue_from_history(self, query: str, answer: "Answer | None" = None) -> str:
        """Start a run on matching past work, or return a message that nothing matched."""
        if answer is None:
            answer = await self.look_back(query)
        if not answer.hits:
            return f"{answer.text} Nothing was sent."
        text = f"{HISTORIA_CONTRACT}\n\n{fence('historia', answer.text)}"
        await self.send(
            f"/historia {query}".strip(), log.note("historia", f"historia: {answer.heading}", text)
        )
        return ""

    def run_under_gate(self, fail_on: str) -> None:
        """Record `--fail-on` with the runs that follow, since it makes a scanner's leads due."""
        self._runner.fail_on = fail_on

    async def exit_code(self, fail_on: str = "", gaps: Sequence[JobGap] | None = None) -> int:
        """A caller that has just asked for the gaps under this gate can hand them on."""
        status = self.last_run.status if self.last_run else "failed"
        if status != "finished":
            return _EXIT_CODES.get(status, 1)
        if fail_on and (gate := await self.gate(fail_on)).failing:
            return gate.exit_code
        # A plain question is no job, so only a gate, a review or a scan fails for its gaps.
        if not (fail_on or self.state.review or self.state.scan):
            return 0
        if gaps is None:
            gaps = await self.gaps(fail_on)
        return 1 if gaps else 0


def runner_of(session: Session) -> Runner:
    """For the rest of the service. A front end has no use for it."""
    return session._runner  # noqa: SLF001
