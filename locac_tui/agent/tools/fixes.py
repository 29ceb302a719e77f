"""The tool that tests a fix, by running one command without it and with it."""

import asyncio
from collections.abc import Collection, Sequence

from locac_tui.agent.tools.bash import DEFAULT_SECONDS, MAX_COMMAND, TIMEOUT, ending_of
from locac_tui.agent.tools.changes import checkpoint
from locac_tui.agent.tools.finding_parts import if_unheeded, visible_flaw
from locac_tui.agent.tools.tool import Denied, Output, ToolContext, array, string, tool
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import CommandRun, Evidence, Fact, Finding, Verdict
from locac_tui.core.kept_test import KeptFile, KeptTest
from locac_tui.core.snapshots import FileChange, Snapshot
from locac_tui.core.stopper import Stopped
from locac_tui.core.text import clip_middle, listing, one_line
from locac_tui.core.updates import Approval, ToolOutput
from locac_tui.findings.fix_files import Fix, FixFiles
from locac_tui.findings.kept_tests import kept_test_of
from locac_tui.findings.trials import conclude, only_looks
from locac_tui.sandbox.process import CommandResult
from locac_tui.workspace.on_copy import with_masked_output, write_into_copy
from locac_tui.workspace.scratch import scratch_copy

_WORDS = 2_500  # characters of a result that are not output
_SIDES = ("Without the fix", "With the fix")


