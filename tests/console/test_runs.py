import json
import shlex
import socket

import pytest

from locac_tui.config.locations import Locations
from locac_tui.service.crashes import log_file
from tests.store.logs import sql
from tests.support.api import API_KEY, call, refusal, reply, think
from tests.support.audits import tar_finding

HOSTILE = "[/x] <script> \x1b]0;owned\x07 \x9b2J \u202e"
SPELLED = "[/x] <script> <U+001B>]0;owned<U+0007> <U+009B>2J <U+202E>"


def test_the_answer_goes_to_stdout_and_progress_to_stderr(cli, api, home):
    api.script(reply("Let me look.", call("grep", pattern="extractall"), tar_finding()), "One flaw.")
    ended = cli("audit", "the\nunpacker " + "x" * 100)
    assert (ended.code, ended.out) == (0, "One flaw.\n")
    assert all(part in ended.err for part in ("Let me look.", "▸ grep extractall", "● V1", "1 flaw"))
    assert cli("sessions").out.endswith(f"  audit the unpacker {'x' * 61}\n")
    assert not any(API_KEY.encode() in each.read_bytes() for each in home.rglob("*") if each.is_file())


def test_continue_takes_the_latest_session_and_resume_keeps_or_changes_the_model(cli, api, session):
    api.script(*["Done."] * 5)
    cli("another audit", "--model", "claude-sonnet-5-6")
    cli("-c", "more")
    cli("resume", session[:6], "back")
    cli("--model", "claude-sonnet-5-6", "-c", "switch")
    cli("-c", "stay")
    assert [
        (r["model"].split("-")[1], r["messages"][0]["content"][-1]["text"]) for r in api.requests[3:]
    ] == [
        ("sonnet", "another audit"),
        ("opus", "audit the unpacker"),
        ("sonnet", "audit the unpacker"),
        ("sonnet", "audit the unpacker"),
    ]


def test_a_prompt_that_is_not_utf_8_is_sent_and_listed(cli, api):
    api.script("Done.")
    assert cli("caf\udce9 audit").code == 0
    assert cli("sessions").out.endswith("  caf\ufffd audit\n")


def test_a_spent_budget_exits_2_and_the_session_resumes(cli, api):
    api.script(reply(tar_finding(), usage={"input_tokens": 5000}), "Done.")
    ended = cli("audit", "--max-tokens", "4k", "--fail-on", "low")
    assert (ended.code, "incomplete: its last run went over budget · 1 flaw" in ended.err) == (2, True)
    assert cli("-c", "go on").code == 0


def test_fail_on_exits_3_for_a_standing_finding_at_or_above_it(cli, api, session):
    api.script("Done.", "Done.", "Done.")
    assert [cli("-c", "again", "--fail-on", level).code for level in ("critical", "high", "low")] == [0, 3, 3]


def test_a_refusal_exits_1_and_keeps_the_findings(cli, api):
    api.script(tar_finding(), refusal("cyber", "Not this."))
    ended = cli("audit")
    assert (ended.code, "Run refused" in ended.err, "1 flaw" in ended.err) == (1, True, True)


def test_with_no_credential_it_says_how_to_connect_and_stores_nothing(cli, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    ended = cli("audit")
    assert (ended.code, "Set ANTHROPIC_API_KEY" in ended.err, cli("sessions").out) == (1, True, "")


@pytest.mark.parametrize("fault", ["key", "model", "server"])
def test_a_wrong_key_model_or_server_exits_1_and_the_prompt_is_kept(cli, api, monkeypatch, fault):
    with monkeypatch.context() as changed, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{spare.getsockname()[1]}"
        spare.close()
        variable, value, named = {
            "key": ("ANTHROPIC_API_KEY", "dummy-wrong-key", "ANTHROPIC_API_KEY"),
            "model": ("LOCAC_MODEL", "claude-nonesuch", "Unknown model 'claude-nonesuch'"),
            "server": ("ANTHROPIC_BASE_URL", f"http://{address}", address),
        }[fault]
        changed.setenv(variable, value)
        ended = cli("first try")
    assert (ended.code, ended.out, named in ended.err, "dummy-wrong-key" in ended.err) == (1, "", True, False)
    if fault == "key":
        assert api.rejected.pop() == "invalid API key"
    api.script("Done.")
    assert cli("-c", "again", "--model", "claude-opus-5-6").code == 0
    assert api.requests[0]["messages"][0]["content"][1]["text"] == "first try"


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer locac"), ("PRAGMA application_id = 1", "another program's")],
)
def test_an_unusable_database_exits_1_untouched(cli, session, statement, message):
    database = Locations.find().database
    sql(database, statement)
    before = database.read_bytes()
    for command in (["sessions"], ["audit"], ["export", session]):
        ended = cli(*command)
        assert (ended.code, message in ended.err, database.read_bytes()) == (1, True, before)


