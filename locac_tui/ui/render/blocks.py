"""Cuts text into pieces that are drawn independently, so only what is on the screen costs anything."""

import re
from collections.abc import Iterator
from copy import copy
from typing import Literal, NamedTuple

PIECE_LINES = 80  # past either of these a piece ends at the next good place,
PIECE_CHARS = 4_000
MAX_PIECE_LINES = 200  # and past either of these it ends anyway
MAX_PIECE_CHARS = 12_000
MAX_LINE_CHARS = 4_000

_FENCE = re.compile(r"( {0,3})(`{3,}(?=[^`]*$)|~{3,})(.*)")
_LIST_ITEM = re.compile(r" {0,3}(?:[-+*]|\d{1,9}[.)])\s")


Kind = Literal["markdown", "code", "literal"]


class TextBlock(NamedTuple):
    kind: Kind
    text: str
    continued: bool = False  # it is a later piece of the block before it
    info: str = ""  # what followed a fence's opening marks


def pieces(text: str) -> Iterator[str]:
    """Split text into bounded runs of whole lines. Only a huge line is cut."""
    held: list[str] = []
    size = quotes = 0
    for line in text.replace("\r\n", "\n").split("\n"):
        if len(line) > MAX_LINE_CHARS:
            if held:
                yield "\n".join(held)
                held = []
                size = 0
            yield from (line[at : at + MAX_LINE_CHARS] for at in range(0, len(line), MAX_LINE_CHARS))
            continue
        held.append(line)
        size += len(line)
        quotes += line.count('"""')
        if _ends_piece(held, size, quotes):
            yield "\n".join(held)
            held = []
            size = 0
    if held:
        yield "\n".join(held)


def split_markdown(source: str) -> list[TextBlock]:
    splitter = MarkdownSplitter()
    return [*splitter.feed(source), *splitter.finish()]


class MarkdownSplitter:
    """Cuts Markdown into top-level blocks, and long blocks into pieces, as it arrives.

    It holds one piece and one line at most, so more text costs the same however much came before.
    """

    def __init__(self) -> None:
        self._settled: list[TextBlock] = []
        self._held: list[str] = []
        self._line = ""  # its end has not come yet
        self._line_was_cut = False
        self._begin(None)

    def feed(self, text: str) -> list[TextBlock]:
        """Return the blocks that `text` has settled, which nothing later can change."""
        *lines, self._line = (self._line + text).split("\n")
        for line in lines:
            self._take(line.removesuffix("\r"))
        if len(self._line) > MAX_PIECE_CHARS + 1:
            whole = (len(self._line) - 2) // MAX_LINE_CHARS * MAX_LINE_CHARS  # it may end in half a CRLF
            self._cut(self._line[:whole])
            self._line = self._line[whole:]
            self._line_was_cut = True
        settled = self._settled
        self._settled = []
        return settled

    def unsettled(self) -> list[TextBlock]:
        """The last blocks, as they would be if the text ended here."""
        return copy(self).finish()

    def finish(self) -> list[TextBlock]:
        # The lists are replaced, since a copy shares them with the splitter that goes on.
        self._settled = []
        self._held = list(self._held)
        if self._line:
            self._take(self._line.removesuffix("\r"))
        self._end_block()
        return self._settled

    def _begin(self, kind: Kind | None, fence: re.Match[str] | None = None) -> None:
        self._kind = kind
        self._fence = fence
        self._held = []
        self._size = self._quotes = 0
        self._continued = self._in_list = self._after_blank = False

    def _take(self, line: str) -> None:
        if self._line_was_cut or len(line) > MAX_PIECE_CHARS:
            self._cut(line)
            self._line_was_cut = False
        elif self._fence:
            self._take_code(line, len(self._fence[1]), self._fence[2])
        elif line.strip(" \t\r"):
            self._take_prose(line)
        elif self._kind:
            self._after_blank = True
            if len(self._held) <= MAX_PIECE_LINES:
                self._hold("")

    def _take_code(self, line: str, margin: int, marks: str) -> None:
        if marks in line[: len(marks) + margin + 3] and not line.strip(" \t\r").strip(marks[0]):
            self._end_block()
            return
        self._hold(line[:margin].lstrip(" ") + line[margin:])
        self._quotes += line.count('"""')
        if _ends_piece(self._held, self._size, self._quotes):
            self._end_piece()

    def _take_prose(self, line: str) -> None:
        """Long prose is split between list items or lines. If that fails, it is shown as plain text."""
        self._find_block(line, _FENCE.match(line) if len(line) <= MAX_LINE_CHARS else None)
        if self._fence:
            return
        if (len(self._held) >= PIECE_LINES or self._size >= PIECE_CHARS) and line[0] not in " \t\r|":
            self._end_piece()
            self._kind = "markdown"
        self._hold(line)
        if len(self._held) > MAX_PIECE_LINES or self._size > MAX_PIECE_CHARS:
            self._kind = "literal"
            self._end_piece()

    def _find_block(self, line: str, fence: re.Match[str] | None) -> None:
        """Begin a new block at this line, unless it belongs to the prose before it."""
        at_margin = line[0] not in " \t"
        if (
            not self._kind
            or (self._after_blank and at_margin)
            or (fence and (at_margin or not self._in_list))
        ):
            self._end_block()
            self._begin("code" if fence else "markdown", fence)
        self._in_list = self._in_list or bool(_LIST_ITEM.match(line))
        self._after_blank = False

    def _cut(self, line: str) -> None:
        """Give a huge line, or the next stretch of one, pieces of its own."""
        if not (self._fence or self._line_was_cut):
            self._find_block(line[:MAX_LINE_CHARS], None)
        self._end_piece()
        for at in range(0, len(line), MAX_LINE_CHARS):
            self._add("code" if self._fence else "literal", line[at : at + MAX_LINE_CHARS])

    def _hold(self, line: str) -> None:
        self._held.append(line)
        self._size += len(line)

    def _end_piece(self) -> None:
        text = "\n".join(self._held)
        if self._kind == "code":
            for piece in pieces(text) if self._held else ():
                self._add("code", piece)
        elif self._kind and (text := text.rstrip(" \t\r\n")):
            for piece in pieces(text) if self._kind == "literal" else [text]:
                self._add(self._kind, piece)
        self._held = []
        self._size = 0

    def _end_block(self) -> None:
        self._end_piece()
        if self._fence and not self._continued:
            self._add("code", "")
        self._begin(None)

    def _add(self, kind: Kind, text: str) -> None:
        info = self._fence[3].strip(" \t\r") if self._fence else ""
        self._settled.append(TextBlock(kind, text, self._continued, info))
        self._continued = True


def _ends_piece(held: list[str], size: int, quotes: int) -> bool:
    # A lexer starts afresh in each piece, so avoid cutting inside a docstring.
    due = (len(held) >= PIECE_LINES or size >= PIECE_CHARS) and quotes % 2 == 0 and _is_blank(held[-1])
    return due or len(held) >= MAX_PIECE_LINES or size >= MAX_PIECE_CHARS


def _is_blank(line: str) -> bool:
    return not line.lstrip("0123456789 \t")  # a file's listing numbers its blank lines too
