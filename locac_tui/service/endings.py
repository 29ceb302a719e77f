"""How the end of a run is told, in the app's transcript and in the viewer's."""

from locac_tui.core.session import Run


def ending_in_words(run: Run) -> str:
    """It is "" for a run that finished, or that has not ended."""
    if run.status in ("finished", "running"):
        return ""
    if not run.reason:
        return f"Run {run.status}"
    return f"Run {run.status}: {run.reason}"
