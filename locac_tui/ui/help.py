"""`/new`, `/rename`, `/help` and `/quit`, and the list of commands behind ctrl+p."""

from collections.abc import Iterable

from textual.binding import Binding, BindingType

from locac_tui.service.session import Session
from locac_tui.ui.commands import COMMANDS
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.lines import BLANK, Line, heading
from locac_tui.ui.switch import may_stop
from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Options
from locac_tui.ui.widgets.questions import Question

PROMPT_KEYS = {
    "Enter": "Send; during a run it waits for the next step",
    "ctrl+j, shift+enter": "New line",
    "↑ ↓": "Earlier prompts",
    "/": "Commands",
    "@": "Complete a path of the target",
    "PageUp, PageDown, End": "Scroll the transcript; follow its end",
}
_NAMES = {"slash": "/", "escape": "Esc", "up": "↑", "down": "↓", "pageup": "PageUp", "pagedown": "PageDown"}


async def new(screen: MainScreen, argument: str) -> None:
    if await may_stop(screen):
        old = screen.live
        fresh = Session.new(old.project, old.permissions.mode)
        await fresh.journal.amend(model=old.session.model)
        await screen.show(fresh)
        await old.close()


async def rename(screen: MainScreen, argument: str) -> None:
    await screen.live.rename(argument)


async def help(screen: MainScreen, argument: str) -> None:
    sections = {
        "Commands": {command.usage: command.about for command in COMMANDS.values()},
        "Main screen": keys_of([*screen.BINDINGS, *screen.app.BINDINGS]),
        "In the prompt": PROMPT_KEYS,
        "In the transcript": keys_of(Transcript.BINDINGS),
    }
    lines: list[Line] = []
    for title, rows in sections.items():
        lines += [
            BLANK,
            heading(title),
            *([(f"{name:<26}", "bold"), (does, "")] for name, does in rows.items()),
        ]
    keys = [Key("down", "scroll", "↑↓ PageUp PageDown"), Key("escape", "close")]
    await Question("Help", lines[1:], keys).ask(screen.app)


async def quit(screen: MainScreen, argument: str) -> None:
    screen.app.exit(0)


async def pick_command(screen: MainScreen) -> None:
    options = {command.usage: (command.about, "") for command in COMMANDS.values()}
    if usage := await Options("Commands", options).ask(screen.app):
        command = COMMANDS[usage.split()[0][1:]]
        if command.needs_argument:
            screen.prompt.put(f"/{command.name} ")
        else:
            await screen.handle(f"/{command.name}")


def keys_of(bindings: Iterable[BindingType]) -> dict[str, str]:
    def named(key: str) -> str:
        return _NAMES.get(key, key if len(key) == 1 or "+" in key else key.capitalize())

    described = (each for each in bindings if isinstance(each, Binding) and each.description)
    return {", ".join(map(named, each.key.split(","))): each.description for each in described}
