"""`/report`: the cover of the client's report in an editor, and then its export."""

from typing import Literal

from textual.app import ComposeResult

from locac_tui.core.errors import LocacError
from locac_tui.core.text import visible
from locac_tui.reports.cover import split_front_matter
from locac_tui.reports.saved_cover import CoverChanged, Covers
from locac_tui.service.cover_draft import draft_cover
from locac_tui.sessions.session import runner_of
from locac_tui.ui.export import export
from locac_tui.ui.render.lines import WARNING
from locac_tui.ui.shell import Shell
from locac_tui.ui.text_editor import TextEditor
from locac_tui.ui.widgets.dialog import Key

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


class CoverEditor(TextEditor[Outcome]):
    """It answers once the cover is saved. If saving fails, it stays open with its text."""

    def __init__(self, shell: Shell, covers: Covers) -> None:
        opened = visible(covers.saved or covers.imported or _OUTLINE)
        super().__init__("Cover of the report", _KEYS, "cover", opened)
        self._shell = shell
        self._over = covers.saved
        self._opened = opened
        self._is_drafting = False
        self._say(_IMPORTED if covers.imported and not covers.saved else "", WARNING)

    @property
    def is_edited(self) -> bool:
        return self._text.text != self._opened

    def compose_body(self) -> ComposeResult:
        yield self._text
        yield self._remark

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
        else:
            return await super().press(key)
        return True

    async def _save(self, outcome: Outcome) -> None:
        project = self._shell.project
        try:
            await project.save_cover(self._text.text, over=self._over)
        except CoverChanged as error:
            self._over = (await project.covers()).saved
            self._say_saved_elsewhere(error)
        except LocacError as error:
            self._say_error(error)
        else:
            self.answer(outcome)

    async def _draft(self) -> None:
        self._say("The model is drafting from the flaws that you signed. Esc stops it.", "dim")
        try:
            body = await draft_cover(runner_of(self._shell.session))
        except LocacError as error:
            self._say_error(error)
        else:
            front_matter, _ = split_front_matter(self._text.text)
            self._replace_text(f"{front_matter}\n\n{body}\n".lstrip())
            self._say(_DRAFTED, WARNING)
        finally:
            self._is_drafting = False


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
