"""The records of one session, in either format, as entries and events."""

from dataclasses import replace
from functools import partial

from locac_tui.domain.log import Entry, Event
from locac_tui.interchange import sirbone
from locac_tui.interchange.assembling import Assembler, Origin
from locac_tui.interchange.cleaning import clean_event, count_in, time_in
from locac_tui.interchange.messages import entries_of
from locac_tui.interchange.source import Remarks, SourceLine

MAX_INBOX = 1_000


class Reader:
    def __init__(self, skipped: Remarks, repaired: Remarks, *, from_sir_bone: bool = False) -> None:
        self.inbox: list[Entry] = []
        self.torn = False  # whether the last line was no record, as in a copy that was cut off
        self._skipped, self._repaired = skipped, repaired
        self._sir_bone = sirbone.SirBone()
        self._from_sir_bone = from_sir_bone
        self._log = Assembler(sirbone.facts_of if from_sir_bone else None)
        self._damaged = 0  # lines since the last message
        self._seq: int | None = None  # that the file gave the last message
        self._events: set[int] = set()  # the digests of those since

    def read(self, line: SourceLine) -> list[Entry | Event]:
        """What this line adds to the log. A line that cannot be used is named, and skipped."""
        self.torn = not line.record
        try:
            if not line.record:
                raise ValueError(line.problem)
            self._take(line)
        except ValueError as error:
            self._damaged += 1
            self._skipped.add(line.number, str(error))
        ready, self._log.ready = self._log.ready, []
        return ready

    def finish(self) -> tuple[list[Entry | Event], list[Entry]]:
        """The rest of the log, and the results that would close its last calls."""
        closing = self._log.finish()
        return self._log.ready, closing

    def _take(self, line: SourceLine) -> None:
        record, remark = line.record, partial(self._repaired.add, line.number)
        time = time_in(record.get("time") or record.get("ts"))
        origin = Origin(remark, time, count_in(record.get("seq")), line.digest)
        if line.problem:
            remark(line.problem)
        match line.type:
            case "message" if self._log.repeats(origin):
                self._skipped.add(line.number, f"it repeats step {origin.seq}")
            case "message" if self._from_sir_bone:
                self._add(self._sir_bone.message(record, remark), origin)
            case "message":
                self._add(entries_of(record, remark, as_note=record.get("injected") is True), origin)
            case "compaction":
                self._add(self._sir_bone.compaction(record, remark), origin)
            case "model_change":
                self._sir_bone.change_model(record)
            case "run_status":
                self._add_event(sirbone.run_end(record), origin)
            case "event" if not self._overlaps(line):
                self._add_event(clean_event(record), origin)
            case "inbox":
                self._enqueue(entries_of(record, remark)[0])
            case _ if line.is_stray_message:
                raise ValueError("it looks like a message, but its `type` is unknown")

    def _add(self, entries: list[Entry], origin: Origin) -> None:
        if self._damaged and entries and origin.seq is not None:
            lost = range(self._log.last_given + 1, origin.seq)[: self._damaged]
            for seq in lost:
                self._log.stand_in(entries[0], replace(origin, seq=seq, digest=0))
        self._damaged, self._seq = 0, origin.seq
        self._events.clear()
        for entry in entries:
            self._log.add(entry, origin)

    def _add_event(self, event: Event | None, origin: Origin) -> None:
        if event:
            self._log.add(event, origin)

    def _overlaps(self, event: SourceLine) -> bool:
        """Whether the event came before, as it does where overlapping outputs were joined into one file."""
        seq, seen = event.record.get("seq"), event.digest in self._events
        self._events.add(event.digest)
        return seen or (type(seq) is int and self._seq is not None and seq < self._seq)

    def _enqueue(self, entry: Entry) -> None:
        if entry.kind not in ("prompt", "note"):
            raise ValueError("only a prompt or a note can wait in the inbox")
        if len(self.inbox) == MAX_INBOX:
            raise ValueError(f"the inbox takes at most {MAX_INBOX:,} entries")
        self.inbox.append(replace(entry, meta={**entry.meta, "imported": True}))
