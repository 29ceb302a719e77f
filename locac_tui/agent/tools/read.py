"""Tools that show one file: `read_file` and `outline`."""

import asyncio
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from locac_tui.agent.tools.history import REVISION
from locac_tui.agent.tools.places import Place, find_place
from locac_tui.agent.tools.tool import Output, ToolContext, boolean, integer, lines_that_fit, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Read
from locac_tui.core.text import clip, listing, nearest, plural
from locac_tui.findings.citations import read_at
from locac_tui.system.decoding import GUESS, SEPARATOR, mark_separators
from locac_tui.system.hidden_code import masked_ascii
from locac_tui.target.disguises import disguises, places
from locac_tui.target.encoded import MARKER
from locac_tui.target.files import TextFile, read_text
from locac_tui.target.outlines.outline import Definition, Outline, outline_of

MAX_LINES = 1_000
MAX_LINE_CHARS = 2_000
FOOT = 1_500  # room for a result's footer
_NAME = 300  # the longest path in a heading
_MAY_LACK = "The parser did not understand all of the file, so some definitions may be missing or misplaced."
NAME_THE_ENCODING = "The auditor's `encoding` setting names the real one."


class _Row(NamedTuple):
    text: str
    is_whole: bool  # It shows all of its line.


class _Page(NamedTuple):
    """As many of the wanted lines as one result has room for."""

    rows: dict[int, _Row]  # The keys are line numbers.
    last: int  # The page stands for each line up to this one, even those that are left out as no code.
    has_more: bool
    columns: str  # These words go in the heading if the first line is shown from a column.

    def text(self, head: str, notes: list[str]) -> str:
        lines = [head, *(row.text for row in self.rows.values()), *notes]
        if self.has_more:
            lines.append(f"[Go on with start_line={self.last + 1}.]")
        return "\n".join(lines)

    def summary(self, total: int) -> str:
        shown = plural(len(self.rows), "line")
        if len(self.rows) < total:
            return f"{shown} of {total:,}"
        return shown


class _SymbolRange(NamedTuple):
    start_line: int
    end_line: int | None
    note: str


@tool(
    f"""Read a text file, each line after its number and a tab. It gives the lines that fit, up to {MAX_LINES},
    and says where to go on. Only lines read with this tool count as examined.""",
    only_reads=True,
    path=string("The file, relative to the target."),
    start_line=integer("The first line, counted from 1."),
    end_line=integer("The last line."),
    column=integer("To read on in one very long line: the character of `start_line` to start at."),
    symbol=string("Read only this definition, such as `Class.method`."),
    revision=REVISION,
    raw=boolean(
        "Give what is otherwise left out: a notebook's JSON, with its outputs and prose, and the encoded data behind "
        "a marker such as `<900 characters of base64 #…>`. Use it when the code decodes or runs that data."
    ),
)
async def read_file(
    context: ToolContext,
    path: str,
    start_line: int = 1,
    end_line: int | None = None,
    column: int | None = None,
    symbol: str = "",
    revision: str = "",
    raw: bool = False,
) -> Output:
    place = await find_place(context, path)
    if place.prefix and revision.strip():
        raise LocacError("Only the target's own files have revisions. Leave `revision` out.")
    file, commit = await asyncio.to_thread(read_at, place.target, place.path, revision)
    counts_as_read = not (place.prefix or commit)
    if raw and file.stored_text:
        file = await asyncio.to_thread(file.as_stored)
        counts_as_read = False  # Coverage is of the reviewable text.
    total = len(file.lines)
    name = _name_of(place, file, commit)
    if not total:
        return Output(f"{name} is empty.", "empty")

    if place.first:
        start_line, end_line = _range_of(place, start_line, end_line)
    notes = _notes_on_place(place, start_line, end_line)
    if symbol.strip():
        start_line, end_line, note = await _range_of_symbol(file, name, symbol, start_line, end_line)
        notes.append(note)
    wanted = _checked_range(name, total, start_line, end_line)
    with_code = (number for number in wanted if number not in file.omitted)
    numbers = list(islice(with_code, MAX_LINES + 1))
    notes += _notes_on_left_out(file, numbers)
    if not numbers:
        head = f"{name}{_kind_of(file)}: lines {start_line}-{wanted[-1]} of {total} hold no code."
        facts = await _reads(file, wanted) if counts_as_read else []
        return Output("\n".join([head, *notes]), "no code", facts)

    room = context.room - FOOT // 3 - sum(map(len, notes))
    page = _page_of(file, numbers, wanted[-1], room, column=column, has_end=end_line is not None)
    head = f"{name}{_kind_of(file)}: lines {start_line}-{page.last} of {total}{page.columns}"
    notes += _reading_notes(file, list(page.rows))
    facts = await _reads(file, _lines_read(page, start_line)) if counts_as_read else []
    return Output(page.text(head, notes), page.summary(total), facts)


