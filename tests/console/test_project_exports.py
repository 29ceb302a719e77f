import json


def test_a_script_reports_on_the_project_and_moves_it(cli, session, tmp_path):
    assert "### V1: Tar member" in cli("export", "--all", "--format", "md").out
    signed = json.loads(cli("export", "--all", "--confirmed", "--format", "sarif").out)["runs"][0]
    assert (signed["results"], signed["properties"]["findingsLeftOut"]) == ([], 1)
    assert "## The auditor's prompts" in cli("export", "--all", "--with-prompts", "--format", "md").out
    file, other = str(tmp_path / "all.jsonl"), ("--db", str(tmp_path / "other.db"))
    assert cli("export", "--all", "-o", file).code == 0
    ended = cli("import", file, *other)
    assert ended.out == f"{session}\n" and "a project of 1 session (1 new)" in ended.err
    for words, cause in (
        (("export", session, "--all"), "not both"),
        (("export", session, "--with-prompts"), "only with --all"),
        (("export", "--all", "--confirmed"), "md, html or sarif"),
        (("sessions", "--all"), "only with `locac export`"),
        (("--session", file, "go on"), "holds a whole project"),
    ):
        ended = cli(*words)
        assert (ended.code, cause in ended.err) == (1, True), ended
