"""A picker with a few lines of summary above its list."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult

from locac_tui.core.facts import Part
from locac_tui.review.source import RETEST, Kind
from locac_tui.ui.render.lines import Line, word
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Picker
from locac_tui.ui.widgets.sheet import TextPane

T = TypeVar("T")
_NAMED = 2_000  # paths in a preview


class HeadedPicker(Picker[T], Generic[T]):
    beside = True

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._head = TextPane(id="head")
        self._head_lines: Sequence[Line] = ()

    def compose_body(self) -> ComposeResult:
        yield self._head
        yield from super().compose_body()

    def keys(self) -> Sequence[Key]:
        raise NotImplementedError

    def most_rows(self) -> int:
        return max((self.size.height - 12) // 2, 3)

    def show_head(self, lines: Sequence[Line]) -> None:
        if lines != self._head_lines:
            self._head_lines = lines
            width = self._head.size.width
            self._head.show(lines)
            if not width or self._head.get_content_height(None, None, width) != self._head.size.height:
                self._head.refresh(layout=True)

    def _show_keys(self) -> None:
        self.key_bar.show(self.keys())


def path_lines(paths: Sequence[str]) -> list[Line]:
    lines: list[Line] = [[word(path)] for path in paths[:_NAMED]]
    if len(paths) > _NAMED:
        lines.append([(f"and {len(paths) - _NAMED:,} more", "dim")])
    return lines


def file_lines(part: Part, kind: Kind) -> list[Line]:
    if kind is RETEST:  # Its one span is the flaw after which the part is named.
        return []
    return [[word(span.place), (f"  {kind.amount(span.lines)}", "dim")] for span in part.spans]
