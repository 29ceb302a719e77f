"""`/historia`: what the lookup found, on one screen, while the model goes on from it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from locac_tui.core.clock import local
from locac_tui.core.lookup import Answer, Section
from locac_tui.core.search import Hit, snippet
from locac_tui.service.names import names_by_id
from locac_tui.ui.render.labels import marked
from locac_tui.ui.render.lines import ACCENT, word
from locac_tui.ui.search import KINDS, go_to_hit, plain_words
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.picker import Picker
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_FRAME = 4  # rows of border and keys
_NAMED_FROM = 100  # the width from which a row has room for its session's name
_NAME = 20


async def historia(screen: Shell, argument: str) -> None:
    answer = await screen.session.look_back(argument)
    if nothing := await screen.session.continue_from_history(argument, answer):
        screen.say(nothing)
        return
    sessions = {hit.session for section in answer.sections for hit in section.hits}
    names = await names_by_id(screen.project, sessions)
    row = await HistoriaScreen(answer, names).ask(screen.app)
    if row and row.hit:
        await go_to_hit(screen, row.hit)


class Row(NamedTuple):
    section: str
    hit: Hit | None = None
    remark: str = ""
    unfolds: bool = False


def rows_that_fit(sections: Sequence[Section], height: int) -> list[Row]:
    """The longest sections give way first, and each says how many hits it does not show."""
    longest = max(len(section.hits) for section in sections)
    rows: list[Row] = []
    for most in range(max(longest, 1), 0, -1):
        rows = [row for section in sections for row in _rows_of(section, most)]
        if len(rows) <= height:
            break
    return rows


def _rows_of(section: Section, most: int) -> list[Row]:
    if len(section.hits) == most + 1 and not section.left_out:
        most += 1  # The hit takes no more room than the row that would count it.
    rows = [Row(section.title, remark=remark) for remark in section.remarks]
    rows += [Row(section.title, hit) for hit in section.hits[:most]]
    folded = len(section.hits[most:])
    if more := folded + section.left_out:
        rows.append(Row(section.title, remark=f"and {more:,} more", unfolds=folded > 0))
    return rows or [Row(section.title, remark="nothing")]


class HistoriaScreen(Picker[Row]):
    choose = "go to its step"
    close = "see the reply"
    has_preview = False

    def __init__(self, answer: Answer, names: Mapping[str, str]) -> None:
        more = " There is more: add a word or a date." if answer.has_more else ""
        super().__init__(answer.heading.removesuffix(" Times are local.") + more)
        self._found = answer
        self._names = names
        self._is_unfolded = False
        self._first_rows: set[Row] = set()
        self._field.display = False
        self._field.can_focus = False

    async def matching(self, query: str) -> Sequence[Row]:
        sections = self._found.sections
        height = self.app.size.height - _FRAME
        if self._is_unfolded:
            height = 10**6
        rows = rows_that_fit(sections, height)
        self._first_rows = set({row.section: row for row in reversed(rows)}.values())
        self.box.styles.max_height = len(rows) + _FRAME
        return rows

    def row(self, item: Row, width: int) -> ListRow:
        left = []
        if item.section:
            title = item.section if item in self._first_rows else ""
            left.append((f"{title:<12}", f"bold {ACCENT}"))
        hit = item.hit
        if hit is None:
            return ListRow([*left, word(item.remark, "dim" if item.unfolds else "")])
        kind, style = KINDS[hit.passage.field]
        if hit.standing:
            kind = "flaw"
        elif hit.passage.field == "files":
            kind = "edit"
        terms = list(self._found.terms)
        text, _ = word(snippet(plain_words(hit), terms, max(width - 20, 20)))
        where = [(local(hit.created_at)[5:10], "dim")]
        if width >= _NAMED_FROM:
            name, _ = word(self._names.get(hit.session, ""), limit=_NAME)
            where = [(f" {name:<{_NAME}} {local(hit.created_at)[5:]}", "dim")]
        return ListRow([*left, (f"{kind:<8}", style), *marked(text, terms)], where)

    async def preview(self, item: Row) -> PaneText:
        return ()

    async def chosen(self, item: Row) -> None:
        if item.hit:
            self.answer(item)
        elif item.unfolds:
            self._is_unfolded = True
            await self.reload()
