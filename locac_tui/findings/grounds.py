"""Works out what a verdict rests on, from the code as it is when the verdict is given."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor, Citation, Evidence, Finding, Ruling, SearchHit, Site
from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice
from locac_tui.findings.anchors import (
    absence_beside_twins,
    absence_of,
    anchor_of_quote,
    around,
    bare_file,
    fix_anchors,
    function_anchor,
    in_order_with,
    site_in,
)
from locac_tui.findings.changed_definitions import (
    ChangedDefinition,
    changed_definitions,
    family_of,
    word_for,
    words_in,
)
from locac_tui.findings.citations import read_at
from locac_tui.findings.code_today import CodeToday
from locac_tui.findings.dossier import Cited
from locac_tui.target.target import Target

if TYPE_CHECKING:
    from locac_tui.target.grep import LineMatch

Citing = Finding | Evidence


async def sites_of(code: CodeToday, citations: Iterable[Citation]) -> dict[Citation, Site | None]:
    """Each citation must be at today's lines."""
    citations = list(citations)
    paths = [each.path for each in citations]
    await code.files.read(paths)
    await code.files.parse(paths)
    return {each: site_in(code.files[each.path], each) for each in citations}


async def site_of(code: CodeToday, citation: Citation) -> Site | None:
    return (await sites_of(code, [citation]))[citation]


async def functions_matched(code: CodeToday, hits: Iterable["SearchHit | LineMatch"]) -> list[Anchor]:
    """The function around each line that a search matched. A comment is no match."""
    hits = list(hits)
    await code.files.read(hit.path for hit in hits)
    await code.files.parse(hit.path for hit in hits)
    anchors = []
    for hit in hits:
        file = code.files[hit.path]
        function = file.bare.around(hit.line, hit.line) if file.bare else None
        if function and hit.line in function.lines:
            anchors.append(function_anchor(hit.path, file.version, function))
    return anchors


async def functions_today(code: CodeToday, anchors: Iterable[Anchor]) -> list[Anchor]:
    """The function of each anchor as it is now, if the target still has it."""
    functions = []
    for anchor in anchors:
        if home := await code.function_of(anchor):
            path, function = home
            functions.append(function_anchor(path, code.files[path].version, function))
    return functions


def findings_of(flaw: Flaw) -> list[Finding]:
    """The flaw as it is shown, and each of its other claims."""
    return [flaw.finding, *flaw.other_claims]


