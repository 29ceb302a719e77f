"""`/findings`, `/coverage`, `/leads`, `/challenge` and `/export`."""

import json
import re
from pathlib import Path

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.ui.editor import editor_command
from tests.support.api import call
from tests.support.app import audited, on_screen
from tests.support.audits import tar_finding


def sarif(path, count):
    place = {"physicalLocation": {"artifactLocation": {"uri": "unpack.py"}, "region": {"startLine": 7}}}
    results = [
        {"ruleId": f"r{n}", "message": {"text": f"claim {n}."}, "locations": [place]} for n in range(count)
    ]
    path.write_text(
        json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "Scan"}}, "results": results}]})
    )


async def give(ui, key, question, reason):
    await ui.press(key)
    await ui.see(question)
    ui.burst(*reason, "ctrl+s")
    await ui.gone(question)


async def statuses(live):
    return {flaw.id: flaw.status for flaw in await live.project.register.flaws()}


async def test_findings_are_judged_sorted_filtered_and_copied(audits):
    live = await audited(audits)
    async with on_screen(live, (120, 44)) as ui:
        await ui.enter(
            "/findings f1", "2 of 2", "▶   8 │", "Evidence for", 'Pass filter="data".', "2 unjudged"
        )
        await ui.press("c")
        await ui.enter("heck the upload", "Why is V1 confirmed?", "Typing alone never does")
        await ui.press("enter", "ctrl+u", "ctrl+s")
        await ui.see("needs a reason")
        await ui.press("escape")
        assert await statuses(live) == {"V1": "open", "V2": "open"}
        await give(ui, "u", "Why is V1 unproven?", "because u")
        await ui.cursor_on("V2 CRITICAL")  # the next unjudged
        await ui.press("*")
        rulings = {"r": "refuted", "d": "fixed", "w": "accepted", "c": "confirmed"}
        for key, ruling in rulings.items():
            await give(ui, key, f"Why are these 2 {ruling}?", f"because {key}")
            await ui.see(re.compile(f"V1 HIGH +★{ruling}"), f"because {key}", "0 unjudged")
            assert {flaw.status for flaw in await live.flaws()} == {ruling}
            await ui.press("*")
        await ui.press("*", "home")
        await give(ui, "z", "Why is V2 open?", "not sure")
        await ui.see("Reopened by the auditor: not sure", "1 unjudged")
        await ui.press("end", "s", "s", "s", "?")
        await ui.see("sort: id", "1 of 2")
        await ui.press("y")
        assert "archive.extractall(folder)" in ui.app.clipboard and "/export" in ui.toasts
        await ui.press("o")
        await ui.toast("No editor is set")
        await ui.press("/")
        await ui.enter("CWE-89", "1 of 1")
        await ui.press("enter")
        await ui.settled()
        assert ui.main.transcript.cursor == 10
        await ui.press("escape")
        await ui.enter("/findings", "1 of 2")
        await ui.press("f")
        await ui.see("› retry 8")


async def test_the_flaws_of_other_sessions_are_triaged_beside_another_terminal(audits, target):
    first, live = await audited(audits), await audits.new()
    await first.close()
    listing = {"start_line": 9, "end_line": 9, "quote": "return os.listdir(folder)", "cwe": "CWE-200"}
    await audits.calls(live, tar_finding(title="Names leak", severity="low", **listing), tar_finding())
    (target / "app/views.py").write_text("pass\n")
    elsewhere = await audits.project(bell=False)
    async with on_screen(live, (80, 24)) as ui:
        await ui.enter("/findings v2", "1 of 2", "The query is built", "changed: the cited code is gone")
        await ui.press("l")
        await ui.see("1 of 3", re.compile("V2 +CRITICAL.* changed"), re.compile("V1 HIGH.* ×2"))
        await elsewhere.judge(["V1"], "refuted", "Uploads are signed.")
        await ui.see("★refuted", "2 unjudged")
        assert (await live.flaws_by_label())["F2"].status == "refuted"
        await ui.press("m")
        await ui.toast("Select two or more")
        await ui.press("space", "space", "m")
        await ui.see("Merge V3 into V2?")
        await ui.enter("y", re.compile("V2 CRITICAL.* ×2"), "★duplicate")
        await ui.press("p")
        await ui.see("Split V2?")
        await ui.enter("y", "V3 LOW")
        await ui.press("b")
        await ui.see("Flaws of this session", "of 2")
        await ui.gone("Search term")
        await ui.press("b", "end", "v")
        await ui.see("Esc back")
        await ui.press("end")
        await ui.see("History", "Refuted (by the auditor): Uploads are signed.")
        await ui.press("escape", "home", "enter")
        await ui.settled()
        assert (ui.live.info.id, ui.main.transcript.cursor) == (first.info.id, 10)
        await ui.press("escape")
        await ui.enter("/resume", "Resume a session")
        await ui.press("ctrl+d")
        await ui.see("No flaw leaves the register")  # V3 stays, since a person parted it from V2.
        await ui.press("escape")
        await ui.gone("Delete this session?")
        await ui.press("escape")
        await ui.enter("/findings V3", "Flaws of the project")
        submitted = []
        ui.main.action_command = submitted.append
        await ui.press("ctrl+f")
        await ui.until(lambda: submitted == ["/fix V3"])


async def test_deleting_a_session_names_the_flaws_that_no_person_has_judged(audits):
    first = await audited(audits)
    await first.project.judge(["V2"], "confirmed", "I tried it.")
    await first.close()
    async with on_screen(await audits.new()) as ui:
        await ui.enter("/resume", "map the routes")
        await ui.press("ctrl+d")
        await ui.see("1 flaw would leave the register", "V1 HIGH open  Tar member")


