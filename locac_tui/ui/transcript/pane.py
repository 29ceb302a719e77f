"""The transcript's base widget, which keeps the visible rows current and loads entries."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from locac_tui.core.errors import LocacError
from locac_tui.ui.render.rows import Styled, restyle, wrap
from locac_tui.ui.transcript import painter
from locac_tui.ui.transcript.document import START, Document, NotLoaded, PlacedRow, Position
from locac_tui.ui.transcript.finder import match_spans
from locac_tui.ui.transcript.painter import Painted, Palette
from locac_tui.ui.transcript.selection import Selected, to_offset
from locac_tui.ui.transcript.viewport import Viewport

WHEEL_ROWS = 3


class Pane(Widget):
    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._palette = Palette(self)
        self._placeholder = Content()
        self._strips: dict[Painted, Strip] = {}
        self._frame: list[Painted] = []
        self._frame_size = Size(0, 0)
        self._is_painting = False
        self._is_dragging = False
        self._caught_up = asyncio.Event()
        self._open(Document())

    def _open(self, document: Document) -> None:
        self._document = document
        self._view = Viewport(document)
        self._moves: deque[Callable[[], None]] = deque()
        self._lines: list[PlacedRow] = []
        self._shown_top: Position | None = None
        self._failure = ""
        self._sought = ""
        self._match: Position | None = None
        self._is_pointing = False  # the cursor shows without focus, after a jump or a find
        self._caught_up.set()

    @property
    def placeholder(self) -> Content:
        """Drawn while there are no entries."""
        return self._placeholder

    @placeholder.setter
    def placeholder(self, content: Content) -> None:
        self._placeholder = content
        self._redraw()

    def _redraw(self, *moves: Callable[[], None]) -> None:
        """Make the moves in order, then repaint. While an entry is being read the old frame stays up."""
        self._moves += moves
        if not self._caught_up.is_set() or not self.is_attached or not (size := self.size):
            return
        document = self._document
        self._view.height = size.height
        document.width = size.width - painter.gutter_width(document.length) - painter.SCROLLBAR_WIDTH
        try:
            while self._moves:
                self._moves[0]()
                self._moves.popleft()
            lines = self._view.lines()
            frame = self._compose_frame(lines, size)
        except NotLoaded as missing:
            self._caught_up.clear()
            # Pass a callable: a coroutine would warn if the app closed first. Textual's type hint omits this.
            self.run_worker(partial(self._load, document, missing.seq), group="pages")  # type: ignore[arg-type]
        else:
            self._lines = lines
            self._shown_top = self._view.top
            self._present(frame, size)
            self._trim()

    async def _load(self, document: Document, seq: int) -> None:
        try:
            await document.load(seq)
        except LocacError as error:
            if document is self._document:
                self._moves.clear()
                self._view.go_to(self._shown_top)
                if str(error) != self._failure:  # a stream would repeat it at every repaint
                    self.notify(str(error), severity="error", markup=False)
                self._failure = str(error)
            return
        finally:
            if document is self._document:
                self._caught_up.set()
        self._failure = ""
        self._redraw()

    async def _settle(self) -> None:
        while not self._caught_up.is_set():
            await self._caught_up.wait()

    def _trim(self) -> None:
        kept = [line.at.seq for line in self._lines]
        if selected := self._selected(self._lines):
            kept += [selected.first.seq, selected.last.seq]
        self._document.trim(min(kept, default=0), max(kept, default=0))

    def _compose_frame(self, lines: list[PlacedRow], size: Size) -> list[Painted]:
        document = self._document
        following = self._view.top is None
        cursor = self._view.cursor if self.has_focus or self._is_pointing else None
        selected = self._selected(lines)
        rows = [(*painter.gutter(line, document, cursor), *self._marked(line, selected)) for line in lines]
        if not document.length:
            rows = self._placeholder_rows(size)[: size.height - len(rows)] + rows
        if not following:
            busy = bool(document.parts(document.length))
            rows.append(painter.hint(size.width - painter.SCROLLBAR_WIDTH, busy))
        thumb = range(0)
        if lines and (not following or next(document.backwards(lines[0].at), None)):
            thumb = painter.thumb(lines, document, size.height, following)
        return [Painted(rows[y] if y < len(rows) else (), y in thumb) for y in range(size.height)]

    def _marked(self, line: PlacedRow, selected: Selected | None) -> tuple[Styled, ...]:
        runs = line.row.runs
        if self._sought:
            style = painter.CURRENT_MATCH if line.at == self._match else painter.MATCH
            for start, stop in match_spans(line.part, self._document.width, self._sought)[line.at.row]:
                runs = restyle(runs, start, stop, style)
        if selected and (span := selected.span(line)):
            runs = restyle(runs, *span, painter.SELECTED_STYLE)
        return runs

    def _placeholder_rows(self, size: Size) -> list[tuple[Styled, ...]]:
        if not (content := self._placeholder):
            return []
        runs: tuple[Styled, ...] = ((content.plain, ""),)
        for start, stop, style in content.spans:
            runs = restyle(runs, start, stop, style if isinstance(style, str) else style.style_definition)
        return [(), *((("  ", ""), *row.runs) for row in wrap(runs, size.width - 4)), ()]

    def _present(self, frame: list[Painted], size: Size) -> None:
        old = self._frame
        self._frame = frame
        if size != self._frame_size:
            self._frame_size = size
            self._strips.clear()
            self.refresh()
        elif changed := [y for y, painted in enumerate(frame) if painted != old[y]]:
            self._strips = {painted: self._strips[painted] for painted in frame if painted in self._strips}
            self.refresh(*(Region(0, y, size.width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        if self.size != self._frame_size:
            self._redraw()  # the first paint at a new size comes before the Resize event
        self._is_painting = True
        try:
            return super().render_lines(crop)
        finally:
            self._is_painting = False

    def render_line(self, y: int) -> Strip:
        painted = self._frame[y] if y < len(self._frame) else Painted()
        width = self.size.width
        strip = self._strips.get(painted)
        if strip is None or strip.cell_length != width:
            strip = self._strips[painted] = self._palette.strip(painted, width)
        # Offsets make every style unique, which is slow to paint. Only a pointer's look-up needs them.
        if self._is_painting or not self._lines or not self._document.length:
            return strip
        if y < len(self._lines):
            return strip.apply_offsets(0, to_offset(self._lines[y].at))
        return strip.apply_offsets(width, to_offset(self._lines[-1].at))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette.clear()
        self._strips.clear()

    def on_resize(self) -> None:
        if self.text_selection is not None:
            self.screen.clear_selection()
        self._redraw()

    def _selected(self, lines: list[PlacedRow]) -> Selected | None:
        return Selected.of(self.text_selection, lines, painter.gutter_width(self._document.length))

    def selection_updated(self, selection: Selection | None) -> None:
        self._redraw()

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        selected = Selected.of(selection, self._lines, painter.gutter_width(self._document.length))
        return (selected.text(self._document), "\n") if selected else None

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self._redraw(partial(self._view.scroll, -WHEEL_ROWS))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self._redraw(partial(self._view.scroll, WHEEL_ROWS))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self._is_on_scrollbar(event):
            self._is_dragging = True
            self.screen.clear_selection()
            self.capture_mouse()
            self._drag(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._is_dragging:
            self._drag(event)

    def on_mouse_up(self) -> None:
        if self._is_dragging:
            self._is_dragging = False
            self.release_mouse()

    def _is_on_scrollbar(self, event: events.MouseEvent) -> bool:
        column = event.get_content_offset_capture(self).x
        return column >= self.size.width - painter.SCROLLBAR_WIDTH and any(row.thumb for row in self._frame)

    def _drag(self, event: events.MouseEvent) -> None:
        share = event.get_content_offset_capture(self).y / max(self.size.height - 1, 1)
        self._moves.clear()  # only the pointer's latest place matters
        self._redraw(partial(self._seek, share))

    def _seek(self, share: float) -> None:
        if not 0 < share < 1:
            self._view.go_to(START if share <= 0 else None)
            return
        seq, within = divmod(share * self._document.length, 1)
        self._view.go_to(Position(int(seq), int(within * len(self._document.parts(int(seq))))))
