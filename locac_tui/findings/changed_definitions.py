"""Which of the target's definitions differ from those of an earlier commit. Only files that differ are parsed."""

import asyncio
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor
from locac_tui.findings.anchors import function_anchor
from locac_tui.findings.code_today import CodeToday
from locac_tui.git.repository import open_repository
from locac_tui.target.bare_code import BareFile
from locac_tui.target.definitions import definitions_in
from locac_tui.target.files import TextFile, read_bytes, text_file_of
from locac_tui.target.languages import language_of
from locac_tui.target.outlines.grammars import GRAMMARS
from locac_tui.target.outlines.outline import outlines_of
from locac_tui.target.target import Target
from locac_tui.target.walk import walk

_CONSTRUCTORS = ("__init__", "__new__", "constructor", "__construct", "initialize")
_FAMILIES = {"TypeScript": "JavaScript", "TSX": "JavaScript", "C++": "C"}  # They call each other's code.
_WORD = re.compile(r"\w+")
_MEMBER = re.compile(r"(?<=[.>:])\w+|\b\w+(?=\()")


class ChangedDefinition(NamedTuple):
    name: str
    path: str
    written_at: float  # The time at which its file last changed.
    anchor: Anchor | None  # It is None if the definition is gone.
    is_certain: bool  # With no earlier copy, all that is known is that its file was written.


class Mentions(NamedTuple):
    """The names in some code."""

    words: set[str]
    members: set[str]  # Those that are called, or that follow a dot or an arrow.
    family: str

    @classmethod
    def of(cls, path: str, text: str) -> "Mentions":
        return cls(words_in(text), set(_MEMBER.findall(text)), family_of(path))

    def may_mean(self, definition: ChangedDefinition) -> bool:
        """A variable that only shares a method's name is no mention of it, and nor is a word in another language."""
        if self.family and self.family != family_of(definition.path):
            return False
        word = word_for(definition.name)
        is_member = definition.name.endswith(f".{word}")
        return word in (self.members if is_member else self.words)


class _Defined(NamedTuple):
    name: str
    code: str
    anchor: Anchor


def written_at(target: Target, path: str) -> float:
    """For a file that is gone, the time of the nearest folder that is left."""
    while True:
        try:
            return os.lstat(target.raw(path or ".")).st_ctime
        except OSError:
            if not path:
                return 0
            path = os.path.dirname(path)


async def changed_definitions(
    code: CodeToday, commit: str, since: float, families: Collection[str]
) -> Mapping[str, list[ChangedDefinition]]:
    """By the word with which code mentions each. A definition that only moved to another file has not changed."""
    target = code.target

    def is_wanted(path: str) -> bool:
        family = family_of(path)
        if not family or not (family in families or "" in families):
            return False
        return written_at(target, path) >= since

    written = await asyncio.to_thread(_files_among, target, is_wanted)
    earlier = await asyncio.to_thread(_earlier_copies, target, commit, written, is_wanted)
    paths = written if earlier is None else list(earlier)
    now = await _defined_today(code, paths)
    then = await _defined_in([file for file in (earlier or {}).values() if file])
    times = {path: written_at(target, path) for path in paths}

    by_word = defaultdict[str, list[ChangedDefinition]](list)
    for (path, name), anchor in _differences(then, now).items():
        definition = ChangedDefinition(name, path, times[path], anchor, is_certain=earlier is not None)
        by_word[word_for(name)].append(definition)
    return by_word


async def _defined_today(code: CodeToday, paths: Sequence[str]) -> list[_Defined]:
    await code.files.read(paths)
    await code.files.parse(paths)
    defined: list[_Defined] = []
    for path in paths:
        file = code.files[path]
        if file.text and file.bare:
            defined += _anchored_definitions(file.text, file.bare)
    return defined


async def _defined_in(files: Sequence[TextFile]) -> list[_Defined]:
    outlines = await outlines_of([(file.path, "\n".join(file.lines)) for file in files], bare=True)
    defined: list[_Defined] = []
    for file, outline in zip(files, outlines, strict=True):
        defined += _anchored_definitions(file, BareFile(file.lines, outline))
    return defined


def _differences(then: Sequence[_Defined], now: Sequence[_Defined]) -> dict[tuple[str, str], Anchor | None]:
    """By path and name, today's anchor of each definition that differs. It is None for one that is gone."""
    kept = {(each.name, each.code) for each in now} & {(each.name, each.code) for each in then}
    differences: dict[tuple[str, str], Anchor | None] = {}
    for each in then:
        if (each.name, each.code) not in kept:
            differences[each.anchor.path, each.name] = None
    for each in now:
        if (each.name, each.code) not in kept:
            differences[each.anchor.path, each.name] = each.anchor
    return differences


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text))


def word_for(name: str) -> str:
    *outer, last = name.split(".")
    if outer and last in _CONSTRUCTORS:
        return outer[-1]
    return last


def family_of(path: str) -> str:
    """The file's language, or "" if locac finds no definitions in it. A template may mention those of any."""
    language = language_of(path, "") or ""
    if language not in GRAMMARS:
        return ""
    return _FAMILIES.get(language, language)


def _files_among(target: Target, is_wanted: Callable[[str], bool]) -> list[str]:
    return [file.path for file in walk(target).files if is_wanted(file.path)]


def _earlier_copies(
    target: Target, commit: str, written: Collection[str], is_wanted: Callable[[str], bool]
) -> dict[str, TextFile | None] | None:
    """Each file that differs from the commit's, as it was there. The result is None if git lacks the commit."""
    if not commit:
        return None
    copies: dict[str, TextFile | None] = {}
    try:
        with open_repository(target) as repository:
            entries = repository.files(repository.resolve(commit))
            gone = [path for path in entries if is_wanted(path) and _is_gone(target, path)]
            for path in [*written, *gone]:
                entry = entries.get(path)
                if entry and _is_blob(target, path, entry.id):
                    continue
                copies[path] = None
                if entry:
                    with suppress(LocacError):
                        copies[path] = text_file_of(path, repository.objects.blob(entry.id), target.encoding)
    except LocacError:
        return None
    return copies


def _is_gone(target: Target, path: str) -> bool:
    return not (os.path.lexists(target.raw(path)) or target.hides(path))


def _is_blob(target: Target, path: str, id: str) -> bool:
    """Whether the file has the bytes that git knows by this id. Hashing them is quicker than unpacking git's."""
    try:
        data = read_bytes(target, path)
    except LocacError:
        return False
    if data is None:
        return False
    algorithm = "sha1" if len(id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == id


def _anchored_definitions(file: TextFile, bare: BareFile) -> Iterator[_Defined]:
    version = file.version
    for code in definitions_in(file.lines, bare):
        yield _Defined(code.name, code.digest, function_anchor(file.path, version, code.function))
