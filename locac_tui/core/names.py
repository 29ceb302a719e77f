"""What a session is called, on every screen, page and report. A name is derived, so stored titles keep their form."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from locac_tui.core.session import INTERACTIVE, START, Overview, SessionInfo, has_fork_title
from locac_tui.core.steps import REPEATABLE

_FORK_TITLE = re.compile(r"fork @(\d+|start) of ")


def names_of(overviews: Iterable[Overview]) -> dict[str, str]:
    """Names by session id. Attempts at one step that would share a name are numbered, oldest first."""
    names = {}
    alike = defaultdict[object, list[SessionInfo]](list)
    for each in _oldest_first(overviews):
        session = each.session
        derived = derived_name(each)
        names[session.id] = chosen_title(session) or derived
        if _is_fork(session):  # one that was renamed keeps its place, so the others keep their numbers
            alike[session.parent, session.boundary, derived].append(session)
    for group in alike.values():
        for number, attempt in enumerate(group if len(group) > 1 else (), 1):
            if not chosen_title(attempt):
                # The number comes first, since a narrow row loses its end.
                names[attempt.id] = f"attempt {number} of {len(group)} · {names[attempt.id]}"
    return names


def attempts_among(overviews: Iterable[Overview], boundary: int) -> list[SessionInfo]:
    """Of one parent's forks, those that retry the step after `boundary`, oldest first."""
    sessions = (each.session for each in _oldest_first(overviews))
    return [each for each in sessions if _is_fork(each) and each.boundary == boundary]


def names_its_step(overview: Overview) -> bool:
    """Whether the name already says where the session left its parent."""
    return _is_fork(overview.session) and not (chosen_title(overview.session) or _hint(overview))


def derived_name(overview: Overview) -> str:
    session = overview.session
    step = overview.retried
    if name := _hint(overview):
        return name
    if not _is_fork(session):
        return "new session"
    if step and step.kind in REPEATABLE:
        return f"retry {step.seq}: {step.gist}"
    return "from the start" if session.boundary == START else f"after step {session.boundary}"


def chosen_title(session: SessionInfo) -> str:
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
