"""Lays sessions out as a graph. Each is a line from left to right, and a fork leaves its parent's line at a dot."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from locac_tui.core.session import START, Overview
from locac_tui.core.usage import Usage, add_usage
from locac_tui.sessions.tree import as_tree

_LEAST_COLUMNS = 4


class Lane(NamedTuple):
    """One row. Its places are percentages of the graph's width."""

    overview: Overview
    is_root: bool
    start: float
    end: float
    forks: Sequence[float]  # where forks leave it
    passing: Sequence[float]  # the lines that go on down to later rows
    helpers: Sequence[Overview]  # the sessions that work for it, which are folded under it

    @property
    def spend(self) -> dict[str, Usage]:
        """A session is billed for those that work for it."""
        spend: dict[str, Usage] = {}
        for each in (self.overview, *self.helpers):
            for model, used in each.spend.items():
                add_usage(spend, model, used)
        return spend


def lanes_of(overviews: Sequence[Overview]) -> list[Lane]:
    """The most recently active family comes first. Later forks lie above earlier ones, so no lines cross."""
    forks = defaultdict[str, list[Overview]](list)
    helpers = defaultdict[str, list[Overview]](list)
    roots = []
    owner = dict[str, str]()
    for branch in as_tree(overviews):
        session = branch.overview.session
        parent = branch.overview.session.parent or ""
        if not branch.depth:
            roots.append(branch.overview)
        elif not session.profile.delegated:
            forks[owner.get(parent, parent)].append(branch.overview)
        else:
            owner[session.id] = owner.get(parent, parent)
            helpers[owner[session.id]].append(branch.overview)
    return [lane for root in roots for lane in _family(root, forks, helpers)]


def _family(
    root: Overview, forks: dict[str, list[Overview]], helpers: dict[str, list[Overview]]
) -> list[Lane]:
    rows: list[tuple[Overview, int, int, tuple[int, ...]]] = []
    stack: list[tuple[Overview, int]] = [(root, 0)]
    waiting: list[int] = []  # the columns of the stack, each once
    while stack:
        overview, start = stack.pop()
        if waiting and not (stack and stack[-1][1] == start):
            waiting.pop()
        own = forks.get(overview.session.id, [])
        # A fork of a folded worker leaves at the start, since it shares no step with this session.
        leaves = {
            each.session.id: each.session.boundary if each.session.parent == overview.session.id else START
            for each in own
        }
        boundaries = sorted(set(leaves.values()))
        columns = {boundary: start + at for at, boundary in enumerate(boundaries, 1)}
        rows.append((overview, start, len(columns), tuple(waiting)))
        from_the_top = sorted(own, key=lambda each: -leaves[each.session.id])
        stack += [(each, columns[leaves[each.session.id]]) for each in reversed(from_the_top)]
        waiting += columns.values()
    width = max(_LEAST_COLUMNS, *(start + count + 1 for _, start, count, _ in rows))

    def place(column: int) -> float:
        return round(200 * column / width) / 2

    def places(columns: Sequence[int]) -> list[float]:
        return list(dict.fromkeys(map(place, columns)))

    return [
        Lane(
            overview,
            overview is root,
            place(start),
            place(start + count + 1),
            places(range(start + 1, start + count + 1)),
            places(passing),
            helpers.get(overview.session.id, ()),
        )
        for overview, start, count, passing in rows
    ]
