"""Where locac keeps its files."""

import hashlib
import os
import re
from pathlib import Path

import platformdirs
from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name


def settings_folder() -> Path:
    return _require_absolute(platformdirs.user_config_path("locac"), "XDG_CONFIG_HOME")


def settings_file() -> Path:
    return settings_folder() / "config.toml"


def skills_folder() -> Path:
    return settings_folder() / "skills"


def log_folder() -> Path:
    return _require_absolute(platformdirs.user_log_path("locac"), "XDG_STATE_HOME")


def _require_absolute(folder: Path, variable: str) -> Path:
    """A relative folder would lie in the current one, which is most often the target."""
    if not folder.is_absolute():
        raise LocacError(
            f"locac will not use the relative folder {folder}. Make HOME and {variable} absolute."
        )
    return folder


def absolute(path: str | Path) -> Path:
    """Resolved, with `~` expanded. Unlike `Path.resolve`, it survives a symlink loop."""
    return Path(os.path.realpath(os.path.expanduser(path)))


class Locations(Struct, frozen=True):
    target: Path
    home: Path
    project: Path  # this target's folder under `home`: its snapshots, and by default its database
    database: Path

    @classmethod
    def find(cls, cwd: str | None = None, db: str | None = None, home: Path | None = None) -> "Locations":
        target = _find_target(cwd)
        home = home or _find_home(target)
        name = re.sub(r"[^A-Za-z0-9._-]+", "-", target.name).strip("-.")[:32] or "root"
        project = home / "projects" / f"{name}-{hashlib.sha256(os.fsencode(target)).hexdigest()[:12]}"
        return cls(target, home, project, absolute(db) if db else project / "sessions.db")

    @property
    def target_name(self) -> str:
        return escape_name(self.target.name or "/")

    @property
    def has_own_database(self) -> bool:
        return self.database.parent == self.project

    @property
    def store_paths(self) -> list[Path]:
        """The paths that no tool may open, because closing the database file would drop SQLite's locks."""
        siblings = [Path(f"{self.database}{end}") for end in ("", "-wal", "-shm", "-journal", "-locks")]
        # A target may live under the home, as long as it is not among the projects' folders.
        return [self.home / "projects" if self.target.is_relative_to(self.home) else self.home, *siblings]


def _find_home(target: Path) -> Path:
    given = os.path.expanduser(os.environ.get("LOCAC_HOME") or "~/.locac")
    if not os.path.isabs(given) and Path(os.path.abspath(given)).is_relative_to(target):
        raise LocacError(
            f"The store's folder `{given}` is relative, so the target could have supplied it. "
            "Set LOCAC_HOME to an absolute path."
        )
    return absolute(given)


def _find_target(cwd: str | None) -> Path:
    try:
        target = absolute(cwd or ".")
        os.scandir(target).close()
    except FileNotFoundError:
        raise LocacError(f"The target {cwd or 'folder'} does not exist. Name a folder with --cwd.") from None
    except NotADirectoryError:
        raise LocacError(f"The target {cwd} is not a folder. Name a folder with --cwd.") from None
    except OSError as error:
        raise LocacError(f"Cannot open the target {cwd or 'folder'}: {reason_of(error)}.") from None
    return target
