"""The transcript as the app uses it: showing a session, the live tail, the cursor and find."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset
from textual.message import Message
from textual.selection import Selection
from textual.timer import Timer

from locac_tui.core.errors import LocacError
from locac_tui.core.log import Entry, ToolCall
from locac_tui.core.model import Channel
from locac_tui.core.updates import Level
from locac_tui.ui.transcript.document import START, Document, EntrySource, Position
from locac_tui.ui.transcript.entries import source_text
from locac_tui.ui.transcript.finder import Finder
from locac_tui.ui.transcript.painter import gutter_width
from locac_tui.ui.transcript.pane import Pane
from locac_tui.ui.transcript.tail import Draft, LiveTail

__all__ = ["EntrySource", "Transcript"]

REPAINT_SECONDS = 0.1
_FEW_CALLS = 4
_WORD = re.compile(r"[\w./:@-]*\w")


class Transcript(Pane, can_focus=True):
    DEFAULT_CSS = "Transcript { width: 1fr; height: 1fr; color: $foreground; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous step"),
        Binding("down,j", "move(1)", "Next step"),
        Binding("pageup", "page(-1)", "Page up"),
        Binding("pagedown", "page(1)", "Page down"),
        Binding("home", "edge(-1)", "Go to the start"),
        Binding("end", "edge(1)", "Follow the end"),
        Binding("enter,space", "toggle_step", "Expand or collapse"),
        Binding("g", "visit", "Go to the code that the step names"),
        Binding("c", "copy", "Copy the step"),
        Binding("f", "fork", "Fork from the step"),
        Binding("e", "screen.attach_command", "Attach your !command as evidence"),
        Binding("slash", "screen.find", "Find", priority=True),
        Binding("n", "find_again(False)", "Next match"),
        Binding("N", "find_again(True)", "Previous match"),
    ]

    class ForkRequested(Message):
        def __init__(self, seq: int) -> None:
            super().__init__()
            self.seq = seq

    class PlacesRequested(Message):
        """Each of `written` has the readings of what looks like a place."""

        def __init__(self, written: Sequence[Sequence[str]], seq: int, *, clicked: bool = False) -> None:
            super().__init__()
            self.written = written
            self.seq = seq
            self.clicked = clicked

    _repaint: Timer | None = None
    _finder: Finder | None = None  # the search under way; an older one's answer is dropped
    _finds_backwards = True
    _opened_by_find: int | None = None

    @property
    def cursor(self) -> int | None:
        return self._view.cursor

    @property
    def following(self) -> bool:
        return self._view.top is None

    async def show(self, source: EntrySource, *, marks: Mapping[int, str] | None = None) -> None:
        """Switch to a session and follow its end. Each of `marks` is a rule drawn after that seq."""
        document = Document(source, marks)
        self._open(document)
        self._finder = self._opened_by_find = None
        if self.is_attached and self.text_selection is not None:
            self.screen.clear_selection()
        if document.length:
            self._caught_up.clear()
            await self._load(document, document.length - 1)
        else:
            self._redraw()
        await self._settle()

    def append(self, entry: Entry) -> None:
        self._document.append(entry)
        self._repaint_calls()

    def notice(self, text: str, level: Level = "info") -> None:
        """Say something after the last entry. It is not stored."""
        self._document.add_notice(text, level)
        self._redraw()

    def stream(self, channel: Channel, text: str) -> None:
        self._document.live.draft.add(channel, text)
        self._repaint_soon()

    def discard_draft(self) -> None:
        self._document.live.draft = Draft()
        self._repaint_live()

    def tool_started(self, call: ToolCall) -> None:
        self._document.live.start(call)
        self._repaint_calls()

    def tool_output(self, call_id: str, text: str) -> None:
        self._document.live.add_output(call_id, text)
        self._repaint_soon()

    def clear_live(self) -> None:
        self._document.live = LiveTail()
        self._repaint_live()

    def _repaint_calls(self) -> None:
        """The calls of a long list end faster than anyone reads, so they share repaints."""
        if self._document.live.open_calls > _FEW_CALLS:
            self._repaint_soon()
        else:
            self._repaint_live()

    def _repaint_soon(self) -> None:
        if self._repaint is None:
            self._repaint = self.set_timer(REPAINT_SECONDS, self._repaint_due)

    def _repaint_due(self) -> None:
        self._repaint = None
        self._repaint_live()

    def _repaint_live(self) -> None:
        self._document.live_changed()
        self._redraw()

    def page_up(self) -> None:
        self._redraw(partial(self._view.scroll_pages, -1))

    def page_down(self) -> None:
        self._redraw(partial(self._view.scroll_pages, 1))

    def follow(self) -> None:
        self._is_pointing = False
        self._redraw(partial(self._view.go_to, None))

    async def jump(self, seq: int) -> None:
        """Reveal an entry and put the cursor on it."""
        self._is_pointing = True
        self._redraw(partial(self._view.jump, seq))
        await self._settle()

    async def find(self, text: str, *, backwards: bool = True, again: bool = False) -> bool:
        """Go to the nearest match, wrapping round. With `again` it is the one after the current match."""
        if not text:
            self.clear_find()
            return False
        if not again:
            self._finds_backwards = backwards
        finder = self._finder = Finder(self._document, text)
        try:
            found = await finder.next(self._find_origin(backwards, again and text == self._sought), backwards)
        except LocacError as error:
            self.notify(str(error), severity="error", markup=False)
            return False
        if finder is self._finder:
            self._sought = text
            self._match = None
            if found:
                self._redraw(partial(self._open_match, *found), partial(self._view.reveal, found[0]))
            else:
                self._redraw()
            await self._settle()
        return found is not None

    def clear_find(self) -> None:
        self._sought = ""
        self._is_pointing = False
        self._finder = self._match = self._opened_by_find = None
        self._redraw()

    def _find_origin(self, backwards: bool, again: bool) -> Position:
        if again and self._match and self._match.seq == self.cursor:
            return self._match
        if self.cursor is None or not (self.has_focus or self._is_pointing or self._is_in_view(self.cursor)):
            return self._document.end if backwards else START
        return Position(self.cursor + 1) if backwards else Position(self.cursor, -1)

    def _is_in_view(self, seq: int) -> bool:
        return any(line.at.seq == seq for line in self._lines)

    def _open_match(self, at: Position, expanded: bool) -> None:
        """Expand what hides the match, and close again what was expanded for the last one."""
        closed = expanded and not self._document.is_expanded(at.seq)
        if self._opened_by_find is not None and self._opened_by_find != at.seq:
            self._document.toggle(self._opened_by_find)
            self._opened_by_find = None
        if closed:
            self._document.toggle(at.seq)
            self._opened_by_find = at.seq
        self._match = at
        self._view.cursor = at.seq
        self._is_pointing = True

    def on_focus(self) -> None:
        # Textual sets `has_focus` after this handler.
        self.call_next(self._redraw, self._view.keep_cursor_in_view)

    def on_blur(self) -> None:
        self._is_pointing = False
        self.call_next(self._redraw)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # a double click would select everything
        offset = event.get_content_offset(self)
        if offset is None or offset.y >= len(self._frame) or self._is_on_scrollbar(event):
            return
        if offset.y >= len(self._lines):
            if not self.following:
                self.follow()  # the hint was clicked
        elif event.chain > 1:
            self._select_word(event)
        elif self.text_selection is None and (place := self._place_at(offset)):
            self.post_message(self.PlacesRequested([place], self._lines[offset.y].at.seq, clicked=True))
        elif self.text_selection is None:
            line = self._lines[offset.y]
            if line.part.role != "aside" and line.at.seq < self._document.length:
                self._view.cursor = line.at.seq
                if line.part.role == "head" or (line.opens and line.part.role == "detail"):
                    self._toggle(line.at.seq)
                self._redraw()

    def _place_at(self, offset: Offset) -> Sequence[str]:
        from locac_tui.ui.transcript.places import place_under

        return place_under(self._lines, self._lines[offset.y], offset.x - gutter_width(self._document.length))

    async def action_visit(self) -> None:
        from locac_tui.ui.transcript.places import places_in

        await self._settle()
        if self.cursor is not None:
            self.post_message(self.PlacesRequested(places_in(self._document.entry(self.cursor)), self.cursor))

    def _select_word(self, event: events.Click) -> None:
        _, at = self.screen.get_widget_and_offset_at(event.screen_x, event.screen_y)
        if at is None:
            return
        for word in _WORD.finditer(self.render_line(event.get_content_offset_capture(self).y).text):
            if word.start() <= at.x < word.end():
                self.screen.selections = {
                    self: Selection(Offset(word.start(), at.y), Offset(word.end(), at.y))
                }

    def _toggle(self, seq: int) -> None:
        if seq == self._opened_by_find:
            self._opened_by_find = None
        self._redraw(partial(self._view.toggle, seq), self._view.show_cursor)

    def action_move(self, direction: int) -> None:
        self._redraw(partial(self._view.move_cursor, direction))

    def action_page(self, direction: int) -> None:
        view = self._view
        self._redraw(partial(view.scroll_pages, direction), partial(view.keep_cursor_in_view, direction))

    def action_edge(self, direction: int) -> None:
        self._redraw(partial(self._view.cursor_to_edge, direction))

    async def action_toggle_step(self) -> None:
        await self._settle()
        if self.cursor is not None:
            self._toggle(self.cursor)

    def action_copy(self) -> None:
        self._redraw(self._copy)

    def _copy(self) -> None:
        if selected := self.screen.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.notify("Copied the selection.", markup=False)
        elif self.cursor is not None:
            self.app.copy_to_clipboard(source_text(self._document.entry(self.cursor)))
            self.notify(
                f"Copied step {self.cursor}. If your terminal ignores that, use /export.", markup=False
            )

    async def action_fork(self) -> None:
        await self._settle()
        if self.cursor is not None:
            self.post_message(self.ForkRequested(self.cursor))

    async def action_find_again(self, reverse: bool) -> None:
        if not self._sought:
            await self.run_action("screen.find")
        elif not await self.find(self._sought, backwards=self._finds_backwards != reverse, again=True):
            self.notify("No match.", markup=False)
