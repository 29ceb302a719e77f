from collections.abc import Iterable, Mapping
from functools import partial

from textual.binding import Binding, BindingType

from locac_tui.core.errors import LocacError
from locac_tui.core.text import nearest, one_line
from locac_tui.ui.command_help import EXAMPLES
from locac_tui.ui.commands import COMMANDS
from locac_tui.ui.render.lines import BLANK, Line, heading, side_by_side
from locac_tui.ui.shell import Shell
from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.questions import Reader

PROMPT_KEYS = {
    "Enter": "Send; during a run it waits for the next step",
    "ctrl+j, shift+enter": "New line",
    "↑ ↓": "Earlier prompts",
    "ctrl+r": "Search earlier prompts",
    "alt+↑": "Take a waiting message back; ↑ too, with no draft",
    "ctrl+g": "Write the draft in $EDITOR",
    "/": "Commands",
    "!COMMAND": "Run your own command in the sandbox",
    "@": "Complete a path of the target",
    "PageUp, PageDown, End": "Scroll the transcript; follow its end",
}
APPROVAL_KEYS = {
    "y, a, r, n, ← →": "Select an answer, while the draft is empty",
    "Enter, Esc": "Give the selected answer; deny",
    "↑ ↓, shift+↑ shift+↓": "Scroll the diff or the command",
}
_NAME_WIDTH = 26
_TWO_COLUMNS = 150  # the width from which the keys stand beside the commands
_NAMES = {"slash": "/", "escape": "Esc", "up": "↑", "down": "↓", "pageup": "PageUp", "pagedown": "PageDown"}


async def help(screen: Shell, argument: str) -> None:
    if argument:
        screen.say(_help_on(argument.lower().removeprefix("/")))
        return
    first = [
        *_section("Commands", {command.usage: command.about for command in COMMANDS.values()}),
        *_section("Main screen", keys_of([*screen.BINDINGS, *screen.app.BINDINGS])),
    ]
    second = [
        *_section("In the prompt", PROMPT_KEYS),
        *_section("At an approval", APPROVAL_KEYS),
        *_section("In the transcript", keys_of(Transcript.BINDINGS)),
    ]
    keys = [Key("down", "scroll", "↑↓ PageUp PageDown"), Key("escape", "close")]
    reader = Reader("Help", partial(_laid_out, first, second), keys)
    reader.set_class(screen.size.width >= _TWO_COLUMNS + 12, "wide")
    await reader.ask(screen.app)


def _help_on(name: str) -> str:
    if name not in COMMANDS:
        near = nearest(name, COMMANDS)
        hint = f"Did you mean /{near}?" if near else "F1 lists them."
        raise LocacError(f"There is no command /{one_line(name, 40)}. {hint}")
    command = COMMANDS[name]
    examples = [f"  {typed}: {does}" for typed, does in EXAMPLES.get(name, {}).items()]
    return "\n".join([f"{command.usage}  {command.about}", *examples])


def _section(title: str, rows: Mapping[str, str]) -> list[Line]:
    lines = [heading(title)]
    for name, does in rows.items():
        if len(name) + 2 > _NAME_WIDTH:
            lines += [[(name, "bold")], [(" " * _NAME_WIDTH, ""), (does, "")]]
        else:
            lines.append([(name.ljust(_NAME_WIDTH), "bold"), (does, "")])
    return [*lines, BLANK]


def _laid_out(first: list[Line], second: list[Line], width: int) -> list[Line]:
    return (side_by_side(first, second, width) if width >= _TWO_COLUMNS else [*first, *second])[:-1]


def keys_of(bindings: Iterable[BindingType]) -> dict[str, str]:
    def key_name(key: str) -> str:
        return _NAMES.get(key, key if len(key) == 1 or "+" in key else key.capitalize())

    described = (each for each in bindings if isinstance(each, Binding) and each.description)
    return {", ".join(map(key_name, each.key.split(","))): each.description for each in described}
