"""The commands that set up or steer the session on screen, such as `/model`, `/compact` and `/new`."""

import re

from locac_tui.config.settings import THEMES
from locac_tui.config.settings_file import save_setting, validated_setting
from locac_tui.config.skills import find_skill, load_skills
from locac_tui.core.choices import EFFORTS
from locac_tui.core.errors import LocacError
from locac_tui.core.model import ModelInfo, ProviderError
from locac_tui.core.text import short_count
from locac_tui.core.usage import Price, price_of
from locac_tui.ui.costs import cost_report
from locac_tui.ui.render.lines import unmarked
from locac_tui.ui.shell import Shell
from locac_tui.ui.status import granted
from locac_tui.ui.widgets.picker import Options

# A line end within a paragraph that was wrapped for another width.
_HARD_WRAP = re.compile(r"(?<=[^\n]{80})\n(?! *(?:[-*#|\n]|\d+\. |```)) *")
_MODES = {
    "read-only": (
        "No edits and no commands",
        "The model can read, search and record flaws. Nothing else.",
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


async def compact(screen: Shell, argument: str) -> None:
    await screen.in_background(screen.session.compact(argument))


async def skill(screen: Shell, argument: str) -> None:
    skills, problems = load_skills()
    for problem in problems.values():
        if argument.lower() in problem.lower():  # with a name, only a problem with that skill matters
            screen.say(problem, "warning")
    options = {each.name: (each.description, unmarked(_HARD_WRAP.sub(" ", each.text))) for each in skills}
    if name := argument or await Options("Add a skill to the conversation", options).ask(screen.app):
        await screen.session.add_skill(find_skill(name))


async def model(screen: Shell, argument: str) -> None:
    session = screen.session
    provider = screen.project.provider
    prices = screen.project.settings.prices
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
        options = {each.id: _about(each, price_of(each.id, prices)) for each in models}
        name = await Options("Choose the model", options, session.info.model).ask(screen.app)
    if name:
        await session.set_model(name)
        screen.say(f"The model is {name}" + (", from the next run on." if session.busy else "."))


async def mode(screen: Shell, argument: str) -> None:
    permissions = screen.session.permissions
    if chosen := argument.lower() or await Options("Choose the mode", _MODES, permissions.mode).ask(
        screen.app
    ):
        permissions.mode = validated_setting("mode", chosen, "The mode")
        permissions.standing.clear()
        screen.say(f"The mode is {chosen}. {_MODES[chosen][0]}.")


async def effort(screen: Shell, argument: str) -> None:
    session = screen.session
    options = {"default": ("The model's own", "")} | dict.fromkeys(EFFORTS, ("", ""))
    chosen: str | None = argument.lower()
    if not chosen:
        chosen = await Options("Choose the effort", options, session.effort or "default").ask(screen.app)
    if not chosen:
        return
    session.effort = None if chosen == "default" else validated_setting("effort", chosen, "The effort")
    screen.say(f"The effort is {chosen}, while this session is open.")


async def theme(screen: Shell, argument: str) -> None:
    chosen: str | None = argument.lower()
    if not chosen:
        options = dict.fromkeys(THEMES, ("", ""))
        chosen = await Options("Choose the theme", options, screen.app.theme).ask(screen.app)
    if not chosen:
        return
    name = validated_setting("theme", chosen, "The theme")
    screen.app.theme = name
    if screen.is_demo:
        screen.say(f"The theme is {name}.")
    else:
        screen.say(f"The theme is {name}. It is saved in {save_setting('theme', name)}.")


async def cost(screen: Shell, argument: str) -> None:
    screen.say(await cost_report(screen))


async def revoke(screen: Shell, argument: str) -> None:
    permissions = screen.session.permissions
    if not permissions.standing:
        auto = " In auto mode nothing asks: /mode ask changes that." if permissions.mode == "auto" else ""
        raise LocacError(f"Nothing was allowed for the whole session, so there is nothing to revoke.{auto}")
    screen.say(f"You will be asked about {granted(permissions)} again.")
    permissions.standing.clear()


def _about(model: ModelInfo, price: Price | None) -> tuple[str, str]:
    window = f"{short_count(model.window)} window" if model.reported else "window unknown"
    rate = f"${price.input:g} in, ${price.output:g} out" if price else "no known price"
    limits = f"Replies of up to {short_count(model.max_output)} tokens."
    unit = " Prices are for a million tokens." if price else ""
    return f"{window} · {rate}", f"{model.name or model.id}\n{limits}{unit}"


async def new(screen: Shell, argument: str) -> None:
    await screen.show(await screen.project.start_afresh(screen.session))
    screen.tell_of_running()


async def rename(screen: Shell, argument: str) -> None:
    await screen.session.rename(argument)


async def quit(screen: Shell, argument: str) -> None:
    await screen.leave()
