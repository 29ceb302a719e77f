"""Sessions as a tree, and the steps at which one can branch."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from locac_tui.domain.facts import Change, Finding
from locac_tui.domain.log import Entry
from locac_tui.domain.search import match_expression, snippet, terms_of
from locac_tui.domain.session import Overview, Run, SessionInfo, why_incomplete
from locac_tui.domain.state import AuditState
from locac_tui.store.history import History
from locac_tui.store.repository import Repository
from locac_tui.store.search import match_in_each_session
from locac_tui.store.steps import count_kind


class Branch(Struct, frozen=True):
    """A row of the tree."""

    overview: Overview
    rails: tuple[bool, ...]  # for each level above it, whether a line runs on down; only the nearest are kept
    depth: int  # levels of indentation: a chain with no siblings needs none
    joint: str  # "root", "only" (its parent's one child), "middle" or "last"
    descendants: int


class Ending(Struct, frozen=True):
    """How a session ended, for a preview."""

    state: AuditState
    run: Run | None
    incomplete: str
    request: Entry | None
    answer: Entry | None
    held: bool


class ForkPreview(Struct, frozen=True):
    """What a fork at a step keeps and leaves behind."""

    boundary: int
    around: list[Entry]  # on both sides of the boundary
    entries: int  # the rest is what is left behind
    prompts: int
    findings: list[Finding]
    files: list[str]


MAX_RAILS = 6


def as_tree(
    overviews: Sequence[Overview], folded: Collection[str] = (), matching: Collection[str] | None = None
) -> list[Branch]:
    """Each session under its parent, the most recently active family first. It recurses nowhere."""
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
    for session in order:  # it grows as it goes: parents come before their children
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


async def matching_sessions(
    repository: Repository, overviews: Sequence[Overview], query: str
) -> dict[str, str]:
    """The sessions that fit a filter, by title, first prompt, id or status, or else with a snippet of content."""
    words, terms = query.casefold().split(), terms_of(query)
    found = (
        await match_in_each_session(repository.database, match_expression(terms, prefix=True))
        if terms
        else {}
    )
    matches = {session: snippet(text[:20_000], terms, 160) for session, text in found.items()}
    for each in overviews:
        about = f"{each.session.name} {each.first_prompt} {each.status or ''}".casefold()
        if all(word in about or each.session.id.startswith(word) for word in words):
            matches[each.session.id] = ""
    return matches


async def ending_of(repository: Repository, session: SessionInfo) -> Ending:
    line = await repository.line(session.id)
    state, run = await line.state(), await repository.last_run(line)
    incomplete = why_incomplete([run] if run else [], state.plan)
    request = next(iter(await line.latest("prompt")), None)
    answer = await last_answer(line, request.seq if request else 0)
    return Ending(state, run, incomplete, request, answer, repository.is_held(session.id))


async def last_answer(line: History, start: int = 0) -> Entry | None:
    return next((reply for reply in await line.latest("reply", 20, start) if reply.text.strip()), None)


async def cut_at(line: History, state: AuditState, boundary: int) -> ForkPreview:
    after = boundary + 1
    return ForkPreview(
        boundary,
        await line.page(max(after - 4, 0), after + 3),
        line.length - after,
        await count_kind(line, "prompt", after),
        [state.findings[label] for label, seq in state.recorded_at.items() if seq > boundary],
        await changed_files(line, after),
    )


async def changed_files(line: History, start: int = 0) -> list[str]:
    return list(dict.fromkeys(path for _, change in await line.facts(Change, start) for path in change.paths))
