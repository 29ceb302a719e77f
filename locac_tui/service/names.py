"""Looks up the names of sessions for the front ends. The rule for a name is in `core/names.py`."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from locac_tui.core.names import attempts_among, chosen_title, derived_name, names_its_step, names_of
from locac_tui.core.session import Overview, SessionInfo, boundary_name, short_title

if TYPE_CHECKING:
    from locac_tui.service.project import Project
    from locac_tui.sessions.view import SessionView

__all__ = [
    "attempts_among",
    "listed_titles",
    "name_of",
    "names_by_id",
    "names_its_step",
    "names_of",
    "root_and_branch",
]


async def name_of(project: "Project", info: SessionInfo) -> str:
    """The name of one session. It reads only that session and the other attempts at its step."""
    if info.parent:
        overviews = await project.overviews(forks_of=info.parent, at=info.boundary)
    else:
        overviews = await project.overviews(only=[info.id])
    return names_of(overviews).get(info.id) or chosen_title(info) or derived_name(Overview(info))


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
        if session.parent in names and not chosen_title(session):
            place = f"fork @{boundary_name(session.boundary)} of {names[session.parent]}"
            titles[session.id] = f"{place} › {names[session.id]}"
        elif (place := short_title(session.title)) != session.title and not chosen_title(session):
            titles[session.id] = f"{place} › {names[session.id]}"  # It was imported without its parent.
    return titles


async def root_and_branch(project: "Project", view: "SessionView") -> list[str]:
    """The name of the session that it descends from, and its own. A root has only the one."""
    info = view.info
    lineage = [await project.resolve(view.root), info] if info.parent else [info]
    return [chosen_title(each) or await name_of(project, each) for each in lineage]
