"""What a review or a scan has left unreviewed."""

from locac_tui.domain.facts import Gap
from locac_tui.domain.review import Reviewed
from locac_tui.service.resources import Resources
from locac_tui.store.journal import Journal


async def pieces_left(resources: Resources, journal: Journal) -> list[Gap]:
    """The pieces of a session's latest review or scan that are due and not done."""
    gaps = list(journal.state.scan.gaps) if journal.state.scan else []
    if reviewed := Reviewed.of(journal.state):
        gaps += [Gap("the change", why) for why in reviewed.gaps]
    return gaps
