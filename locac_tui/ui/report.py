"""`/report`: the cover of the client's report in an editor, and then its export."""

from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static, TextArea

from locac_tui.core.errors import LocacError
from locac_tui.core.text import visible
from locac_tui.reports.cover import split_front_matter
from locac_tui.reports.saved_cover import CoverChanged, Covers
from locac_tui.service.cover_draft import draft_cover
from locac_tui.sessions.session import runner_of
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.editor import edited
from locac_tui.ui.export import export
from locac_tui.ui.internals import KeyHook, take_in_order
from locac_tui.ui.render.lines import BAD, WARNING, paragraph
from locac_tui.ui.render.safe import plain_content
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.dialog import Dialog, Key

Outcome = Literal["saved", "export"]

_OUTLINE = """\
---
title:
client:
authors:
date:
---

## Executive summary

## Themes

## Recommendations
"""
_KEYS = (
    Key("ctrl+s", "save"),
    Key("ctrl+o", "save and export"),
    Key("ctrl+t", "draft"),
    Key("ctrl+g", "$EDITOR"),
    Key("escape", "close"),
)
_DRAFTED = (
    "A model drafted this. It is printed only once you save it, so read it first. ctrl+z takes it back."
)
_IMPORTED = "This cover came from an import. It is printed only once you save it, so read it first."


class _Area(TextArea):
    def __init__(self, text: str, hook: KeyHook) -> None:
        super().__init__(text, compact=True, highlight_cursor_line=False, id="text")
        self.cursor_blink = False
        self._hook = hook

    async def on_key(self, event: events.Key) -> None:
        await take_in_order(self, event, self._hook)


class CoverEditor(Dialog[Outcome]):
    """It answers once the cover is saved. If saving fails, it stays open with its text."""

    def __init__(self, shell: Shell, covers: Covers) -> None:
        super().__init__("Cover of the report", _KEYS)
        self._shell = shell
        self._over = covers.saved
        self._opened = visible(covers.saved or covers.imported or _OUTLINE)
        self._text = _Area(self._opened, self.take_key)
        self._remark = Static(Content(), id="remark")
        self._is_drafting = False
        self._say(_IMPORTED if covers.imported and not covers.saved else "", WARNING)

    @property
    def is_edited(self) -> bool:
        return self._text.text != self._opened

    def compose_body(self) -> ComposeResult:
        yield self._text
        yield self._remark

    def on_mount(self) -> None:
        self.set_focus(self._text)

    async def press(self, key: str) -> bool:
        if self._is_drafting:  # No key may edit or save, since the draft is about to replace the text.
            if key == "escape":
                self._shell.session.stop()
        elif key == "ctrl+s":
            await self._save("saved")
        elif key == "ctrl+o":
            await self._save("export")
        elif key == "ctrl+t":
            self._is_drafting = True
            self.run_worker(self._draft())
        elif key == "ctrl+g":
            self.run_worker(self._edit_outside())
        elif key == "escape":  # It is a worker, so that the question can receive keys.
            self.run_worker(self._close(), exclusive=True)
        else:
            return False
        return True

    def _say(self, text: str, style: str) -> None:
        self._remark.update(plain_content(text, style))
        self._remark.display = bool(text)

    def _replace_text(self, text: str) -> None:
        """Unlike loading, this can be undone."""
        self._text.history.checkpoint()
        self._text.replace(visible(text), (0, 0), self._text.document.end)
        self._text.move_cursor((0, 0))

    async def _save(self, outcome: Outcome) -> None:
        project = self._shell.project
        try:
            await project.save_cover(self._text.text, over=self._over)
        except CoverChanged as error:
            self._over = (await project.covers()).saved
            self._say(f"✗ {error} Save again to replace that one, or close and reopen to see it.", BAD)
        except LocacError as error:
            self._say(f"✗ {error}", BAD)
        else:
            self.answer(outcome)

    async def _draft(self) -> None:
        self._say("The model is drafting from the flaws that you signed. Esc stops it.", "dim")
        try:
            body = await draft_cover(runner_of(self._shell.session))
        except LocacError as error:
            self._say(f"✗ {error}", BAD)
        else:
            front_matter, _ = split_front_matter(self._text.text)
            self._replace_text(f"{front_matter}\n\n{body}\n".lstrip())
            self._say(_DRAFTED, WARNING)
        finally:
            self._is_drafting = False

    async def _edit_outside(self) -> None:
        try:
            self._replace_text(await edited(self.app, self._text.text))
        except LocacError as error:
            self._say(f"✗ {error}", BAD)

    async def _close(self) -> None:
        lost = paragraph("Your changes to the cover are not saved.")
        if not self.is_edited or await confirm(
            self.app, "Discard your changes?", lost, "discard", "keep editing"
        ):
            self.answer(None)


async def report(screen: Shell, argument: str) -> None:
    if argument:
        raise LocacError(
            "/report takes no argument: it opens the cover. To choose a file or a format: /export"
        )
    outcome = await CoverEditor(screen, await screen.project.covers()).ask(screen.app)
    if outcome == "export":
        await export(screen, "all confirmed html")
    elif outcome == "saved":
        screen.say("The cover is saved. The first choice in /export writes the client's report.")
