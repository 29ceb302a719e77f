"""What the auditor does with the selected lines: ask about them, cite them, or vouch for their file."""

from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.text import plural
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.sessions.source import Place, TextFile, numbered
from locac_tui.sessions.triage import FindingForm
from locac_tui.ui.code.foot import Foot
from locac_tui.ui.code.pane import CodePane
from locac_tui.ui.code.pickers import FlawPicker
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.finding_forms import FindingEditor, ReasonQuestion
from locac_tui.ui.render.labels import flaw_row
from locac_tui.ui.render.lines import GOOD, paragraph
from locac_tui.ui.widgets.questions import TextQuestion


class Question(NamedTuple):
    """What the auditor asks the model about some lines."""

    file: TextFile
    place: Place
    text: str


class LineActions:
    def __init__(self, project: Project, session: Session, pane: CodePane, foot: Foot) -> None:
        self._project = project
        self._session = session
        self._source = project.source
        self._pane = pane
        self._foot = foot

    async def _chosen_lines(self) -> tuple[TextFile, Place]:
        """Refuse them before the auditor has typed anything, if they cannot be cited."""
        file = self._pane.file
        place = self._pane.place
        await self._source.require_unchanged(file)
        await self._session.triage.cite(str(place))
        return file, place

    async def question(self) -> Question | None:
        file = self._pane.file
        place = self._pane.place
        numbered(file, place)  # so that too many lines are refused before the question is typed
        text = paragraph("The model is sent these lines with your question.", "dim")
        if question := await TextQuestion(f"Ask about {place}", text).ask(self._pane.app):
            return Question(file, place, question)
        return None

    async def add_finding(self) -> None:
        file, place = await self._chosen_lines()

        async def save(form: FindingForm) -> str:
            if form.place == str(place):
                await self._source.require_unchanged(file)
            return await self._session.triage.save(form)

        if label := await FindingEditor("Add a flaw of your own", FindingForm(place=str(place)), save).ask(
            self._pane.app
        ):
            [flaw] = await self._session.triage.flaws_named([label])
            if len(flaw.sightings) > 1:
                self._done(f"Added it to {flaw.id}, which is near it. `p` in /findings parts them.")
            else:
                self._done(f"Added {flaw.id}.")

    async def attach_evidence(self) -> None:
        file, place = await self._chosen_lines()
        if not (flaws := [each for each in await self._project.register.flaws() if not each.merged]):
            raise LocacError("The register has no flaw yet. `a` adds one at these lines.")
        picker = FlawPicker(place, flaws)
        if (flaw := await picker.ask(self._pane.app)) is None:
            return
        side = f"evidence {'against' if picker.against else 'for'} {flaw.id}"

        async def attach(note: str) -> None:
            await self._source.require_unchanged(file)
            await self._session.triage.attach_lines(flaw.id, str(place), note, against=picker.against)

        question = ReasonQuestion(
            f"{place} as {side}", [flaw_row(flaw)], attach, "attach it", "what the lines show"
        )
        if await question.ask(self._pane.app):
            self._done(f"Attached {place} as {side}.")

    async def toggle_review(self) -> None:
        file = self._pane.file
        self._source.require_in_target(file)
        if (await self._source.marks(file)).by_hand == "reviewed":
            text = paragraph("Coverage and reports no longer count it as reviewed by hand.")
            if await confirm(
                self._pane.app, f"Take back the mark on {file.path}?", text, "take it back", "keep it"
            ):
                await self._source.set_reviewed(file, False)
                self._done("The mark is taken back.")
            return
        text = paragraph(
            f"You vouch that you have reviewed its {plural(len(file.lines), 'line')}. Coverage and reports count "
            "that apart from what a model read. The mark lapses when the file changes."
        )
        if await confirm(self._pane.app, f"Mark {file.path} as reviewed by hand?", text, "mark it", "cancel"):
            await self._source.set_reviewed(file, True)
            self._done("Marked as reviewed by hand. `r` takes that back.")

    def _done(self, text: str) -> None:
        self._pane.clear_selection()
        self._foot.say(text, GOOD)
