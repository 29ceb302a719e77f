"""Start-up notices about other stores, which are never opened or adopted."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from locac_tui.config.locations import Locations, absolute
from locac_tui.core.errors import LocacError

_MARKER = "target.json"
_NAMES = 200
_SET_ASIDE = ".unused"


def hints_at_other_stores(locations: Locations) -> list[str]:
    said = []
    legacy = locations.target / ".lecter" / "sessions.db"
    if os.path.isfile(legacy) and os.path.realpath(legacy) != str(locations.database):
        said.append(
            "This older store stays shut, as the target could have written it. "
            f"Open it: {_open_command(locations, legacy)}"
        )
    if locations.database.is_relative_to(locations.target):
        said.append(f"The database {locations.database} is inside the target, which could have rewritten it.")
    if earlier := _earlier_store(locations):
        said.append(_move_notice(locations, *earlier))
    return said


def require_no_earlier_store(locations: Locations) -> None:
    """A gate must not pass while the project's flaws may be in a store that was left behind by a move."""
    if earlier := _earlier_store(locations):
        raise LocacError(
            f"--fail-on cannot pass without the earlier store. {_move_notice(locations, *earlier)}"
        )


def leave_marker(locations: Locations) -> None:
    """Note what the target looks like, so that its store can be recognised after a move."""
    if locations.has_own_database:
        with suppress(OSError):
            (locations.project / _MARKER).write_text(json.dumps(_fingerprint(locations.target)))


def _fingerprint(target: Path) -> dict[str, Any]:
    status = target.stat()
    marks = []
    entries = []
    for name in sorted(os.listdir(target))[:_NAMES]:
        marks.append(name)
        # Many projects have the same names at the top. A move keeps what is in them too.
        with suppress(OSError):
            path = target / name
            entry = path.lstat()
            entries.append(f"{name}/{entry.st_ino}/{entry.st_mtime_ns}")
            is_folder = path.is_dir() and not path.is_symlink()
            marks.append(f"{name}/{len(os.listdir(path)) if is_folder else entry.st_size}")
    return {"path": str(target), "inode": [status.st_dev, status.st_ino], "names": marks, "entries": entries}


def _earlier_store(locations: Locations) -> tuple[Path, str] | None:
    """Find the store whose target is gone and most resembled this one."""
    if not locations.has_own_database:
        return None
    found = []
    for marker in locations.project.parent.glob(f"*/{_MARKER}"):
        folder = marker.parent
        if folder == locations.project or folder.name.endswith(_SET_ASIDE):
            continue
        with suppress(OSError, ValueError, KeyError, TypeError):
            then = json.loads(marker.read_text())
            if os.path.isdir(then["path"]) or not (folder / "sessions.db").exists():
                continue
            if likeness := _likeness(then, _fingerprint(locations.target)):
                found.append((likeness, folder, then["path"]))
    return max(found)[1:] if found else None


def _likeness(then: dict[str, Any], now: dict[str, Any]) -> float:
    """Above 0 if two fingerprints seem to be of one folder, and higher the surer that is."""
    old_names = set(then["names"])
    new_names = set(now["names"])
    shared = len(old_names & new_names) / max(len(old_names | new_names), 1)
    has_same_entry = not set(then.get("entries", ())).isdisjoint(now["entries"])
    has_same_name = Path(then["path"]).name == Path(now["path"]).name
    # A deleted folder's inode is soon given to a new one, so it proves little by itself.
    clues = [then["inode"] == now["inode"], has_same_name, has_same_entry].count(True)
    if (
        (has_same_entry and clues >= 2)
        or (clues and shared >= 0.5)
        or (shared >= 0.9 and len(old_names) >= 6)
    ):
        return clues + shared
    return 0


def _move_notice(locations: Locations, folder: Path, target: str) -> str:
    here = _quoted(locations.project)
    aside = (
        f"mv {here} {_quoted(Path(f'{locations.project}{_SET_ASIDE}'))} && "
        if locations.project.exists()
        else ""
    )
    return (
        f"An earlier store looks like this project's: it was made for {target}, which is gone.\n"
        f"Open it: {_open_command(locations, folder / 'sessions.db')}\n"
        f"Or quit and move it, snapshots too: {aside}mv {_quoted(folder)} {here}\n"
        f"Or, if it is another project's: rm {_quoted(folder / _MARKER)}"
    )


def _open_command(locations: Locations, database: Path) -> str:
    elsewhere = f" --cwd {_quoted(locations.target)}" if absolute(".") != locations.target else ""
    return f"locac --db {_quoted(database)}{elsewhere}"


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
