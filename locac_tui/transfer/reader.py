"""Reads one session's records, and puts its entries in an order that the API accepts, keeping seqs if it can."""

import re
from array import array
from bisect import bisect_left
from collections import OrderedDict
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.events import Event
from locac_tui.core.facts import Change
from locac_tui.core.log import (
    CompactionEntry,
    Entry,
    NoteEntry,
    ReplyEntry,
    ResultEntry,
    ToolCall,
    note,
    result,
    text_block,
)
from locac_tui.core.text import one_line
from locac_tui.transfer import sirbone
from locac_tui.transfer.blocks import Remark
from locac_tui.transfer.source import Remarks, SourceLine
from locac_tui.transfer.validation import clean_event, count_in, entries_of, model_in, quoted_note, time_in

MAX_POSTPONED = 100  # entries that may stand between a call and its result

_MARKER = re.compile(r"(?<=recall seq=)[0-9]{1,9}\b")
_UNANSWERED = "The imported session has no result for this call. It may or may not have run."
MAX_INBOX = 1_000


class Origin(Struct, frozen=True):
    """Where an entry or event stood in the file."""

    remark: Remark
    time: str = ""
    seq: int | None = None
    digest: int = 0


class Assembler:
    """Collects numbered entries and events in `ready`. Each call is followed by exactly one result."""

    def __init__(self, from_sir_bone: bool) -> None:
        self.ready: list[Entry | Event] = []
        self.from_sir_bone = from_sir_bone
        self._open: OrderedDict[str, ToolCall] = OrderedDict()
        self._postponed: list[tuple[Entry | Event, Origin]] = []
        self._last = Origin(lambda _: None)  # of the reply whose calls are open
        self._time = ""
        # The file's seqs, the stored seqs and the lines' digests. Dicts would take six times the memory.
        self._given = array("q")
        self._placed = array("q")
        self._digests = array("q")
        self._is_result = bytearray()

    @property
    def length(self) -> int:
        return len(self._is_result)

    @property
    def last_given(self) -> int:
        """The highest seq that the file has used."""
        waiting = (origin.seq for _, origin in self._postponed if origin.seq is not None)
        return max([-1, *self._given[-1:], *waiting])

    def begin_after(self, are_results: list[bool]) -> None:
        """Start with stored entries, which keep their seqs."""
        self._given = array("q", range(len(are_results)))
        self._placed = self._given[:]
        self._digests = array("q", [0]) * len(are_results)
        self._is_result = bytearray(are_results)

    def repeats(self, origin: Origin) -> bool:
        """Whether an identical line was read before."""
        return self._look_up(self._digests, origin.seq) == origin.digest

    def add(self, item: Entry | Event, origin: Origin) -> None:
        if isinstance(item, ReplyEntry):
            self._close()
            self._reply(item, origin)
        elif isinstance(item, ResultEntry):
            self._result(item, origin)
        elif self._postponed or (self._open and isinstance(item, Entry)):
            self._postponed.append((item, origin))
            if len(self._postponed) > MAX_POSTPONED:
                self._close()
        else:
            self._emit(item, origin)

    def stand_in(self, following: Entry, origin: Origin) -> None:
        """Add a placeholder for a damaged entry, so that later ones keep their seqs."""
        if not self._open:
            self._emit(
                note("import", "This step was damaged in the imported file.", warning=True, lost=True), origin
            )
        elif (first := next(iter(self._open))) != next(iter(following.content), {}).get("tool_use_id"):
            self._emit(_unanswered(self._open.pop(first)), origin)
            self._resume()

    def finish(self) -> list[Entry]:
        """End the log, and return results for the calls still open, whose run may be going on."""
        if self._postponed:
            self._close()
        written = len(self.ready)
        self._close()
        closing = self.ready[written:]
        self.ready = self.ready[:written]
        return [entry for entry in closing if isinstance(entry, Entry)]

    def _reply(self, entry: Entry, origin: Origin) -> None:
        if not self.length:
            self._emit(note("import", "The imported file has no opening prompt."), replace(origin, seq=None))
        blocks = []
        for block in entry.content:
            if block["type"] == "tool_use":
                # Results that share an id answer in order; `_result` finds these by the same rule.
                while block["id"] in self._open:
                    block = {**block, "id": f"{block['id']}#{len(self._open)}"}
                self._open[block["id"]] = ToolCall(block["id"], block["name"], block["input"])
            blocks.append(block)
        self._last = origin
        self._emit(replace(entry, content=blocks), origin)

    def _result(self, entry: ResultEntry, origin: Origin) -> None:
        block = entry.content[0]
        wanted = block["tool_use_id"]
        first = next(iter(self._open), "")
        call = self._open.pop(
            first if wanted not in self._open and first.startswith(f"{wanted}#") else wanted, None
        )
        if call is None:
            origin.remark("a tool result that answers no call became a note")
            orphan = quoted_note(f"Result of an unknown call: {one_line(entry.text, 80)}", entry.text)
            self.add(replace(orphan, facts=entry.facts), origin)
            return
        outcome = entry.outcome
        if outcome is None or (outcome != "ok") != entry.failed:
            outcome = "error" if entry.failed else "ok"
        summary = one_line(entry.text.lstrip()[:200], 80) if entry.summary is None else entry.summary
        entry = replace(
            entry,
            content=[{**block, "tool_use_id": call.id}],
            facts=entry.facts or (sirbone.facts_of(call) if self.from_sir_bone and not entry.failed else ()),
            tool=entry.tool or call.name,
            call=entry.call or call.line,
            summary=summary,
            outcome=outcome,
        )
        self._emit(entry, origin)
        self._resume()

    def _close(self) -> None:
        for call in self._open.values():
            self._last.remark(f"the call `{one_line(call.line, 60)}` has no result, and was closed")
            self._emit(_unanswered(call), Origin(self._last.remark))
        self._open.clear()
        self._resume()

    def _resume(self) -> None:
        if self._postponed and not self._open:
            postponed = self._postponed
            self._postponed = []
            for item, origin in postponed:
                self._emit(item, origin)

    def _emit(self, item: Entry | Event, origin: Origin) -> None:
        self._time = origin.time or self._time
        if isinstance(item, Event):
            self.ready.append(replace(item, seq=self.length - 1, created_at=self._time))
            return
        if origin.seq is not None and (not self._given or origin.seq > self._given[-1]):
            self._given.append(origin.seq)
            self._placed.append(self.length)
            self._digests.append(origin.digest)
        if isinstance(item, CompactionEntry):
            item = self._compaction(item, origin)
        place = partial(self._look_up, self._placed)
        facts = [replace(f, undoes=place(f.undoes)) if isinstance(f, Change) else f for f in item.facts]
        self.ready.append(replace(item, facts=facts, seq=self.length, created_at=self._time, imported=True))
        self._is_result.append(item.kind == "result")

    def _compaction(self, entry: CompactionEntry, origin: Origin) -> Entry:
        start = self._look_up(self._placed, entry.keep_from)
        splits_a_step = start is not None and start < self.length and self._is_result[start]
        if start is None or splits_a_step or [block["type"] for block in entry.content] != ["text", "text"]:
            origin.remark("a compaction that does not fit the log became a note")
            return NoteEntry(
                entry.content,
                entry.facts,
                topic="import",
                headline=entry.headline,
                model=entry.model,
                usage=entry.usage,
            )
        blocks = [text_block(_MARKER.sub(self._marker, block["text"])) for block in entry.content]
        return replace(entry, content=blocks, keep_from=start)

    def _marker(self, match: re.Match[str]) -> str:
        return match[0] if (place := self._look_up(self._placed, int(match[0]))) is None else str(place)

    def _look_up(self, values: "array[int]", given: int | None) -> int | None:
        at = bisect_left(self._given, given or 0)
        return values[at] if at < len(self._given) and self._given[at] == given else None


