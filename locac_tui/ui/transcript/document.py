"""A session as rows that can be walked from any position, with only the nearby entries in memory."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from locac_tui.core.errors import LocacError
from locac_tui.core.log import Entry, NoteEntry, ResultEntry, ToolCall
from locac_tui.core.state import AuditState
from locac_tui.core.updates import Level
from locac_tui.ui.render.rows import Row
from locac_tui.ui.transcript.entries import can_expand, entry_parts, notice_parts
from locac_tui.ui.transcript.parts import GAP, Part, rows_of, rule
from locac_tui.ui.transcript.tail import LiveTail

PAGE = 64
MAX_ENTRIES = 12 * PAGE  # past this, entries far from the view are forgotten
MAX_NOTICES = 200
MAX_CALLS = 256  # how far from a reply its results are looked for


class EntrySource(Protocol):
    @property
    def length(self) -> int: ...

    async def page(self, start: int, stop: int) -> list[Entry]:
        """The entries from `start` up to `stop`."""

    async def find(self, text: str, start: int, backwards: bool) -> int | None:
        """The nearest seq from `start`, inclusive, whose text, thinking or call holds `text` in any case."""


@runtime_checkable
class KnowsFindings(Protocol):
    """An entry holds only a finding's label. A source that is also this gives the title."""

    @property
    def state(self) -> AuditState: ...


class NotLoaded(Exception):
    """Drawing cannot await, so the catcher loads the entry and tries again."""

    def __init__(self, seq: int) -> None:
        self.seq = seq


class Position(NamedTuple):
    seq: int  # -1 is what precedes the first entry, and the document's length is the live tail
    part: int = 0
    row: int = 0


START = Position(-1)


class PlacedRow(NamedTuple):
    at: Position
    row: Row
    part: Part
    opens: bool  # it is the first line of its entry


