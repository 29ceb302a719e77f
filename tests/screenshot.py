"""`python -m tests.screenshot`: plays the demo in the real app, and writes the README's picture."""

import asyncio
from pathlib import Path

from locac_tui.config.settings import Settings
from locac_tui.demo.scenes import BETTER_PROMPT
from locac_tui.demo.tour import demo_project
from tests.support.app import on_screen
from tests.support.isolation import isolated

PICTURE = Path(__file__).parents[1] / "docs" / "screenshot.svg"


async def take():
    async with demo_project(Settings(), paced=False) as project:
        live = await project.open_session(await project.latest(), "ask")
        async with on_screen(live, (120, 32)) as ui:
            await ui.enter("/fork", "Fork: retry")
            await ui.enter("That subprocess call", "Take the files back")
            await ui.press("y", "enter")
            await ui.settled()
            await ui.press("ctrl+u")
            await ui.enter(BETTER_PROMPT)
            await ui.settled()
            await ui.see("sandboxed")
            await ui.gone("Esc stops")
            await ui.type("/co")
            await ui.see("/coverage")
            return await ui.picture()


if __name__ == "__main__":
    with isolated():
        PICTURE.write_text(asyncio.run(take()))