def _unanswered(call: ToolCall) -> Entry:
    return result(call, _UNANSWERED, "no result in the file", "unknown", lost=True)


class RecordReader:
    def __init__(self, skipped: Remarks, repaired: Remarks, *, from_sir_bone: bool = False) -> None:
        self.inbox: list[Entry] = []
        self.torn = False  # the last line was damaged, as in a truncated copy
        self._skipped = skipped
        self._repaired = repaired
        self._sir_bone = sirbone.SirBone()
        self._log = Assembler(from_sir_bone)
        self._damaged = 0  # lines since the last message
        self._seq: int | None = None  # the file's seq for the last message
        self._events: set[int] = set()  # digests of the events since then

    def begin_after(self, are_results: list[bool]) -> None:
        self._log.begin_after(are_results)

    def read(self, line: SourceLine) -> list[Entry | Event]:
        """Return what this line adds to the log. An unusable line is reported and skipped."""
        self.torn = not line.record
        try:
            if not line.record:
                raise ValueError(line.problem)
            self._take(line)
        except ValueError as error:
            self._damaged += 1
            self._skipped.add(line.number, str(error))
        ready = self._log.ready
        self._log.ready = []
        return ready

    def finish(self) -> tuple[list[Entry | Event], list[Entry]]:
        """The rest of the log, and the results that would close its last calls."""
        closing = self._log.finish()
        return self._log.ready, closing

    def _take(self, line: SourceLine) -> None:
        record = line.record
        remark = partial(self._repaired.add, line.number)
        time = time_in(record.get("time") or record.get("ts"))
        origin = Origin(remark, time, count_in(record.get("seq")), line.digest)
        if line.problem:
            remark(line.problem)
        match line.type:
            case "message" if self._log.repeats(origin):
                self._skipped.add(line.number, f"it repeats step {origin.seq}")
            case "message" if self._log.from_sir_bone:
                self._add(self._sir_bone.message(record, remark), origin)
            case "message":
                self._add(entries_of(record, remark, as_note=record.get("injected") is True), origin)
            case "compaction":
                self._add(self._sir_bone.compaction(record, remark), origin)
            case "model_change":
                self._sir_bone.model = model_in(record.get("model"))
            case "run_status":
                if event := sirbone.run_end(record):
                    self._log.add(event, origin)
            case "event" if not self._overlaps(line):
                if event := clean_event(record):
                    self._log.add(event, origin)
            case "inbox":
                if (entry := entries_of(record, remark)[0]).kind not in ("prompt", "note"):
                    raise ValueError("only a prompt or a note can wait in the inbox")
                if len(self.inbox) == MAX_INBOX:
                    raise ValueError(f"the inbox takes at most {MAX_INBOX:,} steps")
                self.inbox.append(replace(entry, imported=True))
            case _ if line.is_stray_message:
                raise ValueError("it looks like a message, but its `type` is unknown")

    def _add(self, entries: list[Entry], origin: Origin) -> None:
        if entries and origin.seq is not None and (self._damaged or self._seq is not None):
            # A line that is gone altogether shows only as a jump in the seqs, and one stand-in marks the place.
            lost = range(self._log.last_given + 1, origin.seq)[: self._damaged or 1]
            for seq in lost:
                self._log.stand_in(entries[0], replace(origin, seq=seq, digest=0))
        self._damaged = 0
        self._seq = origin.seq
        self._events.clear()
        for entry in entries:
            self._log.add(entry, origin)

    def _overlaps(self, event: SourceLine) -> bool:
        """Whether the event is a duplicate, as when overlapping outputs were joined."""
        seq = event.record.get("seq")
        seen = event.digest in self._events
        self._events.add(event.digest)
        return seen or (type(seq) is int and self._seq is not None and seq < self._seq)
