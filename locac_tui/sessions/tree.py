"""Sessions as a tree, and the one status that a list shows for each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from locac_tui.core.session import Overview
from locac_tui.sessions.view import Ending


class Branch(Struct, frozen=True):
    overview: Overview
    depth: int  # generations below its root
    rails: int  # bit n is set if its ancestor at depth n, or it itself at its own, has a later sibling
    descendants: int

    def continues(self, depth: int) -> bool:
        return bool(self.rails >> depth & 1)


class Standing(Struct, frozen=True):
    status: str | None  # a run's status, `incomplete`, or a challenge's verdict; None if it has had no run
    why: str = ""

    @classmethod
    def of(cls, ending: Ending, *, is_audit: bool) -> "Standing":
        run = ending.run
        if run is None or run.status != "finished":
            return cls(run.status, run.reason) if run else cls(None)
        if is_audit:
            return cls("incomplete", ending.incomplete) if ending.incomplete else cls("finished")
        for label in ending.state.findings:
            for verdict in ending.state.verdicts.get(label, ())[-1:]:
                return cls(verdict.ruling, verdict.reason)
        return cls("no verdict" if ending.state.findings else "finished")  # a survey judges nothing


def with_workers_folded(
    overviews: Sequence[Overview], opened: Collection[str], live: str
) -> tuple[list[Overview], Counter[str]]:
    """Leave out the sessions of each scan that is not `opened`, and count them by the scan's session.

    A worker stays if it is `live` or leads to the auditor's own fork, which must never be hidden.
    """
    by_id = {each.session.id: each.session for each in overviews}
    kept = {id for id, session in by_id.items() if id == live or not session.profile.folded}
    for id in list(kept):
        while (id := by_id[id].parent or "") in by_id and id not in kept:
            kept.add(id)
    hidden = Counter[str]()
    for id in by_id.keys() - kept:
        scan = id
        while by_id[scan].profile.folded and (parent := by_id[scan].parent or "") in by_id:
            scan = parent
        if scan in opened or by_id[scan].profile.folded:
            kept.add(id)
        else:
            hidden[scan] += 1
    return [each for each in overviews if each.session.id in kept], hidden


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
    for each in sorted(overviews, key=_sibling_order):
        if each.session.id in shown:
            children[each.session.parent if each.session.parent in by_id else None].append(each.session.id)
    order = list(children[None])
    for session in order:  # the list grows, with parents before children
        order += children.get(session, ())
    sizes = dict.fromkeys(order, 0)
    active = {session: by_id[session].session.updated_at for session in order}
    for session in reversed(order):
        if (parent := by_id[session].session.parent or "") in by_id:
            sizes[parent] += sizes[session] + 1
            active[parent] = max(active[parent], active[session])
    stack = [(root, 0, 0) for root in sorted(children[None], key=active.__getitem__)]
    rows = []
    while stack:
        session, depth, rails = stack.pop()
        rows.append(Branch(by_id[session], depth, rails, sizes[session]))
        below = () if session in folded and matching is None else children.get(session, ())
        for place, child in enumerate(reversed(below)):
            stack.append((child, depth + 1, rails | bool(place) << depth + 1))
    return rows


def _sibling_order(overview: Overview) -> tuple[int, str, str]:
    session = overview.session
    return session.boundary, session.created_at, session.id
