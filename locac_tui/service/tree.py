from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from locac_tui.domain.session import Overview


class Branch(Struct, frozen=True):
    overview: Overview
    rails: tuple[bool, ...]  # per level above, whether its vertical line continues; nearest levels only
    depth: int  # levels of indentation: a chain with no siblings needs none
    joint: str  # "root", "only" (its parent's one child), "middle" or "last"
    descendants: int


MAX_RAILS = 6


def as_tree(
    overviews: Sequence[Overview], folded: Collection[str] = (), matching: Collection[str] | None = None
) -> list[Branch]:
    """Put each session under its parent, most recently active family first, without recursion."""
    by_id = {each.session.id: each for each in overviews}
    shown = set(by_id if matching is None else ())
    for session in matching or ():
        while session in by_id and session not in shown:
            shown.add(session)
            session = by_id[session].session.parent or ""
    children: dict[str | None, list[str]] = defaultdict(list)
    for each in sorted(overviews, key=lambda each: (each.session.boundary, each.session.created_at)):
        if each.session.id in shown:
            children[each.session.parent if each.session.parent in by_id else None].append(each.session.id)
    order = list(children[None])
    for session in order:  # the list grows, with parents before children
        order += children.get(session, ())
    sizes, active = dict.fromkeys(order, 0), {session: by_id[session].session.updated_at for session in order}
    for session in reversed(order):
        if (parent := by_id[session].session.parent or "") in by_id:
            sizes[parent] += sizes[session] + 1
            active[parent] = max(active[parent], active[session])
    stack: list[tuple[str, tuple[bool, ...], int, str]] = [
        (root, (), 0, "root") for root in sorted(children[None], key=active.__getitem__)
    ]
    rows = []
    while stack:
        session, rails, depth, joint = stack.pop()
        rows.append(Branch(by_id[session], rails, depth, joint, sizes[session]))
        below = [] if session in folded and matching is None else children.get(session, [])
        if joint in ("middle", "last"):
            rails, depth = (*rails, joint == "middle")[-MAX_RAILS:], depth + 1
        for place, child in enumerate(reversed(below)):
            chained = len(below) == 1 and joint != "root"
            stack.append((child, rails, depth, "only" if chained else "middle" if place else "last"))
    return rows
