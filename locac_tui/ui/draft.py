"""Other ways to fill the prompt: the auditor's editor, an earlier prompt, and a message that still waits."""

from collections.abc import Sequence
from typing import NamedTuple

from locac_tui.core.clock import local
from locac_tui.core.search import Hit, snippet
from locac_tui.sessions.session import Session
from locac_tui.ui.editor import edited
from locac_tui.ui.prompt import as_prompt
from locac_tui.ui.render.labels import marked
from locac_tui.ui.render.lines import paragraph, word
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.picker import Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText


async def edit(screen: Shell) -> None:
    draft = screen.prompt.text
    if (text := await edited(screen.app, draft)) != draft:
        screen.prompt.put(text)


async def take_back(screen: Shell) -> None:
    if not screen.session.can_take_back:
        screen.notify("No message is waiting. One that has joined the transcript stays there.", markup=False)
        return
    text = await screen.session.take_back()
    screen.prompt.put("\n".join(filter(None, [as_prompt(text), screen.prompt.text])))


async def recall(screen: Shell) -> None:
    if chosen := await PromptPicker(screen.session, screen.prompt.typed).ask(screen.app):
        past = screen.session.past
        screen.prompt.put(as_prompt(await past.whole_prompt(chosen.hit)) if chosen.hit else chosen.text)


class PastPrompt(NamedTuple):
    text: str
    hit: Hit | None = None  # None for a command or a cleared draft, which are not stored


class PromptPicker(Picker[PastPrompt]):
    """Any part of a word finds a recent prompt. The index finds older ones, by their words."""

    choose = "put it in the prompt"
    when_empty = "No earlier prompt matches."

    def __init__(self, session: Session, typed: Sequence[str]) -> None:
        super().__init__("Earlier prompts")
        self._session = session
        self._typed = typed
        self._recent: list[Hit] | None = None

    async def matching(self, query: str) -> Sequence[PastPrompt]:
        past = self._session.past
        if self._recent is None:
            self._recent = await past.recent_prompts()
        hits = [hit for hit in self._recent if matches_filter(query, hit.passage.text)]
        found: dict[str, Hit | None] = {text: None for text in self._typed if matches_filter(query, text)}
        for hit in [*hits, *await past.prompts_with(query)]:
            found[hit.passage.text] = found.get(hit.passage.text) or hit
        return [PastPrompt(*each) for each in found.items()]

    def row(self, item: PastPrompt, width: int) -> ListRow:
        terms = self.query_text.split()
        text, _ = word(snippet(item.text, terms, max(width - 20, 20)))
        return ListRow(marked(text, terms), [(local(item.hit.created_at) if item.hit else "", "dim")])

    async def preview(self, item: PastPrompt) -> PaneText:
        return paragraph(item.text)
