"""What differs from a base: to look at, or for the model to review."""

import asyncio

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Review
from locac_tui.domain.log import NoteEntry
from locac_tui.domain.review import opening_text, size_of, span_of
from locac_tui.workspace.git.change import Comparison, compare_with
from locac_tui.workspace.hunks import review_of
from locac_tui.workspace.workspace import Workspace


async def change_since(workspace: Workspace, base: str) -> Review:
    return await review_of(await _compared(workspace, base), base.strip(), workspace.target.encoding)


def review_note(review: Review) -> NoteEntry:
    """Storing it starts the review. The agent then gives the model the change itself."""
    return log.note(
        "review", f"Review of {size_of(review)}, {span_of(review)}", opening_text(review), [review]
    )


async def _compared(workspace: Workspace, base: str) -> Comparison:
    if not base.strip():
        raise LocacError("Name the branch, tag or commit that the change starts from, such as origin/main.")
    return await asyncio.to_thread(lambda: compare_with(workspace.target, base, workspace.exports()))
