"""`/findings`, `/coverage`, `/leads`, `/challenge` and `/export`."""

import json
import re
from pathlib import Path

import pytest

from locac_tui.domain.errors import LocacError
from locac_tui.ui.editor import editor_command
from tests.support.api import call
from tests.support.app import audited, on_screen


def sarif(path, count):
    place = {"physicalLocation": {"artifactLocation": {"uri": "unpack.py"}, "region": {"startLine": 7}}}
    results = [
        {"ruleId": f"r{n}", "message": {"text": f"claim {n}."}, "locations": [place]} for n in range(count)
    ]
    path.write_text(
        json.dumps({"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "Scan"}}, "results": results}]})
    )


async def test_findings_are_judged_sorted_filtered_and_copied(audits):
    live = await audited(audits)
    async with on_screen(live, (120, 44)) as ui:
        await ui.enter("/findings f1", "2 of 2", "▶   8 │", "Evidence for", 'Pass filter="data".')
        for key, ruling in {"u": "unproven", "r": "refuted", "c": "confirmed"}.items():
            await ui.press(key)
            await ui.see(f"Why is F1 {ruling}?")
            await ui.press("enter")  # a reason is needed
            await ui.enter(f"because {key}", f"F1 HIGH {ruling}", f"because {key}")
        assert [(each.ruling, each.author) for each in live.state.case("F1").verdicts][-1] == (
            "confirmed",
            "auditor",
        )
        await ui.press("s", "s", "s")
        await ui.see("sort: label", "1 of 2")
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


async def test_a_verdict_is_kept_though_the_screen_is_closed_at_once(audits):
    live = await audited(audits)
    async with on_screen(live) as ui:
        await ui.enter("/findings", "1 of 2")
        findings = ui.app.screen
        await ui.press("r")
        await ui.see("Why is F2 refuted?")
        async with live._runner._starting:  # the store is slow
            ui.burst(*"bound", "enter")
            await ui.until(lambda: ui.app.screen is findings)
            ui.burst("escape")
            await ui.until(lambda: not ui.app._message_queue.qsize())
        await ui.settled()
        assert live.state.case("F2").status == "refuted"


async def test_the_form_keeps_what_was_typed_until_it_is_right(audits):
    live = await audited(audits)
    async with on_screen(live, (80, 24)) as ui:
        await ui.enter("/findings", "1 of 2")
        await ui.press("a")
        await ui.see("Add a finding")
        for text in ("Name is trusted", "unpack.py:7-6", "", ""):
            await ui.type(text)
            await ui.press("tab")
        await ui.enter("Any name.", "✗", "Name is trusted", "Esc cancel")
        await ui.press("shift+tab", "shift+tab", "shift+tab", "backspace", "backspace", "enter")
        await ui.cursor_on("Name is trusted")
        await ui.press("e")
        await ui.see("Edit F3")
        await ui.enter(" blindly")
        await ui.cursor_on("Name is trusted blindly")
    finding = live.state.findings["F3"]
    assert (finding.author, finding.citation.place, finding.description) == (
        "auditor",
        "unpack.py:7",
        "Any name.",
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
        await ui.toast("That needs a finding")
        await ui.press("c")
        await ui.see("Why is L24000 confirmed?")
        await ui.enter("seen it", "seen it", "Verdicts")
    assert len(live.state.findings) == 3


async def test_a_challenge_brings_its_verdict_back_and_stays_in_the_tree(audits):
    async with on_screen(await audited(audits)) as ui:
        audits.api.script(
            call("set_verdict", finding="F2", verdict="refuted", reason="It is bound."), "Refuted."
        )
        await ui.enter("/findings", "1 of 2")
        await ui.press("x")
        await ui.see("F2 CRITICAL refuted")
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
        await ui.enter("/export", "A report to hand over")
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
