import os

from locac_tui.domain.choices import format_of
from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import one_line
from locac_tui.ui.commands import in_current_folder, path_argument
from locac_tui.ui.confirmation import confirm
from locac_tui.ui.render.lines import paragraph
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.picker import Options

_FORMATS = {
    "md": (
        "A report to hand over",
        "Scope, status, each finding with its evidence and fix, coverage and cost.",
    ),
    "sarif": ("For code scanning tools", "SARIF 2.1.0. Refuted findings and unconfirmed leads are left out."),
    "jsonl": (
        "The whole session",
        "Every entry, with the code that was read. `locac import` takes it back in.",
    ),
    "patch": ("The agent's changes", "What this line of sessions changed in the files, for `git apply`."),
}


async def export(screen: Shell, argument: str) -> None:
    session = screen.session
    if not session.saved:
        raise LocacError("There is nothing to export yet. Send a prompt first.")
    first, _, rest = argument.partition(" ")
    format, name = (first.lower(), rest.strip()) if first.lower() in _FORMATS else ("", argument)
    format = format or format_of(str(path_argument(name)))
    if argument and not format:
        raise LocacError(f"`{one_line(first, 40)}` is no format. Usage: /export md|sarif|jsonl|patch [FILE]")
    if not (format := format or await Options("Export", _FORMATS).ask(screen.app) or ""):
        return
    path, default = in_current_folder(path_argument(name)), f"locac-{session.info.short_id}.{format}"
    path = path / default if os.path.isdir(path) else path
    if os.path.lexists(path) and not await confirm(
        screen.app, "Replace this file?", paragraph(str(path)), "replace it", "keep it"
    ):
        return
    with screen.doing("exporting"):
        warning = await session.export_to(format, path)
    screen.say(f"Wrote {path}")
    if warning:
        screen.say(warning, "warning")
