"""What is happening after the last entry: the reply being streamed and the calls being run."""

from msgspec import Struct
from rich.cells import cell_len

from locac_tui.core.log import Entry, NoteEntry, ToolCall
from locac_tui.core.model import Channel
from locac_tui.core.text import flatten
from locac_tui.ui.render.blocks import MarkdownSplitter
from locac_tui.ui.render.rows import Row, row_end
from locac_tui.ui.render.safe import clean
from locac_tui.ui.transcript.entries import THINKING, THINKING_STYLE, call_runs, thinking_head
from locac_tui.ui.transcript.parts import GAP, MAX_HEAD_CHARS, Part, head, markdown_parts, output_line

OUTPUT_LINES = 5
OUTPUT_CHARS = 8_000
_THINKING_CHARS = 4_000
_OPEN_CALL = ("▹ ", "$text-accent")


class Draft:
    """A reply being streamed. Its parts match the stored reply's, so nothing moves when that arrives."""

    def __init__(self) -> None:
        self._channel: Channel | None = None
        self._first_thoughts = self._last_thoughts = ""  # only one line of thinking is shown
        self._calls: list[Part] = []
        self._has_text = False
        self._unread: list[str] = []
        self._splitter = MarkdownSplitter()
        self._settled: list[Part] = []

    def add(self, channel: Channel, text: str) -> None:
        if channel == "tool":
            self._calls.append(head(_OPEN_CALL, call_runs(f"{text} …"), role="aside"))
        elif channel == "thinking":
            if len(self._first_thoughts) < _THINKING_CHARS:
                self._first_thoughts = (self._first_thoughts + text).lstrip()
            self._last_thoughts = (self._last_thoughts + text)[-_THINKING_CHARS:]
        else:
            resumed = self._channel != "text" and self._has_text
            self._unread.append(f"\n\n{text}" if resumed else text)
            self._has_text = True
        self._channel = channel

    def parts(self) -> list[Part]:
        blocks = self._splitter.feed("".join(self._unread))
        self._unread = []
        self._settled += markdown_parts(blocks, follows=bool(self._settled))
        parts = [*self._settled, *markdown_parts(self._splitter.unsettled(), follows=bool(self._settled))]
        if self._first_thoughts and self._channel == "thinking":
            parts.insert(
                0, Part(_latest_words, self._last_thoughts.strip()[-MAX_HEAD_CHARS:], first=THINKING)
            )
        elif self._first_thoughts:
            parts.insert(0, thinking_head(self._first_thoughts.rstrip()))
        return [GAP, *parts, *self._calls] if parts else list(self._calls)


class _OpenCall(Struct):
    head: Part
    output: str = ""

    @classmethod
    def of(cls, call: ToolCall, *, running: bool) -> "_OpenCall":
        state = ("running…", "$text-accent") if running else ("waiting", "dim")
        return cls(head(_OPEN_CALL, call_runs(call.line), [state], "aside"))


class LiveTail:
    def __init__(self) -> None:
        self.draft = Draft()
        self._calls: dict[str, _OpenCall] = {}

    @property
    def open_calls(self) -> int:
        return len(self._calls)

    def stored(self, entry: Entry) -> None:
        if entry.kind == "reply":
            self.draft = Draft()
            self._calls = {call.id: _OpenCall.of(call, running=False) for call in entry.calls}
        elif entry.kind == "result":
            for block in entry.content:
                self._calls.pop(block.get("tool_use_id", ""), None)
        elif isinstance(entry, NoteEntry) and entry.topic == "command":
            self._calls.clear()

    def start(self, call: ToolCall) -> None:
        self._calls[call.id] = _OpenCall.of(call, running=True)

    def add_output(self, call_id: str, text: str) -> None:
        if call := self._calls.get(call_id):
            call.output = (call.output + text)[-OUTPUT_CHARS:]

    def parts(self) -> list[Part]:
        parts = self.draft.parts()
        for call in self._calls.values():
            parts.append(call.head)
            for line in call.output.rstrip().split("\n")[-OUTPUT_LINES:] if call.output.strip() else ():
                parts.append(output_line(line, "aside"))
        return parts


def _latest_words(thinking: str, width: int) -> list[Row]:
    words = clean(flatten(thinking))
    if cell_len(words) > width:
        words = "…" + words[-row_end(words[::-1], 0, width - 1) :]
    return [Row(((words, THINKING_STYLE),))]
