import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from msgspec import Struct

from locac_tui.agent.tools.changes import Aftermath, after_change, before_change
from locac_tui.agent.tools.tool import Denied, Output, ToolContext, array, integer, string, tool
from locac_tui.core.facts import Change, CommandRun
from locac_tui.core.kept_test import TEST_SECONDS
from locac_tui.core.log import Outcome
from locac_tui.core.paths import unescape_name
from locac_tui.core.snapshots import Snapshot
from locac_tui.core.stopper import Stopped
from locac_tui.core.text import clip_middle, listing, plural
from locac_tui.core.updates import Approval, ToolOutput
from locac_tui.sandbox.process import CommandResult
from locac_tui.target.disclosure import changes_for_model, without_excluded
from locac_tui.workspace.guards import unseen_paths
from locac_tui.workspace.on_copy import run_on_copy

DEFAULT_SECONDS = 120
MAX_SECONDS = 1_800
MAX_COMMAND = 20_000  # short enough for an auditor to read whole
_FOOT = 1_000
_MAX_UNPROTECTED = 20
_REFUSED_WRITE = re.compile("read-?only|resource busy|EROFS|EBUSY", re.IGNORECASE)
_BUSY = re.compile("resource busy|EBUSY", re.IGNORECASE)
_COVERED_NOTE = (
    "[The sandbox covers each `.git`, credential file and excluded path, even one that an earlier command made. "
    'No command can move or delete those, or a folder that holds one: it gets "resource busy". Ask the auditor to '
    "do it in their own shell. Make throwaway repositories and credential files in $SCRATCH.]"
)

COMMAND = string("The command, run by bash in the target's root.", MAX_COMMAND)
TIMEOUT = integer(f"Seconds until it is stopped. Default: {DEFAULT_SECONDS}.", 1, MAX_SECONDS)


class Ran(Struct, frozen=True):
    run: CommandRun
    report: str  # the output, how it ended and what it changed
    summary: str
    outcome: Outcome
    facts: list[Change]


class _Guards(Struct, frozen=True):
    """What the sandbox keeps a command from."""

    hidden: list[Path] = []
    git_dirs: list[Path] = []
    kept: list[str] = []  # The command may read these, but no rollback could bring them back.


@tool(
    """Run a shell command, to run the target's tests or check a suspicion. It normally runs in a
    sandbox with no network, no home folder and no git history. It makes no lasting change to what no rollback
    can bring back, such as node_modules or a file over 10 MB. Nothing persists between calls but the
    target's files and the folder $SCRATCH, and nothing keeps running after it. To read or search files, use the
    other tools.""",
    command=COMMAND,
    timeout_s=TIMEOUT,
    why=string("What you want to learn from it, in one sentence. The auditor reads this before allowing it."),
    unprotect=array(
        "Paths that no rollback can bring back, and that the command must change. The auditor is always asked.",
        string("A path, relative to the target."),
        _MAX_UNPROTECTED,
    ),
)
async def bash(
    context: ToolContext,
    command: str,
    timeout_s: int = DEFAULT_SECONDS,
    why: str = "",
    unprotect: Sequence[str] = (),
) -> Output:
    ran = await run_command(context, command, why, timeout_s, unprotect)
    return Output(ran.report, ran.summary, ran.facts, ran.outcome)


async def run_command(
    context: ToolContext,
    command: str,
    why: str = "",
    timeout_s: int = DEFAULT_SECONDS,
    unprotect: Sequence[str] = (),
) -> Ran:
    if context.journal.info.profile.may_test:
        return await _execute_on_copy(context, command, timeout_s)
    unprotected = [context.workspace.target.resolve(path) for path in unprotect]
    confined = await _permit(context, command, why, unprotected)
    return await execute(context, command, timeout_s, confined, unprotected=unprotected)


async def _execute_on_copy(context: ToolContext, command: str, timeout_s: int) -> Ran:
    """The auditor allowed it with `--verify`. The mode stays read-only, so nothing can reach the real files."""

    def on_output(text: str) -> None:
        context.journal.emit(ToolOutput(context.call.id, text))

    if not command.strip():
        raise Denied("The command is empty.")
    # Other second opinions wait for the copy, so a command gets no longer than a test.
    timeout_s = min(timeout_s, TEST_SECONDS)
    result = await run_on_copy(context.workspace, command, (), timeout_s, context.stopper, on_output)
    status = None if result.stopped else result.exit_status
    report = _report(context, result.output, ending_of(result, timeout_s), Aftermath(), refused=[], own=False)
    outcome: Outcome = "ok" if status == 0 else "error"
    return Ran(CommandRun(command, report.output, status), report.text, report.summary, outcome, facts=[])


