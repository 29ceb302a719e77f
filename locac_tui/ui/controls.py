"""`/historia`, `/compact`, `/skill`, `/model` and `/mode`."""

import re

from locac_tui.config.settings_file import validated_setting
from locac_tui.config.skills import find_skill, load_skills
from locac_tui.domain.errors import LocacError
from locac_tui.domain.model import ModelInfo, ProviderError
from locac_tui.domain.text import short_count
from locac_tui.domain.usage import Price
from locac_tui.service import steering
from locac_tui.ui.main import MainScreen
from locac_tui.ui.render.lines import unmarked
from locac_tui.ui.widgets.picker import Options

# A line end within a paragraph that was wrapped for another width.
_HARD_WRAP = re.compile(r"(?<=[^\n]{80})\n(?! *(?:[-*#|\n]|\d+\. |```)) *")
_MODES = {
    "read-only": (
        "No edits and no commands",
        "The model can read, search and record findings. Nothing else.",
    ),
    "ask": (
        "You approve each edit and command",
        "You see the diff or the whole command before it goes ahead.",
    ),
    "auto": (
        "Edits and sandboxed commands go ahead",
        "A snapshot is taken around each change, so /rollback can take it back. Where no sandbox works, commands "
        "are refused unless locac was started with --no-sandbox.",
    ),
}


async def historia(screen: MainScreen, argument: str) -> None:
    if nothing := await steering.continue_from_history(screen.live, argument):
        screen.say(nothing)


async def compact(screen: MainScreen, argument: str) -> None:
    await screen.in_background(steering.compact(screen.live, argument))


async def skill(screen: MainScreen, argument: str) -> None:
    skills, problems = load_skills()
    for problem in problems:
        if argument.lower() in problem.lower():  # with a name, only a problem with that skill matters
            screen.say(problem, "warning")
    options = {each.name: (each.description, unmarked(_HARD_WRAP.sub(" ", each.text))) for each in skills}
    if name := argument or await Options("Add a skill to the conversation", options).ask(screen.app):
        await steering.add_skill(screen.live, find_skill(name))


async def model(screen: MainScreen, argument: str) -> None:
    live = screen.live
    provider, prices = live.project.provider, live.project.settings.prices
    if argument:
        name = validated_setting("model", argument, "A model's id")
        try:
            with screen.doing("asking the server"):
                await provider.describe(name)
        except ProviderError as error:
            if error.fault == "fatal":
                raise
            screen.say(f"{name} could not be checked. {error}", "warning")
    else:
        with screen.doing("asking the server for its models"):
            models = await provider.models()
        if not models:
            raise LocacError("The server lists no models. Name one: /model ID")
        options = {each.id: _about(each, prices.get(each.id)) for each in models}
        name = await Options("Choose the model", options, live.session.model).ask(screen.app)
    if name:
        await live.journal.amend(model=name)
        screen.say(f"The model is {name}" + (", from the next run on." if live.busy else "."))


async def mode(screen: MainScreen, argument: str) -> None:
    permissions = screen.live.permissions
    if chosen := argument.lower() or await Options("Choose the mode", _MODES, permissions.mode).ask(
        screen.app
    ):
        permissions.mode = validated_setting("mode", chosen, "The mode")
        permissions.standing.clear()
        screen.say(f"The mode is {chosen}. {_MODES[chosen][0]}.")


def _about(model: ModelInfo, price: Price | None) -> tuple[str, str]:
    window = f"{short_count(model.window)} window" if model.reported else "window unknown"
    rate = f"${price.input:g} in, ${price.output:g} out" if price else "no known price"
    limits = f"Replies of up to {short_count(model.max_output)} tokens."
    unit = " Prices are for a million tokens." if price else ""
    return f"{window} · {rate}", f"{model.name or model.id}\n{limits}{unit}"
