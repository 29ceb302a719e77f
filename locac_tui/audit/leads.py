"""A scanner's SARIF results as leads to check."""

from collections.abc import Sequence
from pathlib import Path

from locac_tui.audit.anchors import anchored
from locac_tui.audit.sarif_file import read_runs
from locac_tui.audit.sarif_places import Matcher
from locac_tui.audit.sarif_results import ScanRun
from locac_tui.domain.facts import Lead
from locac_tui.domain.frozen import frozen
from locac_tui.domain.paths import spell
from locac_tui.domain.state import label_number
from locac_tui.workspace.target import Target

NO_PLACE = "(no place given)"


@frozen
class LeadImport:
    leads: list[Lead]  # the new ones, located or not
    duplicates: int  # results that were known, or that the file repeats
    unmatched: list[str]  # the distinct places of the new leads that match no file
    unmatched_count: int  # the new leads that match no file
    outside: int  # of those, the ones whose place is outside the target
    excluded: int  # results that were left out, since a message may quote its file
    scanners: list[str]
    failed: bool = False  # a scan says that it did not succeed


def read_leads(path: Path, target: Target, *, known: Sequence[Lead] = ()) -> LeadImport:
    runs = [*map(ScanRun, read_runs(path))]
    matcher, source = Matcher(target), spell(path.name)
    seen = {_identity(lead) for lead in known}
    highest = max((label_number(lead.label) for lead in known), default=0)
    leads: list[Lead] = []
    snippets: list[str] = []
    duplicates = outside = excluded = 0
    for run in runs:
        results = list(run.results())
        matches = matcher.match(result.place for result in results)
        for result in results:
            match = matches[result.place]
            lead = Lead(
                label=f"L{highest + len(leads) + 1}",
                scanner=run.scanner,
                rule=result.rule,
                message=result.message,
                severity=result.severity,
                path=match.path,
                start_line=result.start_line,
                end_line=result.end_line,
                cwe=result.cwe,
                located=match.state == "located",
                source=source,
            )
            if match.state == "excluded":
                excluded += 1
            elif _identity(lead) in seen:
                duplicates += 1
            else:
                seen.add(_identity(lead))
                leads.append(lead)
                snippets.append(result.snippet)
                outside += match.state == "outside"
    places = [lead.path or NO_PLACE for lead in leads if not lead.located]
    distinct = list(dict.fromkeys(places))
    leads, failed = anchored(target, leads, snippets), any(run.failed for run in runs)
    scanners = list(dict.fromkeys(run.scanner for run in runs))
    return LeadImport(leads, duplicates, distinct, len(places), outside, excluded, scanners, failed)


def _identity(lead: Lead) -> tuple[str | int, ...]:
    return lead.scanner, lead.rule, lead.path, lead.start_line, lead.end_line, lead.message
