"""Cuts text into pieces that are drawn independently, so only what is on the screen costs anything."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

PIECE_LINES = 80  # past either of these a piece ends at the next good place,
PIECE_CHARS = 4_000
MAX_PIECE_LINES = 200  # and past either of these it ends anyway
MAX_PIECE_CHARS = 12_000
MAX_LINE_CHARS = 4_000

_FENCE = re.compile(r"( {0,3})(`{3,}(?=[^`]*$)|~{3,})(.*)")
_LIST_ITEM = re.compile(r" {0,3}(?:[-+*]|\d{1,9}[.)])\s")


class TextBlock(NamedTuple):
    kind: Literal["markdown", "code", "literal"]
    text: str
    start: int  # where it begins in the source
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
                held, size = [], 0
            yield from (line[at : at + MAX_LINE_CHARS] for at in range(0, len(line), MAX_LINE_CHARS))
            continue
        held.append(line)
        size += len(line)
        # A lexer starts afresh in each piece, so avoid cutting inside a docstring.
        quotes += line.count('"""')
        due = (len(held) >= PIECE_LINES or size >= PIECE_CHARS) and quotes % 2 == 0 and _is_blank(line)
        if due or len(held) >= MAX_PIECE_LINES or size >= MAX_PIECE_CHARS:
            yield "\n".join(held)
            held, size = [], 0
    if held:
        yield "\n".join(held)


def split_markdown(source: str, start: int = 0) -> list[TextBlock]:
    """The top-level blocks from `start`, which is 0 or the start of a block that is not `continued`."""
    lines = source[start:].split("\n")
    blocks: list[TextBlock] = []
    index = 0
    while index < len(lines):
        if not lines[index].strip(" \t\r"):
            stop = index + 1
        elif fence := _opening_fence(lines[index]):
            stop, code = _fenced(lines, index + 1, len(fence[1]), fence[2])
            info = fence[3].strip(" \t\r")
            blocks += [TextBlock("code", piece, start, n > 0, info) for n, piece in enumerate(pieces(code))]
        else:
            stop = _end_of_prose(lines, index)
            blocks += _prose_blocks(lines[index:stop], start)
        start += sum(map(len, lines[index:stop])) + stop - index
        index = stop
    return blocks


def _is_blank(line: str) -> bool:
    return not line.lstrip("0123456789 \t")  # a file's listing numbers its blank lines too


def _opening_fence(line: str) -> re.Match[str] | None:
    return _FENCE.match(line) if len(line) <= MAX_LINE_CHARS else None


def _fenced(lines: list[str], first: int, margin: int, marks: str) -> tuple[int, str]:
    """The index after the closing fence, and the code."""
    stop = first
    while stop < len(lines):
        line = lines[stop]
        if marks in line[: len(marks) + margin + 3] and not line.strip(" \t\r").strip(marks[0]):
            break
        stop += 1
    code = "\n".join(line[:margin].lstrip(" ") + line[margin:] for line in lines[first:stop])
    return min(stop + 1, len(lines)), code.removesuffix("\r" if stop < len(lines) else "\n")


def _end_of_prose(lines: list[str], first: int) -> int:
    in_list = bool(_LIST_ITEM.match(lines[first]))
    after_blank = False
    for index in range(first + 1, len(lines)):
        line = lines[index]
        if not line.strip(" \t\r"):
            after_blank = True
            continue
        at_margin = line[0] not in " \t"
        if (after_blank and at_margin) or ((at_margin or not in_list) and _opening_fence(line)):
            return index
        in_list = in_list or bool(_LIST_ITEM.match(line))
        after_blank = False
    return len(lines)


def _prose_blocks(lines: list[str], start: int) -> Iterator[TextBlock]:
    """Split long prose between list items or lines. If that fails, show it as plain text."""
    groups: list[list[str]] = [[]]
    size = 0
    for line in lines:
        if (len(groups[-1]) >= PIECE_LINES or size >= PIECE_CHARS) and line[:1] not in " \t\r|":
            groups.append([])
            size = 0
        groups[-1].append(line)
        size += len(line)
    for number, group in enumerate(groups):
        text = "\n".join(group).rstrip(" \t\r\n")
        if len(text) <= MAX_PIECE_CHARS and len(group) <= MAX_PIECE_LINES:
            yield TextBlock("markdown", text, start, number > 0)
        else:
            yield from (
                TextBlock("literal", piece, start, number + n > 0) for n, piece in enumerate(pieces(text))
            )
