from collections.abc import Iterable

from textual.binding import Binding, BindingType

from locac_tui.ui.commands import COMMANDS
from locac_tui.ui.render.lines import BLANK, Line, heading
from locac_tui.ui.shell import Shell
from locac_tui.ui.transcript.view import Transcript
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.questions import Reader

PROMPT_KEYS = {
    "Enter": "Send; during a run it waits for the next step",
    "ctrl+j, shift+enter": "New line",
    "↑ ↓": "Earlier prompts",
    "/": "Commands",
    "@": "Complete a path of the target",
    "PageUp, PageDown, End": "Scroll the transcript; follow its end",
}
APPROVAL_KEYS = {
    "y, a, r, n, ← →": "Select an answer, while the draft is empty",
    "Enter, Esc": "Give the selected answer; deny",
    "↑ ↓, shift+↑ shift+↓": "Scroll the diff or the command",
}
_NAMES = {"slash": "/", "escape": "Esc", "up": "↑", "down": "↓", "pageup": "PageUp", "pagedown": "PageDown"}


async def help(screen: Shell, argument: str) -> None:
    sections = {
        "Commands": {command.usage: command.about for command in COMMANDS.values()},
        "Main screen": keys_of([*screen.BINDINGS, *screen.app.BINDINGS]),
        "In the prompt": PROMPT_KEYS,
        "At an approval": APPROVAL_KEYS,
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
    await Reader("Help", lines[1:], keys).ask(screen.app)


def keys_of(bindings: Iterable[BindingType]) -> dict[str, str]:
    def key_name(key: str) -> str:
        return _NAMES.get(key, key if len(key) == 1 or "+" in key else key.capitalize())

    described = (each for each in bindings if isinstance(each, Binding) and each.description)
    return {", ".join(map(key_name, each.key.split(","))): each.description for each in described}
