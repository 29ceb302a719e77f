"""Current citation places, and wording about findings shared by the UI, reports and model."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from locac_tui.domain.facts import Citation, CommandRun, Evidence, Verdict, Waypoint
from locac_tui.domain.state import Case

AUTHORS = {"model": "the model", "auditor": "the auditor", "challenge": "a challenge"}


class Located(Struct, frozen=True):
    citation: Citation  # with today's line numbers; its fingerprint is unchanged
    state: Literal["current", "moved", "stale"]
    lines: list[tuple[int, str]]


Places = Mapping[Citation, Located]


def citation_today(citation: Citation, places: Places) -> Citation:
    return located.citation if (located := places.get(citation)) else citation


def cautions(citation: Citation, places: Places) -> dict[str, str]:
    """Return the warnings about a citation, each as a short mark and its meaning."""
    state = located.state if (located := places.get(citation)) else "current"
    marks = {}
    if state == "stale":
        marks["stale"] = "the file no longer has these lines, which are quoted as they were recorded"
    if state == "moved":
        marks["moved"] = f"these lines began at line {citation.start_line} when they were recorded"
    if citation.agent_written:
        marks["written by the agent"] = "these lines are not the target's original code"
    if not citation.checked:
        marks["unchecked quote"] = "it was imported, and the target does not bear it out"
    return marks


def attribution(claim: Evidence | Verdict) -> str:
    author = AUTHORS[claim.author]
    return f"imported, attributed to {author}" if claim.imported else f"by {author}"


def dissent(case: Case) -> str:
    return f"a challenge found it {verdict.ruling}" if (verdict := case.dissent) else ""


def waypoint_text(point: Waypoint) -> str:
    place = f"{point.path}:{point.line}" if point.path and point.line else point.path
    missing = " (not in the target)" if point.path and not point.located else ""
    return ": ".join(filter(None, (place + missing, point.note)))


def command_outcome(run: CommandRun, *, imported: bool) -> str:
    """How a command ran and ended, in sentences."""
    where = "in the sandbox" if run.sandboxed else "without a sandbox"
    files = f", on snapshot {run.snapshot[:12]}" if run.snapshot else ""
    ending = (
        "was stopped before it ended" if run.exit_status is None else f"exited with status {run.exit_status}"
    )
    if imported:
        return f"locac did not run this command. The imported file says that it ran {where} and {ending}."
    return f"locac ran this command {where}{files}. It {ending}."
