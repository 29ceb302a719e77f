from tests.support.app import audited, on_screen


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
