"""`/search`: historia's hits as a list, with no model involved."""

from collections.abc import Sequence

from locac_tui.core.clock import local
from locac_tui.core.search import Hit, SearchField, snippet
from locac_tui.service.names import root_and_branch
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.ui.render.labels import marked
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, joined, paragraph, unmarked, word
from locac_tui.ui.render.rows import text_of
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.shell import Shell
from locac_tui.ui.switch import switch_to
from locac_tui.ui.widgets.field import MAX_CHARS
from locac_tui.ui.widgets.picker import Picker
from locac_tui.ui.widgets.sheet import ListRow, PaneText

KINDS: dict[SearchField, tuple[str, str]] = {
    "requests": ("prompt", ACCENT),
    "answers": ("answer", "$text-primary"),
    "plans": ("plan", "$text-secondary"),
    "files": ("file", "$text-secondary"),
    "problems": ("problem", WARNING),
    "status": ("run", "dim"),
}


async def search(screen: Shell, argument: str) -> None:
    if hit := await SearchPicker(screen.project, screen.session, argument).ask(screen.app):
        await go_to_hit(screen, hit)


async def go_to_hit(screen: Shell, hit: Hit) -> None:
    if not screen.session.past.is_in_this_history(hit):
        await switch_to(screen, await screen.project.resolve(hit.session))
    if screen.session.past.is_in_this_history(hit):  # the auditor may have chosen to stay
        screen.transcript.focus()
        await screen.transcript.jump(max(hit.seq, 0))


class SearchPicker(Picker[Hit]):
    """Its filter is the query, so each key searches again."""

    choose = "go to its step"
    when_empty = "Nothing found. For thinking or a tool's output, use ctrl+f in a session."
    beside = True

    def __init__(self, project: Project, session: Session, query: str) -> None:
        super().__init__("Search")
        self._session = session
        self._first_query = " ".join(query.split())[:MAX_CHARS]
        self._project = project
        self._terms: list[str] = []

    async def on_mount(self) -> None:
        self._field.placeholder = "words, or a date such as 2026-08 or yesterday"
        self._field.value = self._first_query
        self._field.cursor_position = len(self._first_query)

    async def matching(self, query: str) -> Sequence[Hit]:
        found = await self._session.past.search(query)
        self._terms = found.terms
        more = f" These are the best {len(found.hits)}: add a word or a date." if found.has_more else ""
        title = "Search all sessions" if query else "Search all sessions: the recent state"
        remarks = found.caveat + more if found.hits else ""
        self.box.border_title = one_line_content(f"{title}.{remarks}" if remarks else title, "bold")
        return found.hits

    def row(self, item: Hit, width: int) -> ListRow:
        kind, style = KINDS[item.passage.field]
        where = "here" if self._session.past.is_in_this_history(item) else item.session[:8]
        text, _ = word(snippet(plain_words(item), self._terms, max(width - 26, 20)))
        return ListRow(
            [(f"{kind:<8}", style), (f"{where:<8} {item.seq:>4}  ", "dim"), *marked(text, self._terms)]
        )

    async def preview(self, item: Hit) -> PaneText:
        names = await root_and_branch(self._project, await self._session.past.view_of(item))
        about = [f"session {item.session[:8]}", f"step {item.seq}", local(item.created_at)]
        lines: list[Line] = [
            joined(([word(name, "bold")] for name in names), " › "),
            joined([word(each, "dim")] for each in about),
            *([[word(item.standing, "bold")]] if item.standing else []),
            BLANK,
        ]
        return [*lines, *(marked(text_of(line), self._terms) for line in paragraph(plain_words(item)))]


def plain_words(hit: Hit) -> str:
    if hit.passage.key and hit.passage.field == "answers":
        return unmarked(hit.passage.text).removeprefix("Finding ")
    return unmarked(hit.passage.text) if hit.passage.field == "answers" else hit.passage.text
