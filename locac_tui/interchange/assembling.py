"""Puts a file's entries in an order that the API accepts, keeping their seqs where it can."""

import re
from array import array
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

from locac_tui.domain.facts import Change, Fact
from locac_tui.domain.frozen import frozen
from locac_tui.domain.log import Entry, Event, ToolCall, note, result, text_block
from locac_tui.domain.text import one_line
from locac_tui.interchange.blocks import Remark
from locac_tui.interchange.messages import quoted_note

MAX_POSTPONED = 100  # entries that may stand between a call and its result

_MARKER = re.compile(r"(?<=recall seq=)[0-9]{1,9}\b")
_UNANSWERED = "The imported session has no result for this call. It may or may not have run."


@frozen
class Origin:
    """Where an entry or event stood in the file."""

    remark: Remark
    time: str = ""
    seq: int | None = None
    digest: int = 0


class Assembler:
    """Collects numbered entries and events in `ready`. Each call is followed by exactly one result."""

    def __init__(self, facts_of: Callable[[ToolCall], Sequence[Fact]] | None = None) -> None:
        self.ready: list[Entry | Event] = []
        self._facts_of = facts_of
        self._open: OrderedDict[str, ToolCall] = OrderedDict()
        self._postponed: list[tuple[Entry | Event, Origin]] = []
        self._last = Origin(lambda _: None)  # of the reply whose calls are open
        self._time = ""
        # Packed, so that they cost 25 bytes an entry: the file's seqs, what became of them, their lines.
        self._given, self._placed, self._digests = array("q"), array("q"), array("q")
        self._is_result = bytearray()

    @property
    def length(self) -> int:
        return len(self._is_result)

    @property
    def last_given(self) -> int:
        """The highest seq that the file has used."""
        waiting = (origin.seq for _, origin in self._postponed if origin.seq is not None)
        return max([self._given[-1] if self._given else -1, *waiting])

    def repeats(self, origin: Origin) -> bool:
        """Whether this very line, seq and all, came before."""
        return (at := self._index(origin.seq)) is not None and self._digests[at] == origin.digest

    def add(self, item: Entry | Event, origin: Origin) -> None:
        if isinstance(item, Entry) and item.kind == "reply":
            self._close()
            self._reply(item, origin)
        elif isinstance(item, Entry) and item.kind == "result":
            self._result(item, origin)
        elif self._postponed or (self._open and isinstance(item, Entry)):
            self._postponed.append((item, origin))
            if len(self._postponed) > MAX_POSTPONED:
                self._close()
        else:
            self._emit(item, origin)

    def stand_in(self, following: Entry, origin: Origin) -> None:
        """Take the place of an entry on a damaged line, so that later ones keep their seqs."""
        if not self._open:
            self._emit(
                note("import", "This step was damaged in the imported file.", warning=True, lost=True), origin
            )
        elif (first := next(iter(self._open))) != next(iter(following.content), {}).get("tool_use_id"):
            self._emit(_unanswered(self._open.pop(first)), origin)
            self._resume()

    def finish(self) -> list[Entry]:
        """Ends the log. Returns results for the calls that are open at its very end: a run may be going on."""
        if self._postponed:
            self._close()
        written = len(self.ready)
        self._close()
        closing, self.ready = self.ready[written:], self.ready[:written]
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
        self._emit(Entry("reply", blocks, entry.meta, entry.facts), origin)

    def _result(self, entry: Entry, origin: Origin) -> None:
        block = entry.content[0]
        wanted, first = block["tool_use_id"], next(iter(self._open), "")
        call = self._open.pop(
            first if wanted not in self._open and first.startswith(f"{wanted}#") else wanted, None
        )
        if call is None:
            origin.remark("a tool result that answers no call became a note")
            orphan = quoted_note(f"Result of an unknown call: {one_line(entry.text, 80)}", entry.text)
            self.add(replace(orphan, facts=entry.facts), origin)
            return
        meta = {"tool": call.name, **entry.meta}
        if "call" not in meta or "summary" not in meta:
            meta = {"call": call.line, "summary": one_line(entry.text.lstrip()[:200], 80), **meta}
        if (meta.get("outcome", "ok") != "ok") != entry.failed or "outcome" not in meta:
            meta["outcome"] = "error" if entry.failed else "ok"
        facts = entry.facts or (self._facts_of(call) if self._facts_of and not entry.failed else ())
        self._emit(Entry("result", [{**block, "tool_use_id": call.id}], meta, facts), origin)
        self._resume()

    def _close(self) -> None:
        for call in self._open.values():
            self._last.remark(f"the call `{one_line(call.line, 60)}` has no result, and was closed")
            self._emit(_unanswered(call), Origin(self._last.remark))
        self._open.clear()
        self._resume()

    def _resume(self) -> None:
        if self._postponed and not self._open:
            postponed, self._postponed = self._postponed, []
            for item, origin in postponed:
                self._emit(item, origin)

    def _emit(self, item: Entry | Event, origin: Origin) -> None:
        self._time = origin.time or self._time
        if isinstance(item, Event):
            self.ready.append(Event(item.kind, item.data, self.length - 1, self._time))
            return
        if origin.seq is not None and (not self._given or origin.seq > self._given[-1]):
            self._given.append(origin.seq)
            self._placed.append(self.length)
            self._digests.append(origin.digest)
        if item.kind == "compaction":
            item = self._compaction(item, origin)
        facts = [self._renumbered(fact) for fact in item.facts]
        meta = {**item.meta, "imported": True}
        self.ready.append(Entry(item.kind, item.content, meta, facts, self.length, self._time))
        self._is_result.append(item.kind == "result")

    def _compaction(self, entry: Entry, origin: Origin) -> Entry:
        start = self._place(entry.meta.get("keep_from"))
        balanced = start is not None and (start == self.length or not self._is_result[start])
        if not balanced or [block["type"] for block in entry.content] != ["text", "text"]:
            origin.remark("a compaction that does not fit the log became a note")
            meta = {key: value for key, value in entry.meta.items() if key != "keep_from"}
            return replace(entry, kind="note", meta={"topic": "import", **meta})
        blocks = [text_block(_MARKER.sub(self._marker, block["text"])) for block in entry.content]
        return replace(entry, content=blocks, meta={**entry.meta, "keep_from": start})

    def _marker(self, match: re.Match[str]) -> str:
        return match[0] if (place := self._place(int(match[0]))) is None else str(place)

    def _renumbered(self, fact: Fact) -> Fact:
        return replace(fact, undoes=self._place(fact.undoes)) if isinstance(fact, Change) else fact

    def _place(self, given: int | None) -> int | None:
        """The seq here of the entry that the file calls `given`."""
        return None if (at := self._index(given)) is None else self._placed[at]

    def _index(self, given: int | None) -> int | None:
        if given is None:
            return None
        at = bisect_left(self._given, given)
        return at if at < len(self._given) and self._given[at] == given else None


def _unanswered(call: ToolCall) -> Entry:
    return result(call, _UNANSWERED, "no result in the file", "unknown", lost=True)
