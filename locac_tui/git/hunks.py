"""A change as the model reads it: numbered lines, in hunks that reach to the ends of their functions."""

import asyncio
import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.facts import ChangedFile, Review
from locac_tui.core.text import listing
from locac_tui.git.change import Comparison, Versions
from locac_tui.system.decoding import lone_returns, mark_separators, split_lines
from locac_tui.system.hidden_code import UNMARKED, has_nuls_between_letters, masked_ascii
from locac_tui.target.diffs import CONTEXT_LINES, line_edits, recoding
from locac_tui.target.disguises import disguises, places
from locac_tui.target.encoded import MARKER
from locac_tui.target.files import digest
from locac_tui.target.media import has_media_name, is_only_media
from locac_tui.target.outlines.outline import Outline, outlines_of
from locac_tui.target.reviewable import Reviewable, reviewable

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
    omitted: frozenset[int] = frozenset()  # Today's lines that no model is shown.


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
        withheld=tuple(comparison.withheld),
        base_in_doubt=comparison.base_in_doubt,
    )


async def hunks_of(files: Sequence[Versions], encoding: str | None) -> list[FileHunks]:
    compared = await asyncio.to_thread(lambda: [_compare(each, encoding) for each in files])
    sources = [(each.file.path, each.text if each.old and each.file.edits else "") for each in compared]
    found = iter(await outlines_of([each for each in sources if each[1]], timeout_s=OUTLINE_SECONDS))
    outlines = [next(found) if text else Outline() for _, text in sources]
    return await asyncio.to_thread(lambda: list(map(_file_hunks, files, compared, outlines)))


def _compare(versions: Versions, encoding: str | None) -> _Sides:
    path = versions.path
    old = versions.old or b""
    new = versions.new or b""
    version = hashlib.sha256(hashlib.sha256(old).digest() + new).hexdigest()[:16]
    file = ChangedFile(
        path, versions.change.kind, version, old_path=versions.old_path, obstacle=versions.obstacle
    )
    was = reviewable(versions.old_path or path, old, encoding)
    now = reviewable(path, new, encoding)
    remarks = [versions.remark]
    if now is None:
        if obstacle := _binary_obstacle(versions, was_text=bool(old and was)):
            return _Sides(replace(file, obstacle=obstacle), [], [], "")
        remark = "; ".join(filter(None, [*remarks, "binary"]))
        return _Sides(replace(file, remark=remark), [], [], "")
    before = _lines(was) if was else []
    after = _lines(now)
    edits = tuple(_edits(before, was.omitted if was else frozenset(), after, now.omitted))
    remarks.append(_remark_on(versions, was, now, has_edits=bool(edits)))
    changed = (
        line
        for at, count, to, added in edits
        for line in (*before[at - 1 : at - 1 + count], *after[to - 1 : to - 1 + added])
    )
    rows = sum(len(_parts(line)) for line in changed)
    file = replace(file, edits=edits, rows=max(rows, 1), remark="; ".join(filter(None, remarks)))
    return _Sides(file, before, after, now.text, now.omitted)


def _remark_on(versions: Versions, was: Reviewable | None, now: Reviewable, *, has_edits: bool) -> str:
    """What the changed lines alone would not tell."""
    old = versions.old or b""
    new = versions.new or b""
    if was is None:
        return "it was binary"
    if recoded := recoding(old, new, was.stored, now.stored):
        return f"its encoding changed {recoded}"
    if now.cells is not None:
        return "a notebook, of which only the code cells are compared"
    if has_edits:
        return ""
    if was.credentials != now.credentials:
        return "only a withheld value changed"
    return "only its line ends changed" if old != new else ""


def _edits(
    before: list[str], omitted_before: frozenset[int], after: list[str], omitted_after: frozenset[int]
) -> Iterator[tuple[int, int, int, int]]:
    """Each edit's first line and its count of lines, before and after. An omitted line is in no edit."""
    old = _shown_numbers(before, omitted_before)
    new = _shown_numbers(after, omitted_after)
    for edit in line_edits(_encoded(before, old), _encoded(after, new)):
        removed = _stretches(old, edit.old_start, edit.old_end)
        added = _stretches(new, edit.new_start, edit.new_end)
        for gone, come in zip_longest(removed, added):
            if gone is None:
                gone = range(removed[-1].stop, removed[-1].stop)
            if come is None:
                come = range(added[-1].stop, added[-1].stop)
            yield gone.start, len(gone), come.start, len(come)


