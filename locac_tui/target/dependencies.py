"""The locked versions of the packages that some code imports, and where their source is. Nothing is fetched."""

import glob
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import clip, fence, listing
from locac_tui.target.files import read_bytes, text_file
from locac_tui.target.lock_files import LOCK_FILES, locked_versions
from locac_tui.target.target import Target

MAX_PACKAGES = 25
_MAX_SOURCES = 6
_SOURCE_FOLDERS = (
    *(".venv/lib/python*/site-packages", "venv/lib/python*/site-packages"),
    *("node_modules", "vendor"),
)
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "package.json", "composer.json", "Cargo.toml", "Gemfile", "pom.xml"),
    *("build.gradle", "build.gradle.kts"),
)
# The first matches Python, Rust and PHP. The second matches the quoted names of JavaScript, Ruby and Dart, and the
# third a line in one of Go's lists.
_IMPORT = re.compile(
    r"^[ \t]*(?:from|import|use|extern crate) +(\w+(?:\\\w+)?)"
    r"""|\b(?:from|import|require)[ (]{1,3}["'](?:package:)?([@\w][\w@./-]{0,200})["']"""
    r"""|^[ \t]*(?:import )?(?:\w+ )?"(\w+\.[\w./-]{1,200})"$""",
    re.MULTILINE,
)
_PYTHON_AFFIX = re.compile(r"^(?:python_|py)|_python$")

# It gives `name version` for each name under which code may import a package.
Locked = Mapping[str, list[str]]


def dependencies_for_model(target: Target, paths: Iterable[str]) -> str:
    """What the reviewer of these files is told. It is "" if there is neither a locked version nor a source."""
    paths = list(dict.fromkeys(paths))
    folders = _folders_above(paths)
    imported = {name for path in paths for name in _imported_by(target, path)}
    rows = []
    room = MAX_PACKAGES
    for path in _files_named(target, folders, LOCK_FILES):
        locked = _locked_in(target, path)
        packages = sorted({package for name in imported for package in locked.get(name, ())})
        if packages and room > 0:
            rows.append(f"Locked in {clip(path, 100)}: {listing(packages, room)}")
            room -= len(packages)

    sources = _sources_in(target, folders)
    if sources:
        rows.append(f"Source to read: {listing([clip(each, 100) for each in sources], _MAX_SOURCES)}")
        advice = (
            "Where a claim turns on one, read it: give its folder as `path`, since a search of the whole target may "
            "leave it out. What is installed may not be the locked version."
        )
    else:
        advice = "Their source is not here. Where a claim turns on one, say what you assume of that version."
    if not rows:
        return ""
    listed = fence("dependencies", "\n".join(rows))
    return f"The dependencies of this code. {advice}\n{listed}"


def advice_on_dependencies(target: Target, paths: Iterable[str]) -> str:
    """What the plan says if these files have dependencies, and no source of any is there to read."""
    folders = _folders_above(paths)
    if _sources_in(target, folders) or not _files_named(target, folders, (*LOCK_FILES, *_MANIFESTS)):
        return ""
    return (
        "No dependency's source is there to read, so flaws that turn on one may stay unproven. Install them in "
        "the target (.venv, node_modules or vendor), or name their folder in the `toolchains` setting."
    )


def _folders_above(paths: Iterable[str]) -> list[str]:
    """The deepest come first, since the nearest lock file is the one that holds."""
    folders = {""}
    for path in paths:
        folder = posixpath.dirname(path)
        while folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return sorted(folders, key=lambda each: (-len(each), each))


def _names_in(target: Target, folder: str) -> list[str]:
    try:
        return sorted(map(escape_name, os.listdir(target.raw(folder))))
    except OSError:
        return []


def _files_named(target: Target, folders: Iterable[str], names: Collection[str]) -> list[str]:
    wanted = {name.lower() for name in names}
    found = []
    for folder in folders:
        found += [
            posixpath.join(folder, name) for name in _names_in(target, folder) if name.lower() in wanted
        ]
    return [path for path in found if not target.hides(path)]


def _sources_in(target: Target, folders: Iterable[str]) -> list[str]:
    sources = []
    for folder in folders:
        names = _names_in(target, folder)
        for pattern in _SOURCE_FOLDERS:
            if pattern.partition("/")[0] not in names:
                continue
            for found in sorted(glob.glob(pattern.encode(), root_dir=target.raw(folder))):
                path = posixpath.join(folder, escape_name(found))
                with suppress(LocacError):  # It may be excluded, or a link that leads out.
                    if _names_in(target, target.resolve(path)):
                        sources.append(path)
    return [*target.toolchains, *sources]


def _imported_by(target: Target, path: str) -> set[str]:
    """Each name with all that it lies under, so that `a/b/c` also gives `a` and `a/b`."""
    try:
        file = text_file(target, target.resolve(path))
    except LocacError:
        return set()
    if file is None:
        return set()
    names = set[str]()
    for match in _IMPORT.finditer("\n".join(file.lines)):
        steps = _spelled_alike(match[1] or match[2] or match[3]).split("/")
        names.update("/".join(steps[:count]) for count in range(1, len(steps) + 1))
    return names


def _locked_in(target: Target, path: str) -> Locked:
    try:
        content = read_bytes(target, target.resolve(path))
    except LocacError:
        return {}
    return _parsed(path, content or b"")


@lru_cache(maxsize=8)  # Each part of a scan asks about the same few files.
def _parsed(path: str, content: bytes) -> Locked:
    locked: dict[str, list[str]] = {}
    for name, version in locked_versions(path, content):
        spelled = _spelled_alike(name)
        aliases = {spelled}
        if not posixpath.basename(path).startswith(("package-", "npm-", "yarn", "pnpm")):
            aliases.add(_PYTHON_AFFIX.sub("", spelled))  # PyYAML is imported as yaml.
        for alias in aliases:
            locked.setdefault(alias, []).append(clip(f"{name} {version}", 80))
    return locked


def _spelled_alike(name: str) -> str:
    return name.lower().replace("-", "_").replace("\\", "/")
