"""What differs from a base: to look at, or for the model to review."""

import asyncio

from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Review
from locac_tui.core.log import NoteEntry
from locac_tui.core.snapshots import Diff, FileDiff
from locac_tui.findings.credential_leads import credential_leads
from locac_tui.git.change import Comparison, Versions, compare_with
from locac_tui.git.change_text import left_out, span_of
from locac_tui.git.hunks import review_of
from locac_tui.review.sources.change import ChangeSource
from locac_tui.store.journal import Journal
from locac_tui.target.diffs import unified_diff
from locac_tui.workspace.workspace import Workspace


async def change_since(workspace: Workspace, base: str) -> Review:
    return await review_of(await _compared(workspace, base), base.strip(), workspace.target.encoding)


async def diffs_since(workspace: Workspace, base: str) -> tuple[list[FileDiff], str]:
    """The diff of each changed file, and what the list leaves out. Raises with the reason if there is none."""
    found = await _compared(workspace, base)
    encoding = workspace.target.encoding
    review = await review_of(replace(found, files=[]), base.strip(), encoding)
    if not found.files:
        raise LocacError(" ".join([f"Nothing changed {span_of(review)}.", *left_out(review)]))
    diffs = await asyncio.to_thread(lambda: [_file_diff(each, encoding) for each in found.files])
    return diffs, " ".join(left_out(review))


async def review_note(journal: Journal, workspace: Workspace, review: Review) -> NoteEntry:
    """Storing it starts the review. The session's next run gives the model the change itself."""
    leads = await credential_leads(journal, workspace.target, review.withheld)
    note = ChangeSource(workspace, review).opening_note()
    return replace(note, facts=(*note.facts, *leads))


def _file_diff(versions: Versions, encoding: str | None) -> FileDiff:
    # A checkout may have given every line a CRLF.
    old, new = (
        side.replace(b"\r\n", b"\n") if side and b"\0" not in side else side
        for side in (versions.old, versions.new)
    )
    diff = (
        Diff("", partial=True)
        if versions.obstacle
        else unified_diff(versions.path, old, new, encoding=encoding)
    )
    notes = [
        f"Renamed from {versions.old_path}" if versions.old_path else "",
        f"Note: {versions.remark}" if versions.remark else "",
        f"Not compared, since {versions.obstacle}" if versions.obstacle else "",
        "Only its line ends changed" if old == new and versions.old != versions.new else "",
    ]
    text = "\n".join(filter(None, [*notes, diff.text]))
    return FileDiff(versions.path, versions.change.kind, replace(diff, text=text))


async def _compared(workspace: Workspace, base: str) -> Comparison:
    if not base.strip():
        raise LocacError("Name the branch, tag or commit that the change starts from, such as origin/main.")
    return await asyncio.to_thread(lambda: compare_with(workspace.target, base, workspace.exports()))
