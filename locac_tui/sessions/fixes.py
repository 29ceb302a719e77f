"""The auditor's request for a fix."""

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.prompts import FIX_TASK
from locac_tui.core.text import fence
from locac_tui.findings.descriptions import flaw_in_full
from locac_tui.findings.findings import Findings
from locac_tui.findings.kept_tests import kept_test_of
from locac_tui.findings.wording import attribution
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.triage import Triage

_KEPT_TEST = (
    "A regression test is kept with this flaw, so skip step 3, and call `verify_fix` with no `command`. Its files "
    "are put in the copies, and not in the target. Write a test of your own only if this one is wrong."
)


async def ask_for_fix(runner: Runner, id: str) -> None:
    """Start a run on the fix of a finding, or of a flaw that any session found."""
    register = runner.resources.register
    findings = Findings(runner.journal, runner.resources.workspace, register)
    await runner.catch_up_with_register()
    if id.strip().upper().startswith("L"):
        findings.case_to_fix(await findings.look_up_to_judge(id))
    [flaw] = await Triage(runner).flaws_named([id])
    id = flaw.id
    if flaw.verdict and not flaw.counts and flaw.verdict.known_by != "word":
        raise LocacError(
            f"{id} is {flaw.status} ({attribution(flaw.verdict)}), so there is nothing to fix. "
            "Reopen it in /findings first."
        )
    if barred := runner.permissions.barred:
        raise LocacError(f"This session cannot change the files now. {barred}")
    if runner.permissions.mode == "read-only":
        raise LocacError(
            f"A fix changes files and runs a test, and the mode is read-only. Choose /mode ask, then /fix {id} again."
        )
    brought = [] if await findings.label_of(flaw) else [findings.handle_on(flaw)]
    claim = fence("finding", flaw_in_full(flaw, await register.places([flaw])))
    text = f"{FIX_TASK.format(label=id)}\n\n{claim}"
    if test := kept_test_of(flaw):
        shown = "\n\n".join([f"$ {test.command}", *(f"{file.path}:\n{file.content}" for file in test.files)])
        text += f"\n\n{_KEPT_TEST}\n{fence('test', shown)}"
    await runner.send(f"/fix {id}", log.note("fix", f"Fix {id}: {flaw.finding.title}", text, brought))
