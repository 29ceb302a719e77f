"""What was probably meant by a path that does not exist."""

import contextlib
import difflib
import os
from collections import deque

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name
from locac_tui.domain.text import clip
from locac_tui.workspace.target import Target, fold

MAX_SEARCHED = 20_000
MAX_SUGGESTIONS = 3


def not_found(target: Target, path: str) -> LocacError:
    near = _near_names(target, path)
    advice = f"Did you mean {' or '.join(near)}?" if near else "List the files to see what is there."
    return LocacError(f"{clip(path, 200)} does not exist in the target. {advice}")


def _near_names(target: Target, path: str) -> list[str]:
    by_name = _paths_by_name(target, os.path.dirname(path))
    wanted = fold(os.path.basename(path))
    names = [wanted] if wanted in by_name else difflib.get_close_matches(wanted, by_name, cutoff=0.75)
    paths = [found for name in names for found in by_name[name]][:200]
    paths.sort(key=lambda found: (-difflib.SequenceMatcher(None, path[-200:], found[-200:]).ratio(), found))
    allowed = []
    for found in paths[:MAX_SUGGESTIONS]:
        with contextlib.suppress(LocacError):
            target.resolve(found)
            allowed.append(found)
    return allowed


def _paths_by_name(target: Target, first: str) -> dict[str, list[str]]:
    """The folder that was asked for comes first, then the rest from the top down."""
    by_name: dict[str, list[str]] = {}
    pending, seen, budget = deque([first, ""]), set(), MAX_SEARCHED
    while pending and budget > 0:
        folder = pending.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with contextlib.suppress(OSError), os.scandir(target.raw(folder)) as entries:
            for entry in entries:
                budget -= 1
                if budget < 0:
                    break
                name, is_folder = escape_name(entry.name), entry.is_dir(follow_symlinks=False)
                path = os.path.join(folder, name)
                if not target.excludes(path, folder=is_folder):
                    by_name.setdefault(fold(name), []).append(path)
                    if is_folder and name not in target.skip:
                        pending.append(path)
    return by_name
