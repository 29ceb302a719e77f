import asyncio
from contextlib import nullcontext

from msgspec import Struct

from locac_tui.domain.facts import Change, CommandRun
from locac_tui.domain.log import Outcome
from locac_tui.domain.stopper import Stopped
from locac_tui.domain.text import clip_middle, plural
from locac_tui.domain.updates import Approval, ToolOutput
from locac_tui.sandbox.process import CommandResult
from locac_tui.tools.changes import Aftermath, after_change, before_change
from locac_tui.tools.tool import Denied, Output, ToolContext, integer, string, tool
from locac_tui.workspace.disclosure import changes_for_model
from locac_tui.workspace.walk import guarded_paths

DEFAULT_SECONDS = 120
MAX_SECONDS = 1_800
MAX_COMMAND = 20_000  # short enough for an auditor to read whole
_FOOT = 1_000

COMMAND = string("The command, run by bash in the target's root.", MAX_COMMAND)
TIMEOUT = integer(f"Seconds until it is stopped. Default: {DEFAULT_SECONDS}.", 1, MAX_SECONDS)


class Ran(Struct, frozen=True):
    run: CommandRun
    report: str  # the output, how it ended and what it changed
    summary: str
    outcome: Outcome
    facts: list[Change]


@tool(
    """Run a shell command, to run the target's tests or check a suspicion. It normally runs in a
    sandbox with no network, no home folder and a read-only .git. Nothing persists between calls but the
    target's files and the folder $SCRATCH, and nothing keeps running after it. To read or search files, use the
    other tools.""",
    command=COMMAND,
    timeout_s=TIMEOUT,
    why=string("What you want to learn from it, in one sentence. The auditor reads this before allowing it."),
)
async def bash(context: ToolContext, command: str, timeout_s: int = DEFAULT_SECONDS, why: str = "") -> Output:
    ran = await run_command(context, command, why, timeout_s)
    return Output(ran.report, ran.summary, ran.facts, ran.outcome)


async def run_command(
    context: ToolContext, command: str, why: str = "", timeout_s: int = DEFAULT_SECONDS
) -> Ran:
    return await execute(context, command, timeout_s, await _permit(context, command, why))


async def execute(
    context: ToolContext,
    command: str,
    timeout_s: int,
    confined: bool,
    *,
    own: bool = False,
    read_only: bool = False,
) -> Ran:
    """Run a command that is permitted. `own` is for the auditor's, whose changes are not the agent's."""
    workspace = context.workspace
    scratch = workspace.scratch(context.journal.info.id).made()
    seen: list[str] = []

    def on_output(text: str) -> None:
        seen.append(text)
        context.journal.emit(ToolOutput(context.call.id, text))

    outcome: Outcome = "interrupted"
    status, ending = None, "interrupted"
    aftermath = Aftermath()
    async with nullcontext() if read_only else context.lease():
        before = None if read_only else await before_change(context, own=own)
        try:
            hidden, git_dirs = (
                await asyncio.to_thread(guarded_paths, workspace.target) if confined else ([], [])
            )
            running = workspace.sandbox.run(
                command,
                timeout_s=timeout_s,
                on_output=on_output,
                hidden=hidden,
                git_dirs=git_dirs,
                confined=confined,
                scratch=scratch,
                read_only=read_only,
            )
            result = await context.stopper.guard(running)
            seen, status = [result.output], None if result.stopped else result.exit_status
            outcome, ending = "ok" if status == 0 else "error", ending_of(result, timeout_s)
        except Stopped:
            pass
        finally:
            if not read_only:
                aftermath = await after_change(context, before, own=own)
    changed = changes_for_model(workspace.target, aftermath.changes, 20)
    room = max(context.room - _FOOT - len(changed), _FOOT)
    output = clip_middle(whole := "".join(seen).rstrip("\n"), room)
    lines = [output, f"[{ending}]"]
    if len(whole) > room:
        lines.append("[To see the rest, filter the output or send it to a file.]")
    if changed:
        lines.append(f"[Files changed:\n{changed}]")
        ending += f", {plural(len(aftermath.changes), 'file')} changed"
    run = CommandRun(command, output, status, before.id if before else "", confined)
    return Ran(
        run,
        "\n".join(filter(None, lines + aftermath.warnings)),
        ending,
        outcome,
        [] if own else aftermath.facts,
    )


def ending_of(result: CommandResult, timeout_s: int) -> str:
    stops = {"timeout": f"stopped after {timeout_s} s", "output": "stopped for too much output"}
    return stops.get(result.stopped, f"exit {result.exit_status}")


async def _permit(context: ToolContext, command: str, why: str) -> bool:
    """Ask for permission, and return whether the command runs in the sandbox."""
    context.require_writing()
    if not command.strip():
        raise Denied("The command is empty.")
    sandbox = context.workspace.sandbox
    if not (problem := await sandbox.unavailable()):
        if refusal := sandbox.refusal():
            raise Denied(refusal)
        await context.permit(Approval("command", "Run this command in the sandbox?", command, why=why))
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
    warning = f"There is no sandbox: it can reach the network and all of your files. {problem}"
    await context.permit(
        Approval("command", "Run this command WITHOUT a sandbox?", command, warning, False, why=why)
    )
