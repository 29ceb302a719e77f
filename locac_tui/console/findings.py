"""`locac findings`: the register in a script. No model is called."""

from collections import Counter
from collections.abc import Sequence

from locac_tui.console.output import columns, say, show, write
from locac_tui.domain.errors import LocacError
from locac_tui.domain.masking import masked
from locac_tui.domain.register import Flaw, worst_first
from locac_tui.domain.text import listing, one_line, plural
from locac_tui.domain.wording import Places, cautions, citation_today
from locac_tui.jsonl.records import Record, json_line
from locac_tui.service.invocation import Invocation
from locac_tui.service.project import Project

USAGE = (
    "Usage: locac findings [--json] [--branch ID] | locac findings set ID STATUS REASON… | "
    "locac findings merge ID INTO | locac findings split ID"
)


async def findings(project: Project, invocation: Invocation) -> None:
    register = project.register
    match invocation.words:
        case ():
            flaws = await _listed(project, invocation.branch)
        case ("set", ids, status, *reason):
            before = await register.judge(ids.split(","), status, " ".join(reason))
            flaws = [await register.flaw(each.id, in_full=False) for each in before]
        case ("merge", ids, into):
            flaws = [await register.merge(ids.split(","), into)]
        case ("split", id):
            flaws = [await register.flaw(part, in_full=False) for part in await register.split(id)]
        case _:
            raise LocacError(USAGE)
    # The lines around each flaw are not printed, but its description may repeat a credential from them.
    places = await register.places(flaw.case.finding.citation for flaw in flaws)
    flaws, places = masked((flaws, places))
    if invocation.json:
        write("".join(json_line(_record(flaw, places)) for flaw in flaws))
    elif flaws:
        show(columns([_row(flaw, places) for flaw in flaws]))
    if not invocation.words:
        say(_summary(flaws))


async def _listed(project: Project, branch: str) -> list[Flaw]:
    if not branch:
        return await project.register.flaws()
    view = await project.view(await project.resolve(branch))
    return worst_first(list({flaw.id: flaw for flaw in (await view.flaws()).values()}.values()))


def _row(flaw: Flaw, places: Places) -> list[str]:
    finding, verdict = flaw.case.finding, flaw.case.verdict
    status = f"duplicate of {flaw.duplicate_of}" if flaw.duplicate_of else flaw.status
    judge = [flaw.judged_by or "imported"] if verdict and verdict.ruling == flaw.status else []
    known_by = {"test": ["tested"], "reading": ["untested"]}.get(verdict.known_by if verdict else "", [])
    is_still_there = flaw.status == "fixed" and not _has_changed(flaw, places)
    marks = [
        *(["cited lines unchanged"] if is_still_there else []),
        *(["reopened"] if flaw.reopened else []),
        *(["code changed"] if _has_changed(flaw, places) and flaw.status != "fixed" else []),
        *(f"also {one_line(each.citation.place, 200)}" for each in flaw.other_claims),
        *([f"found {len(flaw.found_by)} times"] if len(flaw.found_by) > 1 else []),
    ]
    return [
        flaw.id,
        finding.severity,
        status + (f" ({', '.join([*judge, *known_by])})" if judge else ""),
        one_line(citation_today(finding.citation, places).place, 200),
        one_line(finding.title, 200) + (f" [{'; '.join(marks)}]" if marks else ""),
    ]


def _record(flaw: Flaw, places: Places) -> Record:
    finding, verdict = flaw.case.finding, flaw.case.verdict
    cited = citation_today(finding.citation, places)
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
        "reason": verdict.reason if verdict else None,
        "known_by": (verdict.known_by or None) if verdict else None,
        "duplicate_of": flaw.duplicate_of or None,
        "changed": _has_changed(flaw, places),
        "reopened": flaw.reopened,
        "description": finding.description,
        "impact": finding.impact,
        "fix": finding.fix,
        "also": [
            {"title": each.title, "severity": each.severity, "place": each.citation.place}
            for each in flaw.other_claims
        ],
        "found_by": [{"session": each.session, "label": each.label} for each in flaw.found_by],
    }


def _has_changed(flaw: Flaw, places: Places) -> bool:
    return "stale" in cautions(flaw.case.finding.citation, places)


def _summary(flaws: Sequence[Flaw]) -> str:
    if not flaws:
        return "No flaw is on record. That says nothing of code that was not audited."
    statuses = [f"{count:,} {status}" for status, count in Counter(flaw.status for flaw in flaws).items()]
    unjudged = sum(flaw.status != "duplicate" and not flaw.case.judged_by_a_person for flaw in flaws)
    judged = f"No person has judged {unjudged:,} of them" if unjudged else "A person has judged each"
    return f"{plural(len(flaws), 'flaw')}: {listing(statuses, 7)}. {judged}."
