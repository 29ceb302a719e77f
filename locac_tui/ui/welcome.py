"""What the screen says before the first prompt, and when a session is opened."""

from itertools import pairwise

from textual.content import Content

from locac_tui.domain.session import CUT_SHORT, Run, boundary_name
from locac_tui.domain.updates import Notice
from locac_tui.service.session import Session
from locac_tui.ui.render.lines import ACCENT, BLANK, Line, content_of, word

SUGGESTIONS = (
    "map the entry points and trust boundaries",
    "audit every place where a path or an archive comes from outside",
    "check that each route enforces authorisation",
)
DEMO_OFFER = "To look around with no key, quit and run: locac --demo"


def welcome(live: Session) -> Content:
    if live.session.parent:
        return Content()
    lines: list[Line] = [
        [
            ("What should Claude audit in ", "bold"),
            word(live.project.locations.target_name, "bold"),
            ("?", "bold"),
        ],
        BLANK,
        [("You might start with:", "dim")],
        *([("  › ", ACCENT), (suggestion, "")] for suggestion in SUGGESTIONS),
        BLANK,
        [
            ("/", "bold"),
            (" commands   ", "dim"),
            ("@", "bold"),
            (" paths   ", "dim"),
            ("/resume", "bold"),
            (" earlier sessions   ", "dim"),
            ("F1", "bold"),
            (" help", "dim"),
        ],
    ]
    return content_of(lines)


def branch_marks(live: Session) -> dict[int, str]:
    """Where each fork of the line branched, if that is still part of it."""
    return {
        fork.first - 1: f"branched from {parent.session[:8]} @{boundary_name(fork.first - 1)}"
        for parent, fork in pairwise(live.journal.line.stretches)
        if fork.first - 1 <= fork.last and live.session.kind == "audit"
    }


def opening_notices(live: Session) -> list[Notice]:
    if live.read_only:
        way_on = (
            "/tree leads back."
            if live.session.kind == "challenge"
            else "You can read it here, or /fork it to go on."
        )
        return [Notice(f"{live.read_only} {way_on}", "warning")]
    return [notice] if live.last_run and (notice := run_notice(live.last_run)) else []


def run_notice(run: Run) -> Notice | None:
    if run.status in ("finished", "running"):
        return None
    if run.reason == CUT_SHORT:
        return Notice(
            "The last run was cut short. All that it had stored is kept; send a prompt to go on.", "warning"
        )
    if run.status == "interrupted":
        return Notice(f"Run interrupted: {run.reason}. Send a prompt to go on.", "warning")
    return Notice(f"Run {run.status}: {run.reason}", "warning" if run.status == "over budget" else "error")