@tool(
    """Test a fix that is in the files. locac runs the command in the sandbox on two scratch copies of the target:
    one with the changes since the finding taken back and the test kept, and one as the files are. If it fails
    without the fix and passes with it, the finding is fixed, and both outputs are kept as evidence. The test must
    run the flawed code, through names that were there before the fix. The real files are not changed, and
    $SCRATCH is read-only.""",
    finding=string("A finding (V12).", 20),
    command=string("The test, run by bash in the target's root. Default: the flaw's kept test.", MAX_COMMAND),
    test_files=array(
        "The test's own files or folders; other changes are then taken back. Default: new files, files that the "
        "command names, and those named like tests.",
        string("A path, relative to the target."),
        100,
    ),
    timeout_s=TIMEOUT,
)
async def verify_fix(
    context: ToolContext,
    finding: str,
    command: str = "",
    test_files: list[str] | None = None,
    timeout_s: int = DEFAULT_SECONDS,
) -> Output:
    await _require_sandbox(context)
    case = context.findings.case_to_fix(await context.findings.look_up_to_judge(finding))
    label = case.finding.label
    name = case.finding.name
    kept_files: Sequence[KeptFile] = ()
    if not command.strip():
        kept = await _kept_test(context, case.finding)
        command = kept.command
        kept_files = kept.files
    files = FixFiles(context.journal, context.workspace, context.findings, case)
    async with context.workspace.look(context.progress, context.stopper) as now:
        fix = await files.to_test(now, command, test_files)  # so that nobody is asked in vain
    if only_looks(command):
        raise LocacError(
            "The command runs none of the target's code, so it tests nothing. Give a test that does. If reading is "
            "all that can be done, use `set_verdict` with `fixed`: that is a proposal for the auditor."
        )
    why = f"To test the fix of {name}, on scratch copies. {_parting(fix)}"
    if kept_files:
        why += f" The copies get the kept test: {listing([one_line(file.path, 80) for file in kept_files])}."
    await context.permit(Approval("command", "Run this command twice in the sandbox?", command, why=why))
    runs: list[CommandRun] = []
    async with context.lease():
        now = await checkpoint(context, "seen", context.stopper)
        fix = await files.to_test(now, command, test_files)
        report = [_parting(fix)]
        for side, paths in zip(_SIDES, (fix.paths, []), strict=True):
            context.journal.emit(ToolOutput(context.call.id, f"\n{side}:\n"))
            try:
                result = await _run_on_copy(context, now, fix.baseline, paths, command, kept_files, timeout_s)
            except Stopped:
                said = f"The auditor stopped the test, so it shows nothing. {name} is as it was."
                return Output("\n\n".join([said, *report]), "interrupted", outcome="interrupted")
            output = clip_middle(result.output.rstrip("\n"), max((context.room - _WORDS) // 2, 500))
            ending = ending_of(result, timeout_s)
            report.append("\n".join(filter(None, [f"{side}:", output, f"[{ending}]"])))
            if result.stopped:
                said = (
                    f"Not tested: {side.lower()} the command did not end by itself, which is neither a pass nor a "
                    "failure. Raise `timeout_s`, or print less. If the flaw is a hang, let the test fail on a time "
                    "limit of its own."
                )
                return Output("\n\n".join([said, *report]), f"not tested: {ending}", outcome="error")
            runs.append(CommandRun(command, output, result.exit_status, "" if paths else now.id))
        without, fixed = runs
        new_files = [change.path for change in fix.taken_back if change.kind == "added"]
        found = conclude(without, fixed, await asyncio.to_thread(files.new_names, fix, now), new_files)
        if not found.tested:
            said = f"Not tested: the command {found.summary}. {found.meaning}"
            facts = list[Fact]()
            flaw = await visible_flaw(context, case.finding, ())
            if found.fails_now and flaw and flaw.status == "fixed" and not flaw.judged_by_a_person:
                why = f"A test of its fix fails: {one_line(command)}"
                facts.append(Verdict(label, "open", why, known_by="test"))
                said += f" {name} counts again."
            return Output("\n\n".join([said, *report]), f"not tested: {found.summary}", facts, "error")
        reason = f"`{one_line(command)}` {found.summary}. {_parting(fix)}"
        verdict = Verdict(label, "fixed", reason, known_by="test", rests_on=await files.anchors_of(fix))
    facts = [
        Evidence(label, f"Without the fix, the test fails. {_parting(fix)}", run=without),
        Evidence(label, "With the fix, the same test passes.", run=fixed),
        verdict,
    ]
    said = f"{name} is fixed, and tested: the command {found.summary}. Both outputs are kept as evidence."
    head = await if_unheeded(context, case.finding, verdict, facts) or Output(said, f"{name} fixed, tested")
    return Output("\n\n".join([head.text, *report]), head.summary, facts)


async def _kept_test(context: ToolContext, finding: Finding) -> KeptTest:
    flaw = await visible_flaw(context, finding, ())
    if flaw and (test := kept_test_of(flaw)):
        return test
    raise LocacError(f"No test is kept with {finding.name}. Write one, and give its `command`.")


async def _require_sandbox(context: ToolContext) -> None:
    context.require_writing()
    sandbox = context.workspace.sandbox
    if problem := await sandbox.unavailable():
        raise Denied(
            "A fix can be tested only in the sandbox, which puts a copy in the target's place. Use `set_verdict` "
            f"with `fixed` instead: that is a proposal for the auditor. {problem}"
        )
    if refusal := sandbox.refusal():
        raise Denied(refusal)


async def _run_on_copy(
    context: ToolContext,
    now: Snapshot,
    baseline: str,
    taken_back: Collection[str],
    command: str,
    kept_files: Sequence[KeptFile],
    timeout_s: int,
) -> CommandResult:
    workspace = context.workspace
    context.progress("copying the target")
    try:
        async with scratch_copy(workspace, now, context.stopper.check, baseline, taken_back) as copy:
            context.progress("")
            await asyncio.to_thread(write_into_copy, copy.folder, kept_files)
            running = workspace.sandbox.run(
                command,
                timeout_s=timeout_s,
                on_output=lambda text: context.journal.emit(ToolOutput(context.call.id, text)),
                stand_in=copy,
                scratch=workspace.scratch(context.journal.info.id).made(),
            )
            return await with_masked_output(workspace, await context.stopper.guard(running))
    finally:
        context.progress("")


def _parting(fix: Fix) -> str:
    def names(changes: list[FileChange]) -> str:
        return listing([one_line(change.path, 80) for change in changes]) or "no other change"

    return f"Taken back: {names(fix.taken_back)}. Kept: {names(fix.kept)}."
