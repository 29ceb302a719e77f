"""A picker of names."""

from collections.abc import Mapping, Sequence

from locac_tui.ui.dialogs.picker import Picker, holds
from locac_tui.ui.render.lines import paragraph, word
from locac_tui.ui.widgets.rowlist import Row
from locac_tui.ui.widgets.sheet import Text

_FRAME = 5  # rows of border, filter and keys
_TALLEST = 32


class Options(Picker[str]):
    """A short list of names, each with a line about it and a preview."""

    def __init__(self, title: str, options: Mapping[str, tuple[str, str]], current: str = "") -> None:
        super().__init__(title)
        self._options, self._current = options, current
        # The box is no taller than its longest preview needs on a narrow terminal.
        rows = max(
            (sum(len(line) // 70 + 1 for line in text.splitlines()) for _, text in options.values()),
            default=0,
        )
        self.has_preview = rows > 0
        self.box.styles.max_height = min(_FRAME + len(options) + rows + self.has_preview, _TALLEST)

    async def matching(self, query: str) -> Sequence[str]:
        names = [name for name, (about, _) in self._options.items() if holds(query, name, about)]
        return sorted(names, key=lambda name: not holds(query, name))

    def opens_on(self, items: Sequence[str], query: str) -> int:
        return items.index(self._current) if self._current in items and not query else 0

    def row(self, item: str, width: int) -> Row:
        gap = " " * (min(max(map(len, self._options)), 34) - len(item) + 2)
        mark = [("current", "dim")] if item == self._current else []
        return Row([word(item, "bold"), (gap or " ", ""), word(self._options[item][0], "dim")], mark)

    async def preview(self, item: str) -> Text:
        return paragraph(self._options[item][1])
