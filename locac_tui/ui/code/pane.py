"""The lines of a file, with a gutter, a cursor and a selection. Only the visible lines are drawn."""

import re
from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from locac_tui.sessions.source import Marks, Place, PlacedFlaw, TextFile
from locac_tui.system.lexing import MAX_LEXED_LINE
from locac_tui.ui.code.colours import Colours
from locac_tui.ui.render.labels import SEVERITY_STYLES
from locac_tui.ui.render.lines import ACCENT, GOOD, WARNING, padded
from locac_tui.ui.render.rows import Styled, cut, restyle, row_end, text_of
from locac_tui.ui.render.safe import clean
from locac_tui.ui.transcript.painter import CURRENT_MATCH, MATCH, SCROLLBAR_WIDTH, Painted, Palette
from locac_tui.ui.widgets.sheet import WHEEL_ROWS

READ_MARKS: Sequence[Styled] = (("│", "dim"), ("┇", WARNING), ("┃", GOOD))  # by the values of `Marks.read`
_MARGIN = 3  # lines that stay in view around the cursor
_SELECTED = "on $primary 30%"
_MORE = f"bold {WARNING}"
_TOKEN = re.compile(r"\w{1,80}|[^\w\s]{1,80}")
_NAME = re.compile(r"\w+")
_LONGEST_NAME = 200


