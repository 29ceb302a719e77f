"""Current citation places, and wording about findings shared by the UI, reports and model."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from locac_tui.domain.facts import Citation, CommandRun, Evidence, Finding, Verdict, Waypoint
from locac_tui.domain.state import Case
from locac_tui.domain.text import one_line

AUTHORS = {"model": "the model", "auditor": "the auditor", "challenge": "a challenge"}

_KNOWN_BY = {
    "test": "with a test that failed without the fix and passes with it",
    "reading": "from reading, untested",
    "word": "on their word",
}


class Located(Struct, frozen=True):
    citation: Citation  # with today's line numbers; its fingerprint is unchanged
    state: Literal["current", "moved", "stale"]
    lines: list[tuple[int, str]]
    excluded: bool = False  # it is stale only since the file may not be read


Places = Mapping[Citation, Located]


def citation_today(citation: Citation, places: Places) -> Citation:
    return located.citation if (located := places.get(citation)) else citation


def cautions(citation: Citation, places: Places) -> dict[str, str]:
    """Return the warnings about a citation, each as a short mark and its meaning."""
    state = located.state if (located := places.get(citation)) else "current"
    marks = {}
    if located and located.excluded:
        marks["excluded"] = "locac may not read this file, so these lines are quoted as they were recorded"
    elif state == "stale":
        marks["stale"] = "the file no longer has these lines, which are quoted as they were recorded"
    if state == "moved":
        marks["moved"] = f"these lines began at line {citation.start_line} when they were recorded"
    if citation.revision:
        marks["earlier revision"] = (
            f"these lines are quoted from commit {citation.revision[:12]}, not from today's file"
        )
    if citation.outside:
        marks["outside the target"] = "these lines are a dependency's, in a folder of the toolchains setting"
    if citation.agent_written:
        marks["written by the agent"] = "these lines are not the target's original code"
    if not citation.checked:
        marks["unchecked quote"] = "it was imported, and the target does not bear it out"
    return marks


def attribution(claim: Evidence | Verdict) -> str:
    author = AUTHORS[claim.author]
    if isinstance(claim, Verdict) and claim.known_by:
        author += f", {_KNOWN_BY[claim.known_by]}"
        author += "" if claim.lines_gone else "; the cited lines are unchanged"
    said = f"imported, attributed to {author}" if claim.imported else f"by {author}"
    return (
        f"{said}; WITHDRAWN: {one_line(claim.withdrawn)}"
        if isinstance(claim, Evidence) and claim.withdrawn
        else said
    )


def revisions(case: Case) -> list[str]:
    """A sentence for each change to a finding, oldest first."""
    return [_revision(old, new) for old, new in pairwise([*case.earlier, case.finding])]


def _revision(old: Finding, new: Finding) -> str:
    short = {
        "severity": (old.severity, new.severity),
        "title": (f"“{old.title}”", f"“{new.title}”"),
        "weakness": (old.cwe or "none", new.cwe or "none"),
        "place": (old.citation.place, new.citation.place),
    }
    changes = [f"the {name} from {was} to {now}" for name, (was, now) in short.items() if was != now]
    for name in ("description", "impact", "fix"):
        if (was := getattr(old, name)) != getattr(new, name):
            changes.append(f"the {name} (it was: “{one_line(was, 500)}”)" if was else f"the {name}")
    # In sessions of 0.1.0 only the auditor could revise.
    author = AUTHORS[new.revised_by or "auditor"].capitalize()
    if not changes and new.revised_because:
        return new.revised_because
    return f"{author} changed {'; '.join(changes) or 'nothing'}. {new.revised_because}".strip()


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
