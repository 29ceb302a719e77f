"""Start-up notices about other stores, which are never opened or adopted."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from locac_tui.config.locations import Locations, absolute

_MARKER = "target.json"
_NAMES = 200


def hints_at_other_stores(locations: Locations, *, has_sessions: bool) -> list[str]:
    said = []
    legacy = locations.target / ".lecter" / "sessions.db"
    if os.path.isfile(legacy) and os.path.realpath(legacy) != str(locations.database):
        said.append(
            "This older store stays shut, as the target could have written it. "
            f"Open it: {_open_command(locations, legacy)}"
        )
    if locations.database.is_relative_to(locations.target):
        said.append(f"The database {locations.database} is inside the target, which could have rewritten it.")
    if locations.has_own_database and not has_sessions and (earlier := _earlier_store(locations)):
        said.append(_move_notice(locations, *earlier))
    return said


def leave_marker(locations: Locations) -> None:
    """Note what the target looks like, so that its store can be recognised after a move."""
    if locations.has_own_database:
        with suppress(OSError):
            (locations.project / _MARKER).write_text(json.dumps(_fingerprint(locations.target)))


def _fingerprint(target: Path) -> dict[str, Any]:
    status = target.stat()
    marks = []
    for name in sorted(os.listdir(target))[:_NAMES]:
        marks.append(name)
        # Many projects have the same names at the top. A move keeps what is in them too.
        with suppress(OSError):
            path = target / name
            is_folder = path.is_dir() and not path.is_symlink()
            marks.append(f"{name}/{len(os.listdir(path)) if is_folder else path.lstat().st_size}")
    return {"path": str(target), "inode": [status.st_dev, status.st_ino], "names": marks}


def _earlier_store(locations: Locations) -> tuple[Path, str] | None:
    """Find the store whose target is gone and most resembled this one."""
    found = []
    for marker in locations.project.parent.glob(f"*/{_MARKER}"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            then = json.loads(marker.read_text())
            if marker.parent == locations.project or os.path.isdir(then["path"]):
                continue
            now = _fingerprint(locations.target)
            names, others = set(then["names"]), set(now["names"])
            shared = len(names & others) / max(len(names | others), 1)
            clues = (then["inode"] == now["inode"]) + (Path(then["path"]).name == locations.target.name)
            if (marker.parent / "sessions.db").exists() and (
                (clues and shared >= 0.5) or clues == 2 or (shared >= 0.9 and len(names) >= 6)
            ):
                found.append((clues + shared, marker.parent, then["path"]))
    return max(found)[1:] if found else None


def _move_notice(locations: Locations, folder: Path, target: str) -> str:
    here = _quoted(locations.project)
    aside = (
        f"mv {here} {_quoted(Path(f'{locations.project}.unused'))} && " if locations.project.exists() else ""
    )
    return (
        f"An earlier store looks like this project's: it was made for {target}, which is gone.\n"
        f"Open it: {_open_command(locations, folder / 'sessions.db')}\n"
        f"Or quit and move it, snapshots too: {aside}mv {_quoted(folder)} {here}"
    )


def _open_command(locations: Locations, database: Path) -> str:
    elsewhere = f" --cwd {_quoted(locations.target)}" if absolute(".") != locations.target else ""
    return f"locac --db {_quoted(database)}{elsewhere}"


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
