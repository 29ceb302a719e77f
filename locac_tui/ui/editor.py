"""Opening a place of the target in the auditor's own editor."""

import asyncio
import os
import shlex
from pathlib import Path

from textual.app import App, SuspendNotSupported

from locac_tui.domain.errors import LocacError, reason_of

_GOTO_FLAG = ("code", "code-insiders", "codium", "cursor")
_COLON_FORM = ("subl", "zed", "hx", "helix")


def editor_command(path: Path, line: int) -> list[str]:
    """No shell reads it, and the path is absolute, so no file name can act as syntax or as a flag."""
    try:
        command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR", ""))
    except ValueError as error:
        raise LocacError(f"$EDITOR cannot be read: {error}.") from None
    if not command:
        raise LocacError("No editor is set. Set $EDITOR, to vim or nano, say, and start locac again.")
    name = os.path.basename(command[0])
    if name in _GOTO_FLAG + _COLON_FORM:
        return [*command, *(["--goto"] if name in _GOTO_FLAG else []), f"{path}:{line}"]
    return [*command, f"+{line}", str(path)]


async def open_in_editor(app: App[int], path: Path, line: int) -> None:
    command, problem = editor_command(path, line), ""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
    try:
        # A run goes on meanwhile, so painting is held back. The editor starts outside the target, whose
        # editor settings it might otherwise load.
        with app.batch_update(), app.suspend():
            try:
                await (await asyncio.create_subprocess_exec(*command, cwd="/", env=environment)).wait()
            except OSError as error:
                problem = reason_of(error)
    except SuspendNotSupported:
        problem = "this terminal cannot be handed over"
    if problem:
        raise LocacError(f"Cannot start the editor `{command[0]}`: {problem}.")
