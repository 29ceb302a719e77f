"""Puts related flaws in groups, so that one second opinion sees those that may have one cause."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from locac_tui.core.facts import TOP_LEVEL, WHOLE_FILE, Citation, Site
from locac_tui.core.flaw import Flaw

MAX_GROUP = 6

Tie = Callable[[Flaw], Sequence[Hashable]]  # Flaws that share one of its keys are related.


def related_groups(flaws: Sequence[Flaw]) -> list[list[Flaw]]:
    """Each flaw is in one group. The closest ties are made first, so a full group leaves out the loosest."""
    group_of = {index: [index] for index in range(len(flaws))}
    ties: Sequence[Tie] = (_own_code, _any_code_and_weakness, _any_code, _file, _weakness)
    for tie in ties:
        sharing = defaultdict[Hashable, list[int]](list)
        for index, flaw in enumerate(flaws):
            for key in tie(flaw):
                sharing[key].append(index)
        for indexes in sharing.values():
            _join(indexes, group_of)

    groups = {min(group): sorted(group) for group in group_of.values()}
    return [[flaws[index] for index in groups[first]] for first in sorted(groups)]


def _join(indexes: Sequence[int], group_of: dict[int, list[int]]) -> None:
    filling = group_of[indexes[0]]
    for index in indexes[1:]:
        group = group_of[index]
        if group is filling:
            continue
        if len(filling) + len(group) > MAX_GROUP:
            filling = min(group, filling, key=len)
            continue
        filling += group
        for member in group:
            group_of[member] = filling


def _code_at(citation: Citation, site: Site | None) -> Hashable:
    if site and site.anchor.function not in (WHOLE_FILE, TOP_LEVEL):
        return citation.path, site.anchor.function
    return citation.path, citation.start_line


def _own_code(flaw: Flaw) -> list[Hashable]:
    return [_code_at(flaw.finding.citation, flaw.finding.site)]


def _any_code(flaw: Flaw) -> list[Hashable]:
    return _own_code(flaw) + [_code_at(each.citation, each.site) for each in flaw.evidence if each.citation]


def _any_code_and_weakness(flaw: Flaw) -> list[Hashable]:
    return [(code, flaw.finding.cwe) for code in _any_code(flaw)]


def _file(flaw: Flaw) -> list[Hashable]:
    return [flaw.finding.citation.path]


def _weakness(flaw: Flaw) -> list[Hashable]:
    if flaw.finding.cwe:
        return [flaw.finding.cwe]
    return []
