"""The decisions of a triage file, and the findings of this store that each is about.

A fingerprint will not do for that. In a fresh store, an identical line that was added above a dismissed one has it.
"""

from collections import defaultdict
from collections.abc import Iterable

from locac_tui.core.facts import Anchor, Filed, Finding, FlawVerdict, TriageFile, Verdict
from locac_tui.core.flaw import Decided, Sighting
from locac_tui.findings.code_today import CodeToday

NO_FILE = TriageFile("")


class FiledDecisions:
    def __init__(self, file: TriageFile, code: CodeToday) -> None:
        self.file = file
        self._code = code
        self._by_key = {each.key: each for each in file.decisions}
        # They come before all that the store holds, whose orders start at 1.
        self._orders = {each.key: -number for number, each in enumerate(file.decisions, 1)}
        self._by_fingerprint = defaultdict[str, list[Filed]](list)
        self._by_place = defaultdict[tuple[str, str], list[Filed]](list)
        self._by_code = defaultdict[str, list[Filed]](list)
        for each in file.decisions:
            self._by_fingerprint[each.fingerprint].append(each)
            if each.cited:
                self._by_place[each.cited.path, each.cited.function].append(each)
                self._by_code[each.cited.code].append(each)

    def named(self, key: str) -> Filed | None:
        return self._by_key.get(key)

    async def about(self, sightings: Iterable[Sighting]) -> list[Decided]:
        """Those on the same lines and weakness, in the form of the project's own."""
        if not self.file.decisions:
            return []
        fingerprints = defaultdict[Filed, set[str]](set)
        for sighting in sightings:
            for filed in await self.on_claim_of(sighting.latest):
                fingerprints[filed] |= sighting.fingerprints
        return [self.decided(filed, names) for filed, names in fingerprints.items()]

    async def on_claim_of(self, finding: Finding) -> list[Filed]:
        equal = self._by_fingerprint.get(finding.fingerprint, [])
        if finding.site is None:
            return equal
        found = [each for each in equal if each.cited is None]
        anchor = finding.site.anchor
        for each in await self.in_function_of(finding):
            assert each.cited
            has_twins = anchor.times > 1 or each.cited.times > 1
            if (each.cited.lines, each.cwe) == (anchor.lines, finding.cwe) and (
                each in equal or not has_twins
            ):
                found.append(each)
        return found

    async def in_function_of(self, finding: Finding) -> list[Filed]:
        """A function is followed to another file if it is unchanged, but a copy of it is another function."""
        if finding.site is None or not self.file.decisions:
            return []
        anchor = finding.site.anchor
        found = []
        for each in self._by_place.get((anchor.path, anchor.function), ()):
            assert each.cited
            if each.cited.code == anchor.code or not await self._has_namesakes(anchor.path, anchor.function):
                found.append(each)
        for each in self._by_code.get(anchor.code, ()):
            assert each.cited
            if each.cited.path != anchor.path:
                home = await self._code.function_of(each.cited)
                if home and home[0] == anchor.path:
                    found.append(each)
        return found

    async def guards_of(self, finding: Finding) -> list[Anchor]:
        """The code in other functions on which the decisions on that weakness, in that function, rest."""
        decisions = [each for each in await self.in_function_of(finding) if each.cwe == finding.cwe]
        decisions += self._by_fingerprint.get(finding.fingerprint, [])
        guards = []
        for filed in decisions:
            for anchor in filed.verdict.rests_on:
                is_own = filed.cited is not None and anchor.place == filed.cited.place
                if anchor.kind in ("function", "added") and not is_own:
                    guards.append(anchor)
        return list(dict.fromkeys(guards))

    async def originals_of(self, sightings: Iterable[Sighting]) -> dict[tuple[int, str], list[Decided]]:
        """For each finding and each decision that it is said to repeat, all that people say of that flaw."""
        originals = {}
        for sighting in sightings:
            verdicts = [each.fact for each in sighting.remarks if isinstance(each.fact, Verdict)]
            for key in {each.duplicate_of for each in verdicts if each.duplicate_of in self._by_key}:
                originals[sighting.key, key] = await self.words_on(self._by_key[key], sighting.latest)
        return originals

    async def words_on(self, filed: Filed, finding: Finding) -> list[Decided]:
        """All that the file says of that decision's flaw, or nothing if that is not in the finding's function."""
        near = await self.in_function_of(finding)
        return [self.decided(each) for each in near if filed in near and _is_same_claim(each, filed)]

    async def _has_namesakes(self, path: str, function: str) -> bool:
        files = self._code.files
        await files.read([path])
        await files.parse([path])
        bare = files[path].bare
        return bare is not None and len(bare.named(function)) > 1

    def decided(self, filed: Filed, fingerprints: Iterable[str] = ()) -> Decided:
        fact = FlawVerdict(tuple(sorted(fingerprints)), filed.verdict, trusted=True)
        return Decided(self._orders[filed.key], filed.time, fact)


def _is_same_claim(one: Filed, other: Filed) -> bool:
    assert one.cited and other.cited
    return (one.cited.lines, one.cwe) == (other.cited.lines, other.cwe)