class Document:
    def __init__(self, source: EntrySource | None = None, marks: Mapping[int, str] | None = None) -> None:
        self.source = source
        self._findings = source if isinstance(source, KnowsFindings) else None
        self.length = source.length if source else 0
        self.width = 0
        self.live = LiveTail()
        self._marks = dict(marks or {})
        self._notices: deque[tuple[int, list[Part]]] = deque(maxlen=MAX_NOTICES)
        self._entries: dict[int, Entry] = {}
        self._parts: dict[int, list[Part]] = {}
        self._toggled: set[int] = set()

    @property
    def end(self) -> Position:
        return Position(self.length + 1)

    def entry(self, seq: int) -> Entry:
        if seq not in self._entries:
            raise NotLoaded(seq)
        return self._entries[seq]

    async def load(self, seq: int) -> None:
        """Read the unread entries around `seq`."""
        wanted = [
            n for n in range(max(seq - PAGE, 0), min(seq + PAGE, self.length)) if n not in self._entries
        ]
        if self.source and wanted:
            self._entries.update(enumerate(await self.source.page(wanted[0], wanted[-1] + 1), wanted[0]))
        if seq not in self._entries:
            raise LocacError(f"Step {seq} could not be read. Open the session again.")

    def trim(self, first: int, last: int) -> None:
        """Forget what is far from both the steps `first` to `last` and the end."""
        if len(self._entries) > MAX_ENTRIES + last - first:
            near = range(first - 3 * PAGE, last + 3 * PAGE)
            for seq in [n for n in self._entries if n not in near and n < self.length - 2 * PAGE]:
                del self._entries[seq]
                self._parts.pop(seq, None)

    def append(self, entry: Entry) -> None:
        self.live_changed()
        self._entries[entry.seq] = entry
        self.length = max(self.length, entry.seq + 1)
        self.live.stored(entry)
        if any(fact.kind == "finding" for fact in entry.facts):  # it may have retitled one
            for seq, earlier in self._entries.items():
                if self._title_of(earlier):
                    self._parts.pop(seq, None)

    async def find(self, text: str, start: int, backwards: bool) -> int | None:
        """As the source's `find`, but a finding's title counts too."""
        found = [await self.source.find(text, start, backwards)] if self.source else []
        if self._findings:
            state = self._findings.state
            wanted = text.casefold()
            found += [
                seq
                for label, seq in state.recorded_at.items()
                if (seq <= start if backwards else seq >= start)
                and wanted in state.findings[label].title.casefold()
            ]
        return (max if backwards else min)((seq for seq in found if seq is not None), default=None)

    def live_changed(self) -> None:
        self._parts.pop(self.length, None)

    def add_notice(self, text: str, level: Level) -> None:
        self._notices.append((self.length - 1, notice_parts(text, level)))
        self._parts.pop(self.length - 1, None)

    def is_expanded(self, seq: int) -> bool:
        entry = self.entry(seq)
        return bool(isinstance(entry, NoteEntry) and entry.open) != (seq in self._toggled)

    def toggle(self, seq: int) -> None:
        if seq in self._toggled or can_expand(self.entry(seq)):
            self._toggled ^= {seq}
            self._parts.pop(seq, None)

    def step_around(self, seq: int) -> range:
        """The reply that `seq` belongs to, with its results. Any other entry stands alone."""
        first = last = seq
        while first > max(seq - MAX_CALLS, 0) and self.entry(first).kind == "result":
            first -= 1
        while last + 1 < min(seq + MAX_CALLS, self.length) and self.entry(last + 1).kind == "result":
            last += 1
        return range(first, last + 1)

    def own_parts(self, seq: int, expanded: bool) -> list[Part]:
        entry = self.entry(seq)
        parts = entry_parts(entry, expanded, self._call_of(seq) if expanded else None, self._title_of(entry))
        return parts[1:] if seq == 0 and parts[:1] == [GAP] else parts

    def parts(self, seq: int) -> Sequence[Part]:
        if seq not in self._parts:
            if seq >= self.length:
                parts = self.live.parts() if seq == self.length else []
            else:
                parts = self.own_parts(seq, self.is_expanded(seq)) if seq >= 0 else []
                if seq in self._marks:
                    parts += [*([GAP] if seq >= 0 else []), rule(self._marks[seq], "aside")]
                parts += [part for anchor, notice in self._notices if anchor == seq for part in notice]
            self._parts[seq] = parts
        return self._parts[seq]

    def opening(self, seq: int) -> Position | None:
        """Return the position of the entry's first line, if it has one."""
        own = (n for n, part in enumerate(self.parts(seq)) if part.role != "aside")
        return next((Position(seq, n) for n in own), None)

    def forwards(self, start: Position) -> Iterator[PlacedRow]:
        """The lines from `start`, inclusive."""
        for seq in range(start.seq, self.length + 1):
            opening = self.opening(seq)
            for number in range(start.part if seq == start.seq else 0, len(self.parts(seq))):
                yield from (line for line in self._lines(seq, number, opening) if line.at >= start)

    def backwards(self, stop: Position) -> Iterator[PlacedRow]:
        """The lines before `stop`, nearest first."""
        for seq in range(min(stop.seq, self.length), -2, -1):
            count = len(self.parts(seq))
            opening = self.opening(seq)
            for number in reversed(range(min(stop.part + 1, count) if seq == stop.seq else count)):
                yield from (line for line in reversed(self._lines(seq, number, opening)) if line.at < stop)

    def _lines(self, seq: int, number: int, opening: Position | None) -> list[PlacedRow]:
        part = self.parts(seq)[number]
        return [
            PlacedRow(at := Position(seq, number, n), row, part, at == opening)
            for n, row in enumerate(rows_of(part, self.width))
        ]

    def _title_of(self, entry: Entry) -> str:
        if not (self._findings and isinstance(entry, ResultEntry) and entry.finding):
            return ""
        finding = self._findings.state.findings.get(entry.finding)
        return finding.title if finding else ""

    def _call_of(self, seq: int) -> ToolCall | None:
        entry = self.entry(seq)
        if entry.kind != "result":
            return None
        calls = self.entry(self.step_around(seq).start).calls
        return next((call for call in calls if call.id == entry.content[0].get("tool_use_id")), None)
