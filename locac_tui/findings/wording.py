"""Current citation places, and wording about findings shared by the UI, reports and model."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from locac_tui.core.facts import (
    Citation,
    CommandRun,
    Decision,
    Evidence,
    Finding,
    FlawMerge,
    FlawSplit,
    FlawVerdict,
    Verdict,
    Waypoint,
)
from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice
from locac_tui.core.state import Case
from locac_tui.core.text import one_line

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
    recorded_at: str = ""  # for a flaw, whose citation has followed the code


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
        marks["changed"] = "the file no longer has these lines, which are quoted as they were recorded"
    if located and located.recorded_at:
        marks["moved"] = f"these lines were at {located.recorded_at} when they were recorded"
    elif state == "moved":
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
    if isinstance(claim, Verdict) and claim.judge:
        author = one_line(claim.judge, 100)
    if isinstance(claim, Verdict) and claim.accepts_model:
        author = f"a model, accepted by {author}"
    elif isinstance(claim, Verdict) and claim.ruling == "fixed" and claim.known_by:
        author += f", {_KNOWN_BY[claim.known_by]}"
    said = f"imported, attributed to {author}" if claim.imported else f"by {author}"
    return (
        f"{said}; WITHDRAWN: {one_line(claim.withdrawn)}"
        if isinstance(claim, Evidence) and claim.withdrawn
        else said
    )


def revisions(flaw: Flaw | Case) -> list[str]:
    """A sentence for each change to a finding, oldest first."""
    return [_revision(old, new) for old, new in pairwise([*flaw.earlier, flaw.finding])]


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
    if old.assumes != new.assumes:
        changes.append(f"what it assumes (it was: “{one_line(old.assumes, 500) or 'nothing'}”)")
    # An export of 0.1.0 names no author, since only the auditor could revise.
    author = AUTHORS[new.revised_by or "auditor"].capitalize()
    if not changes and new.revised_because:
        return new.revised_because
    return f"{author} changed {'; '.join(changes) or 'nothing'}. {new.revised_because}".strip()


def dissent(flaw: Flaw) -> str:
    return f"a challenge found it {verdict.ruling}" if (verdict := flaw.dissent) else ""


def why_it_counts(flaw: Flaw) -> str:
    """A sentence on the verdict that does not clear the flaw, and one on a rating that does not lower it."""
    sentences = []
    if unheeded := flaw.unheeded:
        verdict = unheeded.opinion.verdict
        called = f"It was called {'a duplicate' if verdict.ruling == 'duplicate' else verdict.ruling}"
        sentences.append(f"{called} ({attribution(verdict)}), but {unheeded.why}.")
        if flaw.is_disputed:
            sentences.append(f"The reason for calling it {verdict.ruling}: {one_line(verdict.reason, 500)}")
    if flaw.proposed_severity:
        sentences.append(
            f"The model would rate it {flaw.proposed_severity}, but no evidence against it holds."
        )
    return " ".join(sentences)


def unheeded_mark(flaw: Flaw) -> str:
    """The same in a word or two, for a list."""
    if flaw.reopened:
        return "reopened"
    if flaw.unheeded is None:
        return f"{flaw.proposed_severity}?" if flaw.proposed_severity else ""
    if flaw.is_disputed:
        return "disputed"
    opinion = flaw.unheeded.opinion
    return "lapsed" if opinion.voice == Voice.PERSON else f"{opinion.ruling}?"


class Happening(NamedTuple):
    time: str
    session: str  # "" for what the auditor did to the project as a whole
    text: str


def history_of(flaw: Flaw) -> list[Happening]:
    """Oldest first."""
    happenings = set[Happening]()
    for _, time, decision in flaw.decisions:
        if text := _decision_in_words(decision):
            happenings.add(Happening(time, "", text))
    for sighting in flaw.sightings:
        for remark in sighting.remarks:
            if remark is sighting.remarks[0]:
                text = f"{'Taken over' if sighting.is_copy else 'Found'}, {sighting.versions[0].severity}"
            elif isinstance(remark.fact, Finding):
                text = f"It was revised, and is {remark.fact.severity}"
            elif isinstance(remark.fact, Verdict):
                text = _verdict_in_words(remark.fact)
            else:
                continue
            happenings.add(Happening(remark.time, remark.session, text))
    return sorted(happenings)


def _decision_in_words(decision: Decision) -> str:
    if isinstance(decision, FlawVerdict):
        return _verdict_in_words(decision.verdict)
    who = "An imported file" if decision.imported else "The auditor"
    if isinstance(decision, FlawMerge):
        return f"{who} merged two flaws"
    if isinstance(decision, FlawSplit):
        return f"{who} split the group"
    return ""


def _verdict_in_words(verdict: Verdict) -> str:
    if verdict.retest:
        return f"Re-tested, {verdict.retest} ({attribution(verdict)}): {verdict.reason}"
    ruling = "Reopened" if verdict.ruling == "open" else verdict.ruling.capitalize()
    return f"{ruling} ({attribution(verdict)}): {verdict.reason}"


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
