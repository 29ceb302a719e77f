"""Where a review's pieces come from: the scope, a change, or the flaws. `review/source.py` has the interface."""

from locac_tui.core.facts import ScanStart
from locac_tui.core.state import AuditState
from locac_tui.resources import Resources
from locac_tui.review.source import Source


def stored_source(resources: Resources, start: ScanStart, state: AuditState) -> Source | None:
    """The source of a review that a session has begun. It is None if an imported log lacks what it needs."""
    match start.source:
        case "scope":
            from locac_tui.review.sources.scope import ScopeSource

            return ScopeSource(resources.workspace, start.scope, start.own_output)
        case "change":
            from locac_tui.review.sources.change import ChangeSource

            if state.review is None:
                return None
            return ChangeSource(resources.workspace, state.review)
        case "retest":
            from locac_tui.review.sources.flaws import FlawSource

            return FlawSource.stored(resources.register, start)
