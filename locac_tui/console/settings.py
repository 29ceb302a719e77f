"""`locac config` and `locac skills`."""

import json
import os
from collections.abc import Mapping, Sequence

from locac_tui.config.loading import variable_of
from locac_tui.config.locations import Locations, log_folder, settings_file, skills_folder
from locac_tui.config.settings import OPTIONS
from locac_tui.config.skills import load_skills
from locac_tui.console.printing import say, show
from locac_tui.domain.errors import LocacError
from locac_tui.domain.usage import PRICES
from locac_tui.service.invocation import Invocation


async def config(invocation: Invocation) -> int:
    match invocation.words:
        case ():
            _show_config(invocation)
        case ("set", key, text):
            _save(invocation, key, text)
        case ("unset", key):
            _save(invocation, key, None)
        case _:
            raise LocacError("Usage: locac config | locac config set KEY VALUE | locac config unset KEY")
    return 0


async def skills(invocation: Invocation) -> int:
    if invocation.words:
        raise LocacError("Usage: locac skills. In the app, /skill NAME adds one to the conversation.")
    found, problems = load_skills()
    show(_columns([(skill.name, "yours" if skill.own else "built in", skill.description) for skill in found]))
    say("\n".join([*problems, f"Add your own as {skills_folder()}/NAME/SKILL.md"]))
    return 0


def _show_config(invocation: Invocation) -> None:
    settings, locations = invocation.load_settings(), Locations.find(invocation.cwd, invocation.db)
    rows = []
    for key in OPTIONS:
        value, source = getattr(settings, key), settings.sources.get(key, "default")
        if isinstance(value, Mapping):
            for model, price in value.items():
                rates = f"{price.input:g} in, {price.output:g} out, {price.cache_write:g}/{price.cache_read:g} cache"
                rows.append((f"{key}.{model}", rates, "default" if price is PRICES.get(model) else source))
        else:
            named = f"{source} ({variable_of(key)})" if source == "environment" else source
            rows.append((key, _in_words(value), named))
    paths = {
        "target": locations.target,
        "database": locations.database,
        "snapshots": locations.project / "snapshots",
        "settings": settings_file(),
        "skills": skills_folder(),
        "logs": log_folder(),
    }
    show(_columns(rows) + "\n")
    show(
        _columns(
            [
                (name, f"{path}{'' if os.path.exists(path) else '  (not there yet)'}")
                for name, path in paths.items()
            ]
        )
    )


def _in_words(value: object) -> str:
    if value is None:
        return "(unset)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _save(invocation: Invocation, key: str, text: str | None) -> None:
    from locac_tui.config.saving import save_setting

    path = save_setting(key, text)
    show(f"{'Unset' if text is None else 'Set'} {key} in {path}")
    try:
        if invocation.load_settings().sources.get(key) == "environment":
            say(f"{variable_of(key)} is set, and comes before the file.")
    except LocacError as error:
        say(f"Something else needs mending: {error}")


def _columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
