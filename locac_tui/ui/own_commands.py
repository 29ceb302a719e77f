"""`!COMMAND`, and attaching its output to a finding."""

from locac_tui.core.text import one_line
from locac_tui.ui.render.lines import paragraph
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.picker import Options
from locac_tui.ui.widgets.questions import TextQuestion

_SIDES = {"for": ("It supports the claim", ""), "against": ("It speaks against the claim", "")}


async def run(screen: Shell, command: str) -> None:
    session = screen.session
    await session.commands.require_runnable(command)

    async def work() -> None:
        await session.commands.run(command)

    await screen.in_background(work())


async def attach(screen: Shell, seq: int | None) -> None:
    commands = screen.session.commands
    ran = await commands.at(seq)
    subjects = {label: (line, "") for label, line in (await commands.subjects()).items()}
    if seq is None or not (label := await Options("Attach the command to", subjects).ask(screen.app)):
        return
    if not (side := await Options(f"Evidence for or against {label}?", _SIDES).ask(screen.app)):
        return
    text = paragraph(f"$ {one_line(ran.command)}")
    note = await TextQuestion("What does it show?", text, required=False).ask(screen.app)
    if note is not None:
        await commands.attach(seq, label, note, against=side == "against")
        screen.transcript.follow()
        screen.prompt.focus()