def _shown_numbers(lines: list[str], omitted: frozenset[int]) -> list[int]:
    return [number for number in range(1, len(lines) + 1) if number not in omitted]


def _stretches(numbers: list[int], start: int, end: int) -> list[range]:
    """`numbers[start:end]` as stretches without a gap. If there are none, an empty stretch tells the place."""
    if start == end:
        following = numbers[start - 1] + 1 if start else 1
        return [range(following, following)]
    groups = (list(group) for _, group in groupby(range(start, end), lambda at: numbers[at] - at))
    return [range(numbers[group[0]], numbers[group[-1]] + 1) for group in groups]


def _binary_obstacle(versions: Versions, was_text: bool) -> str:
    """A picture or a font has no code to review. Any other binary content leaves a review incomplete."""
    if has_nuls_between_letters(versions.path, versions.new or b""):
        return UNMARKED
    is_named_so = has_media_name(versions.path)
    if is_named_so and versions.is_executable:
        return "it is binary and executable"
    endings = {posixpath.splitext(each)[1] for each in (versions.path, versions.old_path or versions.path)}
    if versions.old == versions.new and len(endings) == 1:
        return ""
    if was_text or not is_named_so:
        return "it is binary"
    if is_only_media(versions.new or b""):
        return ""
    return "it is binary, and not only what its name says"


def _lines(found: Reviewable) -> list[str]:
    """LF and CRLF are alike. A lone CR is not: to a shell it ends no comment, so it could disable the next line."""
    lone = lone_returns(found.text)
    lines = [
        f"{line}\r" if number in lone else line for number, line in enumerate(split_lines(found.text), 1)
    ]
    return [
        f"{line} <to a program that ignores the UTF-16 mark: {masked}>"
        if (masked := masked_ascii(line, found.stored.encoding))
        else line
        for line in lines
    ]


def _encoded(lines: list[str], numbers: list[int]) -> list[bytes]:
    return [lines[number - 1].encode(errors="surrogatepass") for number in numbers]


def _parts(line: str) -> list[str]:
    text = mark_separators(line).replace("\r", "<lone CR>")
    return [text[at : at + MAX_ROW_CHARS] for at in range(0, len(text) or 1, MAX_ROW_CHARS)]


def _file_hunks(versions: Versions, sides: _Sides, outline: Outline) -> FileHunks:
    hunks = []
    index = 0

    def rows(mark: str, lines: list[str], first: int, stop: int) -> Iterator[Row]:
        nonlocal index
        for number in range(first, stop):
            if mark == " " and number in sides.omitted:
                continue
            parts = _parts(lines[number - 1])
            today = number if len(parts) == 1 and mark != "-" else 0
            if mark == " ":
                text = f" {number:>4}\t{parts[0]}"
                if not today:
                    text += " [… this unchanged line goes on]"
                yield Row(text, None, today)
                continue
            for at, part in enumerate(parts):
                yield Row(f"{mark}{'…' if at else number:>4}\t{part}", index, today)
                index += 1

    for first, stop, names, edits in _windows(sides, outline):
        shown: list[Row] = []
        for old, removed, new, added in edits:
            shown += rows(" ", sides.new, first, new)
            shown += rows("-", sides.old, old, old + removed)
            shown += rows("+", sides.new, new, new + added)
            first = new + added
        shown += rows(" ", sides.new, first, stop)
        numbers = [number for _, _, new, added in edits for number in range(new, new + added)]
        notes = _notes_on_added(versions.path, sides.new, numbers)
        hunks.append(Hunk(listing(list(names), 3), shown, notes))
    today = "" if versions.is_link else digest("\n".join(split_lines(sides.text)))
    return FileHunks(sides.file, hunks, today)


def _notes_on_added(path: str, lines: list[str], numbers: list[int]) -> list[str]:
    notes = disguises(path, lines, numbers)
    if encoded := [number for number in numbers if MARKER.search(lines[number - 1])]:
        notes.append(
            f"[Encoded data is left out of {places(encoded)}. If it can be run, use read_file with raw.]"
        )
    return notes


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
        first = new - CONTEXT_LINES
        stop = new + added + CONTEXT_LINES
        names = dict[str, None]()
        for line in (new, new + added - 1) if added else (new - 1, new):
            if holder := holders[line]:
                name, start, end = holder
                names[name] = None
                if end - start >= MAX_FUNCTION_LINES:
                    start = max(start, line - NEAREST_LINES)
                    end = min(end, line + NEAREST_LINES)
                first = min(first, start)
                stop = max(stop, end + 1)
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
