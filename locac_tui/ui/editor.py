"""Opening a place of the target, or a draft, in the auditor's own editor."""

import asyncio
import os
import shlex
import shutil
import tempfile
from pathlib import Path

from textual.app import App, SuspendNotSupported

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.sessions.runner import MAX_PROMPT
from locac_tui.system.decoding import to_text, with_line_feeds

_GOTO_FLAG = ("code", "code-insiders", "codium", "cursor")
_COLON_FORM = ("subl", "zed", "hx", "helix")
_WINDOWED = (*_GOTO_FLAG, "subl", "zed")  # these return at once, unless they are told to wait


def editor_command(path: Path, line: int, *, wait: bool = False) -> list[str]:
    """No shell reads it, and the path is absolute, so no file name can act as syntax or as a flag."""
    try:
        command = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR", ""))
    except ValueError as error:
        raise LocacError(f"$EDITOR cannot be read: {error}.") from None
    if not command:
        raise LocacError("No editor is set. Set $EDITOR, to vim or nano, say, and start locac again.")
    name = os.path.basename(command[0])
    if wait and name in _WINDOWED and {"-w", "--wait"}.isdisjoint(command):
        command.append("--wait")
    if name in _GOTO_FLAG + _COLON_FORM:
        return [*command, *(["--goto"] if name in _GOTO_FLAG else []), f"{path}:{line}"]
    return [*command, f"+{line}", str(path)]


async def open_in_editor(app: App[int], path: Path, line: int) -> None:
    await _run(app, editor_command(path, line))


async def edited(app: App[int], text: str) -> str:
    """Return `text` as the auditor saved it. If what they saved cannot be used, its file is kept and named."""
    try:
        folder = tempfile.mkdtemp(prefix="locac-")  # only its owner can read it
        path = Path(folder, "prompt.md")
        path.write_text(f"{text}\n" if text else "", encoding="utf-8")
    except OSError as error:
        raise LocacError(f"Cannot write the draft to a temporary file: {reason_of(error)}.") from None
    try:
        status = await _run(app, editor_command(path, text.count("\n") + 1, wait=True))
    except LocacError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    problem = f"the editor ended with status {status}" if status else ""
    try:
        with path.open("rb") as file:
            saved = with_line_feeds(to_text(file.read(4 * MAX_PROMPT + 8)).text).rstrip("\n")
    except OSError as error:
        raise LocacError(f"The draft is unchanged: cannot read {path}: {reason_of(error)}.") from None
    if len(saved) > MAX_PROMPT:
        problem = f"a prompt can have at most {MAX_PROMPT:,} characters"
    kept = problem and saved != text.rstrip("\n")
    if not kept:
        shutil.rmtree(folder, ignore_errors=True)
    if problem:
        raise LocacError(
            f"The draft is unchanged: {problem}." + (f" What you saved is in {path}" if kept else "")
        )
    return saved


async def _run(app: App[int], command: list[str]) -> int:
    status = 0
    problem = ""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")}
    try:
        # A run goes on meanwhile, so painting is held back. The editor starts outside the target, whose
        # editor settings it might otherwise load.
        with app.batch_update(), app.suspend():
            try:
                editor = await asyncio.create_subprocess_exec(*command, cwd="/", env=environment)
                status = await editor.wait()
            except OSError as error:
                problem = reason_of(error)
    except SuspendNotSupported:
        problem = "this terminal cannot be handed over"
    if problem:
        raise LocacError(f"Cannot start the editor `{command[0]}`: {problem}.")
    return status
