import json

from tests.support.api import reply
from tests.support.app import audited, on_screen
from tests.support.audits import SAMPLE, tar_finding
from tests.support.repositories import commit, start_branch


async def test_the_project_is_exported_by_a_word_or_from_the_list(audits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with on_screen(await audited(audits)) as ui:
        await ui.enter("/export all prompts 'for them.md'", "Wrote")
        written = (tmp_path / "for them.md").read_text()
        assert "### V1: " in written and "## The auditor's prompts" in written
        await ui.enter("/export prompts md", "goes only with `all`")
        await ui.enter("/export all", "for the client")
        await ui.enter("confirmed md")
        await ui.settled()
        assert "It leaves out 2 flaws" in (tmp_path / "locac-project.md").read_text()


async def test_a_review_is_offered_for_the_code_hosts(audits, target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (target / "unpack.py").unlink()
    start_branch(target)
    commit(target, SAMPLE)
    live = await audits.new(max_tokens=1_000_000)
    await live.review(await live.change_since("main"))
    await audits.run(live, reply(tar_finding()), "Done.")
    async with on_screen(live) as ui:
        await ui.enter("/export", "For a GitHub pull request", "For a GitLab merge request")
        await ui.enter("github", "Wrote")
    review = json.loads((tmp_path / f"locac-{live.info.short_id}.github.json").read_text())
    assert [(each["path"], each["line"]) for each in review["comments"]] == [("unpack.py", 8)]
