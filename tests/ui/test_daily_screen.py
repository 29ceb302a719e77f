"""What an auditor sees each day: `/historia`, `/findings`, the panel and the small commands."""

import re

from locac_tui.config.settings_file import load_settings
from locac_tui.service.names import listed_titles, names_by_id
from locac_tui.ui.command_help import EXAMPLES
from locac_tui.ui.commands import COMMANDS, parse_command
from locac_tui.ui.welcome import welcome
from tests.sessions.moves import write
from tests.sessions.test_pulling import RELEASE, pull
from tests.support.api import call
from tests.support.app import audited, on_screen
from tests.support.audits import tar_finding
from tests.support.repositories import start_branch


async def test_historia_is_one_screen_and_enter_goes_to_the_step(audits):
    past = await audited(audits)
    await past.close()
    async with on_screen(await audits.new(), (80, 24)) as ui:
        audits.api.script("Picking up.")
        await ui.enter("/historia", "Stopped at", "Changed", "Unjudged", "Open plans", "Failed", "V1", "V2")
        assert "seq" not in ui.text
        await ui.until(lambda: not ui.live.busy)
        await ui.press("enter")
        await ui.settled()
        assert (ui.live.info.id, ui.main.transcript.cursor) == (past.info.id, 6)


async def test_findings_gives_the_width_to_title_and_place_and_folds_low_flaws_and_rare_keys(audits):
    live = await audited(audits)
    confirm = call("set_verdict", finding="V1", verdict="confirmed", reason="I traced it.")
    await audits.calls(live, tar_finding(title="A small thing", cwe="CWE-400", severity="low"), confirm)
    title = (await live.project.register.flaw("V1")).finding.title
    async with on_screen(await audits.new(), (120, 40)) as ui:
        await ui.see("V3 LOW")
        assert "●" not in ui.text
        await ui.enter(f"/resume {live.info.short_id}", "● V3 LOW")
        await ui.enter("/findings", re.compile(rf"V1 +HIGH +traced +{title} +unpack.py:\d"), "l show 1 low")
        assert "A small thing" not in ui.text and "merge" not in ui.text
        await ui.press("l", "f1")
        await ui.see("A small thing", "m merge")
        await ui.press("?")
        await ui.gone("m merge")


async def test_effort_theme_cost_and_help(audits):
    async with on_screen(await audited(audits), (100, 50)) as ui:
        await ui.enter("/effort low", "low effort")
        await ui.enter("/effort hard", "The effort must")
        await ui.enter("/theme light", "The theme is textual-light")
        assert ui.app.theme == load_settings().theme == "textual-light"
        await ui.enter("/cost", "This session: ≈$", "The project, in 1 session: ≈$")
        await ui.enter("/fork --help", "/fork 12: Keep steps")
        await ui.enter("/help frok", "Did you mean /fork?")
        await ui.run(audits.api, "Done.")
        await ui.enter("/help", re.compile(r"/export \[all\] \[FORMAT\] \[FILE\] "))
    assert audits.api.requests[-1]["output_config"]["effort"] == "low"


def test_each_example_of_the_help_is_a_valid_use_of_its_command():
    for name, examples in EXAMPLES.items():
        assert {parse_command(typed)[0] for typed in examples} == {COMMANDS[name]}


async def test_a_retry_takes_its_edit_back_by_default_and_a_moved_head_is_told_once(audits, target):
    start_branch(target)
    first = await audits.new("auto")
    await audits.run(first, write("a.py", "1\n"), "Done.")
    pull(target, RELEASE)
    async with on_screen(first) as ui:
        audits.api.script("No edit.")
        await ui.enter("/retry", "1 file would change", "❯ y restore")
        await ui.press("enter")
        await ui.settled()
        await ui.see("only the agent's own changes")
        assert not (target / "a.py").exists() and (target / "lib/0.py").exists()
        await ui.enter(f"/resume {first.info.short_id}", "1 file would change")
        await ui.enter("y")
        await ui.settled()
        assert (target / "a.py").exists() and "only the agent's own changes" not in ui.text


async def test_a_session_has_the_same_name_in_a_partial_list_and_in_a_flat_one(audits):
    root = await audited(audits)
    _, second = [await audits.fork(root, 5) for _ in range(2)]
    deeper = await audits.fork(second, 0)
    name = "attempt 2 of 2 · retry 6: look for flaws"
    assert (await names_by_id(root.project, [second.info.id]))[second.info.id] == name
    titles = await listed_titles(root.project)
    assert titles[second.info.id] == f"fork @5 of map the routes › {name}"
    assert titles[deeper.info.id] == f"fork @0 of {name} › after step 0"


async def test_the_first_paint_tells_of_a_missing_key(audits, monkeypatch):
    live = await audits.new()
    assert "not set" not in welcome(live.project, live, is_credential_checked=False).plain
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Get a key at" in welcome(live.project, live, is_credential_checked=False).plain
    assert "not set" not in welcome(live.project, live, is_credential_checked=True).plain


async def test_the_panel_goes_on_after_a_dialog_that_closed_before_it_was_painted(audits):
    async def never_paint():
        pass

    async with on_screen(await audited(audits), (120, 30)) as ui:
        await ui.see(re.compile("V2.*CRITICAL"))
        await ui.enter("/effort", "Esc close")
        await ui.until(lambda: not ui.main.panel._is_looking)
        ui.app.screen._invoke_and_clear_callbacks = never_paint
        ui.main.panel.look_soon()
        await ui.press("escape")
        await ui.live.triage.judge("V2", "accepted", "It is internal.")
        await ui.see(re.compile("V2.*CRITICAL +accepted"))
