"""`locac findings`: the register in a script. No model is called."""

from collections import Counter
from collections.abc import Sequence

from locac_tui.console.dismissing import gate_in_words
from locac_tui.console.output import columns, say, show, write
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw, worst_first
from locac_tui.core.text import listing, one_line, plural
from locac_tui.findings.gate import Gate
from locac_tui.findings.last_checks import last_check_in_words, last_checked_commit
from locac_tui.findings.masking import masked
from locac_tui.findings.wording import why_it_counts
from locac_tui.review.gaps import in_words
from locac_tui.service.invocation import Invocation
from locac_tui.service.project import Project
from locac_tui.transfer.records import Record, json_line

USAGE = (
    "Usage: locac findings [--json] [--branch ID] [--fail-on SEVERITY] | locac findings set ID STATUS REASON… | "
    "locac findings merge ID INTO | locac findings split ID"
)


async def findings(project: Project, invocation: Invocation) -> int:
    match invocation.words:
        case ():
            flaws = await _listed(project, invocation.branch)
        case ("set", ids, status, *reason):
            flaws = await project.judge(ids.split(","), status, " ".join(reason))
        case ("merge", ids, into):
            flaws = [await project.merge(ids.split(","), into)]
        case ("split", id):
            flaws = await project.split(id)
        case _:
            raise LocacError(USAGE)
    # A description may repeat a credential from the code around its flaw, which each finding keeps.
    shown = masked(flaws)
    if invocation.json:
        write("".join(json_line(_record(flaw)) for flaw in shown))
    elif shown:
        show(columns([_row(flaw) for flaw in shown]))
    if not invocation.words:
        say(_summary(flaws))
    if not invocation.fail_on:
        return 0
    gate = await project.gate(invocation.fail_on, flaws if invocation.branch else None)
    if not gate.failing:
        # Among the listed flaws, these would fail it.
        if left_out := [flaw.id for flaw in Gate(invocation.fail_on, flaws).failing]:
            say(f"The gate leaves out what is outside the project's scope: {listing(left_out, 10)}.")
        if gaps := await project.gaps(invocation.fail_on):
            say(
                f"--fail-on {invocation.fail_on} cannot pass: the latest work is incomplete, since {in_words(gaps)}."
            )
            return 1
    say(gate_in_words(gate, invocation))
    return gate.exit_code


async def _listed(project: Project, branch: str) -> list[Flaw]:
    if not branch:
        return await project.register.flaws()
    view = await project.view(await project.resolve(branch))
    return worst_first(await view.flaws())


def _row(flaw: Flaw) -> list[str]:
    finding = flaw.finding
    title = one_line(finding.title, 200)
    if marks := _marks(flaw):
        title += f" [{'; '.join(marks)}]"
    return [flaw.id, finding.severity, _status(flaw), one_line(finding.citation.place, 200), title]


def _status(flaw: Flaw) -> str:
    if flaw.standing.other_branch:
        return f"elsewhere ({one_line(flaw.standing.other_branch, 60)})"
    status = f"duplicate of {flaw.duplicate_of}" if flaw.duplicate_of else flaw.status
    if flaw.verdict is None:
        return status
    judge = one_line(flaw.verdict.judge, 60) or flaw.judged_by or "imported"
    if flaw.verdict.known_by == "test":
        return f"{status} ({judge}, tested)"
    return f"{status} ({judge})"


def _marks(flaw: Flaw) -> list[str]:
    marks = []
    if flaw.counts and flaw.proof:
        marks.append(flaw.proof)
    if flaw.status == "fixed" and not flaw.is_gone:
        marks.append("cited lines unchanged")
    if flaw.last_retest or last_checked_commit(flaw):
        marks.append(last_check_in_words(flaw))
    if flaw.reopened:
        marks.append("reopened")
    if flaw.is_disputed:
        marks.append("disputed")
    if flaw.unheeded:
        marks.append(f"called {flaw.unheeded.opinion.ruling}, but {one_line(flaw.unheeded.why, 200)}")
    if flaw.proposed_severity:
        marks.append(f"called {flaw.proposed_severity}, but no evidence against it holds")
    if flaw.is_gone and flaw.status not in ("fixed", "elsewhere"):
        marks.append("code changed")
    marks += [f"also {one_line(each.citation.place, 200)}" for each in flaw.other_claims]
    if len(flaw.found_by) > 1:
        marks.append(f"found {len(flaw.found_by)} times")
    if flaw.finding.assumes:
        marks.append(f"assumes: {one_line(flaw.finding.assumes, 120)}")
    return marks


def _record(flaw: Flaw) -> Record:
    finding = flaw.finding
    verdict = flaw.verdict
    cited = finding.citation
    return {
        "id": flaw.id,
        "title": finding.title,
        "severity": finding.severity,
        "cwe": finding.cwe or None,
        "path": cited.path,
        "start_line": cited.start_line,
        "end_line": cited.end_line,
        "revision": cited.revision or None,
        "status": flaw.status,
        "judged_by": flaw.judged_by,
        "judge": flaw.judge or None,
        "disputed": flaw.is_disputed,
        "reason": verdict.reason if verdict else None,
        "known_by": (verdict.known_by or None) if verdict else None,
        "duplicate_of": flaw.duplicate_of or None,
        "counts": flaw.counts,
        "note": why_it_counts(flaw) or None,
        "branch": flaw.standing.other_branch or None,
        "changed": flaw.is_gone,
        "reopened": flaw.reopened,
        "last_checked": last_checked_commit(flaw) or None,
        "retest": flaw.last_retest.retest if flaw.last_retest else None,
        "description": finding.description,
        "assumes": finding.assumes,
        "proof": flaw.proof or None,
        "impact": finding.impact,
        "fix": finding.fix,
        "also": [
            {"title": each.title, "severity": each.severity, "place": each.citation.place}
            for each in flaw.other_claims
        ],
        "found_by": [{"session": each.session, "label": each.label} for each in flaw.found_by],
    }


def _summary(flaws: Sequence[Flaw]) -> str:
    if not flaws:
        return "No flaw is on record. That says nothing of code that was not audited."
    statuses = [f"{count:,} {status}" for status, count in Counter(flaw.status for flaw in flaws).items()]
    unjudged = sum(flaw.status != "duplicate" and not flaw.judged_by_a_person for flaw in flaws)
    judged = "A person has judged each"
    if unjudged:
        judged = f"{plural(unjudged, 'awaits', 'await')} your verdict"
    return f"{plural(len(flaws), 'flaw')}: {listing(statuses, 8)}. {judged}."
