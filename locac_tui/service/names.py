"""What a session is called on screen. A name is derived, so stored titles keep their form."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from locac_tui.core.session import INTERACTIVE, START, Overview, SessionInfo, boundary_name, has_fork_title
from locac_tui.core.steps import REPEATABLE

if TYPE_CHECKING:
    from locac_tui.service.project import Project
    from locac_tui.sessions.view import SessionView

_FORK_TITLE = re.compile(r"fork @(\d+|start) of ")


async def name_of(project: "Project", info: SessionInfo) -> str:
    """The name of one session. It reads only that session and the other attempts at its step."""
    if info.parent:
        overviews = await project.overviews(forks_of=info.parent, at=info.boundary)
    else:
        overviews = await project.overviews(only=[info.id])
    return names_of(overviews).get(info.id) or _chosen_title(info) or _derived_name(Overview(info))


async def names_by_id(project: "Project", ids: Collection[str]) -> dict[str, str]:
    """The names of some sessions. An attempt's number depends on the others at its step, so those are read too."""
    overviews = {each.session.id: each for each in await project.overviews(only=ids)}
    steps = {(each.session.parent, each.session.boundary) for each in overviews.values()}
    for parent, boundary in steps:
        if parent:
            overviews |= {
                each.session.id: each for each in await project.overviews(forks_of=parent, at=boundary)
            }
    return names_of(overviews.values())


async def listed_titles(project: "Project") -> dict[str, str]:
    """For a flat list: each name, after the place of a fork that has no title of its own."""
    overviews = await project.overviews()
    names = names_of(overviews)
    titles = dict(names)
    for session in (each.session for each in overviews):
        if session.parent in names and not _chosen_title(session):
            place = f"fork @{boundary_name(session.boundary)} of {names[session.parent]}"
            titles[session.id] = f"{place} › {names[session.id]}"
    return titles


async def root_and_branch(project: "Project", view: "SessionView") -> list[str]:
    """The name of the session that it descends from, and its own. A root has only the one."""
    info = view.info
    lineage = [await project.resolve(view.root), info] if info.parent else [info]
    return [_chosen_title(each) or await name_of(project, each) for each in lineage]


def names_of(overviews: Iterable[Overview]) -> dict[str, str]:
    """Names by session id. Attempts at one step that would share a name are numbered, oldest first."""
    names = {}
    alike = defaultdict[object, list[SessionInfo]](list)
    for each in _oldest_first(overviews):
        session = each.session
        derived = _derived_name(each)
        names[session.id] = _chosen_title(session) or derived
        if _is_fork(session):  # one that was renamed keeps its place, so the others keep their numbers
            alike[session.parent, session.boundary, derived].append(session)
    for group in alike.values():
        for number, attempt in enumerate(group if len(group) > 1 else (), 1):
            if not _chosen_title(attempt):
                # The number comes first, since a narrow row loses its end.
                names[attempt.id] = f"attempt {number} of {len(group)} · {names[attempt.id]}"
    return names


def attempts_among(overviews: Iterable[Overview], boundary: int) -> list[SessionInfo]:
    """Of one parent's forks, those that retry the step after `boundary`, oldest first."""
    sessions = (each.session for each in _oldest_first(overviews))
    return [each for each in sessions if _is_fork(each) and each.boundary == boundary]


def names_its_step(overview: Overview) -> bool:
    """Whether the name already says where the session left its parent."""
    return _is_fork(overview.session) and not (_chosen_title(overview.session) or _hint(overview))


def _derived_name(overview: Overview) -> str:
    session = overview.session
    step = overview.retried
    if name := _hint(overview):
        return name
    if not _is_fork(session):
        return "new session"
    if step and step.kind in REPEATABLE:
        return f"retry {step.seq}: {step.gist}"
    return "from the start" if session.boundary == START else f"after step {session.boundary}"


def _chosen_title(session: SessionInfo) -> str:
    if session.parent:
        return "" if has_fork_title(session.title, session.boundary) else session.title
    # A fork that was imported without its parent is a root, and still has a fork's title.
    return "" if session.title == INTERACTIVE or _FORK_TITLE.match(session.title) else session.title


def _hint(overview: Overview) -> str:
    step = overview.retried
    repeats = step is not None and step.kind == "prompt" and step.gist == overview.first_prompt
    return "" if repeats or overview.prompted_late else overview.first_prompt


def _is_fork(session: SessionInfo) -> bool:
    return bool(session.parent) and not session.profile.delegated


def _oldest_first(overviews: Iterable[Overview]) -> Sequence[Overview]:
    return sorted(overviews, key=lambda each: (each.session.created_at, each.session.id))
