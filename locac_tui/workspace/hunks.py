"""A change as the model reads it: numbered lines, in hunks that reach to the ends of their functions."""

import asyncio
import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.facts import ChangedFile, Review
from locac_tui.domain.text import listing
from locac_tui.system.decoding import (
    Decoded,
    decode,
    lone_returns,
    mark_separators,
    masked_ascii,
    split_lines,
)
from locac_tui.workspace.diffs import CONTEXT_LINES, line_edits, recoding
from locac_tui.workspace.disguises import disguises
from locac_tui.workspace.files import digest
from locac_tui.workspace.git.change import Comparison, Versions
from locac_tui.workspace.outlines.outline import Outline, outlines_of
from locac_tui.workspace.signatures import has_media_name, is_media

MAX_ROW_CHARS = 1_000  # a longer line goes on in further rows
MAX_FUNCTION_LINES = 120  # of a longer one, only the name and the nearest lines are given
NEAREST_LINES = 10
OUTLINE_SECONDS = 30
_LISTED_PATHS = 100


class Row(NamedTuple):
    text: str
    order: int | None  # among the file's changed rows; None for context
    line: int  # its number today, if it is a whole line that exists today; or else 0


class Hunk(NamedTuple):
    inside: str  # the names of the definitions that it changes
    rows: list[Row]
    notes: Sequence[str] = ()  # warnings about its added lines


class FileHunks(Struct, frozen=True):
    file: ChangedFile
    hunks: list[Hunk]  # none if no line changed
    version_today: str = ""  # as a `Read` has it; "" if these are not the lines that reading the path gives


class _Sides(NamedTuple):
    file: ChangedFile
    old: list[str]
    new: list[str]
    text: str  # today's


async def review_of(comparison: Comparison, named: str, encoding: str | None) -> Review:
    files = await asyncio.to_thread(lambda: tuple(_compare(each, encoding).file for each in comparison.files))
    passed_over = tuple(comparison.passed_over[:_LISTED_PATHS])
    return Review(
        named,
        comparison.base,
        comparison.head,
        files,
        comparison.uncommitted,
        comparison.excluded,
        passed_over,
    )


async def hunks_of(files: Sequence[Versions], encoding: str | None) -> list[FileHunks]:
    compared = await asyncio.to_thread(lambda: [_compare(each, encoding) for each in files])
    sources = [(each.file.path, each.text if each.old and each.file.edits else "") for each in compared]
    found = iter(await outlines_of([each for each in sources if each[1]], timeout_s=OUTLINE_SECONDS))
    outlines = [next(found) if text else Outline() for _, text in sources]
    return await asyncio.to_thread(lambda: list(map(_file_hunks, files, compared, outlines)))


def _compare(versions: Versions, encoding: str | None) -> _Sides:
    path, old, new = versions.path, versions.old or b"", versions.new or b""
    version = hashlib.sha256(hashlib.sha256(old).digest() + new).hexdigest()[:16]
    file = ChangedFile(
        path, versions.change.kind, version, old_path=versions.old_path, obstacle=versions.obstacle
    )
    was, now = decode(old, versions.old_path or path, encoding), decode(new, path, encoding)
    remarks = [versions.remark]
    if now is None:
        file = replace(file, obstacle=_binary_obstacle(versions, was_text=bool(old and was)))
        return _Sides(
            replace(file, remark="; ".join(filter(None, [*remarks, "binary"])) * (not file.obstacle)),
            [],
            [],
            "",
        )
    before, after = _lines(was) if was else [], _lines(now)
    edits = tuple(
        (start + 1, end - start, new_start + 1, new_end - new_start)
        for start, end, new_start, new_end in line_edits(_encoded(before), _encoded(after))
    )
    if was is None:
        remarks.append("it was binary")
    elif recoded := recoding(old, new, was, now):
        remarks.append(f"its encoding changed {recoded}")
    elif old != new and not edits:
        remarks.append("only its line ends changed")
    changed = (
        line
        for at, count, to, added in edits
        for line in (*before[at - 1 : at - 1 + count], *after[to - 1 : to - 1 + added])
    )
    rows = sum(len(_parts(line)) for line in changed)
    file = replace(file, edits=edits, rows=max(rows, 1), remark="; ".join(filter(None, remarks)))
    return _Sides(file, before, after, now.text)


