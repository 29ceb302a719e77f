"""The fold of the project's own log. A decision names findings by fingerprint, so that it holds in any store."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from locac_tui.core.facts import Decision, FlawMerge, FlawSplit
from locac_tui.core.flaw import Decided


def fingerprints_of(decision: Decision) -> tuple[str, ...]:
    """The findings that it bears on."""
    if isinstance(decision, FlawMerge):
        return (*decision.fingerprints, *decision.into)
    return decision.fingerprints


class Decisions:
    def __init__(self) -> None:
        self.merges: list[FlawMerge] = []  # those that no split has undone
        self._by_fingerprint: dict[str, list[Decided]] = defaultdict(list)

    def add(self, decided: Decided) -> None:
        decision = decided.fact
        for fingerprint in fingerprints_of(decision):
            self._by_fingerprint[fingerprint].append(decided)
        if isinstance(decision, FlawMerge):
            self.merges.append(decision)
        elif isinstance(decision, FlawSplit):
            parted = set(decision.fingerprints)
            self.merges = [each for each in self.merges if parted.isdisjoint(each.fingerprints)]

    def about(self, fingerprints: Iterable[str]) -> list[Decided]:
        """Oldest first."""
        found = {each.order: each for name in fingerprints for each in self._by_fingerprint.get(name, ())}
        return [found[order] for order in sorted(found)]

    def merged_into(self, numbers: Mapping[str, int]) -> dict[int, int]:
        """Each merged flaw, with the one at the end of its merges. `numbers` are the flaws by fingerprint."""
        into: dict[int, int] = {}

        def end_of(number: int) -> int:
            while number in into:
                number = into[number]
            return number

        def flaw_with(fingerprints: Iterable[str]) -> int:
            return end_of(next((numbers[each] for each in fingerprints if each in numbers), 0))

        for merge in self.merges:
            merged = flaw_with(merge.fingerprints)
            kept = flaw_with(merge.into)
            if merged and kept and merged != kept:
                into[merged] = kept
        return {number: end_of(number) for number in into}
