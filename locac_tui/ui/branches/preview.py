"""A branch's own transcript, from the step where it left its parent."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from textual import events
from textual.geometry import Size

from locac_tui.core import updates
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunEnd
from locac_tui.sessions.session import Session
from locac_tui.sessions.view import SessionView
from locac_tui.ui.render.lines import WARNING
from locac_tui.ui.transcript.document import Document, PlacedRow, Position
from locac_tui.ui.transcript.painter import Painted
from locac_tui.ui.transcript.parts import GAP, Part, rule
from locac_tui.ui.transcript.view import Transcript

NEW = ("new ", f"bold {WARNING}")
_MORE = (("▼ more", "bold"), ("  shift+↓ scrolls", "dim"))


class _OwnSteps(Document):
    """It leaves out what the session inherited, and marks each finding that it recorded."""

    def __init__(self, view: SessionView, opening: str) -> None:
        super().__init__(view)
        self._view = view
        self._opening = opening
        self.top = Position(view.info.boundary)

    def parts(self, seq: int) -> Sequence[Part]:
        if seq > self.top.seq:
            return super().parts(seq)
        return [rule(self._opening, "aside")] if self._opening and seq == self.top.seq else []

    def own_parts(self, seq: int, expanded: bool) -> list[Part]:
        parts = super().own_parts(seq, expanded)
        if seq == self.top.seq + 1 and parts[:1] == [GAP]:
            del parts[0]
        if self._view.info.profile.listed and seq in self._view.state.recorded_at.values():
            for at in [at for at, part in enumerate(parts) if part.role != "aside"][:1]:
                parts[at] = parts[at]._replace(first=NEW, rest=(" " * len(NEW[0]), ""))
        return parts

    def forwards(self, start: Position) -> Iterator[PlacedRow]:
        return super().forwards(max(start, self.top))

    def backwards(self, stop: Position) -> Iterator[PlacedRow]:
        for line in super().backwards(stop) if stop > self.top else ():
            yield line
            if line.at <= self.top:
                return


class BranchPreview(Transcript, can_focus=False):
    source: SessionView | None = None
    _start: Position | None = None  # where the view stays until the auditor scrolls

    def open(self, view: SessionView, opening: str, *, at_end: bool) -> None:
        """`opening` is the text of a rule above the first step."""
        self.close()
        self.source = view
        document = _OwnSteps(view, opening)
        self._open(document)
        self._start = None if at_end else document.top
        self._redraw(partial(self._view.go_to, self._start))
        if not isinstance(view, Session) and view.held:
            self.run_worker(partial(self._follow, view), group="follow")  # type: ignore[arg-type]

    def close(self) -> None:
        self.workers.cancel_group(self, "follow")
        self.source = self._start = None
        self._open(Document())
        self._redraw()

    def turn(self, pages: int) -> None:
        self._start = None
        self._redraw(partial(self._view.scroll_pages, pages))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._start = None

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._start = None

    def on_resize(self) -> None:
        if self._start:  # a transcript that once fitted whole would follow its end from then on
            self._redraw(partial(self._view.go_to, self._start))

    def hear(self, update: updates.Update) -> None:
        """Take an update of any session of this process."""
        if isinstance(self.source, Session) and update.session == self.source.info.id:
            self._show(update)

    async def _follow(self, view: SessionView) -> None:
        with suppress(LocacError):  # it was deleted, and what was read stays on screen
            async for update in view.follow():
                self._show(update)

    def _show(self, update: updates.Update) -> None:
        match update:
            case updates.Delta(channel, text):
                self.stream(channel, text)
            case updates.ToolOutput(call, text):
                self.tool_output(call, text)
            case updates.Stored(entry):
                self.append(entry)
            case updates.ToolStarted(call):
                self.tool_started(call)
            case updates.DraftDropped():
                self.discard_draft()
            case updates.Recorded(RunEnd()):
                self.clear_live()

    def _compose_frame(self, lines: list[PlacedRow], size: Size) -> list[Painted]:
        frame = super()._compose_frame(lines, size)
        if not self.following and len(lines) < len(frame):  # its hint names End, which moves the list here
            frame[len(lines)] = frame[len(lines)]._replace(runs=_MORE)
        return frame
