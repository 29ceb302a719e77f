"""Where the auditor writes. Only ctrl+s stores anything, so that ordinary typing cannot."""

from collections.abc import Awaitable, Callable, Sequence

import msgspec
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static, TextArea

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.sessions.triage import FindingForm
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.lines import BAD, WARNING, Line, paragraph
from locac_tui.ui.render.safe import plain_content
from locac_tui.ui.widgets.area import Area
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.field import Field
from locac_tui.ui.widgets.sheet import TextPane

_FIELDS = {
    "title": ("Title", "the flaw in one line"),
    "place": ("Place", "path:line or path:first-last"),
    "severity": ("Severity", ", ".join(SEVERITIES)),
    "cwe": ("CWE", "such as CWE-22; optional"),
}
_AREAS = {"description": "Description", "assumes": "Assumes", "impact": "Impact", "fix": "Fix"}


class FindingEditor(Dialog[str]):
    """Returns the finding's label. If `save` fails, the form stays open with its input."""

    def __init__(self, title: str, form: FindingForm, save: Callable[[FindingForm], Awaitable[str]]) -> None:
        super().__init__(title, [Key("ctrl+s", "save"), Key("tab", "next field"), Key("escape", "cancel")])
        values = msgspec.structs.asdict(form)
        self._save = save
        self._fields = {name: Field(values[name], hint, self.take_key) for name, (_, hint) in _FIELDS.items()}
        self._areas = {name: Area(values[name], self.take_key) for name in _AREAS}
        self._problem = Static(Content(), id="problem")
        self._opened_with = self._form()

    def compose_body(self) -> ComposeResult:
        for name, field in self._fields.items():
            yield Horizontal(Static(Content(_FIELDS[name][0]), classes="name"), field, classes="line")
        for name, area in self._areas.items():
            classes = "area main" if name == "description" else "area"
            yield Horizontal(Static(Content(_AREAS[name]), classes="name"), area, classes=classes)
        yield self._problem

    async def press(self, key: str) -> bool:
        if key == "escape":
            # Use a worker, so that the question can receive keys.
            self.run_worker(self._cancel, group="cancel", exclusive=True)  # type: ignore[arg-type]
        elif key in ("enter", "ctrl+j", "shift+enter") and isinstance(area := self.focused, TextArea):
            area.replace("\n", *area.selection, maintain_selection_offset=False)
        elif key in ("tab", "enter", "shift+tab"):
            self.focus_previous() if key == "shift+tab" else self.focus_next()
        elif key == "ctrl+s":
            try:
                self.answer(await self._save(self._form()))
            except LocacError as error:
                self._problem.update(plain_content(f"✗ {error}", BAD))
        else:
            return False
        return True

    def _form(self) -> FindingForm:
        values = {name: field.value for name, field in self._fields.items()}
        return FindingForm(**values, **{name: area.text for name, area in self._areas.items()})

    async def _cancel(self) -> None:
        text = paragraph("What you changed is not saved.")
        if self._form() == self._opened_with or await confirm(
            self.app, "Discard your changes?", text, "discard", "keep editing"
        ):
            self.answer(None)


class ReasonQuestion(Dialog[bool]):
    """Returns True once `give` has taken the reason. If that fails, the reason is kept."""

    def __init__(
        self,
        title: str,
        subjects: Sequence[Line],
        give: Callable[[str], Awaitable[None]],
        deed: str = "give the verdict",
        hint: str = "what settles it",
    ) -> None:
        super().__init__(title, [Key("ctrl+s", deed), Key("escape", "cancel")])
        self._subjects = subjects
        self._give = give
        self._deed = deed
        self._field = Field(placeholder=hint, hook=self.take_key)
        self._problem = Static(Content(), id="problem")

    def compose_body(self) -> ComposeResult:
        yield from (TextPane(self._subjects), self._field, self._problem)

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key == "enter":
            self._problem.update(
                plain_content(f"Press ctrl+s to {self._deed}. Typing alone never does.", WARNING)
            )
        elif key == "ctrl+s":
            try:
                await self._give(self._field.value)
                self.answer(True)
            except LocacError as error:
                self._problem.update(plain_content(f"✗ {error}", BAD))
        else:
            return False
        return True