def _binary_obstacle(versions: Versions, was_text: bool) -> str:
    """A picture or a font has no code to review. Any other binary content leaves a review incomplete."""
    is_named_so = has_media_name(versions.path)
    if is_named_so and versions.is_executable:
        return "it is binary and executable"
    endings = {posixpath.splitext(each)[1] for each in (versions.path, versions.old_path or versions.path)}
    if versions.old == versions.new and len(endings) == 1:
        return ""
    if was_text or not is_named_so:
        return "it is binary"
    return "" if is_media(versions.new or b"") else "it is binary, and not what its name says"


def _lines(decoded: Decoded) -> list[str]:
    """LF and CRLF are alike. A lone CR is not: to a shell it ends no comment, so it could disable the next line."""
    lone = lone_returns(decoded.text)
    lines = [
        f"{line}\r" if number in lone else line for number, line in enumerate(split_lines(decoded.text), 1)
    ]
    return [
        f"{line} <to a program that ignores the UTF-16 mark: {masked}>"
        if (masked := masked_ascii(line, decoded.encoding))
        else line
        for line in lines
    ]


def _encoded(lines: list[str]) -> list[bytes]:
    return [line.encode(errors="surrogatepass") for line in lines]


def _parts(line: str) -> list[str]:
    text = mark_separators(line).replace("\r", "<lone CR>")
    return [text[at : at + MAX_ROW_CHARS] for at in range(0, len(text) or 1, MAX_ROW_CHARS)]


def _file_hunks(versions: Versions, sides: _Sides, outline: Outline) -> FileHunks:
    hunks, index = [], 0

    def rows(mark: str, lines: list[str], first: int, stop: int) -> Iterator[Row]:
        nonlocal index
        for number in range(first, stop):
            parts = _parts(lines[number - 1])
            today = number if len(parts) == 1 and mark != "-" else 0
            if mark == " ":
                yield Row(
                    f" {number:>4}\t{parts[0]}{' [… this unchanged line goes on]' * (not today)}", None, today
                )
                continue
            for at, part in enumerate(parts):
                yield Row(f"{mark}{'…' if at else number:>4}\t{part}", index, today)
                index += 1

    for first, stop, names, edits in _windows(sides, outline):
        shown: list[Row] = []
        for old, removed, new, added in edits:
            shown += rows(" ", sides.new, first, new)
            shown += rows("-", sides.old, old, old + removed)
            shown += rows("+", sides.new, new, first := new + added)
        shown += rows(" ", sides.new, first, stop)
        numbers = [number for _, _, new, added in edits for number in range(new, new + added)]
        hunks.append(Hunk(listing(list(names), 3), shown, disguises(versions.path, sides.new, numbers)))
    today = "" if versions.is_link else digest("\n".join(split_lines(sides.text)))
    return FileHunks(sides.file, hunks, today)


class _Window(NamedTuple):
    first: int
    stop: int
    names: dict[str, None]
    edits: list[tuple[int, int, int, int]]


def _windows(sides: _Sides, outline: Outline) -> list[_Window]:
    """The stretches of today's lines to show, each with its edits. Those that touch are joined."""
    holders = _innermost(outline, len(sides.new))
    windows: list[_Window] = []
    for edit in sides.file.edits:
        new, added = edit[2:]
        first, stop, names = new - CONTEXT_LINES, new + added + CONTEXT_LINES, dict[str, None]()
        for line in (new, new + added - 1) if added else (new - 1, new):
            if holder := holders[line]:
                name, start, end = holder
                names[name] = None
                if end - start >= MAX_FUNCTION_LINES:
                    start, end = max(start, line - NEAREST_LINES), min(end, line + NEAREST_LINES)
                first, stop = min(first, start), max(stop, end + 1)
        window = _Window(max(first, 1), min(stop, len(sides.new) + 1), names, [edit])
        while windows and window.first <= windows[-1].stop:
            last = windows.pop()
            last.names.update(window.names)
            last.edits.extend(window.edits)
            window = last._replace(first=min(last.first, window.first), stop=max(last.stop, window.stop))
        windows.append(window)
    return windows


def _innermost(outline: Outline, length: int) -> list[tuple[str, int, int] | None]:
    """For each line, the definition that holds it. `Outline.enclosing` for each edit would take quadratic time."""
    holders: list[tuple[str, int, int] | None] = [None] * (length + 2)
    for each in outline.definitions:
        last = min(each.last, length)
        holders[each.first : last + 1] = [(each.name, each.first, last)] * (last + 1 - each.first)
    return holders
