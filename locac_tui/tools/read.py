"""Tools that look at the target: `list_files`, `read_file` and `grep`."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Read
from locac_tui.domain.text import clip, listing, plural
from locac_tui.tools.tool import Output, ToolContext, integer, lines_that_fit, string, tool
from locac_tui.workspace import grep as searching
from locac_tui.workspace.files import TextFile, read_text
from locac_tui.workspace.walk import walk

MAX_FILES = 500
MAX_LINES = 1_000
MAX_LINE_CHARS = 2_000
_FOOT = 1_500  # room for a result's footer
_NAME = 300  # the longest path in a heading

_PATH = string("A file or folder, relative to the target. Default: all of it.")
_GLOB = string("Only files that match, such as `*.py` or `src/**/*.{c,h}`.", 500)


@tool(
    """List the target's files with their sizes. The target's own ignore files hide nothing. Dependency and
    version-control folders are skipped and named; give one as `path` to look inside it.""",
    only_reads=True,
    path=_PATH,
    glob=_GLOB,
)
async def list_files(context: ToolContext, path: str = ".", glob: str = "") -> Output:
    target = context.workspace.target
    found = await asyncio.to_thread(walk, target, path or ".", glob)
    rows = [f"{file.path}  {file.size:,} B" for file in found.files[:MAX_FILES]]
    lines = lines_that_fit(rows, context.room - 2 * _FOOT)
    if rest := found.files[len(lines) :]:
        start = target.resolve(path or ".")
        depth = 1 if start == "." else start.count("/") + 2
        places = Counter("/".join(file.path.split("/")[:-1][:depth]) or "." for file in rest)
        where = listing([f"{clip(place, 60)} ({count:,})" for place, count in places.most_common()], 20)
        lines.append(f"[{plural(len(rest), 'more file')} in {where}. Narrow `path` or `glob` to list them.]")
    lines += _left_out(
        ("Symlinks, not followed", [f"{link} -> {to}" for link, to in found.links]),
        ("Skipped unless named in `path`", found.skipped),
        ("Not regular files, or closed", found.unreadable),
    )
    lines += _caveats(found.excluded, found.truncated)
    return Output(
        "\n".join(lines if found.files else ["No files.", *lines]), plural(len(found.files), "file")
    )


@tool(
    f"""Read a text file, each line after its number and a tab. It gives up to {MAX_LINES} lines and says where
    to go on. Only lines read with this tool count as examined.""",
    only_reads=True,
    path=string("The file, relative to the target."),
    start_line=integer("The first line, counted from 1."),
    end_line=integer("The last line."),
    column=integer("To read on in one very long line: the character of `start_line` to start at."),
)
async def read_file(
    context: ToolContext,
    path: str,
    start_line: int = 1,
    end_line: int | None = None,
    column: int | None = None,
) -> Output:
    file = await asyncio.to_thread(read_text, context.workspace.target, path)
    total, room, name = len(file.lines), context.room - _FOOT // 3, clip(file.path, _NAME)
    if not total:
        return Output(f"{file.path} is empty.", "empty")
    if start_line > total:
        raise LocacError(f"{file.path} has only {plural(total, 'line')}, so there is no line {start_line}.")
    if end_line is not None and end_line < start_line:
        raise LocacError(f"The range is reversed: end_line must be at least start_line ({start_line}).")
    if column is not None:
        return await _part_of_line(file, start_line, column, room)
    wanted = min(end_line or total, total)
    longest = min(MAX_LINE_CHARS, room - 100)
    chosen = list(enumerate(file.lines[start_line - 1 : min(wanted, start_line + MAX_LINES - 1)], start_line))
    lines = lines_that_fit([f"{number:>4}\t{_cut(number, line, longest)}" for number, line in chosen], room)
    last = start_line + len(lines) - 1
    encoding = "" if file.encoding.lower().startswith("utf-8") else f" ({file.encoding})"
    head = f"{name}{encoding}: lines {start_line}-{last} of {total}"
    foot = [f"[Go on with start_line={last + 1}.]"] if last < wanted else []
    whole = [number for number, line in chosen[: len(lines)] if len(line) <= longest]
    summary = plural(len(lines), "line") + (f" of {total:,}" if len(lines) < total else "")
    return Output("\n".join([head, *lines, *foot]), summary, await _reads(file, whole))


@tool(
    """Search the target's files, line by line, for a regular expression in Python's syntax (`(?i)` ignores
    case). A match shows where to read; it is no substitute for reading.""",
    only_reads=True,
    pattern=string("The regular expression.", searching.MAX_PATTERN_CHARS),
    path=_PATH,
    glob=_GLOB,
)
async def grep(context: ToolContext, pattern: str, path: str = ".", glob: str = "") -> Output:
    found = await searching.grep(context.workspace.target, pattern, path or ".", glob)
    rows = [f"{match.path}:{match.line}: {match.text}" for match in found.matches]
    lines = lines_that_fit(rows, context.room - _FOOT)
    summary = plural(len(lines), "match", "matches")
    if found.more or len(lines) < len(rows):
        summary = "over " + summary
        lines.append("[There are more matches. Narrow the pattern, `path` or `glob` to see them.]")
    if not rows:
        lines.append(f"No match in {plural(found.searched, 'file')}.")
    if found.timed_out:
        summary += ", timed out"
        lines.append("[The search ran out of time and is incomplete. Simplify the pattern or narrow `path`.]")
    lines += _left_out(
        ("Not searched unless named in `path`", found.skipped),
        (
            "Not searched (binary, too large, too slow or closed)",
            found.too_slow + found.too_large + found.unreadable + found.binary,
        ),
    )
    return Output("\n".join(lines + _caveats(found.excluded, found.truncated)), summary)


def _cut(number: int, line: str, longest: int) -> str:
    if len(line) <= longest:
        return line
    rest = f"go on with start_line={number}, column={longest + 1}"
    return f"{line[:longest]} [… {len(line):,} characters in all; {rest}]"


async def _part_of_line(file: TextFile, number: int, column: int, room: int) -> Output:
    line = file.lines[number - 1]
    if column > max(len(line), 1):
        raise LocacError(f"Line {number} has only {plural(len(line), 'character')}.")
    end = min(column - 1 + room, len(line))
    foot = f"\n[Go on with column={end + 1}.]" if end < len(line) else ""
    head = f"{clip(file.path, _NAME)}: line {number}, characters {column}-{end} of {len(line)}"
    text = f"{head}\n{number:>4}\t{line[column - 1 : end]}"
    whole = [number] if (column, end) == (1, len(line)) else []
    return Output(text + foot, plural(end - column + 1, "character"), await _reads(file, whole))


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
