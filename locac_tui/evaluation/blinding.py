"""Takes out of a release what would tell a model which flaw to expect. Every line keeps its number."""

import re
from functools import cache

from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.corpus import SIDES, Pair
from locac_tui.workspace.globs import Glob

# A README often holds the changelog. `history.py` and `release.js` are code.
_TELLING_FILE = re.compile(
    r"(change[-_]?log|changes|history|news|release[-_]?notes|releases|security|readme|migration_guide)"
    r"([-_][\w-]+)?(\.(md|markdown|rst|txt|adoc)(\.\w+)?)?|pkg-info|package-lock\.json|yarn\.lock",
    re.IGNORECASE,
)
_TELLING_FOLDER = re.compile(r".*\.(dist|egg)-info|\.git|\.hg|\.changeset|changelog\.d|newsfragments")
_ADVISORY = rb"(?:CVE|PYSEC)-[0-9]{4}-[0-9]+|GHSA(?:-[0-9a-z]{4}){3}"


def blinded(files: Files, pair: Pair) -> Files:
    globs = [Glob(each) for each in pair.exclude]

    @cache
    def hides_folder(folder: str) -> bool:
        parent, _, name = folder.rpartition("/")
        return bool(folder) and (
            hides_folder(parent)
            or bool(_TELLING_FOLDER.fullmatch(name))
            or any(glob.matches(folder, folder=True) for glob in globs)
        )

    def hides(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return (
            hides_folder(folder) or bool(_TELLING_FILE.fullmatch(name)) or any(g.matches(path) for g in globs)
        )

    masks = _masks(pair)
    return {path: _masked(data, masks) for path, data in files.items() if not hides(path)}


def _masks(pair: Pair) -> list[tuple[re.Pattern[bytes], bytes]]:
    masks = [(re.compile(_ADVISORY, re.IGNORECASE), b"ADVISORY")]
    for name in (pair.advisory, *pair.aliases):
        if re.fullmatch(r"\S*[A-Za-z]\S*[0-9]\S*", name):
            masks.append((re.compile(re.escape(name.encode())), b"ADVISORY"))
    for version in dict.fromkeys(pair.release(side).version for side in SIDES):
        text, parts = re.escape(version.encode()), version.split(".")
        if len(parts) > 2:
            # The look back follows the text, so that the search can skip ahead to it.
            masks.append((re.compile(text + rb"(?<![0-9.]" + text + rb")(?!\.?[0-9])"), b"0.0.0"))
            numbers = rb", ?".join(re.escape(part.encode()) for part in parts)
            masks.append((re.compile(rb"(?i)(version\w* ?[=:] ?[(\[])" + numbers + rb"\b"), rb"\g<1>0, 0, 0"))
        elif version:  # a bare 1.0 may be any number
            masks.append(
                (re.compile(rb"(?i)(version[_\"' ]*[=:][\"' ]*)" + text + rb"(?![0-9.])"), rb"\g<1>0")
            )
    return masks


def _masked(data: bytes, masks: list[tuple[re.Pattern[bytes], bytes]]) -> bytes:
    for pattern, replacement in masks if b"\0" not in data else ():
        data = pattern.sub(replacement, data)
    return data