def test_hostile_text_is_spelled_out_everywhere(cli, api):
    api.script(reply(HOSTILE, call("read_file", path=HOSTILE), tar_finding(title=HOSTILE)), HOSTILE, HOSTILE)
    ran, listed = cli(HOSTILE), cli("sessions")
    assert (ran.out, listed.out.split("  ", 2)[2]) == (f"{SPELLED}\n",) * 2
    session = listed.out.split()[0]
    others = [
        cli("-c", "go", "--json"),
        cli("resume", HOSTILE, "go"),
        cli("sessions", "rename", session, HOSTILE),
    ]
    others += [cli("export", session, "--format", format) for format in ("jsonl", "md", "sarif")]
    assert not set("\x1b\x07\x9b\u202e") & set("".join(e.out + e.err for e in [ran, *others]))


def test_json_of_a_run_and_of_its_continuation_import_to_the_same_session(cli, api, tmp_path):
    api.script(tar_finding(), "One flaw.", "No more.")
    parts = [cli("audit", "--json").out, cli("-c", "more", "--json").out]
    records = [json.loads(line) for line in "".join(parts).splitlines()]
    assert [record["seq"] for record in records if record["type"] == "message"] == list(range(7))
    for name, text in {"1": parts[0], "2": parts[1], "both": "".join(parts)}.items():
        (tmp_path / name).write_text(text)
    session = records[0]["id"]
    assert "Import the earlier part first" in cli("import", tmp_path / "2", "--db", tmp_path / "a.db").err
    assert cli("import", tmp_path / "1", tmp_path / "2", "--db", tmp_path / "a.db").out == f"{session}\n" * 2
    assert cli("import", tmp_path / "both", "--db", tmp_path / "b.db").out == f"{session}\n"
    for name in ("a.db", "b.db"):
        assert sql(tmp_path / name, "SELECT length, status FROM sessions") == [(7, "finished")]
    assert "already has all of it" in cli("import", tmp_path / "2").err


def test_a_fault_is_logged_without_values_and_says_how_to_resume(cli, api, monkeypatch, tmp_path):
    async def broken(self):
        secret = API_KEY
        raise RuntimeError(secret)

    database = tmp_path / "own.db"
    with monkeypatch.context() as changed:
        changed.setattr("locac_tui.agent.loop.Agent.brief", broken)
        ended = cli("private prompt", "--db", database)
    logged = log_file().read_text()
    assert (ended.code, str(log_file()) in ended.err) == (1, True)
    assert ("RuntimeError" in logged, "in broken" in logged) == (True, True)
    assert not any(secret in logged + ended.err for secret in (API_KEY, "private prompt"))
    api.script("Done.")
    ended = cli(*shlex.split(ended.err.split("Resume with: locac")[1]))
    assert (ended.code, "cut short" in ended.err) == (0, True)


def test_narration_in_thinking_is_shown_between_calls(cli, api):
    api.script(reply(think("Next,\nthe unpacker."), call("list_files")), "Done.")
    ended = cli("audit")
    assert "∴ Next, the unpacker.\n" in ended.err and ended.out == "Done.\n"


def test_a_gate_that_passes_names_the_flaws_that_its_scope_left_out(cli, api):
    api.script(reply(tar_finding()), "Done.")
    cli("audit this", "--scope", "app")
    gate = cli("findings", "--fail-on", "high")
    assert gate.code == 0 and "outside the project's scope: V1" in gate.err
