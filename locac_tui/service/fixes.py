"""The auditor's request for a fix."""

from locac_tui.domain import log
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Fact, Finding
from locac_tui.domain.prompts import FIX_TASK
from locac_tui.domain.register import is_flaw_id
from locac_tui.domain.state import Case
from locac_tui.domain.text import fence
from locac_tui.domain.wording import attribution
from locac_tui.findings.descriptions import case_in_full
from locac_tui.findings.findings import Findings
from locac_tui.service.runner import Runner


async def ask_for_fix(runner: Runner, id: str) -> None:
    """Start a run on the fix of a finding, or of a flaw that any session found."""
    findings, id = Findings(runner.journal, runner.resources.workspace), id.strip().upper()
    await runner.catch_up_with_register()
    case, brought = await _case_of(findings, id)
    if (verdict := case.verdict) and not case.counts and verdict.known_by not in ("reading", "word"):
        raise LocacError(
            f"{id} is {case.status} ({attribution(verdict)}), so there is nothing to fix. Reopen it in /findings first."
        )
    if barred := runner.permissions.barred:
        raise LocacError(f"This session cannot change the files now. {barred}")
    if runner.permissions.mode == "read-only":
        raise LocacError(
            f"A fix changes files and runs a test, and the mode is read-only. Choose /mode ask, then /fix {id} again."
        )
    label = next((fact.label for fact in brought if isinstance(fact, Finding)), case.finding.label)
    claim = fence("finding", case_in_full(case, await findings.places(case.citations)))
    known_as = f"{id} is {label} in this session.\n\n" if label != id else ""
    text = f"{known_as}{FIX_TASK.format(label=label)}\n\n{claim}"
    await runner.send(f"/fix {id}", log.note("fix", f"Fix {id}: {case.finding.title}", text, brought))


async def _case_of(findings: Findings, id: str) -> tuple[Case, list[Fact]]:
    """The case, and the facts that bring it into this session if another found it."""
    if is_flaw_id(id):
        flaw = await findings.register.flaw(id)
        if not await findings.label_of(flaw):
            return flaw.case, findings.copy_of(flaw)
    return findings.case_to_fix(await findings.look_up_to_judge(id)), []
