"""Whether a search that speaks against a flaw now matches code that it did not match then, such as a new caller.

Only files in the flaw's language are looked at, so a report or a note that quotes the pattern lets nothing lapse.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor
from locac_tui.findings.anchors import never_holding
from locac_tui.findings.changed_definitions import family_of
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.dossier import KeptSearch
from locac_tui.findings.file_versions import FileVersions, Version
from locac_tui.findings.grounds import functions_matched
from locac_tui.git.tracked import ignored_below
from locac_tui.target.files import text_file
from locac_tui.target.grep import grep_among
from locac_tui.target.patterns import compile_pattern
from locac_tui.target.sieve import folded, sieve_for
from locac_tui.target.walk import in_reach

_TICK_NS = 20_000_000  # A file's time may be this far behind the clock.
_MAX_MATCHES = 1_000


class NewMatch(Anchor, frozen=True):
    """Code that a search should not match. It is derived, and never stored."""

    @property
    def breach(self) -> str:
        return f"the search that it rests on now also matches {self.place}"


class _Content(NamedTuple):
    version: str
    folded: str


class NewMatches:
    def __init__(self, code: CodeToday) -> None:
        self._code = code
        self._target = code.target
        self._files = FileVersions(code.target)
        self._answered_for: set[Version] = set()
        # A file is read once for each search, and a search is run once for each state of its suspects.
        self._is_suspect: dict[KeptSearch, dict[Version, bool]] = {}
        self._answers: dict[KeptSearch, tuple[set[Version], Anchor | None]] = {}

    async def may_have_changed(self) -> bool:
        """Whether any file has come, gone or changed since the last call."""
        if self._files.may_look:
            await asyncio.to_thread(self._files.look)
        before = self._answered_for
        self._answered_for = self._files.all
        return before != self._files.all

    async def of(self, searches: Collection[KeptSearch]) -> dict[int, Anchor]:
        """By the order of its evidence, the first new match of each search that has one."""
        if not self._files.all:
            await self.may_have_changed()
        found: dict[int, Anchor] = {}
        for kept, suspects in (await asyncio.to_thread(self._suspects_of, searches)).items():
            if kept not in self._answers or self._answers[kept][0] != suspects:
                self._answers[kept] = suspects, await self._first_match(kept, suspects)
            if match := self._answers[kept][1]:
                found[kept.order] = match
        return found

    def _suspects_of(self, searches: Iterable[KeptSearch]) -> dict[KeptSearch, set[Version]]:
        """For each search, the files that were written since and that may match. Most searches then need not run."""
        by_language = defaultdict[str, list[Version]](list)
        for file in self._files.all:
            by_language[_language_of(file.path)].append(file)

        content_of = cache(self._content_of)
        suspects = {}
        for kept in searches:
            since_ns = datetime.fromisoformat(kept.time).timestamp() * 1e9 - _TICK_NS
            written = [file for file in by_language[_language_of(kept.path)] if file.changed_ns >= since_ns]
            known = self._is_suspect.setdefault(kept, {})
            for file in written:
                if file not in known:
                    known[file] = _may_match_anew(kept, content_of(file.path))
            suspects[kept] = {file for file in written if known[file]}
        return suspects

    def _content_of(self, path: str) -> _Content | None:
        with suppress(LocacError):
            if file := text_file(self._target, path):
                return _Content(file.version, folded("\n".join(file.lines)))
        return None

    async def _first_match(self, kept: KeptSearch, suspects: set[Version]) -> Anchor | None:
        search = kept.search
        start = search.path or "."
        paths = in_reach(self._target, start, search.glob, [file.path for file in suspects])
        if not paths:
            return None
        found = await grep_among(self._target, search.pattern, paths, limit=_MAX_MATCHES)
        found.drop(await asyncio.to_thread(ignored_below, self._target, start, found.counts.keys()))

        known = {anchor.code for anchor in kept.rests_on}
        for anchor in await functions_matched(self._code, found.matches):
            if anchor.code not in known:
                return NewMatch(anchor.path, anchor.function, anchor.code)
        # In doubt, the flaw counts.
        return never_holding(min(paths)) if found.more or found.timed_out else None


def _may_match_anew(kept: KeptSearch, content: _Content | None) -> bool:
    if content is None or any(anchor.version == content.version for anchor in kept.rests_on):
        return False
    needles = _needles_of(kept.search.pattern)
    return not needles or any(needle in content.folded for needle in needles)


@cache
def _needles_of(pattern: str) -> list[str]:
    return sieve_for(compile_pattern(pattern)).needles


def _language_of(path: str) -> str:
    return family_of(path) or os.path.splitext(path)[1]
