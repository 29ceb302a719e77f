from collections.abc import Iterable, Mapping
from functools import partial

from textual.binding import Binding, BindingType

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
_TWO_COLUMNS = 150  # the width from which the keys stand beside the commands
_NAMES = {"slash": "/", "escape": "Esc", "up": "↑", "down": "↓", "pageup": "PageUp", "pagedown": "PageDown"}


async def help(screen: Shell, argument: str) -> None:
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


def _section(title: str, rows: Mapping[str, str]) -> list[Line]:
    return [heading(title), *([(f"{name:<26}", "bold"), (does, "")] for name, does in rows.items()), BLANK]


def _laid_out(first: list[Line], second: list[Line], width: int) -> list[Line]:
    return (side_by_side(first, second, width) if width >= _TWO_COLUMNS else [*first, *second])[:-1]


def keys_of(bindings: Iterable[BindingType]) -> dict[str, str]:
    def key_name(key: str) -> str:
        return _NAMES.get(key, key if len(key) == 1 or "+" in key else key.capitalize())

    described = (each for each in bindings if isinstance(each, Binding) and each.description)
    return {", ".join(map(key_name, each.key.split(","))): each.description for each in described}
