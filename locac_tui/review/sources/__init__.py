"""Where a review's pieces come from: the project's scope, or a change. `review/source.py` has the interface."""

from locac_tui.core.facts import ScanStart
from locac_tui.core.state import AuditState
from locac_tui.review.source import Source
from locac_tui.workspace.workspace import Workspace


def stored_source(workspace: Workspace, start: ScanStart, state: AuditState) -> Source | None:
    """The source of a review that a session has begun. It is None if an imported log lacks what it needs."""
    match start.source:
        case "scope":
            from locac_tui.review.sources.scope import ScopeSource

            return ScopeSource(workspace, start.scope, start.own_output)
        case "change":
            from locac_tui.review.sources.change import ChangeSource

            if state.review is None:
                return None
            return ChangeSource(workspace, state.review)
