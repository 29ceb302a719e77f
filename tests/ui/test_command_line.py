from tests.support.api import call
from tests.support.app import HOSTILE, SPELLED, on_screen
from tests.support.audits import tar_finding


async def test_a_command_streams_stops_and_is_attached(audits, api, target, needs_sandbox):
    (target / "odd").write_text(HOSTILE)
    async with on_screen(await audits.new("ask"), (120, 50)) as ui:
        await ui.enter("!cat odd; sleep 60", SPELLED, "running…")
        await ui.enter("!ls", "The session is at work")
        assert ui.draft == "!ls"
        await ui.press("escape")
        await ui.see("interrupted", SPELLED)
        await ui.gone("running…")
        await ui.gone("new session")
        await ui.press("enter")
        await ui.see("exit 0", "README.md")
        await ui.settled()
        assert api.requests == []

        await ui.press("tab", "end", "e")
        await ui.see("There is no flaw to attach it to")
        await ui.press("escape")
        await ui.run(api, "Hello.", prompt=" !ls")
        assert api.requests[0]["messages"][0]["content"][-1]["text"].strip() == "!ls"
        await audits.calls(
            ui.live, tar_finding(), call("add_evidence", finding="F1", note="None.", pattern="realpath")
        )
        await ui.press("tab", "home", "down", "e")
        await ui.see("Attach the command to", "Tar member")
        await ui.press("enter")
        await ui.see("Evidence for or against V1?")
        await ui.press("down", "enter")
        await ui.see("What does it show?")
        await ui.enter("No tests.", "as evidence against V1")
        await ui.enter("/findings", "Tar member")
        await ui.see("Search: realpath", "no match in 4 files searched")
        evidence = ui.live.state.evidence["F1"][-1]
        assert (evidence.note, evidence.author, evidence.run.command) == ("No tests.", "auditor", "ls")


async def test_a_prompt_from_the_command_line_stays_one_when_it_is_recalled(audits, api, target):
    api.script("Hello.")
    async with on_screen(await audits.new("auto"), prompt="!touch made") as ui:
        await ui.see("Hello.")
        await ui.press("up")
        await ui.until(lambda: ui.draft == " !touch made")
    assert not (target / "made").exists()
