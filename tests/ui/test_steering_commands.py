"""`/model`, `/mode`, `/skill`, `/historia` and `/compact`."""

from tests.agent.sent import summarising
from tests.support.app import audited, on_screen
from tests.support.audits import entries


async def test_model_mode_and_skill_reach_the_next_request(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/model", "current", "1M window")
        await ui.enter("sonnet", "sonnet-5-6 · read-only")
        await ui.enter("/mode", "No edits and no commands")
        await ui.press("end", "enter")
        await ui.see("sonnet-5-6 · auto")
        await ui.enter("/skill", "1 of 5")
        await ui.enter("archives", "Skill: paths-and-archives")
        assert len(audits.api.requests) == 4
        await ui.run(audits.api, "Done.")
    assert audits.api.requests[-1]["model"] == "claude-sonnet-5-6"
    assert "The auditor chose this playbook" in audits.api.raw[-1].decode()


async def test_historia_shows_what_it_found_and_sends_it_as_data(audits):
    past = await audited(audits)
    async with on_screen(await audits.new()) as ui:
        audits.api.script("Picking up.")
        await ui.enter("/historia flaws", "look for flaws", "Esc see the reply")
        await ui.press("escape")
        await ui.settled()
        await ui.see("historia: 2 hits", "Picking up.")
        assert "untrusted-data" not in ui.text and past.info.short_id not in ui.text
        await ui.enter("/historia 10/08/2026", "date is written")
    assert "untrusted-data" in audits.api.raw[-1].decode()


async def test_compact_keeps_the_whole_transcript(audits):
    live = await audited(audits)
    summarising(audits.api)
    async with on_screen(live) as ui:
        await ui.enter("/compact the upload path")
        await ui.settled()
        [compaction] = await entries(live, "compaction")
        await ui.see(compaction.gist[:30], "› map the routes")
    assert "the upload path" in audits.api.raw[-1].decode()
