"""A search for the model. It shows no line of an untracked file that git ignores, unless its path names one.

Such files hold a machine's own settings, often as code, where no value is masked.
"""

import asyncio

from locac_tui.git.tracked import ignored_below
from locac_tui.target.grep import GrepResult, grep
from locac_tui.target.target import Target


async def grep_for_model(
    target: Target,
    pattern: str,
    path: str,
    glob: str,
    *,
    limit: int = 200,
    context: int = 0,
    files_only: bool = False,
) -> GrepResult:
    """Git is asked only about the files that match, since asking about all would take longer than the search."""
    start = target.resolve(path)
    ignored: set[str] = set()
    for _ in range(2):
        found = await grep(
            target, pattern, path, glob, limit=limit, context=context, files_only=files_only, without=ignored
        )
        was_cut = bool(found.unreached) or (found.more and not files_only)
        among_matches = await asyncio.to_thread(ignored_below, target, start, found.counts.keys())
        found.drop(among_matches)
        ignored |= among_matches
        # Only then can their lines have taken the room of others.
        if not (among_matches and was_cut) or found.timed_out:
            break
    found.ignored = sorted(ignored)
    return found
