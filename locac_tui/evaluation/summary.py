"""The figures of a set of results, and the paired test between two sets."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple, get_args

from msgspec import Struct

from locac_tui.evaluation.scoring import Outcome, Result, dollars_for

SIGNIFICANCE = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)


class Share(Struct, frozen=True):
    count: int
    of: int
    rate: float | None = None
    interval: tuple[float, float] | None = None  # 95%


class Summary(Struct, frozen=True):
    cases: int
    runs: int
    outcomes: dict[Outcome, int]
    recall: Share
    recall_with_cwe: Share
    false_alarms: Share
    told_apart: Share  # found, and then not reported in the fixed release
    unlabelled: int
    by_year: dict[str, Share]
    by_weakness: dict[str, Share]
    tokens: int
    dollars: float | None
    tokens_per_found: int | None
    dollars_per_found: float | None
    standing: int | None  # Reports of medium severity or above in the vulnerable releases.
    standing_per_found: float | None


def summary_of(results: Sequence[Result]) -> Summary:
    outcomes = Counter(each.outcome for each in results)
    found = outcomes["found"]
    tokens = sum(each.tokens for each in results)
    dollars = dollars_for(results)
    audits = _one_for_each_audit(results)
    standing = _standing_in(audits)
    return Summary(
        cases=len({each.id for each in results}),
        runs=max(each.run for each in results),
        outcomes={outcome: outcomes[outcome] for outcome in get_args(Outcome)},
        recall=_share(results, _is_found),
        recall_with_cwe=_share(results, lambda each: each.right_cwe),
        false_alarms=_false_alarms(results),
        told_apart=_told_apart(results),
        unlabelled=sum(each.unlabelled for each in audits),
        by_year=_recall_by(results, lambda each: each.disclosed[:4]),
        by_weakness=_recall_by(results, lambda each: each.cwe),
        tokens=tokens,
        dollars=dollars,
        tokens_per_found=tokens // found if found and tokens else None,
        dollars_per_found=_for_each_found(dollars, found),
        standing=standing,
        standing_per_found=_for_each_found(standing, found),
    )


def _false_alarms(results: Sequence[Result]) -> Share:
    controls = [each for each in results if each.false_alarm is not None]
    return _share(controls, lambda each: bool(each.false_alarm))


def _told_apart(results: Sequence[Result]) -> Share:
    controls = [each for each in results if not each.weak_control]
    return _share(controls, lambda each: _is_found(each) and not each.false_alarm)


def _standing_in(audits: Sequence[Result]) -> int | None:
    counts = [each.standing for each in audits if each.standing is not None]
    return sum(counts) if counts else None


def _for_each_found(total: float | None, found: int) -> float | None:
    if total is None or not found:
        return None
    return total / found


def _one_for_each_audit(results: Sequence[Result]) -> list[Result]:
    """Cases that share a release have the same reports, which must be counted once. A complete case is preferred."""
    ordered = sorted(results, key=lambda each: each.outcome != "incomplete")
    return list({(each.release or each.id, each.run): each for each in ordered}.values())


def _is_found(result: Result) -> bool:
    return result.outcome == "found"


def _share(results: Sequence[Result], counts: Callable[[Result], bool]) -> Share:
    """With Wilson's interval. Repeats of a case are not independent, so its size is the number of cases."""
    if not results:
        return Share(0, 0)
    count = sum(map(counts, results))
    size = len({each.id for each in results})
    rate = count / len(results)
    weight = _Z**2 / size
    middle = (rate + weight / 2) / (1 + weight)
    reach = _Z * math.sqrt((rate * (1 - rate) + weight / 4) / size) / (1 + weight)
    return Share(count, len(results), rate, (abs(round(middle - reach, 4)), round(middle + reach, 4)))


def _grouped(results: Sequence[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for each in results:
        groups[key(each) or "unknown"].append(each)
    return groups


def _recall_by(results: Sequence[Result], key: Callable[[Result], str]) -> dict[str, Share]:
    groups = _grouped(results, key)
    return {name: _share(groups[name], _is_found) for name in sorted(groups, key=lambda n: (len(n), n))}


class PairedTest(Struct, frozen=True):
    """The exact sign test on the cases that differ. With one run on each side, it is McNemar's test."""

    cases: int
    more_in_first: int
    more_in_second: int
    p: float
    is_noise: bool


class Paired(NamedTuple):
    id: str
    first: list[Result]
    second: list[Result]

    @property
    def is_complete(self) -> bool:
        both = self.first and self.second
        return bool(both) and all(each.outcome != "incomplete" for each in (*self.first, *self.second))


class Comparison(NamedTuple):
    cases: list[Paired]
    found: PairedTest
    false_alarms: PairedTest


def compare(first: Sequence[Result], second: Sequence[Result]) -> Comparison:
    """A case that is absent or incomplete on one side is not tested: a spent budget is no difference in skill."""
    one, other = (_grouped(results, lambda each: each.id) for results in (first, second))
    cases = [Paired(id, one.get(id, []), other.get(id, [])) for id in {**one, **other}]
    complete = [case for case in cases if case.is_complete]
    controls = [case for case in complete if not any(r.weak_control for r in (*case.first, *case.second))]
    return Comparison(cases, _test(complete, _is_found), _test(controls, lambda each: bool(each.false_alarm)))


def _test(cases: Sequence[Paired], counts: Callable[[Result], bool]) -> PairedTest:
    gains = [fmean(map(counts, case.second)) - fmean(map(counts, case.first)) for case in cases]
    down = sum(gain < 0 for gain in gains)
    up = sum(gain > 0 for gain in gains)
    tail = sum(math.comb(down + up, count) for count in range(min(down, up) + 1))
    p = min(2 * tail / (1 << (down + up)), 1.0)
    return PairedTest(len(cases), down, up, p, p >= SIGNIFICANCE)
