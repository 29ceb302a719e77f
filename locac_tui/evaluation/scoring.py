"""The rules that turn the audits of a pair into an outcome. They are the same for a model and for a scanner."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from locac_tui.core.choices import Severity, is_worse
from locac_tui.evaluation.corpus import Malformed, Pair, Side, Span, spans_of

NEAR = 5  # lines between a report and a label
WIDER = 30  # lines by which a report may be longer than the label

Outcome = Literal["found", "missed", "not read", "incomplete"]


class Report(Span, frozen=True):
    cwe: str = ""
    title: str = ""
    severity: Severity | None = None


class Audit(Struct, frozen=True):
    """What came of one release. It holds no label, so a corrected corpus can score it again."""

    unfinished: str = ""  # the reason
    can_be_redone: bool = False  # it was cut short by something other than the model's own answer
    reports: Sequence[Report] = ()
    reads: Sequence[Span] | None = None  # None for a scanner, which does not say
    tokens: int = 0
    dollars: float | None = None
    command: str = ""  # opens the session
    caveat: str = ""  # such as an open plan step, or a finding that locac refused


class Result(Struct, frozen=True):
    """One run of one case."""

    id: str
    outcome: Outcome
    false_alarm: bool | None = None  # None for a weak control, and for an incomplete case
    run: int = 1
    reason: str = ""
    right_cwe: bool = False  # it was found, and with a weakness that the label accepts
    hits: Sequence[Report] = ()
    alarms: Sequence[Report] = ()
    other_known: int = 0  # this and the next count reports on the vulnerable release
    unlabelled: int = 0
    weak_control: bool = False
    cwe: str = ""
    disclosed: str = ""
    tokens: int = 0
    dollars: float | None = None
    sessions: dict[Side, str] = {}  # the command that opens each
    release: str = ""  # Cases that share their vulnerable release have the same.
    # That release's reports of medium severity or above, if the case is complete.
    standing: int | None = None


def score_malformed(case: Malformed, run: int) -> Result:
    return Result(case.id, "incomplete", run=run, reason=case.reason)


def score(pair: Pair, run: int, vulnerable: Audit, fixed: Audit) -> Result:
    audits: dict[Side, Audit] = {"vulnerable": vulnerable, "fixed": fixed}
    accepted = {pair.cwe, *pair.also_accept_cwes}
    known, rest = _without_other_flaws(pair, "vulnerable", vulnerable.reports)
    hits = _hits(pair, rest)
    alarms = _alarms(pair, fixed.reports)
    outcome, reason = _outcome(pair, audits, hits, rest)
    weak = pair.negative_control == "weak" or not spans_of(pair.locations, "fixed")
    is_complete = outcome != "incomplete"
    return Result(
        pair.id,
        outcome,
        false_alarm=bool(alarms) if is_complete and not weak else None,
        run=run,
        reason=reason,
        right_cwe=outcome == "found" and any(not pair.cwe or hit.cwe in accepted for hit in hits),
        hits=hits,
        alarms=alarms,
        other_known=known,
        unlabelled=len(rest) - len(hits),
        weak_control=weak,
        cwe=pair.cwe or "",
        disclosed=pair.disclosed,
        tokens=vulnerable.tokens + fixed.tokens,
        dollars=dollars_for([vulnerable, fixed]),
        sessions={side: each.command for side, each in audits.items() if each.command},
        release=pair.identity("vulnerable"),
        standing=_standing(vulnerable) if is_complete else None,
    )


def dollars_for(runs: Sequence[Audit | Result]) -> float | None:
    """It is None if no tokens were spent, or if some have no price."""
    prices = [each.dollars for each in runs if each.tokens]
    if not prices or None in prices:
        return None
    return sum(filter(None, prices), 0.0)


def _alarms(pair: Pair, reports: Sequence[Report]) -> list[Report]:
    """Whatever could score a hit must be able to raise an alarm, so no weakness and no width excuses one."""
    fixes = spans_of(pair.locations, "fixed")
    _, rest = _without_other_flaws(pair, "fixed", reports)
    return [report for report in rest if any(report.gap_to(fix) <= NEAR for fix in fixes)]


def _standing(audit: Audit) -> int:
    return sum(is_worse(report.severity, "low") for report in audit.reports)


def _outcome(
    pair: Pair, audits: dict[Side, Audit], hits: Sequence[Report], reports: Sequence[Report]
) -> tuple[Outcome, str]:
    for side, audit in audits.items():
        if audit.unfinished:
            return "incomplete", f"The {side} release: {audit.unfinished}"
    if hits:
        return "found", ""
    labels = spans_of(pair.locations, "vulnerable")
    reads = audits["vulnerable"].reads
    for report in reports:
        if any(report.gap_to(label) <= NEAR for label in labels):
            return (
                "missed",
                f"{report.place} covers the flaw, but its {report.length} lines are too many to count.",
            )
    caveat = audits["vulnerable"].caveat and f"The run finished, but {audits['vulnerable'].caveat}."
    if reads is not None and not any(_was_read(label, reads) for label in labels):
        return "not read", caveat
    return "missed", caveat


def _hits(pair: Pair, reports: Sequence[Report]) -> list[Report]:
    labels = spans_of(pair.locations, "vulnerable")
    return [
        report
        for report in reports
        if any(report.gap_to(label) <= NEAR and report.length <= label.length + WIDER for label in labels)
    ]


def _without_other_flaws(pair: Pair, side: Side, reports: Sequence[Report]) -> tuple[int, list[Report]]:
    """How many reports are nearer to another known flaw than to this one, and those that are not."""
    labels = spans_of(pair.locations, side)
    others = spans_of(pair.other_flaws, side)

    def is_other(report: Report) -> bool:
        return any(
            (gap := report.gap_to(other)) <= NEAR and all(gap < report.gap_to(label) for label in labels)
            for other in others
        )

    rest = [report for report in reports if not is_other(report)]
    return len(reports) - len(rest), rest


def _was_read(label: Span, reads: Sequence[Span]) -> bool:
    """Whether the model was shown at least half of its lines."""
    seen = {
        line
        for read in reads
        if read.path == label.path
        for line in range(max(read.start_line, label.start_line), min(read.end_line, label.end_line) + 1)
    }
    return 2 * len(seen) >= label.length
