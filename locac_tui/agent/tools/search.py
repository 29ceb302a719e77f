"""Tools that look across the target: `list_files` and `grep`."""

import asyncio

from locac_tui.agent.tools.hits import file_rows, hit_rows
from locac_tui.agent.tools.overview import listing_rows
from locac_tui.agent.tools.places import find_place
from locac_tui.agent.tools.read import FOOT, NAME_THE_ENCODING
from locac_tui.agent.tools.tool import Output, ToolContext, boolean, integer, string, tool
from locac_tui.core.text import clip, listing, plural
from locac_tui.system.decoding import GUESS
from locac_tui.target import grep as searching
from locac_tui.target.walk import walk
from locac_tui.workspace.searching import grep_for_model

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
    room = context.room - 2 * FOOT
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
    """Search the target's files, line by line, for a regular expression in Python's syntax (`(?i)` ignores
    case). A match names its function and shows where to read; it is no substitute for reading.""",
    only_reads=True,
    pattern=string("The regular expression.", searching.MAX_PATTERN_CHARS),
    path=_PATH,
    glob=_GLOB,
    context=integer(f"Lines around each match, up to {searching.MAX_CONTEXT}.", 0),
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
    context = min(context, searching.MAX_CONTEXT)
    found = await grep_for_model(
        place.target, pattern, place.path, glob, context=context, files_only=files_only
    )
    await searching.name_definitions(place.target, found)
    notes = _search_notes(found) + place.caution
    if place.first:
        notes.insert(0, f"[`path` was taken as {clip(place.path, 100)}, and all its lines were searched.]")
    room = call.room - FOOT // 3 - sum(map(len, notes))
    rows_of = file_rows if files_only else hit_rows
    lines, shown = rows_of(found, place.prefix, room)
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
    if found.ignored:
        return "No match outside the files that git ignores."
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
        where = ""
        if found.unreached:
            unreached = plural(found.unreached, "file")
            where = f" It stopped at {clip(found.stopped_at, 100)}, with {unreached} not searched."
        notes.append(f"[The search ran out of time.{where} Simplify the pattern or narrow `path`.]")
    notes += _left_out(
        (f"Not UTF-8, so searched as {GUESS}, which is a guess. {NAME_THE_ENCODING} Files", found.guessed),
        (
            "It matches in a notebook's outputs or prose, or in encoded data, which `read_file` gives with `raw`",
            found.in_left_out,
        ),
        ("It matches in untracked files that git ignores, shown only if named in `path`", found.ignored),
        ("Not searched unless named in `path`", found.skipped),
        ("Not searched to the end, too slow", found.too_slow),
        ("Not searched, too large", found.too_large),
        ("Not searched, closed or no regular file", found.unreadable),
        ("Not searched, binary", found.binary),
        ("Not searched, withheld as credential files", found.withheld),
        ("Symlinks, not followed", found.links),
    )
    return notes + _caveats(found.excluded, found.truncated)


def _left_out(*groups: tuple[str, list[str]]) -> list[str]:
    return [f"[{why}: {listing([clip(path, 70) for path in paths], 5)}]" for why, paths in groups if paths]


def _caveats(excluded: list[str], truncated: bool) -> list[str]:
    # Even the name of an excluded file may be a secret.
    lines = []
    if excluded:
        lines.append(f"[Excluded by the auditor: {plural(len(excluded), 'path')}.]")
    if truncated:
        lines.append("[The target is too large to walk whole. Narrow `path`.]")
    return lines
