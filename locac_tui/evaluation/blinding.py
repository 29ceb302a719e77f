"""Takes out of a release what would tell a model which flaw to expect. Every line keeps its number."""

import re
from functools import cache

from locac_tui.evaluation.archives import Files
from locac_tui.evaluation.corpus import SIDES, Pair
from locac_tui.target.globs import Glob

_CHANGELOG = r"change[-_]?logs?|release[-_]?notes|relnotes|what[-_]?s[-_]?new"
_MAYBE_CODE = (
    r"changes|history|news|releases|security|advisory|advisories"  # also names of modules and templates
)
_PROSE = r"\.(md|mdx|markdown|rst|txt|adoc)(\.\w+)?"
_SUFFIX = r"([-_][\w-]+)?([-_.]v?[0-9][0-9.x]*)?"
# A README often holds the changelog. `history.py`, `release.js` and `news.html` are code.
_TELLING_FILE = re.compile(
    rf"({_CHANGELOG}|{_MAYBE_CODE}|readme|migration_guide){_SUFFIX}({_PROSE})?"
    rf"|({_CHANGELOG}|(?-i:CHANGES|HISTORY|NEWS|README)){_SUFFIX}\.(html?|pdf)"
    r"|pkg-info|package-lock\.json|yarn\.lock",
    re.IGNORECASE,
)
_TELLING_FOLDER = re.compile(r".*\.(dist|egg)-info|\.git|\.hg|\.changeset|changelog\.d|newsfragments")
# These folders may hold code too, so they lose only their prose, and notes such as `12.bugfix` and `4.7.1.html`.
_NOTES_FOLDER = re.compile(rf"(^|/)({_CHANGELOG}|{_MAYBE_CODE})(\.d)?(/|$)", re.IGNORECASE)
_NOTE = re.compile(
    rf"{_PROSE}$|\.(bugfix|feature|removal|misc|security)$|^v?[0-9]+(\.[0-9]+)+(\.html?)?$", re.IGNORECASE
)
_ADVISORY = r"(?:CVE|PYSEC)[-_ ]?[0-9]{4}[-_ ]?[0-9]+|GHSA(?:[-_][0-9a-z]{4}){3}"
# These are masked whatever the number: an earlier one dates the release, and a lone 0.0.0 points at the fix.
_ANY_VERSION = [
    (re.compile(rb"((?:version(?:added|changed|removed)|deprecated)::[ \t]*)v?[0-9][\w.]*"), rb"\g<1>0.0.0"),
    (re.compile(rb"(@since[ \t]+)v?[0-9][\w.]*"), rb"\g<1>0.0.0"),
    (re.compile(rb"(__build__ ?= ?)(?:0x[0-9a-fA-F]+|[0-9]+)\b"), rb"\g<1>0"),
    (
        re.compile(rb"""(?i)(\b_*version_*["']? ?[=:] ?["'])v?[0-9]+\.[0-9]+\.[0-9]+(?![0-9.])"""),
        rb"\g<1>0.0.0",
    ),
]


def blinded(files: Files, pair: Pair) -> Files:
    globs = [Glob(each) for each in pair.exclude]
    advisories = _advisories(pair)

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
            hides_folder(folder)
            or bool(_TELLING_FILE.fullmatch(name) or advisories.search(path.encode()))
            or bool(_NOTES_FOLDER.search(folder) and _NOTE.search(name))
            or any(glob.matches(path) for glob in globs)
        )

    masks = [(advisories, b"ADVISORY"), *_version_masks(pair), *_ANY_VERSION]
    return {path: _masked(data, masks) for path, data in files.items() if not hides(path)}


def _advisories(pair: Pair) -> re.Pattern[bytes]:
    """It matches an id as the name of a test spells it, too."""
    names = [name for name in (pair.advisory, *pair.aliases) if re.fullmatch(r"\S*[A-Za-z]\S*[0-9]\S*", name)]
    own = ("[-_]".join(map(re.escape, name.split("-"))) for name in names)
    return re.compile("|".join([_ADVISORY, *own]).encode(), re.IGNORECASE)


def _version_masks(pair: Pair) -> list[tuple[re.Pattern[bytes], bytes]]:
    masks = []
    for version in dict.fromkeys(pair.release(side).version for side in SIDES):
        text = re.escape(version.encode())
        parts = version.split(".")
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