@tool(
    "List a source file's classes and functions, with their lines. It does not count as reading them.",
    only_reads=True,
    path=string("The file, relative to the target."),
)
async def outline(context: ToolContext, path: str) -> Output:
    place = await find_place(context, path)
    file = await asyncio.to_thread(read_text, place.target, place.path)
    found = await _outline_of(file)
    name = _name_of(place, file)
    size = plural(len(file.lines), "line")
    if found.absent:
        return Output(f"{name} has no outline: {found.absent}. Read its {size}, or search it.", "no outline")
    wanted = [each for each in found.definitions if each.last >= place.first]
    rows = lines_that_fit(_outline_rows(wanted), context.room - FOOT // 2 - len(name))
    if rest := wanted[len(rows) :]:
        further = "search the file"
        if rest[0].first > max(place.first, 1):
            further = f"add `:{rest[0].first}` to `path`"
        rows.append(f"[For the {len(rest):,} that follow, {further}.]")
    summary = plural(len(found.definitions), "definition")
    head = f"{name}: {size}, {summary}"
    if place.first:
        head += f"; from line {place.first}"
    if found.partial:
        rows.append(f"[{_MAY_LACK}]")
    return Output("\n".join([head, *rows, *place.caution]), summary)


def _name_of(place: Place, file: TextFile, commit: str = "") -> str:
    name = clip(place.prefix + file.path, _NAME)
    if commit:
        return f"{name} in revision {commit[:12]}"
    return name


def _notes_on_place(place: Place, start_line: int, end_line: int | None) -> list[str]:
    notes = place.caution
    if place.prefix and not notes:
        notes.append("[This file is a skill's, and no part of the target.]")
    if place.first:
        until = f" and end_line={end_line}" if end_line else ""
        notes.append(f"[`path` was taken as {clip(place.path, 100)} with start_line={start_line}{until}.]")
    return notes


def _checked_range(name: str, total: int, start_line: int, end_line: int | None) -> range:
    if start_line > total:
        raise LocacError(f"{name} has only {plural(total, 'line')}, so there is no line {start_line}.")
    if end_line is not None and end_line < start_line:
        raise LocacError(f"The range is reversed: end_line must be at least start_line ({start_line}).")
    return range(start_line, min(end_line or total, total) + 1)


def _page_of(
    file: TextFile, numbers: list[int], last_wanted: int, room: int, *, column: int | None, has_end: bool
) -> _Page:
    """`numbers` may have one line more than a page can, which tells where the next page starts."""
    shown = numbers[:MAX_LINES]
    room -= sum(map(len, _reading_notes(file, shown)))
    room_for_a_line = max(room - 300, 100)
    longest = min(MAX_LINE_CHARS, room_for_a_line)
    rows = [_row(number, file.lines[number - 1], longest) for number in shown]
    columns = ""
    # A line that fits is shown whole, whatever the column.
    if column is not None and not rows[0].is_whole:
        rows[0], columns = _part_of_line(shown[0], file.lines[shown[0] - 1], column, room_for_a_line)
        if column > 1 and not has_end:
            rows = rows[:1]
            last_wanted = shown[0]
    count = max(len(lines_that_fit([row.text for row in rows], room)), 1)
    last = last_wanted
    if count < len(numbers):
        last = min(numbers[count] - 1, last_wanted)
    fitting = dict(zip(shown[:count], rows, strict=False))
    return _Page(fitting, last, has_more=last < last_wanted, columns=columns)


def _lines_read(page: _Page, start_line: int) -> list[int]:
    """A line that was cut short does not count as read."""
    cut = {number for number, row in page.rows.items() if not row.is_whole}
    return [number for number in range(start_line, page.last + 1) if number not in cut]


def _range_of(place: Place, start_line: int, end_line: int | None) -> tuple[int, int | None]:
    """The lines after the path, widened to any that the arguments name. A single line is where to start."""
    start = place.first if start_line == 1 else min(place.first, start_line)
    if place.last in (0, place.first):
        return start, end_line and max(end_line, place.first)
    return start, max(place.last, end_line or 0, start_line)


async def _outline_of(file: TextFile) -> Outline:
    return await outline_of(file.path, "\n".join(file.lines))


def _outline_rows(definitions: list[Definition]) -> list[str]:
    """Each is indented under the one that it is inside, whose name it does not repeat."""
    rows = []
    outer = dict[int, str]()
    for each in definitions:
        outer[each.depth] = f"{each.name}."
        name = each.name.removeprefix(outer.get(each.depth - 1, ""))
        rows.append(f"{' ' * min(each.depth, 20)}{each.first}-{each.last} {each.kind} {name}")
    return rows


async def _range_of_symbol(
    file: TextFile, name: str, symbol: str, start_line: int, end_line: int | None
) -> _SymbolRange:
    """The lines to read, and a note. A `start_line` inside a definition chooses it, and goes on from there."""
    found = await _outline_of(file)
    asked = f"`{clip(symbol, 100)}`"
    if found.absent:
        note = f"[It has no outline, so {asked} was not looked for: {found.absent}.]"
        return _SymbolRange(start_line, end_line, note)
    if not (candidates := found.named(symbol)):
        others = _similar(found, symbol) or found.definitions
        advice = f"Did you mean one of these? {_candidates(others)}." if others else "It has none."
        doubt = f" {_MAY_LACK}" if found.partial else ""
        raise LocacError(f"{name} has no definition {asked}. {advice}{doubt} To find a mention, use grep.")
    candidates = _with_overloads_joined(candidates, file.lines)
    holding = [each for each in candidates if start_line > 1 and each.first <= start_line <= each.last]
    if len(holding or candidates) > 1:
        advice = "Give a whole name, or start_line and end_line instead."
        if len({each.name for each in candidates}) < len(candidates):
            advice = "Add the first line of the one that you want as start_line."
        raise LocacError(
            f"{name} has {len(candidates):,} definitions of {asked}: {_candidates(candidates)}. {advice}"
        )
    [chosen] = holding or candidates
    note = f"[The {chosen.kind} {chosen.name} is at lines {chosen.first}-{chosen.last}.]"
    return _SymbolRange(start_line if holding else chosen.first, chosen.last, note)


def _with_overloads_joined(definitions: Sequence[Definition], lines: Sequence[str]) -> list[Definition]:
    """Python's `@overload` signatures and the body that follows them are one function."""
    joined: list[Definition] = []
    overloaded = ""
    for each in definitions:
        if each.name == overloaded:
            earlier = joined.pop()
            joined.append(Definition(each.name, each.kind, earlier.first, each.last, each.depth))
        else:
            joined.append(each)
        head = re.split(r"\bdef\b", "\n".join(lines[each.first - 1 : each.last]), maxsplit=1)[0]
        is_overload = re.search(r"(?m)^[ \t]*@(\w+\.)?overload\b", head)
        overloaded = each.name if is_overload else ""
    return joined


def _similar(found: Outline, symbol: str) -> list[Definition]:
    wanted = re.split(r"\.|::|#", symbol.strip())[-1][:100].lower()
    names = [each.name.rpartition(".")[2].lower() for each in found.definitions]
    near = nearest(wanted, set(names[:5_000]))
    return [
        each for each, name in zip(found.definitions, names, strict=True) if wanted in name or name == near
    ]


def _candidates(definitions: Sequence[Definition]) -> str:
    return listing(
        [f"{each.kind} {clip(each.name, 80)} ({each.first}-{each.last})" for each in definitions], 20
    )


def _kind_of(file: TextFile) -> str:
    if file.is_notebook:
        return " (code cells)"
    if file.encoding == GUESS:
        return f" ({GUESS}, a guess)"
    return "" if file.encoding == "utf-8" else f" ({file.encoding})"


def numbered_lines(file: TextFile, shown: range) -> str:
    """The lines as `read_file` gives them, but each whole however long it is."""
    head = f"=== {clip(file.path, _NAME)}{_kind_of(file)}: lines {shown[0]}-{shown[-1]} of {len(file.lines)}"
    numbers = [number for number in shown if number not in file.omitted]
    rows = []
    for number in numbers:
        line = file.lines[number - 1]
        row, _ = _numbered(number, line, 0, 50 * len(line))
        rows.append(row)
    return "\n".join([head, *rows, *_reading_notes(file, numbers)])


def _notes_on_left_out(file: TextFile, shown: Sequence[int]) -> list[str]:
    if file.is_notebook:
        return ["[`raw` gives the outputs and prose too.]"]
    if file.stored_text and any(MARKER.search(file.lines[number - 1]) for number in shown):
        return ["[`raw` gives the data behind a marker.]"]
    return []


def _reading_notes(file: TextFile, shown: Sequence[int]) -> list[str]:
    """Warn of whatever could make the lines mean something else to a compiler than they seem to."""

    notes = []
    if file.encoding == GUESS:
        notes.append(f"[It is not UTF-8, so text outside ASCII may be shown wrongly. {NAME_THE_ENCODING}]")
    if ends := [number for number in shown if number in file.lone_returns]:
        notes.append(
            f"[A lone carriage return ends {places(ends)}. Python, JavaScript and Java end a line there; "
            "shells, Go and Rust do not.]"
        )
    if parted := [number for number in shown if SEPARATOR.search(file.lines[number - 1].strip())]:
        notes.append(
            f"[A mark such as <U+2028> in {places(parted)} is one character, and the line goes on in the next "
            "row. Some languages end a comment there. Quote from one side of it.]"
        )
    if masked := [number for number in shown if masked_ascii(file.lines[number - 1], file.encoding)]:
        text = " ".join(masked_ascii(file.lines[number - 1], file.encoding) for number in masked)
        notes.append(
            f"[A program that ignores the UTF-16 mark reads this in {places(masked)}: {clip(text, 300)}]"
        )
    return notes + disguises(file.path, file.lines, shown)


def _numbered(number: int, line: str, start: int, room: int) -> tuple[str, int]:
    """As much of the line from `start` as fits, and where that ends. Text after a separator gets its own row."""
    gutter = f"{number:>4}\t"
    size = room
    if not SEPARATOR.search(line[start : start + size].strip()):
        return gutter + line[start : start + size], min(start + size, len(line))
    while len(text := mark_separators(line[start : start + size], f"\n{gutter}")) > room + 100:
        size //= 2
    return gutter + text, min(start + size, len(line))


def _row(number: int, line: str, longest: int) -> _Row:
    text, end = _numbered(number, line, 0, longest)
    if end == len(line):
        return _Row(text, is_whole=True)
    rest = f"[… {len(line):,} characters in all; go on with start_line={number}, column={end + 1}]"
    return _Row(f"{text} {rest}", is_whole=False)


def _part_of_line(number: int, line: str, column: int, room: int) -> tuple[_Row, str]:
    """The row that starts at `column`, and the words for the heading."""
    if column > len(line):
        raise LocacError(f"Line {number} has only {plural(len(line), 'character')}.")
    text, end = _numbered(number, line, column - 1, room)
    foot = f"\n[Go on with column={end + 1}.]" if end < len(line) else ""
    span = f"; of line {number}, characters {column}-{end} of {len(line)}"
    return _Row(text + foot, is_whole=column == 1 and end == len(line)), span


async def _reads(file: TextFile, numbers: Sequence[int]) -> list[Read]:
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    version = await asyncio.to_thread(lambda: file.version)  # This hashes the whole file.
    return [Read(file.path, first, last, version) for first, last in spans]
