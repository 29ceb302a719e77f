import json

from tests.support.api import reply
from tests.support.audits import sql_finding, tar_finding


def listed(cli, *flags):
    return [json.loads(line) for line in cli("findings", "--json", *flags).out.splitlines()]


def test_a_script_lists_judges_merges_and_splits(cli, api, session, target):
    api.script(reply(sql_finding(title="SQL \x1b[31m"), tar_finding()), "Two.")
    assert cli("again").code == 0
    second = cli("sessions").out.split()[0]
    sql, tar = listed(cli)
    assert sql["id"] == "V2" and tar.items() >= {
        "id": "V1", "severity": "high", "cwe": "CWE-22", "path": "unpack.py", "start_line": 8, "end_line": 8,
        "status": "open", "judged_by": None, "changed": False,
    }.items()  # fmt: skip
    assert tar["found_by"] == [{"session": session, "label": "F1"}, {"session": second, "label": "F2"}]
    assert [each["id"] for each in listed(cli, "--branch", session[:8])] == ["V1"]

    assert "accepted (auditor)" in cli("findings", "set", "V2", "accepted", "needs", "--admin", "-x").out
    (target / "unpack.py").write_text("pass\n")
    tar, sql = listed(cli)
    assert (sql["judged_by"], sql["reason"], tar["changed"]) == ("auditor", "needs --admin -x", True)
    ended = cli("findings")
    assert "code changed" in ended.out and "\x1b" not in ended.out
    assert "2 flaws: 1 open, 1 accepted. 1 awaits your verdict." in ended.err
    assert cli("findings", "merge", "V2", "V1").code == 0 and "duplicate of V1" in cli("findings").out
    assert [line[:2] for line in cli("findings", "split", "V2").out.splitlines()] == ["V1", "V2"]
    assert len(api.requests) == 4


def test_bad_input_says_what_to_do(cli, session):
    for words, cause in (
        ("set V7 refuted no", "`locac findings` lists them"),
        ("set V1 wrong no", "Give one of open, confirmed"),
        ("set V1 refuted", "needs a reason"),
        ("merge V1 V1", "two different ids"),
        ("split", "Usage"),
    ):
        ended = cli("findings", *words.split())
        assert (ended.code, cause in ended.err) == (1, True), ended


def test_other_words_start_no_run_and_a_new_target_gets_no_store(cli, api, home):
    assert (cli("findings").code, list(home.iterdir())) == (0, [])
    mistyped = cli("findings", "show", "V1")
    assert (mistyped.code, api.requests) == (1, [])
    api.script("Why?")
    assert cli("findings are wrong").out == "Why?\n"


def test_a_mistyped_use_gets_the_usage(cli, session):
    assert "Usage: locac findings" in cli("findings", "show", "V1").err


def test_deleting_a_session_names_the_flaws_that_go(cli, session):
    ended = cli("sessions", "delete", session)
    assert ended.code == 0 and "V1 open: Tar member" in ended.err and listed(cli) == []
