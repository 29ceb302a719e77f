"""What a sandboxed command sees of the machine: the system, the toolchains and the target."""

import os
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from locac_tui.sandbox.etc import ESSENTIAL
from locac_tui.sandbox.process import SandboxError
from locac_tui.system.gitdir import MAX_POINTER_BYTES, parse_gitdir

HOME = "/run/home"
SCRATCH = "/run/scratch"
TMPFS_BYTES = 2**30

_SYSTEM = [Path("/", name) for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")]
# These hold sockets and processes, which even a read-only mount would expose.
_LIVE = [Path(name) for name in ("/dev", "/proc", "/run", "/sys")]
# Each mount makes bubblewrap read the whole table of mounts again.
MAX_GUARDS = 1_000
_MAX_KEPT_IN_A_FOLDER = 100


class StandIn(NamedTuple):
    """A folder that the sandbox shows in the target's place. The paths are relative to the target."""

    folder: Path
    lent: Sequence[Path]  # shown read-only from the real target; each has a place in `folder`, and is no link
    covered: Sequence[Path]  # left out of `folder`, and hidden in what is lent


class Guards(NamedTuple):
    options: list[str]  # For bubblewrap.
    layers: list[Path]  # The folders whose changes are dropped when the command ends.


def real_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def mask(path: Path) -> list[str]:
    """Cover a folder with an empty one, and anything else with a device that cannot be opened."""
    return ["--tmpfs", str(path)] if os.path.isdir(path) else ["--ro-bind", os.devnull, str(path)]


class Layout:
    def __init__(self, target: Path, private: Sequence[Path], toolchains: Sequence[Path]) -> None:
        self._real = cache(os.path.realpath)  # the paths here share most of their folders
        self.target = real_path(target)
        self.private = [real_path(path) for path in private]
        self._given_private = private
        self._home = real_path(os.path.expanduser("~"))
        self._toolchains = [Path(os.path.abspath(path)) for path in toolchains]
        # A toolchain in the target is mounted with it, and a link on its path could lead anywhere.
        self._outside = [path for path in self._toolchains if not self._in_target(path)]

    def refusal(self) -> str:
        for path, resolved in zip(self._given_private, self.private, strict=True):
            if resolved.is_relative_to(self.target) or self._in_target(path.absolute().parent):
                return (
                    f"Commands are refused here, because the target holds {path}, which they must not reach. "
                    "Audit a folder that holds neither your home nor locac's data and settings."
                )
        for toolchain in self._outside:
            if exposed := self._exposed_by(real_path(toolchain)):
                return (
                    f"Commands are refused, because the toolchain {toolchain} would expose {exposed}. "
                    "Name a narrower folder in the settings."
                )
        return ""

    def toolchain_path(self) -> list[str]:
        """The toolchains' folders of programs."""
        return [str(path / "bin" if os.path.isdir(path / "bin") else path) for path in self._toolchains]

    def readable_toolchains(self) -> list[Path]:
        """The real folders of the toolchains that lie outside the target and expose nothing private."""
        places = dict.fromkeys(map(real_path, self._outside))
        return [path for path in places if os.path.isdir(path) and not self._exposed_by(path)]

    def mounts(
        self, etc: Path | None, *, sized: bool, source: Path | None = None, read_only: bool = False
    ) -> list[str]:
        """The options that build the file system, up to and including the target. `etc` is a copy of /etc.

        `source` is the folder to show at the target's path, if not the target itself.
        """
        names = sorted({name for toolchain in self._outside for name in self._needed_by(toolchain)})
        places = sorted({real_path(name) for name in names})
        options = _system_mounts()
        options += _etc_mounts(etc, [self.target, *names, *places])
        options += self._masks_in_system()
        options += _empty_mounts(sized=sized)
        options += _toolchain_mounts(names, places)
        bind = "--ro-bind" if read_only else "--bind"
        return [*options, bind, str(source or self.target), str(self.target)]

    def _masks_in_system(self) -> list[str]:
        """Cover each private path that a mounted system folder would show."""
        bound = [path for path in _SYSTEM if not os.path.islink(path) and os.path.isdir(path)]
        options = []
        for path in sorted(self.private, reverse=True):
            if any(path.parent.is_relative_to(folder) for folder in bound) and os.path.exists(path):
                options += mask(path)
        return options

    def _in_target(self, path: Path) -> bool:
        """Whether it, or any folder on the way to it, leads into the target."""
        inside = os.path.join(self.target, "")
        return any(f"{self._real(way)}/".startswith(inside) for way in accumulate(path.parts, os.path.join))

    def _needed_by(self, toolchain: Path) -> list[Path]:
        """The toolchain and, for a virtual environment, the prefix of its interpreter."""
        needed = [toolchain]
        with suppress(OSError):
            for line in os.fsdecode((toolchain / "pyvenv.cfg").read_bytes()).splitlines():
                key, _, value = (part.strip() for part in line.partition("="))
                if key == "home" and os.path.isabs(value):
                    needed += [
                        Path(os.path.normpath(value)).parent,
                        real_path(toolchain / "bin/python").parent.parent,
                    ]
        return [
            path
            for path in needed
            if os.path.exists(path) and not self._in_target(path) and not self._exposed_by(real_path(path))
        ]

    def _exposed_by(self, folder: Path) -> Path | None:
        for path in (self._home, *self.private, *_LIVE, real_path("/tmp")):
            if path.is_relative_to(folder):
                return path
        for path in (*self.private, *_LIVE):
            # Toolchains and targets often live in the home; nothing of the kind lives in locac's data.
            if folder.is_relative_to(path) and path != self._home and not self.target.is_relative_to(path):
                return path
        return None


def _system_mounts() -> list[str]:
    options = []
    for path in _SYSTEM:
        if os.path.islink(path):
            options += ["--symlink", os.readlink(path), str(path)]
        elif os.path.isdir(path):
            options += ["--ro-bind", str(path), str(path)]
    return options


def _etc_mounts(copy: Path | None, mounted_later: Sequence[Path]) -> list[str]:
    # Nothing can be mounted inside the read-only copy of /etc.
    if copy and not any(f"{path}/".startswith("/etc/") for path in mounted_later):
        return ["--ro-bind", str(copy), "/etc"]
    options = []
    for file in ESSENTIAL:
        options += ["--ro-bind-try", f"/etc/{file}", f"/etc/{file}"]
    return options


def _empty_mounts(*, sized: bool) -> list[str]:
    """The folders that each command gets afresh."""
    options = ["--proc", "/proc", "--dev", "/dev"]
    for folder in ("/tmp", "/dev/shm", HOME):
        if sized:
            options += ["--size", str(TMPFS_BYTES)]
        options += ["--tmpfs", folder]
    return options


def _toolchain_mounts(names: Sequence[Path], places: Sequence[Path]) -> list[str]:
    """`places` are the real paths of the `names`."""
    options = []
    for path in places:
        options += ["--ro-bind", str(path), str(path)]
    # Another name for a toolchain is a link, not a second mount, which could show the target unguarded.
    present = [*_SYSTEM, *places]
    for name in names:
        if not any(name.is_relative_to(folder) for folder in present):
            options += ["--symlink", str(real_path(name)), str(name)]
            present.append(name)
    return options


def guard_mounts(
    target: Path, covered: set[Path], kept: Sequence[Path], *, writable: bool, can_layer: bool
) -> Guards:
    """Hide what is `covered`, and keep what is `kept` from lasting changes."""
    frozen: set[Path] = set()
    pinned: set[Path] = set()
    if writable:
        frozen = _with_crowds_joined(target, _inside(target, kept))
        # A mount point cannot be renamed, so nothing guarded can be moved to where the next command sees it.
        pinned = {folder for path in covered | frozen for folder in path.parents if target in folder.parents}

    guards = Guards([], [])
    count = 0
    for path in sorted(covered | frozen | pinned):
        if not covered.isdisjoint(path.parents):
            continue
        if path in covered:
            guards.options.extend(_sealed(path))
        elif not frozen.isdisjoint(path.parents):
            continue
        elif path in frozen:
            _freeze(path, guards, can_layer=can_layer)
        else:
            guards.options.extend(["--bind", str(path), str(path)])
        count += 1
        if count > MAX_GUARDS:
            raise SandboxError(
                f"The sandbox would have to guard over {MAX_GUARDS:,} paths: those that are excluded or that "
                "snapshots leave out, and the folders above them. Exclude whole folders in place of their files, "
                "add them to `skip`, or audit a smaller one."
            )
    return guards


def _freeze(path: Path, guards: Guards, *, can_layer: bool) -> None:
    """Builds write in such folders as node_modules, so a folder gets a layer that takes the writes."""
    if can_layer and os.path.isdir(path):
        guards.options.extend(["--overlay-src", str(path), "--tmp-overlay", str(path)])
        guards.layers.append(path)
        return
    guards.options.extend(["--ro-bind", str(path), str(path)])
    cache = path / ".cache"
    if path.name == "node_modules":
        with suppress(OSError):
            cache.mkdir()
    if os.path.isdir(cache) and not os.path.islink(cache):
        guards.options.extend(["--tmpfs", str(cache)])


def _with_crowds_joined(target: Path, kept: set[Path]) -> set[Path]:
    """A folder with very many such paths is guarded as a whole, so that one mount does."""
    counts = Counter(path.parent for path in kept if path.parent != target)
    return kept | {folder for folder, count in counts.items() if count > _MAX_KEPT_IN_A_FOLDER}


def covered_paths(
    target: Path, hidden: Sequence[Path], histories: Sequence[Path], private: Sequence[Path]
) -> set[Path]:
    """The places in the target at which a history, or hidden or private content, can be reached.

    A link is covered at its destination.
    """
    covered = _inside(target, hidden)
    covered |= set(_hard_links_to(target, [*covered, *private]))
    git_data = [place for path in (Path(".git"), *histories) for place in _git_paths(target / path)]
    return covered | _inside(target, git_data)


def stand_in_mounts(target: Path, stand_in: StandIn, *, can_layer: bool) -> Guards:
    """Add what is lent. No part of the real target is mounted for writing."""
    lent = set(stand_in.lent)
    covered = set(stand_in.covered)
    masked = [
        path for path in covered if covered.isdisjoint(path.parents) and not lent.isdisjoint(path.parents)
    ]
    if len(lent) + len(masked) > MAX_GUARDS:
        raise SandboxError(
            f"The sandbox would have to mount over {MAX_GUARDS:,} skipped or excluded paths into the copy. "
            "Skip or exclude whole folders in place of their parts, or audit a smaller one."
        )
    guards = Guards([], [])
    for path in sorted(lent):
        _freeze(target / path, guards, can_layer=can_layer)
    for path in sorted(masked):
        guards.options.extend(_sealed(target / path))
    return guards


def _inside(target: Path, paths: Sequence[Path]) -> set[Path]:
    places = {real_path(target / path) for path in paths}
    return {place for place in places if target in place.parents and os.path.exists(place)}


def _sealed(path: Path) -> list[str]:
    return [*mask(path), *(["--remount-ro", str(path)] if os.path.isdir(path) else [])]


def _git_paths(path: Path) -> Iterator[Path]:
    """A `.git` and, if it is a file, the folder that it points to."""
    yield path
    if not os.path.isfile(path):
        return
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        yield from (path.parent / name for name in parse_gitdir(file.read(MAX_POINTER_BYTES)))


def _hard_links_to(target: Path, secrets: Sequence[Path]) -> Iterator[Path]:
    """Hard links in the target to any of these files. It is walked only if one has a second name."""
    inodes = set()
    for path in secrets:
        with suppress(OSError):
            info = path.lstat()
            if stat.S_ISREG(info.st_mode) and info.st_nlink > 1:
                inodes.add((info.st_dev, info.st_ino))
    waiting = [str(target)] if inodes else []
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                    continue
                with suppress(OSError):
                    info = entry.stat(follow_symlinks=False)
                    if (info.st_dev, info.st_ino) in inodes:
                        yield Path(entry.path)
