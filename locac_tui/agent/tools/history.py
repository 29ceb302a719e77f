"""Tools that read the target's git history: `diff` and `history`."""

import asyncio
from datetime import UTC, datetime

from locac_tui.agent.tools.tool import Output, ToolContext, integer, lines_that_fit, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Read, Review, Shown
from locac_tui.core.text import clip, listing, one_line, plural
from locac_tui.git.change_text import left_out, size_of, span_of
from locac_tui.target.target import Target

MAX_COMMITS = 200
REVISION = string("A commit, branch or tag, to use the file as it was then. Default: as it is now.", 99)

_PATH = string("A file or folder, relative to the target. Default: all of it.")
_FRAME = 1_200  # room for a result's heading and footer


@tool(
    """Show what changed from the merge base with `base` to the files as they are now, new files included. A `-`
    line has its old number, and any other line today's.""",
    only_reads=True,
    base=string("A branch, tag or commit, or HEAD~N. Default: the review's base, or else HEAD.", 99),
    path=_PATH,
    start=integer("Where to go on in a long diff, as its last line says."),
)
async def diff(context: ToolContext, base: str = "", path: str = ".", start: int = 1) -> Output:
    from locac_tui.git.change import compare_with
    from locac_tui.git.hunks import hunks_of, review_of
    from locac_tui.git.pieces import pieces
    from locac_tui.git.revisions import historic_path

    workspace = context.workspace
    review = context.journal.state.review
    target = workspace.target
    base = base.strip() or (review.base if review else "HEAD")
    name = historic_path(target, path.strip() or ".")
    found = await asyncio.to_thread(lambda: compare_with(target, base, workspace.exports()))
    found = found.within(name)
    change = await review_of(found, base, target.encoding)
    notes = [f"[{each}]" for each in left_out(change)]
    if not found.files:
        there = _where(target, name)
        return Output("\n".join([f"Nothing changed{there} {span_of(change)}.", *notes]), "no change")
    earlier = _shown_before(change, start)
    hunks = await hunks_of(found.files, target.encoding)
    if not (due := await asyncio.to_thread(pieces, hunks, context.room - _FRAME, earlier)):
        raise LocacError(f"The diff ends before start={start}. Leave `start` out.")
    piece, *later = due
    summary = size_of(change)
    if later:
        reached = start + sum(each.stop - each.start for each in piece.shown)
        notes.append(f"[This is part of it. Go on with start={reached}, or narrow `path`.]")
    text = "\n".join([f"The change {span_of(change)}: {summary}.", piece.text, *notes])
    facts: list[Read | Shown] = [*piece.reads]
    if review and review.base == found.base:
        facts += piece.shown
    if later or earlier:
        summary += ", in part"
    return Output(text, summary, facts)


def _where(target: Target, name: str) -> str:
    if name == ".":
        return ""
    if target.has(name):
        return f" in {clip(name, 200)}"
    return f" in {clip(name, 200)}, which does not exist,"


def _shown_before(change: Review, start: int) -> list[Shown]:
    """The rows of each file that come before the row `start` of the whole diff."""
    shown = []
    remaining = start - 1
    for file in change.files:
        if remaining <= 0:
            break
        shown.append(Shown(file.path, file.version, 0, min(remaining, file.rows)))
        remaining -= file.rows
    return shown


@tool(
    "List the commits that changed a file or folder, newest first, each with its files. Renames are not followed.",
    only_reads=True,
    path=_PATH,
    limit=integer("How many. Default: 20.", most=MAX_COMMITS),
)
async def history(context: ToolContext, path: str = ".", limit: int = 20) -> Output:
    from locac_tui.git.commits import commit_log

    found = await asyncio.to_thread(commit_log, context.workspace.target, path.strip() or ".", limit)
    rows = [
        f"{commit.id[:12]} {datetime.fromtimestamp(commit.time, UTC):%Y-%m-%d} {one_line(commit.author, 40)}: "
        f"{one_line(commit.subject, 150)}\n    {listing([clip(each, 100) for each in paths], 5)}"
        for commit, paths in found.commits
    ]
    shown = lines_that_fit(rows, context.room - _FRAME)
    notes = [
        note
        for note, holds in (
            ("No commit was found that changed it.", not rows),
            ("[There are earlier commits. Narrow `path`, or raise `limit`.]", found.more or shown != rows),
            ("[The search ran out of time, so earlier commits were not looked at.]", found.timed_out),
            ("[This clone is shallow. Its oldest commit only seems to add every file.]", found.shallow),
        )
        if holds
    ]
    return Output("\n".join([*shown, *notes]), plural(len(shown), "commit"))