class Grounds:
    """The code of some findings and evidence, looked up together, since a verdict may be on thousands of flaws."""

    def __init__(
        self, code: CodeToday, sites: dict[Cited, Site | None], absences: dict[Cited, Anchor]
    ) -> None:
        self._code = code
        self._sites = sites  # today's; it lacks the lines that are gone
        self._absences = absences  # of those lines
        # The definitions that differ from a commit's, in some languages.
        self._changed: dict[tuple[str, frozenset[str]], Mapping[str, list[ChangedDefinition]]] = {}
        self._words: dict[Anchor, list[set[str]]] = {}
        self._file_words: dict[str, set[str]] = {}
        # In minified code, thousands of definitions share one long line, which must be split only once.
        self._words_of_line = cache(words_in)

    @classmethod
    async def of(cls, code: CodeToday, facts: Iterable[Citing]) -> "Grounds":
        cited = {each for fact in facts if (each := Cited.by(fact))}
        places = (await code.survey(cited, ())).places
        sites = await sites_of(code, filter(None, places.values()))
        present = {each: sites[place] for each, place in places.items() if place}
        return cls(code, present, await _absences_of(code, cited - present.keys()))

    async def for_verdict(
        self, ruling: Ruling, findings: Sequence[Finding], evidence: Sequence[Evidence]
    ) -> tuple[Anchor, ...]:
        standing = [each for each in evidence if each.citation and not each.withdrawn]
        if ruling == "accepted":
            anchors = self._cited_lines(findings)
        elif ruling == "fixed":
            anchors = await self._changed_lines([*findings, *standing])
            anchors = await self.in_order(anchors, findings)
            if not anchors:
                # The fix is not in the flaw's own code, so it rests on that and on what has changed next to it.
                anchors = await self._functions([*findings, *standing])
                anchors += await self._changed_neighbours(findings[0].commit, anchors)
        else:
            anchors = await self._functions([*findings, *standing])
        return tuple(dict.fromkeys([*anchors, *self.absent_lines(findings)]))

    async def in_order(self, fix: list[Anchor], findings: Sequence[Finding]) -> list[Anchor]:
        """The anchors of a fix, with where its lines stand to the cited ones that are still there."""
        for cited in self._cited_lines(findings):
            if home := await self._code.function_of(cited):
                fix = in_order_with(fix, cited, home[1])
        return fix

    def site_today(self, fact: Citing) -> Site | None:
        cited = Cited.by(fact)
        return self._sites.get(cited) if cited else None

    def is_gone(self, fact: Citing) -> bool:
        return Cited.by(fact) not in self._sites

    def absent_lines(self, findings: Sequence[Finding]) -> list[Anchor]:
        return [self._absences[Cited.of(each)] for each in findings if self.is_gone(each)]

    def _cited_lines(self, findings: Sequence[Finding]) -> list[Anchor]:
        return [site.anchor for each in findings if (site := self.site_today(each))]

    async def _functions(self, facts: Sequence[Citing]) -> list[Anchor]:
        anchors = []
        for fact in facts:
            if site := self.site_today(fact):
                anchors.append(around(site.anchor))
            elif fact.site:
                anchors += await functions_today(self._code, [fact.site.anchor])
        return anchors

    async def _changed_neighbours(self, commit: str, functions: Sequence[Anchor]) -> list[Anchor]:
        """The definitions that differ from the commit's, and that mention these functions or are mentioned by them."""
        if not (commit and functions):
            return []
        # Code mentions no definition in another language, and parsing a release's scripts can take seconds.
        families = frozenset(family_of(each.path) for each in functions)
        if (commit, families) not in self._changed:
            self._changed[commit, families] = await changed_definitions(self._code, commit, 0, families)
        own_names = {word_for(each.function) for each in functions}
        own_words = set[str]()
        for function in functions:
            own_words.update(*await self._words_by_line(function))
        neighbours = []
        for word, definitions in self._changed[commit, families].items():
            for each in definitions:
                if each.anchor is None or not each.is_certain:
                    continue
                if word in own_words or await self._mentions_any(each.anchor, own_names):
                    neighbours.append(each.anchor)
        return neighbours

    async def _mentions_any(self, anchor: Anchor, names: set[str]) -> bool:
        if names.isdisjoint(self._words_of_file(anchor.path)):
            return False
        return any(not names.isdisjoint(words) for words in await self._words_by_line(anchor))

    def _words_of_file(self, path: str) -> set[str]:
        if path not in self._file_words:
            file = self._code.files[path].text
            self._file_words[path] = words_in("\n".join(file.lines)) if file else set()
        return self._file_words[path]

    async def _words_by_line(self, anchor: Anchor) -> list[set[str]]:
        if anchor not in self._words:
            self._words[anchor] = []
            home = await self._code.function_of(anchor)
            if home and (file := self._code.files[home[0]].text):
                self._words[anchor] = [
                    self._words_of_line(file.lines[number - 1]) for number in home[1].lines
                ]
        return self._words[anchor]

    async def _changed_lines(self, facts: Sequence[Citing]) -> list[Anchor]:
        anchors = []
        for fact in facts:
            if fact.site is None:
                continue
            today = self.site_today(fact)
            home = await self._code.function_of(today.anchor if today else fact.site.anchor)
            if home is None or home[1].code == fact.site.anchor.code:
                continue
            path, function = home
            old = await bare_file(path, fact.site.text.split("\n"))
            anchors += fix_anchors(path, self._code.files[path].version, old.whole.lines.values(), function)
        return anchors


async def _absences_of(code: CodeToday, gone: Iterable[Cited]) -> dict[Cited, Anchor]:
    """An anchor for each, which holds today and until its lines come back."""
    absences = {each: absence_of(each.anchor or anchor_of_quote(each.citation)) for each in gone}
    broken = (await code.survey((), absences.values())).broken
    for each, absence in absences.items():
        bare = code.files[absence.path].bare
        if bare and absence in broken:
            absences[each] = absence_beside_twins(absence, bare)
    return absences


async def is_new_to_dismissal(code: CodeToday, flaw: Flaw, site: Site, base: str = "") -> bool:
    """Whether a person or a second opinion dismissed the flaw before this code took its present form.

    `base` is that of the change under review. It stands in for the dismissal's commit, which a shallow clone lacks.
    """
    opinion = flaw.standing.opinion
    if opinion.ruling not in ("refuted", "accepted") or opinion.voice < Voice.SECOND_OPINION:
        return False
    anchor = site.anchor
    if any(each.code == anchor.code for each in opinion.rests_on):
        return False

    commit = opinion.verdict.commit
    if base and not await asyncio.to_thread(_has_commit, code.target, commit):
        return await _differs_from(code, anchor, base)

    times = {each.order: each.time for sighting in flaw.sightings for each in sighting.remarks}
    judged_at = datetime.fromisoformat(opinion.time or times[opinion.order]).timestamp()
    if code.files[anchor.path].stamp.changed_ns / 1e9 < judged_at:
        return False
    # A checkout renews a file's time, so its history has the last word.
    return not commit or await _differs_from(code, anchor, commit)


def _has_commit(target: Target, commit: str) -> bool:
    from locac_tui.git.repository import open_repository

    try:
        with open_repository(target) as repository:
            repository.resolve(commit)
    except LocacError:
        return False
    return True


async def _differs_from(code: CodeToday, anchor: Anchor, commit: str) -> bool:
    try:
        then, _ = await asyncio.to_thread(read_at, code.target, anchor.path, commit)
    except LocacError:
        return True
    old = await bare_file(anchor.path, then.lines)
    return all(function.code != anchor.code for function in old.named(anchor.function))
