"""Which flaw an imported finding joins, when the file says how its own project grouped and numbered them."""

from collections.abc import Iterable, Mapping, Sequence

from locac_tui.core.facts import Finding
from locac_tui.store.history import History
from locac_tui.store.rows import IS_LISTED, RunQuery
from locac_tui.store.sightings import flaw_for, flaws_by_fingerprint

MAX_KEPT_NUMBER = 1_000_000  # so that a file cannot use up the ids


class Numbering:
    """An id is kept if this store never gave it. `groups` holds the fingerprints of each of the file's flaws."""

    def __init__(self, groups: Mapping[int, Sequence[str]], decided: Iterable[str]) -> None:
        self._groups = groups
        self._decided = frozenset(decided)
        self._numbers = {fingerprint: number for number, group in groups.items() for fingerprint in group}
        self._highest = max((number for number in groups if number <= MAX_KEPT_NUMBER), default=0)

    async def flaw_for(self, run: RunQuery, history: History, finding: Finding) -> int | None:
        usual = await flaw_for(run, history, finding)
        if (given := self._numbers.get(finding.fingerprint)) is None:
            return usual
        stored = await flaws_by_fingerprint(run, self._groups[given])
        if finding.fingerprint in stored:
            return usual
        for flaw in sorted(set(stored.values())):
            if flaw == usual or not await self.is_own(run, flaw):
                return flaw
        # The file holds its own flaws apart, however near they are.
        if usual and not any(each in self._numbers for each, _ in await _findings_of(run, usual)):
            return usual
        if given > MAX_KEPT_NUMBER or await run("SELECT 1 FROM flaws WHERE number = ?", (given,)):
            [(last,)] = await run("SELECT coalesce(max(number), 0) FROM flaws", ())
            given = max(last, self._highest) + 1
        await run("INSERT INTO flaws VALUES (?)", (given,))
        return given

    async def is_own(self, run: RunQuery, flaw: int) -> bool:
        """Whether it was found here, or the auditor here has decided anything about it."""
        return any(own or each in self._decided for each, own in await _findings_of(run, flaw))

    async def touches_own(self, run: RunQuery, fingerprints: Sequence[str]) -> bool:
        flaws = set((await flaws_by_fingerprint(run, fingerprints)).values())
        return not self._decided.isdisjoint(fingerprints) or any([await self.is_own(run, f) for f in flaws])


async def _findings_of(run: RunQuery, flaw: int) -> list[tuple[str, bool]]:
    """The fingerprint of each, and whether anything was said of it here."""
    rows = await run(
        "SELECT g.fingerprint, max(NOT coalesce(json_extract(f.data, '$.imported'), 0)) FROM sightings g "
        f"JOIN sessions s ON s.key = g.session AND s.{IS_LISTED} CROSS JOIN remarks r ON r.sighting = g.id "
        "CROSS JOIN facts f ON f.id = r.fact AND f.kind IN ('finding', 'verdict') WHERE g.flaw = ? GROUP BY g.id",
        (flaw,),
    )
    return [(fingerprint, bool(own)) for fingerprint, own in rows]
