"""`/findings`, `/challenge`, `/coverage`, `/leads` and `/export`."""

import asyncio
import os
from pathlib import Path

from locac_tui.domain.errors import LocacError
from locac_tui.domain.state import Case
from locac_tui.domain.text import one_line
from locac_tui.findings.findings import named
from locac_tui.service import challenging, triage
from locac_tui.service import exports as reporting
from locac_tui.ui.coverage import CoverageScreen, nodes_of
from locac_tui.ui.findings.screen import FindingsScreen
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.lines import paragraph
from locac_tui.ui.switch import fork_at
from locac_tui.ui.widgets.picker import Options
from locac_tui.ui.widgets.questions import confirm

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
}


async def findings(screen: MainScreen, argument: str) -> None:
    if argument:
        await named(screen.live.journal, argument)
    triaging = FindingsScreen(screen.live, argument)
    if not isinstance(case := await triaging.ask(screen.app), Case):
        return
    if triaging.wish == "challenge":
        await challenge(screen, case.finding.label)
    elif case.seq >= screen.live.journal.line.length:
        raise LocacError(f"{case.finding.label} is still waiting to join the log, so it has no step yet.")
    elif triaging.wish == "fork":
        await fork_at(screen, case.seq - 1, retry_prompt=False)
    else:
        screen.transcript.focus()
        await screen.transcript.jump(case.seq)


async def challenge(screen: MainScreen, argument: str) -> None:
    await screen.in_background(challenging.challenge(screen.live, argument))


async def coverage(screen: MainScreen, argument: str) -> None:
    live = screen.live
    with screen.doing("measuring the target"):
        measured = await reporting.coverage_of(live.project, live.journal.line)
        nodes = await asyncio.to_thread(nodes_of, measured)
    tree = CoverageScreen(live.project.locations.target_name, nodes, truncated=measured.truncated)
    if await tree.ask(screen.app):
        screen.prompt.put(tree.draft)
        screen.prompt.focus()


async def leads(screen: MainScreen, argument: str) -> None:
    path = _path(argument)
    in_target = screen.live.project.locations.target / path
    with screen.doing("reading the leads"):
        said = await triage.add_leads(
            screen.live, path if os.path.lexists(path) or not os.path.lexists(in_target) else in_target
        )
    screen.say(f"{said} Ask for them to be checked, or see them in /findings.")


async def export(screen: MainScreen, argument: str) -> None:
    live = screen.live
    if not live.journal.saved:
        raise LocacError("There is nothing to export yet. Send a prompt first.")
    first, _, rest = argument.partition(" ")
    format, name = (first.lower(), rest.strip()) if first.lower() in _FORMATS else ("", argument)
    format = format or reporting.format_of(str(_path(name)))
    if argument and not format:
        raise LocacError(f"`{one_line(first, 40)}` is no format. Usage: /export md|sarif|jsonl [FILE]")
    if not (format := format or await Options("Export", _FORMATS).ask(screen.app) or ""):
        return
    path, default = _path(name), f"locac-{live.session.short_id}.{format}"
    path = (path / default if os.path.isdir(path) else path).absolute()
    if os.path.lexists(path) and not await confirm(
        screen.app, "Replace this file?", paragraph(str(path)), "replace it", "keep it"
    ):
        return
    with screen.doing("exporting"):
        await reporting.export_to(live.project, live.session, format, path)
    screen.say(f"Wrote {path}")


def _path(text: str) -> Path:
    """As typed, completed with `@`, or dropped on the terminal in quotes."""
    if "\0" in text:
        raise LocacError("A file's name cannot hold a NUL character.")
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return Path(os.path.expanduser(text[1:-1] if quoted else text.removeprefix("@")))