async def execute(
    context: ToolContext,
    command: str,
    timeout_s: int,
    confined: bool,
    *,
    own: bool = False,
    read_only: bool = False,
    unprotected: Sequence[str] = (),
) -> Ran:
    """Run a command that is permitted. `own` is for the auditor's, whose changes are not the agent's."""
    workspace = context.workspace
    scratch = workspace.scratch(context.journal.info.id).made()
    seen: list[str] = []

    def on_output(text: str) -> None:
        seen.append(text)
        context.journal.emit(ToolOutput(context.call.id, text))

    outcome: Outcome = "interrupted"
    status = None
    ending = "interrupted"
    aftermath = Aftermath()
    guards = _Guards()
    was_kept_from_changing = False
    async with nullcontext() if read_only else context.lease():
        before = None if read_only else await before_change(context, own=own)
        try:
            await asyncio.to_thread(workspace.output_mask.learn)
            if confined:
                guards = await _guards_for(context, before, unprotected, own=own)
            running = workspace.sandbox.run(
                command,
                timeout_s=timeout_s,
                on_output=on_output,
                hidden=guards.hidden,
                git_dirs=guards.git_dirs,
                kept=[Path(os.fsdecode(unescape_name(path))) for path in guards.kept],
                confined=confined,
                scratch=scratch,
                read_only=read_only,
            )
            result = await context.stopper.guard(running)
            seen = [result.output]
            if not result.stopped:
                status = result.exit_status
            outcome = "ok" if status == 0 else "error"
            ending = ending_of(result, timeout_s)
            was_kept_from_changing = result.wrote_in_layers or bool(_REFUSED_WRITE.search(result.output))
        except Stopped:
            pass
        finally:
            if not read_only:
                aftermath = await after_change(context, before, own=own)
        # Any other command could have moved something irreplaceable to a new name.
        if confined and aftermath.after and not unprotected:
            await asyncio.to_thread(
                workspace.irreplaceable.note_command, aftermath.after, guards.kept, by_auditor=own
            )

    refused = guards.kept if was_kept_from_changing else []
    output = await asyncio.to_thread(workspace.output_mask.masked, "".join(seen))
    if (guards.hidden or guards.git_dirs) and _BUSY.search(output):
        aftermath.warnings.append(_COVERED_NOTE)
    report = _report(context, output, ending, aftermath, refused=refused, own=own)
    run = CommandRun(command, report.output, status, before.id if before else "", confined)
    return Ran(run, report.text, report.summary, outcome, facts=[] if own else aftermath.facts)


async def _guards_for(
    context: ToolContext, before: Snapshot | None, unprotected: Sequence[str], *, own: bool
) -> _Guards:
    workspace = context.workspace
    unseen = await asyncio.to_thread(unseen_paths, workspace.target)
    kept = []
    if before:
        irreplaceable = await asyncio.to_thread(workspace.irreplaceable.paths, before, for_auditor=own)
        kept = [path for path in irreplaceable if path not in unprotected]
    return _Guards(hidden=unseen.hidden, git_dirs=unseen.histories, kept=kept)


class _Report(Struct, frozen=True):
    output: str  # It is cut to fit.
    text: str  # It has the output, and then locac's remarks.
    summary: str


def _report(
    context: ToolContext, output: str, ending: str, aftermath: Aftermath, *, refused: list[str], own: bool
) -> _Report:
    """`refused` are the paths that the command may have tried to change, and could not."""
    target = context.workspace.target
    changed = changes_for_model(target, aftermath.changes, 20)
    room = max(context.room - _FOOT - len(changed), _FOOT)
    whole = output.rstrip("\n")
    shown = clip_middle(whole, room)
    lines = [shown, f"[{ending}]"]
    if len(whole) > room:
        lines.append("[To see the rest, filter the output or send it to a file.]")
    if refused and (named := without_excluded(target, refused)):
        lines.append(_kept_note(named, own=own))
    summary = ending
    if changed:
        lines.append(f"[Files changed:\n{changed}]")
        summary += f", {plural(len(aftermath.changes), 'file')} changed"
    lines += aftermath.warnings
    return _Report(output=shown, text="\n".join(filter(None, lines)), summary=summary)


def _kept_note(kept: list[str], *, own: bool) -> str:
    way_out = "name it in `unprotect`, and the auditor is asked"
    if own:
        way_out = "the auditor can use a shell outside locac"
    return (
        f"[No rollback could bring these back, so any change to them was refused or dropped: {listing(kept, 5)}. "
        f"To change one, {way_out}.]"
    )


def ending_of(result: CommandResult, timeout_s: int) -> str:
    match result.stopped:
        case "":
            return f"exit {result.exit_status}"
        case "timeout":
            return f"stopped after {timeout_s} s"
        case "output":
            return "stopped for too much output"
        case cap:
            return f"stopped at the cap on {cap}"


async def _permit(context: ToolContext, command: str, why: str, unprotected: Sequence[str]) -> bool:
    """Ask for permission, and return whether the command runs in the sandbox."""
    context.require_writing()
    if not command.strip():
        raise Denied("The command is empty.")
    sandbox = context.workspace.sandbox
    if not (problem := await sandbox.unavailable()):
        if refusal := sandbox.refusal():
            raise Denied(refusal)
        question = "Run this command in the sandbox?"
        if unprotected:
            warning = f"It may change or delete what no rollback can bring back: {', '.join(unprotected)}."
            await context.permit(Approval("command", question, command, warning, repeatable=False, why=why))
        else:
            await context.permit(Approval("command", question, command, why=why))
        return True
    if context.permissions.mode != "auto":
        await _permit_unconfined(context, command, why, problem)
    elif not context.workspace.settings.no_sandbox:
        raise Denied(f"With no sandbox, auto mode runs no command unless locac has --no-sandbox. {problem}")
    return False


async def permit_own(context: ToolContext, command: str) -> bool:
    """As `_permit`, for the auditor's command. Typing it allows it, but only in the sandbox that they expect."""
    if not (problem := await context.workspace.sandbox.unavailable()):
        return True
    context.require_writing()
    if not (context.permissions.mode == "auto" and context.workspace.settings.no_sandbox):
        try:
            await _permit_unconfined(context, command, "You typed it.", problem)
        except Denied as denial:
            raise Denied(f"The command did not run ({denial.summary}).") from None
    return False


async def _permit_unconfined(context: ToolContext, command: str, why: str, problem: str) -> None:
    warning = (
        "There is no sandbox: it can reach the network and all of your files. It can read secrets, and destroy "
        f"what no rollback brings back. {problem}"
    )
    await context.permit(
        Approval(
            "command", "Run this command WITHOUT a sandbox?", command, warning, repeatable=False, why=why
        )
    )
