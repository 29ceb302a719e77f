"""Hostile text, tiny terminals and random input, on every screen."""

from random import Random

import pytest

from locac_tui.core.paths import escape_name
from locac_tui.core.text import visible
from locac_tui.ui.commands import COMMANDS
from tests.support.api import call, reply
from tests.support.app import HOSTILE, MARKUP, SPELLED, audited, on_screen
from tests.support.audits import tar_finding

SCREENS = ("fork", "resume", "tree", "compare", "findings", "coverage", "rollback", "export", "skill", "help")
KEYS = [
    *("up", "down", "left", "right", "home", "end", "pageup", "pagedown"),
    *("tab", "shift+tab", "enter", "enter"),
    *("backspace", "ctrl+r", "ctrl+d", "ctrl+u", "ctrl+j", "shift+down", "escape", *"/[*\\%'漢 1acefnorsuy"),
]


async def branched(audits):
    """A fork that has changed a file."""
    first = await audited(audits, "auto")
    live = await audits.fork(first, 11)
    await first.close()
    await audits.run(live, call("write_file", path="a", content="1\n"), "Done.")
    audits.api.respond = lambda request: "Done."
    return live


async def leave_dialogs(ui):
    finished = []

    async def last():
        finished.append(True)

    await ui.drain()
    ui.main.enqueue(last)
    await ui.until(lambda: finished or (ui.app.screen is not ui.main and ui.burst("escape")))
    await ui.settled()


async def test_hostile_text_is_spelled_out_everywhere(audits, target):
    name = HOSTILE.replace("/", "")
    spelled_name = visible(escape_name(name))
    first = await audited(audits, "auto")
    live = await audits.fork(first, 5)
    change = call("write_file", path=name, content=HOSTILE)
    finding = tar_finding(title=HOSTILE, description=HOSTILE, fix=HOSTILE, cwe="CWE-400", severity="low")
    await audits.run(live, reply(HOSTILE, finding, change), HOSTILE, prompt=HOSTILE)
    await live.rename(HOSTILE)
    async with on_screen(live, (180, 24), toasts=True) as ui:

        async def literal(*wanted):
            await ui.see(*wanted)
            assert visible(ui.text) == ui.text

        await literal(f"map the routes › {SPELLED}")
        await ui.type("@script")
        await literal(f"❯ {spelled_name}")
        await ui.press("ctrl+c")
        for command in ("fork", "resume", "tree", "compare", "findings F1", "rollback", "coverage"):
            await ui.enter(f"/{command}", "Esc close")
            if command == "resume":  # it opens on the other session
                await ui.press("home")
            await literal(spelled_name if command == "coverage" else SPELLED)
            await ui.press("escape")
            await ui.settled()
        await ui.enter("/findings F1", "3 of 3")
        await ui.press("e")
        await literal("Edit V3", MARKUP)
        await leave_dialogs(ui)
        await ui.enter("/rollback 1")
        await literal(f"before “{SPELLED}")
        await leave_dialogs(ui)
        await ui.enter("/tree", "2 of 2")
        await ui.press("home", "ctrl+d")
        await ui.toast(SPELLED)
        await leave_dialogs(ui)
        await ui.enter("/mode ask", "· ask ·")
        audits.api.script(call("write_file", path=name, content=f"{HOSTILE}!"), "Done.")
        await ui.enter("again")
        await literal(f"Change {spelled_name}?", f"+{SPELLED}!")
        await ui.press("n", "enter")
        await ui.settled()


@pytest.mark.parametrize("size", [(1, 1), (14, 7)])
async def test_a_tiny_terminal_breaks_no_screen(audits, size):
    async with on_screen(await branched(audits), size) as ui:
        for command in SCREENS:
            await ui.enter(f"/{command}")
            await ui.until(lambda: ui.app.screen is not ui.main)
            await ui.press("pagedown", "shift+down")
            assert len(ui.text.split("\n")) == size[1]
            await leave_dialogs(ui)
        await ui.pilot.resize_terminal(80, 24)
        await ui.see("Done.", "F1 help")


async def test_random_keys_in_each_picker_leave_a_working_app(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = Random(7)
    async with on_screen(await branched(audits), (80, 24)) as ui:
        for command in SCREENS:
            ui.main.prompt.put("")
            await ui.enter(f"/{command}")
            await ui.until(lambda: ui.app.screen is not ui.main)
            for _ in range(8):
                keys = random.choices(KEYS, k=4)
                if ui.app.screen is not ui.main:
                    ui.burst(*keys)
                    await ui.drain()
            await leave_dialogs(ui)
            await ui.press("escape")
        ui.main.prompt.put("")
        await ui.run(audits.api, "Still here.")
        await ui.see("Still here.")


async def test_random_commands_are_done_or_refused(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = Random(8)
    words = [
        "-1",
        "0",
        "9" * 30,
        "٣",
        "²",
        "F1",
        "L0",
        "md",
        "'",
        '""',
        "%",
        "\0",
        "\ud800",
        "x" * 5_000,
        "~nobody",
        "@",
        "2026-13-45",
        MARKUP.replace("/", ""),
    ]
    live = await branched(audits)
    async with on_screen(live, (80, 24)) as ui:
        for name in [name for name, each in COMMANDS.items() if each.arguments] * 5:
            ui.main.action_command(f"/{name} {' '.join(random.choices(words, k=random.choice((1, 1, 2))))}")
            await leave_dialogs(ui)
        # Ids are random, so `/resume 0` may have led to a challenge's session, which takes no prompt.
        ui.main.action_command(f"/resume {live.info.id}")
        await leave_dialogs(ui)
        ui.main.prompt.put("")
        await ui.run(audits.api, "Still here.")
        await ui.see("Still here.")
