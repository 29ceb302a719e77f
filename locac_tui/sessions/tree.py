"""Sessions as a tree, and the one status that a list shows for each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from locac_tui.core.session import Overview, SessionInfo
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
    by_id = {each.session.id: each for each in overviews}
    wanted = [id for id, each in by_id.items() if id == live or not each.session.profile.folded]
    kept = _with_ancestors(wanted, by_id)
    hidden = Counter[str]()
    for id in by_id.keys() - kept:
        scan = _nearest_unfolded(by_id[id].session, by_id)
        if scan.id in opened or scan.profile.folded:
            kept.add(id)
        else:
            hidden[scan.id] += 1
    return [each for each in overviews if each.session.id in kept], hidden


def _with_ancestors(ids: Iterable[str], by_id: Mapping[str, Overview]) -> set[str]:
    found = set[str]()
    for id in ids:
        while id in by_id and id not in found:
            found.add(id)
            id = by_id[id].session.parent or ""
    return found


def _nearest_unfolded(session: SessionInfo, by_id: Mapping[str, Overview]) -> SessionInfo:
    """If it and all its known ancestors are folded, this is the oldest of them."""
    while session.profile.folded and (parent := by_id.get(session.parent or "")):
        session = parent.session
    return session


def as_tree(
    overviews: Sequence[Overview], folded: Collection[str] = (), matching: Collection[str] | None = None
) -> list[Branch]:
    """Put each session under its parent, most recently active family first, without recursion."""
    by_id = {each.session.id: each for each in overviews}
    shown = set(by_id)
    if matching is not None:
        shown = _with_ancestors(matching, by_id)
        folded = ()

    children: dict[str | None, list[str]] = defaultdict(list)
    for each in sorted(overviews, key=_sibling_order):
        if each.session.id in shown:
            parent = each.session.parent if each.session.parent in by_id else None
            children[parent].append(each.session.id)
    families = _families_of(children, by_id)

    roots = sorted(children[None], key=lambda root: families[root].active_at)
    stack = [(root, 0, 0) for root in roots]
    rows = []
    while stack:
        session, depth, rails = stack.pop()
        rows.append(Branch(by_id[session], depth, rails, families[session].descendants))
        if session in folded:
            continue
        child_rails = rails
        for child in reversed(children.get(session, ())):
            stack.append((child, depth + 1, child_rails))
            child_rails = rails | (1 << (depth + 1))  # All but the last child have a later sibling.
    return rows


class _Family(Struct):
    active_at: str  # When the session, or any below it, last changed.
    descendants: int = 0


def _families_of(
    children: Mapping[str | None, list[str]], by_id: Mapping[str, Overview]
) -> dict[str, _Family]:
    order = list(children.get(None, ()))
    for session in order:  # The list grows, with parents before children.
        order += children.get(session, ())
    families = {session: _Family(by_id[session].session.updated_at) for session in order}
    for session in reversed(order):
        own = families[session]
        if parents := families.get(by_id[session].session.parent or ""):
            parents.descendants += own.descendants + 1
            parents.active_at = max(parents.active_at, own.active_at)
    return families


def _sibling_order(overview: Overview) -> tuple[int, str, str]:
    session = overview.session
    return session.boundary, session.created_at, session.id
