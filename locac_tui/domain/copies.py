"""A session's copy of a flaw that others found."""

from msgspec.structs import replace

from locac_tui.domain.facts import Fact, Verdict
from locac_tui.domain.register import Flaw
from locac_tui.domain.state import AuditState


def copy_of(state: AuditState, flaw: Flaw, label: str) -> list[Fact]:
    """What makes the session's finding stand as the flaw does. A carried verdict has no vote in the register."""
    case = flaw.case
    facts: list[Fact] = []
    if (own := state.findings.get(label)) is None:
        facts.append(replace(case.finding, label=label, origin=flaw.id, copied=True))
    elif own.severity != case.finding.severity:
        facts.append(replace(own, severity=case.finding.severity, revised_because=f"{flaw.id} is rated so."))
    evidence = (replace(each, finding=label) for each in case.evidence if not each.withdrawn)
    facts += [each for each in evidence if each not in state.evidence.get(label, ())]
    had, standing = state.verdict_on(label), case.verdict
    if standing is None and (had or case.dissent):
        why = (
            "It had been fixed, and is back."
            if flaw.reopened
            else "At least one finding of it has no verdict."
        )
        standing = Verdict(label, "open", why, had.author if had else "model")
    if standing and (had is None or (had.ruling, had.reason) != (standing.ruling, standing.reason)):
        verdicts = [*([case.dissent] if case.dissent else []), standing]
        facts += [replace(each, finding=label, carried=flaw.id, duplicate_of="") for each in verdicts]
    return facts
