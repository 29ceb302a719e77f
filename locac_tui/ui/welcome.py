"""What the screen says before the first prompt, and when a session is opened."""

import os

from textual.content import Content

from locac_tui.core.model import KEYS_PAGE, SCRIPTED_MODEL
from locac_tui.core.session import Run, boundary_name
from locac_tui.core.updates import Notice
from locac_tui.service.endings import ending_in_words
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.ui.render.lines import ACCENT, BLANK, WARNING, Line, content_of, word

SUGGESTIONS = (
    "map the entry points and trust boundaries",
    "audit every place where a path or an archive comes from outside",
    "check that each route enforces authorisation",
)
DEMO_OFFER = "To look around with no key, quit and run: locac --demo"


def welcome(project: Project, session: Session, *, is_credential_checked: bool) -> Content:
    if session.info.parent:
        return Content()
    lines: list[Line] = [
        [
            ("What should Claude audit in ", "bold"),
            word(project.locations.target_name, "bold"),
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
    if not is_credential_checked and lacks_key(project):
        lines += [
            BLANK,
            [
                ("ANTHROPIC_API_KEY is not set.", WARNING),
                (" locac is looking for another credential.", "dim"),
            ],
            [(f"Get a key at {KEYS_PAGE}", "")],
            [(DEMO_OFFER, "")],
        ]
    return content_of(lines)


def lacks_key(project: Project) -> bool:
    """This much is known at once. Only the SDK, which is slow to load, knows whether a profile stands in."""
    if project.settings.provider != "anthropic" or project.settings.model == SCRIPTED_MODEL:
        return False
    return not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


def branch_marks(session: Session) -> dict[int, str]:
    return {
        seq: f"forked from {parent[:8]} @{boundary_name(seq)}" for seq, parent in session.boundaries().items()
    }


def opening_notices(session: Session) -> list[Notice]:
    if session.read_only:
        way_on = (
            "You can read it here, or /fork it to go on."
            if session.info.profile.listed
            else "/tree leads back."
        )
        return [Notice(f"{session.read_only} {way_on}", "warning")]
    return [notice] if session.last_run and (notice := run_notice(session.last_run)) else []


def run_notice(run: Run) -> Notice | None:
    if not (ending := ending_in_words(run)):
        return None
    if run.was_cut_short:
        return Notice(
            "The last run was cut short. All that it had stored is kept; /retry or a prompt goes on.",
            "warning",
        )
    if run.status == "interrupted":
        return Notice(f"{ending}. /retry or a prompt goes on.", "warning")
    way_on = " /retry goes on." if run.status == "failed" else ""
    return Notice(f"{ending}{way_on}", "warning" if run.status == "over budget" else "error")