class CodePane(Widget):
    """Lines count from 1. A column counts the characters of the file's own line, from 0."""

    ALLOW_SELECT = False

    class Moved(Message):
        """The mouse moved the cursor."""

    def __init__(self, file: TextFile) -> None:
        super().__init__()
        self._palette = Palette(self)
        self._is_dragging = self._is_seeking = False
        self.sought: re.Pattern[str] | None = None
        self.load(file)

    def load(self, file: TextFile) -> None:
        self.file = file
        self._colours = Colours(file.path, file.lines)
        self.line = 1
        self.column = 0
        self.anchor_line: int | None = None  # the other end of the selection
        self._top = 1
        self._left = 0
        self._is_placed = False
        self._is_extending = False  # whether a plain move extends the selection, or else drops it
        self.show_marks(Marks())

    def show_marks(self, marks: Marks) -> None:
        self.marks = marks
        self._id_width = max((len(each.flaw.id) + 2 for each in marks.flaws), default=0)
        self.refresh()

    @property
    def place(self) -> Place:
        """The selected lines, or else the cursor's."""
        return Place(self.file.path, *sorted((self.anchor_line or self.line, self.line)))

    @property
    def name_at_cursor(self) -> str:
        start, stop = self._name_span()
        return self._text(self.line)[start:stop]

    def flaws_at(self, line: int) -> list[PlacedFlaw]:
        return [each for each in self.marks.flaws if each.first <= line <= each.last]

    def jump(self, line: int, column: int = 0, through: int = 0) -> None:
        """Go to a place, with the lines up to `through` selected."""
        self.line = self._within(line)
        self.column = column
        self._left = 0
        self.anchor_line = self._within(through) if self._within(through) > self.line else None
        self._is_placed = self._is_extending = False
        self.refresh()

    def start_selection(self) -> None:
        self.anchor_line = self.line
        self._is_extending = True

    def clear_selection(self) -> None:
        self.anchor_line = None
        self._is_extending = False

    def move(self, lines: int, *, selecting: bool = False) -> None:
        self.anchor_line = (self.anchor_line or self.line) if selecting or self._is_extending else None
        self._settle()
        self.line = self._within(self.line + lines)
        if abs(lines) > 1:
            self._show_from(self._top + lines)
        self._follow_line()

    def step(self, direction: int) -> None:
        """Go to the next or the previous word of the line."""
        text = self._text(self.line)
        here = self._name_span()
        if direction > 0:
            token = _TOKEN.search(text, self.column)
            token = (
                _TOKEN.search(text, max(token.end(), here[1]))
                if token and token.start() <= here[0]
                else token
            )
            self.go_to_column(token.start() if token else self.column)
        else:
            end = len(text[: min(self.column, here[0])].rstrip())
            starts = [each.start() for each in _TOKEN.finditer(text, max(end - _LONGEST_NAME, 0), end)]
            self.go_to_column(starts[-1] if starts else 0)

    def go_to_column(self, column: int) -> None:
        self.column = max(min(column, len(self._text(self.line)) - 1), 0)
        self._follow_column()
        self.refresh()

    def find(self, direction: int, *, from_here: bool = False) -> bool:
        """Go to the nearest match of `sought`, wrapping round."""
        pattern = self.sought
        lines = self.file.lines
        if pattern is None or not lines:
            return False
        for step in range(len(lines) + 1):
            index = (self.line - 1 + step * direction) % len(lines)
            if not (match := pattern.search(text := lines[index])):
                continue
            if direction < 0:
                starts = (each.start() for each in pattern.finditer(text))
                column = max((at for at in starts if step or at < self.column), default=-1)
            else:
                match = match if step else pattern.search(text, self.column + (not from_here))
                column = match.start() if match else -1
            if column >= 0:
                self.jump(index + 1, column)
                return True
        return False

    def render_line(self, y: int) -> Strip:
        self._settle()
        number = self._top + y
        height = self.size.height
        count = len(self.file.lines)
        runs: tuple[Styled, ...] = ((" The file is empty.", "dim"),) if number == 1 else ()
        if number <= count:
            code = self._code(number)
            place = self.place
            if self.anchor_line and place.first <= number <= place.last:
                code = [(text, f"{style} {_SELECTED}") for text, style in padded(code, self._code_width)]
            runs = (*self._gutter(number), *code)
        size = max(height * height // max(count, 1), 1)
        thumb = (self._top - 1) * (height - size) // max(count - height, 1)
        return self._palette.strip(
            Painted(runs, count > height and thumb <= y < thumb + size), self.size.width
        )

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette.clear()

    def on_resize(self) -> None:
        self._settle()
        self._follow_line()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._wheel(WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._wheel(-WHEEL_ROWS)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        at = event.get_content_offset_capture(self)
        self._is_dragging = True
        self._is_seeking = at.x >= self.size.width - SCROLLBAR_WIDTH
        self.capture_mouse()
        if self._is_seeking:
            self.on_mouse_move(event)
            return
        self.anchor_line = (self.anchor_line or self.line) if event.shift else None
        self.line = self._within(self._top + at.y)
        self._is_extending = False
        self.column = self._column_at(at.x - self._gutter_width)
        self._moved()

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if not self._is_dragging:
            return
        y = event.get_content_offset_capture(self).y
        if self._is_seeking:
            self._wheel(round(y / max(self.size.height - 1, 1) * len(self.file.lines)) - self._top)
        elif (line := self._within(self._top + y)) != self.line:
            self.anchor_line = self.anchor_line or self.line
            self.line = line
            self._show_from(max(min(self._top, line), line - self.size.height + 1))
            self._moved()

    def on_mouse_up(self) -> None:
        self._is_dragging = False
        self.release_mouse()

    def _wheel(self, lines: int) -> None:
        """The cursor stays in view, so that a key never acts on a line that is out of sight."""
        self._show_from(self._top + lines)
        if self.anchor_line is None:
            self.line = max(min(self.line, self._top + self.size.height - 1), self._top)
        self._moved()

    def _moved(self) -> None:
        self.refresh()
        self.post_message(self.Moved())

    def _text(self, number: int) -> str:
        return self.file.lines[number - 1] if self.file.lines else ""

    def _within(self, line: int) -> int:
        return max(min(line, len(self.file.lines)), 1)

    def _show_from(self, top: int) -> None:
        self._top = max(min(top, len(self.file.lines) - self.size.height + 1), 1)

    def _settle(self) -> None:
        """Bring a jump into view. That needs the size, which a new pane lacks."""
        if not self._is_placed and (height := self.size.height):
            self._is_placed = True
            if not self._top <= self.line <= self.place.last < self._top + height - _MARGIN:
                self._show_from(self.line - height // 4)
            self._follow_column()

    def _follow_line(self) -> None:
        height = self.size.height
        margin = min(_MARGIN, max(height - 1, 0) // 2)
        self._show_from(min(max(self._top, self.line + margin + 1 - height), self.line - margin))
        self.refresh()

    def _follow_column(self) -> None:
        start = self._offset(self.line, self.column)
        width = self._code_width
        ahead = self._offset(self.line, self.column + min(len(self.name_at_cursor) + 1, width // 4))
        if not (self._left <= start and self._fits(self._left, ahead)):
            self._left = (
                0
                if self._fits(0, ahead)
                else start - min(start, width // 12 if self._is_long(self.line) else width // 3)
            )

    def _fits(self, left: int, end: int) -> bool:
        if end - left > (room := self._code_width - 2):
            return False
        text = self._text(self.line)
        return cell_len(clean(text[left:end]) if self._is_long(self.line) else clean(text)[left:end]) <= room

    def _is_long(self, number: int) -> bool:
        return len(self._text(number)) > MAX_LEXED_LINE

    def _offset(self, number: int, column: int) -> int:
        """How far to scroll for a column to come first. Of a long line, only the visible part is made safe."""
        return column if self._is_long(number) else len(clean(self._text(number)[:column]))

    def _shown_at(self, number: int, column: int) -> int:
        """Where a column stands among the visible characters; below 0 if it is left of them."""
        if not self._is_long(number) or column < self._left:
            return self._offset(number, column) - self._left
        return len(clean(self._text(number)[self._left : min(column, self._left + self._code_width)]))

    def _column_at(self, x: int) -> int:
        shown = row_end(text_of(self._visible(self.line)), 0, x) if x > 0 else 0
        start = self._left if self._is_long(self.line) else 0
        columns = range(start, min(len(self._text(self.line)), start + MAX_LEXED_LINE))
        return next((at for at in columns if self._shown_at(self.line, at + 1) > shown), columns.stop)

    def _name_span(self) -> tuple[int, int]:
        """The name at the cursor, or the first after the blanks at the cursor. It is empty on a sign."""
        text = self._text(self.line)
        column = self.column
        if token := _TOKEN.search(text, column, column + MAX_LEXED_LINE):
            column = token.start()
        near = _NAME.finditer(text, max(column - _LONGEST_NAME, 0), column + _LONGEST_NAME)
        return next((each.span() for each in near if each.start() <= column < each.end()), (column, column))

    @property
    def _gutter_width(self) -> int:
        return self._id_width + len(str(len(self.file.lines))) + 5

    @property
    def _code_width(self) -> int:
        return max(self.size.width - self._gutter_width - SCROLLBAR_WIDTH, 8)

    def _gutter(self, number: int) -> list[Styled]:
        label = ""
        style = ""
        place = self.place
        if here := self.flaws_at(number):
            flaw, first, _ = next((each for each in here if each.first == number), here[0])
            counts = flaw.counts
            label = f"{flaw.id if first == number else ''}{'●' if counts else '○'} "
            style = SEVERITY_STYLES[flaw.finding.severity].replace("underline", "") if counts else "dim"
        is_chosen = place.first <= number <= place.last
        read = self.marks.read
        return [
            (label.rjust(self._id_width), style),
            ("❯" if number == self.line else "▌" if is_chosen else " ", f"bold {ACCENT}"),
            (f" {number:>{len(str(len(self.file.lines)))}} ", f"bold {ACCENT}" if is_chosen else "dim"),
            READ_MARKS[read[number - 1] if read else 0],
            ("‹" if self._left and self._text(number) else " ", _MORE),
        ]

    def _visible(self, number: int) -> tuple[Styled, ...]:
        """One character more than fits, if the line goes on."""
        end = self._left + self._code_width + 1
        if self._is_long(number):
            return ((clean(self._text(number)[self._left : end]), ""),)
        return cut(self._colours.runs(number - 1), self._left, end)

    def _code(self, number: int) -> Sequence[Styled]:
        runs = self._visible(number)
        width = self._code_width
        text = self._text(number)
        spans: list[tuple[int, int, str]] = []
        if number == self.line:
            start, stop = self._name_span()
            spans.append((start, max(stop, start + 1), "underline"))
        if self.sought:
            start = max(self._left - width, 0) if self._is_long(number) else 0
            for match in self.sought.finditer(text, start, start + MAX_LEXED_LINE):
                is_current = (number, match.start()) == (self.line, self.column)
                spans.append((*match.span(), CURRENT_MATCH if is_current else MATCH))
        for start, stop, style in spans:
            if (first := self._shown_at(number, start)) >= width:
                break
            if (last := self._shown_at(number, stop)) > 0:
                runs = restyle(runs, max(first, 0), last, style)
        shown = text_of(runs)
        if len(shown) <= width and cell_len(shown) <= width:
            return runs
        # Code can hide behind a run of blanks, so a line that goes on always says so.
        return [*padded(cut(runs, 0, row_end(shown, 0, width - 1)), width - 1), ("›", _MORE)]
