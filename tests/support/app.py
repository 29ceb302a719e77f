"""The full-screen app in this process, driven by keys and read as text."""

import asyncio
import re
from contextlib import asynccontextmanager

from textual import events
from textual._context import visible_screen_stack
from textual.keys import _character_to_key

from locac_tui.ui.app import LocacApp
from tests.support.api import call, reply
from tests.support.audits import sql_finding, tar_finding, upload_evidence

PATIENCE = 60  # seconds
MARKUP = "[/x] [a=b, [@click=app.quit]x <script>"
HOSTILE = f"{MARKUP} \x1b]0;owned\x07 \u202e"
SPELLED = f"{MARKUP} <U+001B>]0;owned<U+0007> <U+202E>"


class Ui:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    @property
    def live(self):
        self.main.session.project = self.main.project
        return self.main.session

    @property
    def draft(self):
        return self.main.prompt.text

    @property
    def text(self):
        visible_screen_stack.set(self.app._background_screens)  # what shows around a dialog
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def toasts(self):
        return "\n".join(toast.message for toast in self.app._notifications)

    def burst(self, *keys):
        """All at once, as from a terminal that has been kept waiting."""
        for key in keys:
            character = key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if character else key, character))

    async def press(self, *keys):
        for key in keys:
            self.burst(key)
            await self.drain()

    async def type(self, text):
        self.burst(*text)
        await self.drain()

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.drain()

    async def enter(self, text, *wanted):
        self.burst(*text, "enter")
        await self.drain()
        await self.see(*wanted)

    async def click(self, label):
        x, y = next((row.index(label), y) for y, row in enumerate(self.text.split("\n")) if label in row)
        await self.pilot.click(offset=(x, y))

    async def drain(self):
        """Let a key travel to the focused widget, and bubble back to the app."""
        for _ in range(3):
            passed = asyncio.Event()
            screen = self.app.screen
            for node in (self.app, *(screen.focused or screen).ancestors_with_self):
                passed.clear()
                if node.call_later(passed.set):
                    await self.until(
                        lambda node=node, passed=passed: passed.is_set() or not node.is_running, 0
                    )

    async def until(self, condition, pause=0.03):
        try:
            async with asyncio.timeout(PATIENCE):
                await asyncio.sleep(0)
                while not condition():
                    assert self.app.failure is None, self.app.failure
                    await asyncio.sleep(pause or 0.001)
        except TimeoutError:
            raise AssertionError(f"It did not happen. The screen:\n{self.text}\n{self.toasts}") from None

    async def see(self, *wanted):
        """Wait until each string or pattern is on the screen."""
        patterns = [re.escape(each) if isinstance(each, str) else each for each in wanted]
        if patterns:
            await self.until(lambda: (text := self.text) and all(re.search(each, text) for each in patterns))

    async def gone(self, unwanted):
        await self.until(lambda: unwanted not in self.text)

    async def cursor_on(self, label):
        await self.see(re.compile(f"❯ .*{re.escape(label)}"))

    async def toast(self, wanted):
        await self.until(lambda: wanted in self.toasts)

    async def settled(self):
        """Until every dialog has closed, and all commands and runs have ended."""
        done = asyncio.Event()

        async def last():
            done.set()

        await self.drain()
        self.main.enqueue(last)
        await self.until(lambda: done.is_set() and not self.live.busy and self.app.screen is self.main, 0)

    async def picture(self):
        """The screen as SVG, once it has stopped changing. It loads no font from the web."""
        before, svg = None, ""
        while svg != before:
            self.app.screen.refresh()
            await self.pilot.pause()
            before, svg = svg, self.app.export_screenshot(title="locac", simplify=True)
        svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
        return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)

    async def run(self, api, *turns, prompt="audit this"):
        api.script(*turns)
        await self.enter(prompt)
        await self.settled()


@asynccontextmanager
async def on_screen(live, size=(100, 30), *, toasts=False, **options):
    app = LocacApp(live.project, live, **options)
    try:
        async with app.run_test(size=size, notifications=toasts) as pilot:
            yield Ui(pilot)
    finally:
        await app.main.session.close()
    assert app.failure is None


async def audited(audits, mode="read-only", **settings):
    """0 prompt, 1 note, 2-4 two reads, 5 answer, 6 prompt, 7-10 F1 (tar), its evidence and F2 (SQL), 11 answer."""
    live = await audits.new(mode, **settings)
    reads = reply(
        "Reading **both** files.", call("read_file", path="unpack.py"), call("grep", pattern="upload")
    )
    await audits.run(live, reads, "## Routes\n\nOne is `upload`.", prompt="map the routes")
    recording = reply("Recording.", tar_finding(), upload_evidence(), sql_finding())
    await audits.run(live, recording, "Two flaws.", prompt="look for flaws")
    return live
