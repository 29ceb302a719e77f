"""The repository under audit, and the rules for which of its paths may be touched."""

import contextlib
import copy
import os
import re
import stat
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from locac_tui.config.exclude_setting import ExcludeSetting
from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.text import clip
from locac_tui.target.credential_values import holds_values
from locac_tui.target.credentials import (
    CredentialFiles,
    content_of,
    has_credential_name,
    has_suspect_name,
    is_credential_file,
)
from locac_tui.target.globs import Glob

MAX_PATH_CHARS = 4_096
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
_SCRATCH = re.compile(r"(?:\./)?(\$SCRATCH|\$\{SCRATCH\}|/run/scratch)(?:/|$)")  # as commands name it

Identity = tuple[int, int]


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def fold_case(name: str) -> str:
    """One spelling for all the names that a case-insensitive file system takes to be the same."""
    if name.isascii():
        return name.lower()
    shown = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return unicodedata.normalize("NFC", shown.casefold())


class Withheld(LocacError):
    def __init__(self, path: str) -> None:
        super().__init__(
            f"{clip(path, 200)} is withheld, since it seems to hold credentials. It cannot be read, searched or "
            "changed unless the auditor admits it, with `!` before its name in the `exclude` setting. "
            "Go on without it, and say that it was not examined."
        )


