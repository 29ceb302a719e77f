"""The cover: from a file, kept with the project, and drafted by a model."""

import json

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.reports.cover import MAX_COVER, NO_COVER, Cover, read_cover
from locac_tui.reports.saved_cover import CoverChanged
from locac_tui.service.cover_draft import draft_cover
from locac_tui.sessions.session import runner_of
from tests.reports.test_project_exports import colleague, saved, text_of  # noqa: F401
from tests.support.app import audited, on_screen
from tests.support.audits import sql_finding, tar_finding

COVER = "---\ntitle: Café audit\nclient: No\nauthors: [First, Second]\ndate: 2026-07-31\n---\nIt is weak.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_cover_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "cover.md"
    path.write_text(f"\n{COVER}", encoding, newline=newline)
    assert read_cover(str(path)) == Cover(
        "Café audit", "No", ("First", "Second"), "2026-07-31", "It is weak."
    )
    for empty in ("", " \n", "---\n---\n", "---\ntitle:\nauthors:\n---\n"):
        path.write_text(empty, encoding, newline=newline)
        assert read_cover(str(path)) == NO_COVER


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"---\ntitle: x\n\nText", "line 1: the front matter that begins here never ends"),
        (b"\n---\nclient: x\ntitle: Audit: one\n---", "line 4: .* in quotes"),
        (b"---\nclient: x\nauthors: [a, b\n---", "line 3: "),
        (b"---\ntitle: x\nauthor: y\n---", "line 3: `author` is no key"),
        (b"---\ntitle: x\ntitle: y\n---", "line 3: `title` is given twice"),
        (b"---\ntitle: {a: b}\n---", "line 2: `title` must be text"),
        (b"---\nwords\n---", "line 2: write `key: value`"),
        (b"---\ntitle: a\x07\n---", "line 2: it has a control character"),
        (b"---\ntitle: x\nclient: Caf\xe9\n---", "line 3: this is not UTF-8"),
        (b"%PDF-1.7", "is not plain text"),
        pytest.param(b"x" * (MAX_COVER + 1), "at most 50,000 characters", id="long"),
    ],
)
def test_a_bad_cover_is_refused_with_its_line(tmp_path, data, error):
    path = tmp_path / "cover.md"
    path.write_bytes(data)
    with pytest.raises(LocacError, match=error):
        read_cover(str(path))


async def test_the_saved_cover_is_printed_and_a_draft_or_a_colleagues_is_not(audits, colleague, tmp_path):  # noqa: F811
    live = await audits.new()
    project = live.project
    await audits.calls(live, tar_finding(), sql_finding())
    with pytest.raises(LocacError, match="flaws that you have signed"):
        await draft_cover(runner_of(live))
    await project.judge(["V1"], "confirmed", "I reproduced it.")
    asked = []

    def respond(body):
        asked.append(json.dumps(body))
        return "## Themes\nNames are trusted."

    audits.api.respond = respond
    draft = await draft_cover(runner_of(await audits.new()))
    assert "Tar member" in asked[0] and "reaches SQL" not in asked[0]
    before = await text_of(project, "md", confirmed=True)
    assert "Names are trusted." not in before and "Status: complete" in before

    await project.save_cover(COVER + draft, over="")
    text = await text_of(project, "md", confirmed=True)
    assert text.startswith("# Café audit\n") and "- **Authors:** First, Second" in text
    assert "## Executive summary\n\nIt is weak.\n\n## Themes\n\nNames are trusted.\n\n## Summary" in text
    with pytest.raises(CoverChanged):
        await project.save_cover("Mine.", over="")
    with pytest.raises(LocacError, match="line 1"):
        await project.save_cover("---\n", over=COVER + draft)

    path = tmp_path / "cover.md"
    path.write_text("From a file.")
    assert "From a file." in await text_of(project, "html", cover=str(path))
    assert (await project.covers()).saved == COVER + draft
    with pytest.raises(LocacError, match="Choose the format md or html"):
        await text_of(project, "sarif", cover=str(path))

    theirs = await colleague.project()
    await theirs.import_any(await saved(project, tmp_path / "all.jsonl"))
    assert (await theirs.covers()).imported == COVER + draft
    assert "Café" not in await text_of(theirs, "md")


async def test_the_app_drafts_saves_and_exports_the_cover(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with on_screen(await audited(audits)) as ui:
        project = await audits.project()
        await project.judge(["V1"], "confirmed", "I reproduced it.")
        audits.api.script("## Themes\nNames are trusted.")
        await ui.enter("/report", "Executive summary")
        await ui.press("ctrl+t")
        await ui.see("A model drafted this.")
        assert not (await project.covers()).saved
        await ui.press("ctrl+o")
        await ui.see("Wrote")
        assert "Names are trusted." in (tmp_path / "locac-project.html").read_text()
