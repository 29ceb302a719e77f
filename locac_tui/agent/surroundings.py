"""What the briefing says of the toolchains and the sandbox."""

from locac_tui.core.choices import Mode
from locac_tui.core.paths import escape_name
from locac_tui.core.text import fence
from locac_tui.sandbox.mounts import SCRATCH
from locac_tui.workspace.workspace import Workspace

_SCRATCH = (
    "Write test scripts and other files of your own in $SCRATCH, with a command, and not in the target. It lasts "
    "for this session, and no rollback touches it."
)


async def surroundings(workspace: Workspace, mode: Mode) -> str:
    parts = [] if mode == "read-only" else [await _commands(workspace)]
    if toolchains := workspace.target.toolchains:
        rows = (f"{prefix} is {escape_name(str(each.root))}" for prefix, each in toolchains.items())
        parts.append(
            "These toolchains hold dependencies, and are outside the target. To list, search, read or cite one, "
            f"start `path` with its prefix. Commands see them read-only.\n{fence('toolchains', chr(10).join(rows))}"
        )
    return "\n".join(parts)


async def _commands(workspace: Workspace) -> str:
    sandbox = workspace.sandbox
    if await sandbox.unavailable():
        return f"There is no sandbox here, so a command runs only if the auditor allows that. {_SCRATCH}"
    if sandbox.refusal():
        return "Commands are refused here, because no sandbox could protect the auditor's files."
    return (
        "Commands run in a sandbox with no network, so nothing can be downloaded. Of common programs it has: "
        f"{', '.join(sandbox.programs) or 'none'}. {_SCRATCH} It is {SCRATCH}."
    )
