"""Tools that look at the target: `list_files`, `read_file`, `outline` and `grep`."""

import asyncio
import re
from collections.abc import Sequence
from itertools import islice

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.domain.text import clip, listing, nearest, plural
from locac_tui.findings.citations import read_at
from locac_tui.system.decoding import GUESS, SEPARATOR, mark_separators
from locac_tui.system.hidden_code import masked_ascii
from locac_tui.tools.history import REVISION
from locac_tui.tools.hits import file_rows, hit_rows
from locac_tui.tools.overview import listing_rows
from locac_tui.tools.places import Place, find_place
from locac_tui.tools.tool import Output, ToolContext, boolean, integer, lines_that_fit, string, tool
from locac_tui.workspace import grep as searching
from locac_tui.workspace.disguises import disguises, places
from locac_tui.workspace.encoded import MARKER
from locac_tui.workspace.files import TextFile, read_text
from locac_tui.workspace.outlines.outline import Definition, Outline, outline_of
from locac_tui.workspace.walk import walk

MAX_LINES = 1_000
MAX_LINE_CHARS = 2_000
_FOOT = 1_500  # room for a result's footer
_NAME = 300  # the longest path in a heading
_MAY_LACK = "The parser did not understand all of the file, so some definitions may be missing or misplaced."
_NAME_THE_ENCODING = "The auditor's `encoding` setting names the real one."
_PATH = string("A file or folder, relative to the target. Default: all of it.")
_GLOB = string("Only files that match, such as `*.py` or `src/**/*.{c,h}`.", 500)


@tool(
    """List the target's files with their sizes; a large folder gives an overview. The target's own ignore files
    hide nothing. Dependency and version-control folders are skipped and named; give one as `path` to
    look inside it.""",
    only_reads=True,
    path=_PATH,
    glob=_GLOB,
    depth=integer("Levels to list. Deeper folders are summed up.", most=100),
)
async def list_files(
    context: ToolContext, path: str = ".", glob: str = "", depth: int | None = None
) -> Output:
    place = await find_place(context, path)
    found = await asyncio.to_thread(walk, place.target, place.path, glob)
    room = context.room - 2 * _FOOT
    lines = await asyncio.to_thread(listing_rows, place, found.files, depth, room, by_glob=bool(glob))
    lines += _left_out(
        ("Symlinks, not followed", [f"{link} -> {to}" for link, to in found.links]),
        ("Skipped unless named in `path`", found.skipped),
        ("Not regular files, or closed", found.unreadable),
        ("Withheld as credential files", found.withheld),
    )
    lines += _caveats(found.excluded, found.truncated) + place.caution
    if not found.files:
        lines.insert(0, _no_file_matches(glob, found.unmatched) if found.unmatched else "No files.")
    return Output("\n".join(lines), plural(len(found.files), "file"))


