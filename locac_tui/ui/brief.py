"""`/brief`: the project's scope, threat model and standing instructions, in an editor."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from locac_tui.core.brief import MAX_BRIEF, Briefs, brief_in_words
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ProjectBrief
from locac_tui.core.text import visible
from locac_tui.service.project import Project
from locac_tui.sessions.brief import BriefChanged
from locac_tui.ui.render.lines import WARNING
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.shell import Shell
from locac_tui.ui.text_editor import TextEditor
from locac_tui.ui.widgets.area import Area
from locac_tui.ui.widgets.dialog import Key

_SCOPE_HINT = "The whole target. Or a glob a line, such as src/** or !tests"
_TEXT_HINT = "Who is trusted and who is not, what matters most, what to leave alone"
_DRAFT = "This draft came from an import or a model. It is only data until you save it, so read it first."
_DRAFT_WAITS = "A draft from an import or a model is waiting. Saving your own brief drops it."


class BriefEditor(TextEditor[ProjectBrief]):
    """Returns the brief once it is saved. If saving fails, it stays open with its text."""

    def __init__(self, project: Project, briefs: Briefs) -> None:
        super().__init__("", (), "brief", hint=_TEXT_HINT)
        self._project = project
        self._over = briefs.saved
        self._draft = briefs.draft
        self._scope = Area("", self.take_key, hint=_SCOPE_HINT, id="scope")
        # The auditor's own brief, then any draft. Hidden characters are spelled out, so that all is seen.
        self._opened = [(visible("\n".join(each.scope)), visible(each.text)) for each in briefs.facts]
        self._pages = list(self._opened)
        self._page = 1 if briefs.for_the_model.draft else 0
        self._show_page()

    @property
    def is_edited(self) -> bool:
        self._keep_page()
        return self._pages != self._opened

    def compose_body(self) -> ComposeResult:
        yield Static(Content("Scope"), classes="name")
        yield self._scope
        yield Static(Content("Threat model and standing instructions"), classes="name")
        yield self._text
        yield self._remark

    def on_text_area_changed(self) -> None:
        self.box.border_subtitle = one_line_content(f"{len(self._text.text):,} of {MAX_BRIEF:,} characters")

    async def press(self, key: str) -> bool:
        if key == "ctrl+s":
            await self._save()
        elif key in ("tab", "shift+tab"):
            self.set_focus(self._scope if self.focused is self._text else self._text)
        elif key == "ctrl+t" and self._draft:
            self._keep_page()
            self._page = 1 - self._page
            self._show_page()
        else:
            return await super().press(key)
        return True

    def _keep_page(self) -> None:
        self._pages[self._page] = (self._scope.text, self._text.text)

    def _show_page(self) -> None:
        self._scope.text, self._text.text = self._pages[self._page]
        self.box.border_title = one_line_content("Draft of the brief" if self._page else "Brief", "bold")
        self._say(_DRAFT if self._page else _DRAFT_WAITS if self._draft else "", WARNING)
        other = [Key("ctrl+t", "your own" if self._page else "the draft")] if self._draft else []
        keys = [Key("ctrl+s", "save"), Key("tab", "scope or text"), Key("ctrl+g", "$EDITOR")]
        self.key_bar.show([*keys, *other, Key("escape", "close")])

    async def _save(self) -> None:
        globs = [line for line in self._scope.text.splitlines() if line.strip()]
        try:
            self.answer(await self._project.set_brief(self._text.text, globs, over=self._over))
        except BriefChanged as error:
            self._over = (await self._project.brief()).saved
            self._say_saved_elsewhere(error)
        except LocacError as error:
            self._say_error(error)


async def brief(screen: Shell, argument: str) -> None:
    if argument:
        raise LocacError("/brief takes no argument: it opens the editor. To read a file: locac --brief FILE")
    project = screen.project
    if (saved := await BriefEditor(project, await project.brief()).ask(screen.app)) is not None:
        screen.say(f"The brief is saved ({brief_in_words(saved)}). Each session gets it at its next run.")
