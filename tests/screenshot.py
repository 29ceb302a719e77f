"""`python -m tests.screenshot`: plays the demo in the real app, and writes two pictures for the docs."""

import asyncio
from pathlib import Path

from locac_tui.config.settings import Settings
from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT
from locac_tui.demo.tour import demo_project
from tests.support.app import on_screen
from tests.support.isolation import isolated

DOCS = Path(__file__).parents[1] / "docs"


async def take():
    async with demo_project(Settings(), paced=False) as project:
        live = await project.open_session(await project.latest(), "ask")
        live.project = project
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
            (DOCS / "screenshot.svg").write_text(await ui.picture())
            await ui.press("ctrl+u", "escape")
            ui.live.permissions.mode = "auto"
            await ui.enter(FIX_PROMPT)
            await ui.settled()
            await ui.live.triage.judge("F2", "confirmed", "I ran the query.")
            await ui.enter("/fork", "Files that would go back")
            (DOCS / "fork.svg").write_text(await ui.picture())


if __name__ == "__main__":
    with isolated():
        asyncio.run(take())