class Target:
    """Paths in and out are relative to `root` and escaped by `escape_name`.

    Two kinds of file never leave the machine. Those that the `exclude` setting matches are not even named. Those
    that hold credentials are withheld, and are named so that no code can hide among them.
    """

    def __init__(
        self,
        root: Path,
        *,
        skip: Sequence[str] = (),
        exclude: Sequence[str] | ExcludeSetting = (),
        never: Sequence[Path] = (),
        encoding: str | None = None,
        withhold: bool = True,
    ) -> None:
        self.encoding = encoding  # of the files that are not UTF-8, if the auditor named it
        self.root = root
        self.skip = frozenset(name.rstrip("/") for name in skip)
        self.never = tuple(never)
        self.prefix = os.path.join(os.fsencode(root), b"")
        self.toolchains: dict[str, Target] = {}  # by the prefix of their paths, such as `toolchain:venv/`
        self._withhold = withhold
        self._credential_files = CredentialFiles(self.prefix)
        self._setting = exclude
        self._given: Sequence[str] = ()
        self._globs: tuple[str, ...] = ()
        self._rules: list[tuple[Glob, bool]] = []
        self._store_of_batch: set[Identity] | None = None
        self.follow_setting()

    def for_batch(self) -> "Target":
        """The same target, for many paths in a row. As a walk does, it lists the store's files only once."""
        batch = copy.copy(self)
        batch._store_of_batch = self.store_identities()  # noqa: SLF001
        return batch

    @property
    def exclude(self) -> tuple[str, ...]:
        """The setting as it is now."""
        self.follow_setting()
        return self._globs

    def follow_setting(self) -> None:
        """Each question about a path begins with this, but for those that a walk asks of every file."""
        given = self._given_globs()
        if given != self._given:
            self._globs = tuple(pattern.strip() for pattern in given if pattern.strip())
            self._rules = self._rules_of(self._globs)
            self._given = given

    def require_valid_setting(self) -> None:
        if isinstance(self._setting, ExcludeSetting):
            self._setting.require_valid()

    def _given_globs(self) -> Sequence[str]:
        return self._setting.globs() if isinstance(self._setting, ExcludeSetting) else self._setting

    def locate(self, path: str) -> tuple[str, "Target", str]:
        """The prefix and the toolchain that hold a path, and the path there. For any other: "", this and `path`."""
        for prefix, toolchain in self.toolchains.items():
            if f"{path}/".startswith(prefix):
                return prefix, toolchain, path[len(prefix) :].lstrip("/") or "."
        if self.toolchains and path.startswith("/") and not self.holds(path):  # as a traceback gives it
            for prefix, toolchain in self.toolchains.items():
                if toolchain.holds(path):
                    return prefix, toolchain, toolchain.resolve(path)
        return "", self, path

    def holds(self, path: str) -> bool:
        return self._relative(_real_path(self._join(path), path)) is not None

    def resolve(self, path: str) -> str:
        """The path with its symlinks followed, "." for the root. It need not exist."""
        real = _real_path(self._join(path), path)
        resolved = self._relative(real)
        if (scratch := _SCRATCH.match(path)) and (resolved is None or not self.has(scratch[1])):
            raise LocacError(
                f"{clip(path, 200)} is in the scratch folder, which only commands can reach. "
                "Use `bash` to read or write it."
            )
        if resolved is None:
            raise LocacError(
                f"{clip(path, 200)} leads outside the target. Give a path inside it, relative to its root."
            )
        self.follow_setting()
        written = self.as_written(path)
        if self._is_excluded(resolved, real) or self._is_excluded(written, real):
            raise LocacError(
                f"{clip(path, 200)} is excluded by the auditor's `exclude` setting, so it cannot be read, "
                "searched or changed. Go on without it, and say that it was not examined."
            )
        if self._is_store(resolved, real):
            raise LocacError(f"{clip(path, 200)} belongs to locac's own store. It is no part of the audit.")
        if self._holds_credentials(resolved) or (written != resolved and self._holds_credentials(written)):
            raise Withheld(path)
        return resolved

    def absolute(self, path: str) -> Path:
        _, root, path = self.locate(path)
        return Path(os.fsdecode(root.raw(root.resolve(path))))

    def raw(self, resolved: str) -> bytes:
        """The file system's name for a path that `resolve` or a walk returned."""
        return self.prefix + unescape_name(resolved)

    def as_written(self, path: str) -> str:
        """The path with no symlink followed; "." if it leaves the target that way."""
        return self._relative(os.path.normpath(self._join(path))) or "."

    def excludes(self, path: str, *, folder: bool) -> bool:
        """Whether this path itself is excluded or withheld. The folders above it are not considered.

        In a skipped folder only a suspect name counts, or each command would wait for every dependency to be read.
        """
        self.follow_setting()
        if self.setting_matches(path, folder=folder):
            return True
        if folder:
            return False
        if self.skipped_among(path.split("/")):
            return self.withholds_suspect(path)
        return self._holds_credentials(path)

    def setting_matches(self, path: str, *, folder: bool) -> bool:
        """Whether `exclude` matches this path itself."""
        return self._last_rule(path, folder=folder) is True

    def withholds_suspect(self, path: str) -> bool:
        """A quick answer, which opens the file only if its name gives a reason to."""
        return has_suspect_name(path) and self._holds_credentials(path)

    def withholds_file(self, path: str, status: os.stat_result) -> bool:
        """For a walk, which has the status already."""
        return self._credential_files.includes(path, self.raw(path), status) and not self._admits(path)

    def withholds_content(self, path: str, content: bytes) -> bool:
        """Whether a file at this path would be withheld if it held this."""
        return is_credential_file(path, content) and not self._admits(path)

    def withholds(self, path: str, *versions: bytes | None) -> bool:
        """Whether it holds credentials, now or in one of these `versions`. Such a path may be named."""
        self.follow_setting()
        once_held = any(self.withholds_content(path, content) for content in versions if content)
        return (once_held or self._holds_credentials(path)) and not self._is_excluded(path, self.raw(path))

    def hides_from_commands(self, path: str) -> bool:
        """Whether it is meant for credentials and holds some. Tools mask them, but a command reads the bytes."""
        if not has_suspect_name(path) or self._admits(path):
            return False
        return holds_values(path, content_of(self.raw(path)))

    def has(self, path: str) -> bool:
        """Whether anything has this name. Only `resolve` says whether it may be opened."""
        return os.path.lexists(self._join(path))

    def skips(self, name: str) -> bool:
        """Whether `skip` has this name. Brackets are only text here, since a wider reading would hide code."""
        names, globs = self._skip_rules
        return _composed(name) in names or any(glob.matches(name) for glob in globs)

    def skipped_among(self, names: Sequence[str]) -> set[str]:
        """The names that it `skips`, found faster."""
        listed, globs = self._skip_rules
        is_plain = not globs and "".join(names).isascii()
        return listed.intersection(names) if is_plain else set(filter(self.skips, names))

    def hides(self, path: str) -> bool:
        """Whether a path is excluded or withheld. It may be gone, and may have been a folder."""
        self.follow_setting()
        real = self.raw(path)
        if self._is_excluded(path, real) or self._holds_credentials(path):
            return True
        return self.setting_matches(path, folder=True) and not os.path.lexists(real)

    def store_identities(self) -> set[Identity]:
        """The files that no tool may open, because closing the database would drop SQLite's locks."""
        if self._store_of_batch is not None:
            return self._store_of_batch
        paths = [f"{path}{suffix}" for path in self.never for suffix in _SQLITE_SUFFIXES]
        for path in self.never:
            if path.name.endswith("-locks"):
                continue  # It has a file for each open session, and SQLite holds no lock on those.
            with contextlib.suppress(OSError), os.scandir(path) as entries:
                paths += [entry.path for entry in entries if entry.is_file()]
        found = set()
        for name in paths:
            with contextlib.suppress(OSError):
                found.add(identity(os.stat(name)))
        return found

    def store_paths(self) -> list[str]:
        """The parts of the store that lie in the target, whether or not they exist yet."""
        return list(self._store_paths)

    @cached_property
    def _store_paths(self) -> list[str]:
        reals = [os.path.realpath(os.fsencode(path)) for path in self.never]
        inside = [path for path in map(self._relative, reals) if path not in (None, ".")]
        return [f"{path}{suffix}" for path in inside for suffix in _SQLITE_SUFFIXES]

    @cached_property
    def _skip_rules(self) -> tuple[set[str], list[Glob]]:
        wild = [name for name in self.skip if "*" in name or "?" in name]
        return set(map(_composed, self.skip)), [Glob(name.replace("[", "[[]")) for name in wild]

    def _last_rule(self, path: str, *, folder: bool) -> bool | None:
        """Whether the last rule that matches excludes the path. None if no rule matches."""
        if not self._rules:
            return None
        folded = fold_case(path)
        for glob, excluded in self._rules:
            if glob.matches(folded, folder=folder):
                return excluded
        return None

    def _admits(self, path: str) -> bool:
        return not self._withhold or self._last_rule(path, folder=False) is False

    def _holds_credentials(self, path: str) -> bool:
        """A folder never does, since `.env` is also a usual name for a virtual environment."""
        raw = self.raw(path)
        try:
            status = os.lstat(raw)
        except (OSError, ValueError):
            return has_credential_name(path) and self.withholds_content(path, b"")
        return not stat.S_ISDIR(status.st_mode) and self.withholds_file(path, status)

    def _rules_of(self, globs: Sequence[str]) -> list[tuple[Glob, bool]]:
        """The rules in reverse, because a later `!pattern` overrides an earlier one, as in a .gitignore."""
        rules = []
        root = fold_case(escape_name(self.prefix))
        for rule in reversed(globs):
            if admits := rule.startswith("!"):
                rules.append((Glob(fold_case(rule)), True))  # a name can start with `!`
            pattern = rule.removeprefix("!")
            rules.append((Glob(fold_case(pattern)), not admits))
            if (full := fold_case(os.path.expanduser(pattern))).startswith(root):
                rules.append((Glob("/" + full.removeprefix(root)), not admits))
        return rules

    def _join(self, path: str) -> bytes:
        if len(path) > MAX_PATH_CHARS:
            raise LocacError(f"A path can have at most {MAX_PATH_CHARS:,} characters. Give a shorter one.")
        name = unescape_name(path)
        if b"\0" in name:
            raise LocacError("A path cannot hold a NUL character. Give it as it is listed.")
        joined = os.path.join(self.prefix, name)
        if (name.isascii() and b"\\" not in name) or os.path.lexists(joined):
            return joined
        slashed = _as_stored(os.path.join(self.prefix, name.replace(b"\\", b"/")))
        return slashed if os.path.isdir(os.path.dirname(slashed)) else _as_stored(joined)

    def _relative(self, name: bytes) -> str | None:
        if not os.path.join(name, b"").startswith(self.prefix):
            return None
        return escape_name(name[len(self.prefix) :]) or "."

    def _is_excluded(self, path: str, real: bytes) -> bool:
        if not self._rules or path == ".":
            return False
        parts = path.split("/")
        above = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
        if any(self.setting_matches(folder, folder=True) for folder in above):
            return True
        return self.setting_matches(path, folder=os.path.isdir(real))

    def _is_store(self, resolved: str, real: bytes) -> bool:
        if any(fold_case(f"{resolved}/").startswith(fold_case(f"{path}/")) for path in self.store_paths()):
            return True
        try:
            return resolved != "." and identity(os.stat(real)) in self.store_identities()
        except OSError:
            return False


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _as_stored(path: bytes) -> bytes:
    """`path` with the accents of each name composed or decomposed as the file system has them."""
    found = b"/"
    for name in filter(None, path.split(b"/")):
        if not name.isascii() and not os.path.lexists(os.path.join(found, name)):
            wanted = _composed(escape_name(name))
            with contextlib.suppress(OSError):
                alike = (each for each in os.listdir(found) if _composed(escape_name(each)) == wanted)
                name = min(alike, default=name)
        found = os.path.join(found, name)
    return found


def _real_path(name: bytes, shown: str) -> bytes:
    try:
        real = os.path.realpath(name)
        # At a loop, realpath gives up and leaves the links after it unresolved.
        if real == name or os.path.realpath(real) == real:
            return real
    except (OSError, RecursionError):
        pass
    raise LocacError(f"The symlinks in {clip(shown, 200)} cannot be followed. Give the file's own path.")