@tool(
    f"""Read a text file, each line after its number and a tab. It gives up to {MAX_LINES} lines and says where
    to go on. Only lines read with this tool count as examined.""",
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
    name = clip(place.prefix + file.path, _NAME)
    name += f" in revision {commit[:12]}" if commit else ""
    if not total:
        return Output(f"{name} is empty.", "empty")
    notes = place.caution or ["[This file is a skill's, and no part of the target.]"] * bool(place.prefix)
    if place.first:
        start_line, end_line = _range_of(place, start_line, end_line)
        until = f" and end_line={end_line}" if end_line else ""
        notes.append(f"[`path` was taken as {clip(place.path, 100)} with start_line={start_line}{until}.]")
    if symbol.strip():
        start_line, end_line, note = await _range_of_symbol(file, name, symbol, start_line, end_line)
        notes.append(note)
    if start_line > total:
        raise LocacError(f"{name} has only {plural(total, 'line')}, so there is no line {start_line}.")
    if end_line is not None and end_line < start_line:
        raise LocacError(f"The range is reversed: end_line must be at least start_line ({start_line}).")
    wanted = min(end_line or total, total)
    numbers = (number for number in range(start_line, wanted + 1) if number not in file.omitted)
    shown = list(islice(numbers, MAX_LINES + 1))
    notes += _notes_on_left_out(file, shown)
    if not shown:
        head = f"{name}{_kind_of(file)}: lines {start_line}-{wanted} of {total} hold no code."
        facts = await _reads(file, range(start_line, wanted + 1)) if counts_as_read else []
        return Output("\n".join([head, *notes]), "no code", facts)
    following = [*shown[1:], wanted + 1]  # Where to go on after each line.
    shown = shown[:MAX_LINES]
    room = context.room - _FOOT // 3 - sum(map(len, notes + _reading_notes(file, shown)))
    longest = min(MAX_LINE_CHARS, max(room - 300, 100))
    rows = [_row(number, file.lines[number - 1], longest) for number in shown]
    span = ""
    if column is not None and not rows[0][1]:  # a line that fits is shown whole, whatever the column
        rows[0], span = _part_of_line(shown[0], file.lines[shown[0] - 1], column, max(room - 300, 100))
        if column > 1 and end_line is None:
            rows = rows[:1]
            wanted = shown[0]
    lines = lines_that_fit([text for text, _ in rows], room) or [rows[0][0]]
    shown = shown[: len(lines)]
    last = min(following[len(lines) - 1] - 1, wanted)
    head = f"{name}{_kind_of(file)}: lines {start_line}-{last} of {total}{span}"
    foot = [f"[Go on with start_line={last + 1}.]"] if last < wanted else []
    cut = {number for number, (_, is_whole) in zip(shown, rows, strict=False) if not is_whole}
    whole = [number for number in range(start_line, last + 1) if number not in cut]
    summary = plural(len(lines), "line") + (f" of {total:,}" if len(lines) < total else "")
    text = "\n".join([head, *lines, *notes, *_reading_notes(file, shown), *foot])
    return Output(text, summary, await _reads(file, whole) if counts_as_read else [])


@tool(
    "List a source file's classes and functions, with their lines. It does not count as reading them.",
    only_reads=True,
    path=string("The file, relative to the target."),
)
async def outline(context: ToolContext, path: str) -> Output:
    place = await find_place(context, path)
    file = await asyncio.to_thread(read_text, place.target, place.path)
    found, name = await _outline_of(file), clip(place.prefix + file.path, _NAME)
    size = plural(len(file.lines), "line")
    if found.absent:
        return Output(f"{name} has no outline: {found.absent}. Read its {size}, or search it.", "no outline")
    wanted = [each for each in found.definitions if each.last >= place.first]
    rows = lines_that_fit(_outline_rows(wanted), context.room - _FOOT // 2 - len(name))
    if rest := wanted[len(rows) :]:
        further = (
            f"add `:{rest[0].first}` to `path`" if rest[0].first > max(place.first, 1) else "search the file"
        )
        rows.append(f"[For the {len(rest):,} that follow, {further}.]")
    summary = plural(len(found.definitions), "definition")
    head = f"{name}: {size}, {summary}" + (f"; from line {place.first}" if place.first else "")
    return Output("\n".join([head, *rows, *[f"[{_MAY_LACK}]"] * found.partial, *place.caution]), summary)


@tool(
    """Search the target's files, line by line, for a regular expression in Python's syntax (`(?i)` ignores
    case). A match names its function and shows where to read; it is no substitute for reading.""",
    only_reads=True,
    pattern=string("The regular expression.", searching.MAX_PATTERN_CHARS),
    path=_PATH,
    glob=_GLOB,
    context=integer("Lines to show around each match.", 0, searching.MAX_CONTEXT),
    files_only=boolean("Only name the files."),
)
async def grep(
    call: ToolContext,
    pattern: str,
    path: str = ".",
    glob: str = "",
    context: int = 0,
    files_only: bool = False,
) -> Output:
    place = await find_place(call, path)
    found = await searching.grep(
        place.target, pattern, place.path, glob, context=context, files_only=files_only
    )
    await searching.name_definitions(place.target, found)
    notes = _search_notes(found) + place.caution
    if place.first:
        notes.insert(0, f"[`path` was taken as {clip(place.path, 100)}, and all its lines were searched.]")
    room = call.room - _FOOT // 3 - sum(map(len, notes))
    lines, shown = (file_rows if files_only else hit_rows)(found, place.prefix, room)
    least = "at least " if found.unreached or found.timed_out else ""
    summary = (least if found.total else "") + plural(found.total, "match", "matches")
    if not found.total:
        lines.append(_nothing_found(found, glob))
    elif shown < found.total or (files_only and least):
        lines.append(
            f"[Shown: {shown:,} of {least}{plural(found.total, 'matching line')} in "
            f"{plural(len(found.counts), 'file')}. Narrow the pattern, `path` or `glob` to see the rest.]"
        )
    if found.timed_out:
        summary += ", timed out"
    elif not (found.searched or found.total):
        summary = "nothing searched"
    return Output("\n".join(lines + notes), summary)


def _nothing_found(found: searching.GrepResult, glob: str) -> str:
    """Say "No match" only of a search that ended, and that cannot have misread the pattern or the text."""
    files = plural(found.searched, "file")
    if found.timed_out or found.truncated:
        return f"The search is incomplete. It found nothing in the {files} that it finished."
    if not found.searched:
        matched = found.binary or found.too_large or found.unreadable or found.links
        cause = _no_file_matches(glob, found.unmatched) if found.unmatched and not matched else ""
        return f"Nothing was searched. {cause or 'There is no text file here that can be searched.'}"
    if found.doubts or found.guessed:
        return f"The search of {files} found nothing, but it may not have looked for what you meant."
    if found.in_left_out:
        return f"No match in the code of {files}."
    return f"No match in {files}."


def _no_file_matches(glob: str, unmatched: int) -> str:
    return (
        f"The glob `{clip(glob, 100)}` matches no file of the {unmatched:,} here. "
        "Write it like `*.py`, `*.{js,ts}` or `src/**`, or leave it out."
    )


def _search_notes(found: searching.GrepResult) -> list[str]:
    notes = [f"[{doubt}]" for doubt in found.doubts]
    if found.read_as:
        notes.append(
            f"[As given, the pattern found nothing, so it was taken as `{clip(found.read_as, 200)}`.]"
        )
    if found.across_lines:
        notes.append(
            r"[It was matched across lines; ⏎ marks a line's end. For a backslash and an n, write `\\n`.]"
        )
    if found.timed_out:
        where = f" It stopped at {clip(found.stopped_at, 100)}, with {plural(found.unreached, 'file')} not searched."
        notes.append(
            f"[The search ran out of time.{where if found.unreached else ''} Simplify the pattern or narrow `path`.]"
        )
    notes += _left_out(
        (f"Not UTF-8, so searched as {GUESS}, which is a guess. {_NAME_THE_ENCODING} Files", found.guessed),
        (
            "It matches in a notebook's outputs or prose, or in encoded data, which `read_file` gives with `raw`",
            found.in_left_out,
        ),
        ("Not searched unless named in `path`", found.skipped),
        ("Not searched to the end, too slow", found.too_slow),
        ("Not searched, too large", found.too_large),
        ("Not searched, closed or no regular file", found.unreadable),
        ("Not searched, binary", found.binary),
        ("Not searched, withheld as credential files", found.withheld),
        ("Symlinks, not followed", found.links),
    )
    return notes + _caveats(found.excluded, found.truncated)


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
    rows, outer = [], dict[int, str]()
    for each in definitions:
        outer[each.depth] = f"{each.name}."
        name = each.name.removeprefix(outer.get(each.depth - 1, ""))
        rows.append(f"{' ' * min(each.depth, 20)}{each.first}-{each.last} {each.kind} {name}")
    return rows


async def _range_of_symbol(
    file: TextFile, name: str, symbol: str, start_line: int, end_line: int | None
) -> tuple[int, int | None, str]:
    """The lines to read, and a note. A `start_line` inside a definition chooses it, and goes on from there."""
    found, asked = await _outline_of(file), f"`{clip(symbol, 100)}`"
    if found.absent:
        return start_line, end_line, f"[It has no outline, so {asked} was not looked for: {found.absent}.]"
    if not (candidates := found.named(symbol)):
        others = _similar(found, symbol) or found.definitions
        advice = f"Did you mean one of these? {_candidates(others)}." if others else "It has none."
        doubt = f" {_MAY_LACK}" if found.partial else ""
        raise LocacError(f"{name} has no definition {asked}. {advice}{doubt} To find a mention, use grep.")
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
    return start_line if holding else chosen.first, chosen.last, note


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
    rows = (_numbered(number, line := file.lines[number - 1], 0, 50 * len(line))[0] for number in numbers)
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
        notes.append(f"[It is not UTF-8, so text outside ASCII may be shown wrongly. {_NAME_THE_ENCODING}]")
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
    gutter, size = f"{number:>4}\t", room
    if not SEPARATOR.search(line[start : start + size].strip()):
        return gutter + line[start : start + size], min(start + size, len(line))
    while len(text := mark_separators(line[start : start + size], f"\n{gutter}")) > room + 100:
        size //= 2
    return gutter + text, min(start + size, len(line))


def _row(number: int, line: str, longest: int) -> tuple[str, bool]:
    """A line as it is shown, and whether that is all of it."""
    text, end = _numbered(number, line, 0, longest)
    if end == len(line):
        return text, True
    return (
        f"{text} [… {len(line):,} characters in all; go on with start_line={number}, column={end + 1}]",
        False,
    )


def _part_of_line(number: int, line: str, column: int, room: int) -> tuple[tuple[str, bool], str]:
    """A row as `_row` gives it, and the words for the heading."""
    if column > len(line):
        raise LocacError(f"Line {number} has only {plural(len(line), 'character')}.")
    text, end = _numbered(number, line, column - 1, room)
    foot = f"\n[Go on with column={end + 1}.]" if end < len(line) else ""
    span = f"; of line {number}, characters {column}-{end} of {len(line)}"
    return (text + foot, (column, end) == (1, len(line))), span


async def _reads(file: TextFile, numbers: Sequence[int]) -> list[Read]:
    spans: list[list[int]] = []
    for number in numbers:
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    version = await asyncio.to_thread(lambda: file.version)  # it hashes the whole file
    return [Read(file.path, first, last, version) for first, last in spans]


def _left_out(*groups: tuple[str, list[str]]) -> list[str]:
    return [f"[{why}: {listing([clip(path, 70) for path in paths], 5)}]" for why, paths in groups if paths]


def _caveats(excluded: list[str], truncated: bool) -> list[str]:
    # Even the name of an excluded file may be a secret.
    lines = [f"[Excluded by the auditor: {plural(len(excluded), 'path')}.]"] if excluded else []
    return [*lines, "[The target is too large to walk whole. Narrow `path`.]"] if truncated else lines