async def test_a_verdict_is_kept_though_the_screen_is_closed_at_once(audits):
    live = await audited(audits)
    async with on_screen(live) as ui:
        await ui.enter("/findings", "1 of 2")
        await ui.press("r")
        await ui.see("Why is V2 refuted?")
        async with live._runner._starting:  # the store is slow
            ui.burst(*"bound", "ctrl+s", "escape")
            await ui.until(lambda: not ui.app._message_queue.qsize())
        await ui.see(re.compile("V2 CRITICAL +★?refuted"))
        assert (await statuses(live))["V2"] == "refuted"


async def test_the_form_keeps_what_was_typed_until_it_is_right(audits):
    live = await audited(audits)
    async with on_screen(live, (80, 24)) as ui:
        await ui.enter("/findings", "1 of 2")
        await ui.press("a")
        await ui.see("Add a flaw")
        for text in ("Name is trusted", "unpack.py:7-6", "", "", "Any **name**."):
            await ui.enter(text)
        await ui.type("[b]Really.")
        await ui.press("ctrl+s")
        await ui.see("✗", "Name is trusted", "Esc cancel")
        await ui.press("shift+tab", "shift+tab", "shift+tab", "backspace", "backspace", "ctrl+s")
        await ui.cursor_on("Name is trusted")
        await ui.see("Any name.", "[b]Really.")
        await ui.press("e")
        await ui.see("Edit V3")
        await ui.type(" blindly")
        await ui.press("escape")
        await ui.see("Discard your changes?")
        await ui.press("enter")
        await ui.gone("Discard your changes?")
        await ui.press("ctrl+s")
        await ui.cursor_on("Name is trusted blindly")
        await ui.press("e")
        await ui.see("Edit V3")
        await ui.type("!")
        await ui.press("escape")
        await ui.see("Discard your changes?")
        await ui.enter("y", "3 unjudged")
    finding = (await live.project.register.flaw("V3")).finding
    assert (finding.title, finding.author, finding.citation.place, finding.description) == (
        "Name is trusted blindly",
        "auditor",
        "unpack.py:7",
        "Any **name**.\n[b]Really.",
    )


async def test_25_000_leads_can_be_searched_and_one_confirmed(audits, target):
    sarif(target / "scan.sarif", 25_000)
    live = await audited(audits)
    async with on_screen(live, (120, 44)) as ui:
        await ui.enter("/leads scan.sarif", "25,000 leads")
        await ui.enter("/findings", "1 of 25,002")
        await ui.press("/")
        await ui.enter("L24000", "1 of 1", "claim 23999.", "▶   7 │")
        await ui.press("e")
        await ui.toast("That needs a flaw")
        await give(ui, "c", "Why is L24000 confirmed?", "seen it")
        await ui.see("seen it", "Verdicts")
    assert len(live.state.findings) == 3


async def test_a_challenge_brings_its_verdict_back_and_stays_in_the_tree(audits):
    await (await audited(audits)).close()
    async with on_screen(await audits.new()) as ui:
        guard = {"path": "app/views.py", "start_line": 8, "end_line": 8, "quote": "def search(request, db):"}
        audits.api.script(
            call("add_evidence", finding="V2", note="`db` binds it.", against=True, **guard),
            call("set_verdict", finding="V2", verdict="refuted", reason="It is bound."),
            "Refuted.",
        )
        await ui.enter("/findings", "1 of 2")
        await ui.press("x")  # a session with no log yet gives way to the one that found it
        await ui.see("V2 CRITICAL refuted")
        await ui.settled()
        await ui.enter("/tree", "1 of 2")
        await ui.press("down", "enter")
        await ui.see("record of a challenge", "Refuted.")


async def test_coverage_marks_unread_files_and_drafts_a_prompt(audits):
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/coverage", "47% of 19 lines read", re.compile("views.py .* unread"))
        await ui.press("end", "enter")
        await ui.toast("Nothing there is left to read")
        await ui.press("up", "left")
        await ui.see("3 of 4", "▸ app/")
        await ui.press("tab", "up", "up", "tab", "enter")
        await ui.settled()
        assert ui.draft == "Audit these, which have not been read in full: app/views.py, README.md"


async def test_an_export_never_overwrites_unasked(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = tmp_path / "my report.md"
    report.write_text("mine")
    async with on_screen(await audited(audits)) as ui:
        for key in "ny":
            assert report.read_text() == "mine"
            await ui.enter("/export 'my report.md'", "Replace this file?")
            await ui.press(key, "enter")
            await ui.settled()
        assert "Tar member escapes" in report.read_text()
        await ui.enter("/export", "The report for the client")
        await ui.enter("sarif")
        await ui.settled()
        written = json.loads((tmp_path / f"locac-{ui.live.info.short_id}.sarif").read_text())
        assert len(written["runs"][0]["results"]) == 2


def test_each_editor_is_told_the_line_in_its_own_way(monkeypatch):
    for editor, rest in {
        "vim": ["+8", "/a b"],
        "code -w": ["-w", "--goto", "/a b:8"],
        "hx": ["/a b:8"],
    }.items():
        monkeypatch.setenv("EDITOR", editor)
        assert editor_command(Path("/a b"), 8)[1:] == rest
    monkeypatch.setenv("EDITOR", "'vim")
    with pytest.raises(LocacError, match="cannot be read"):
        editor_command(Path("/a"), 1)
