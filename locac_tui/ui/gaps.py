"""A session's gaps, as the head of a screen shows them."""

from locac_tui.core.errors import LocacError
from locac_tui.core.session import SessionInfo
from locac_tui.review.gaps import in_words
from locac_tui.service.project import Project
from locac_tui.ui.render.lines import WARNING, Line, word


async def gap_lines(project: Project, session: SessionInfo) -> list[Line]:
    """One line if the session is incomplete, and none otherwise."""
    try:
        view = await project.view(session)
        why = in_words(await view.gaps())
    except LocacError as error:
        return [[word(str(error), WARNING, 300)]]
    if not why:
        return []
    return [[word(f"Incomplete: {why}.", WARNING, 300)]]
