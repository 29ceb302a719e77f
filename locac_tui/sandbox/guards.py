"""The mounts inside the target: git's data is read-only, and excluded files cannot be read."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from locac_tui.sandbox.layout import mask, real
from locac_tui.sandbox.model import SandboxError

# Each mount makes bubblewrap read the whole table of mounts again.
MAX_GUARDS = 1_000
MAX_POINTER_BYTES = 4_096


def guard_mounts(
    target: Path, hidden: Sequence[Path], git_dirs: Sequence[Path], private: Sequence[Path]
) -> list[str]:
    """Options to follow the mount of `target`, a real path. A link cannot be covered, so its end is."""

    def inside(paths: Sequence[Path]) -> set[Path]:
        places = {real(target / path) for path in paths}
        return {place for place in places if target in place.parents and os.path.exists(place)}

    covered = inside(hidden)
    covered |= set(_other_names(target, [*covered, *private]))
    read_only = inside([place for path in (Path(".git"), *git_dirs) for place in _git_data(target / path)])
    # A mount point cannot be renamed, so nothing guarded can be moved to where the next command sees it.
    pinned = {folder for path in covered | read_only for folder in path.parents if target in folder.parents}

    options: list[str] = []
    guards = 0
    for path in sorted(covered | read_only | pinned):
        if not covered.isdisjoint(path.parents):
            continue
        if path in covered:
            options += [*mask(path), *(["--remount-ro", str(path)] if os.path.isdir(path) else [])]
        elif read_only.isdisjoint(path.parents):
            options += ["--ro-bind" if path in read_only else "--bind", str(path), str(path)]
        else:
            continue
        guards += 1
        if guards > MAX_GUARDS:
            raise SandboxError(
                f"The sandbox would have to guard over {MAX_GUARDS:,} excluded paths, repositories and "
                "folders above them. Exclude whole folders in place of their files, or audit a smaller one."
            )
    return options


def _git_data(path: Path) -> Iterator[Path]:
    """A `.git` and, if it is a file, the folder that it points to."""
    yield path
    if not os.path.isfile(path):
        return
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        pointer = file.read(MAX_POINTER_BYTES)
        if pointer.startswith(b"gitdir: ") and b"\0" not in pointer:
            yield path.parent / os.fsdecode(pointer.removeprefix(b"gitdir: ").rstrip(b"\r\n"))


def _other_names(target: Path, secrets: Sequence[Path]) -> Iterator[Path]:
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
