from collections.abc import Awaitable, Callable

import msgspec
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static, TextArea

from locac_tui.domain.choices import SEVERITIES
from locac_tui.domain.errors import LocacError
from locac_tui.service.triage import FindingForm
from locac_tui.ui.internals import KeyHook, take_in_order
from locac_tui.ui.render.lines import BAD
from locac_tui.ui.render.safe import plain_content
from locac_tui.ui.widgets.dialog import Dialog, Key
from locac_tui.ui.widgets.field import Field

_FIELDS = {
    "title": ("Title", "the flaw in one line"),
    "place": ("Place", "path:line or path:first-last"),
    "severity": ("Severity", ", ".join(SEVERITIES)),
    "cwe": ("CWE", "such as CWE-22; optional"),
}
_AREAS = {"description": "Description", "fix": "Fix"}


class _Area(TextArea):
    def __init__(self, text: str, hook: KeyHook) -> None:
        super().__init__(text, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self._hook = hook

    async def on_key(self, event: events.Key) -> None:
        await take_in_order(self, event, self._hook)


class FindingEditor(Dialog[str]):
    """Returns the finding's label. If `save` fails, the form stays open with its input."""

    def __init__(self, title: str, form: FindingForm, save: Callable[[FindingForm], Awaitable[str]]) -> None:
        super().__init__(
            title,
            [
                Key("enter", "save"),
                Key("tab", "next field"),
                Key("ctrl+j", "new line"),
                Key("escape", "cancel"),
            ],
        )
        values, self._save = msgspec.structs.asdict(form), save
        self._fields = {name: Field(values[name], hint, self.take_key) for name, (_, hint) in _FIELDS.items()}
        self._areas = {name: _Area(values[name], self.take_key) for name in _AREAS}
        self._problem = Static(Content(), id="problem")

    def compose_body(self) -> ComposeResult:
        for name, field in self._fields.items():
            yield Horizontal(Static(Content(_FIELDS[name][0]), classes="name"), field, classes="line")
        for name, area in self._areas.items():
            yield Horizontal(Static(Content(_AREAS[name]), classes="name"), area, classes="area")
        yield self._problem

    async def press(self, key: str) -> bool:
        if key == "escape":
            self.answer(None)
        elif key in ("tab", "shift+tab"):
            self.focus_next() if key == "tab" else self.focus_previous()
        elif key in ("ctrl+j", "shift+enter"):
            if isinstance(self.focused, TextArea):
                self.focused.insert("\n", maintain_selection_offset=False)
        elif key == "enter":
            values = {name: field.value for name, field in self._fields.items()}
            try:
                self.answer(
                    await self._save(
                        FindingForm(**values, **{n: area.text for n, area in self._areas.items()})
                    )
                )
            except LocacError as error:
                self._problem.update(plain_content(f"✗ {error}", BAD))
        else:
            return False
        return True
