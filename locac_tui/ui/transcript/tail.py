"""What is happening after the last entry: the reply being streamed and the calls being run."""

from msgspec import Struct
from rich.cells import cell_len

from locac_tui.domain.log import Entry, ToolCall
from locac_tui.domain.model import Channel
from locac_tui.domain.text import flatten
from locac_tui.ui.render.blocks import TextBlock, split_markdown
from locac_tui.ui.render.rows import Row, row_end
from locac_tui.ui.render.safe import clean
from locac_tui.ui.transcript.entries import THINKING, THINKING_STYLE, call_runs, thinking_head
from locac_tui.ui.transcript.parts import GAP, MAX_HEAD_CHARS, RAIL, Part, head, markdown_parts

OUTPUT_LINES = 5
OUTPUT_CHARS = 8_000
_OPEN_CALL = ("▹ ", "$text-accent")


class Draft:
    """A reply being streamed. Its parts match the stored reply's, so nothing moves when that arrives."""

    def __init__(self) -> None:
        self._channel: Channel | None = None
        self._thinking: list[str] = []
        self._calls: list[str] = []
        self._text = ""
        self._unread: list[str] = []
        self._blocks: list[TextBlock] = []

    def add(self, channel: Channel, text: str) -> None:
        if channel == "tool":
            self._calls.append(text)
        elif channel == "thinking":
            self._thinking.append(text)
        else:
            resumed = self._channel != "text" and (self._text or self._unread)
            self._unread.append(f"\n\n{text}" if resumed else text)
        self._channel = channel

    def parts(self) -> list[Part]:
        self._read()
        parts = list(markdown_parts(self._blocks))
        self._thinking = ["".join(self._thinking)]
        if thinking := self._thinking[0].strip():
            latest = Part(_latest_words, thinking[-MAX_HEAD_CHARS:], first=THINKING)
            parts.insert(0, latest if self._channel == "thinking" else thinking_head(thinking))
        calls = [head(_OPEN_CALL, call_runs(f"{name} …"), role="aside") for name in self._calls]
        return [GAP, *parts, *calls] if parts else calls

    def _read(self) -> None:
        if not self._unread:
            return
        self._text += "".join(self._unread)
        self._unread.clear()
        # The last block may have begun on half a line, and then its start can still move.
        starts = [n for n, block in enumerate(self._blocks) if not block.continued]
        settled = starts[-2] if len(starts) > 1 else 0
        self._blocks[settled:] = split_markdown(self._text, self._blocks[settled].start if settled else 0)


class _OpenCall(Struct):
    line: str
    running: bool
    output: str = ""


class LiveTail:
    def __init__(self) -> None:
        self.draft = Draft()
        self._calls: dict[str, _OpenCall] = {}

    def stored(self, entry: Entry) -> None:
        if entry.kind == "reply":
            self.draft = Draft()
            self._calls = {call.id: _OpenCall(call.line, running=False) for call in entry.calls}
        elif entry.kind == "result":
            for block in entry.content:
                self._calls.pop(block.get("tool_use_id", ""), None)

    def start(self, call: ToolCall) -> None:
        self._calls[call.id] = _OpenCall(call.line, running=True)

    def add_output(self, call_id: str, text: str) -> None:
        if call := self._calls.get(call_id):
            call.output = (call.output + text)[-OUTPUT_CHARS:]

    def parts(self) -> list[Part]:
        parts = self.draft.parts()
        for call in self._calls.values():
            state = ("running…", "$text-accent") if call.running else ("waiting", "dim")
            parts.append(head(_OPEN_CALL, call_runs(call.line), [state], "aside"))
            for line in call.output.rstrip().split("\n")[-OUTPUT_LINES:] if call.output.strip() else ():
                # A progress bar redraws itself after each carriage return.
                latest = clean(line.rstrip("\r").rpartition("\r")[2][:MAX_HEAD_CHARS])
                parts.append(head(RAIL, [(latest, "dim")], role="aside")._replace(rest=RAIL))
        return parts


def _latest_words(thinking: str, width: int) -> list[Row]:
    words = clean(flatten(thinking))
    if cell_len(words) > width:
        words = "…" + words[-row_end(words[::-1], 0, width - 1) :]
    return [Row(((words, THINKING_STYLE),))]
