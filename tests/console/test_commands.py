import hashlib
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.api import call
from tests.support.audits import SAMPLE, write_files

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def test_looking_at_a_new_target_makes_no_store(cli, home):
    ended = cli("sessions")
    assert (ended.code, ended.out, list(home.iterdir())) == (0, "", [])


def test_sessions_are_listed_renamed_and_stored_where_the_manual_says(cli, session, target, home):
    assert re.fullmatch(
        rf"{UUID}  \d{{4}}-\d\d-\d\dT[\d:]{{8}}\.\d{{3}}Z  audit the unpacker\n", cli("sessions").out
    )
    for words, title in ((["tar", "-x", "flaws"], "tar -x flaws"), (['"in', 'quotes"'], "in quotes")):
        assert cli("sessions", "rename", session[:4], *words).code == 0
        assert cli("sessions").out.endswith(f"Z  {title}\n")
    assert [cli("sessions", "rename", session, title).code for title in (" ", "x" * 201)] == [1, 1]
    folder = f"shop-{hashlib.sha256(bytes(target)).hexdigest()[:12]}"
    assert (home / ".locac" / "projects" / folder / "sessions.db").is_file()


def test_fork_names_the_boundary_used_and_only_a_leaf_can_be_deleted(cli, session):
    ended = cli("fork", session[:8], 3)
    fork = ended.out.split()[5]
    assert ended.out == (
        f'Forked {session} @seq 1 → {fork}\nResume it: locac resume {fork} "<your corrected next step>"\n'
    )
    assert re.match(rf"{fork}  \S+  fork @1 of audit the unpacker › .+\n{session}", cli("sessions").out)
    refused = cli("sessions", "delete", session)
    assert (refused.code, fork[:8] in refused.err) == (1, True)
    assert [cli("sessions", "delete", each).code for each in (fork, session, session)] == [0, 0, 1]
    assert cli("sessions").out == ""


def test_a_bad_step_is_refused_with_the_range(cli, session):
    for step in ("-1", "6", "two", "1.5", "٣", "9" * 5000):
        ended = cli("fork", session, step)
        assert (ended.code, "from 0 to 5" in ended.err) == (1, True)


def test_the_resume_command_of_a_fork_works_from_elsewhere(cli, api, session, target, monkeypatch):
    monkeypatch.chdir(target.parent)
    command = cli("fork", session, "start", "--cwd", target).out.split("Resume it: locac ")[1]
    api.script("Done.")
    assert cli(*shlex.split(command)).code == 0
    assert api.requests[-1]["messages"][0]["content"][-1]["text"] == "<your corrected next step>"


def test_fork_takes_the_files_back_only_when_asked(cli, api, target):
    api.script(call("write_file", path="README.md", content="changed"), "Done.")
    cli("edit it", "--mode", "auto")
    session = cli("sessions").out.split()[0]
    assert "README.md. --restore-files" in cli("fork", session, 0).err
    assert (target / "README.md").read_text() == "changed"
    assert cli("fork", session, 0, "--restore-files").code == 0
    assert (target / "README.md").read_text() == SAMPLE["README.md"]


def test_export_writes_each_format_to_stdout_or_a_file(cli, session, tmp_path):
    assert json.loads(cli("export", session, "--format", "sarif").out)["version"] == "2.1.0"
    assert cli("export", session, "-o", tmp_path / "report.md").out == ""
    assert "Tar member escapes" in (tmp_path / "report.md").read_text()
    assert json.loads(cli("export", session, "--format", "jsonl").out.splitlines()[0])["id"] == session


def test_import_prints_ids_and_one_bad_file_keeps_no_other_out(cli, session, tmp_path):
    (tmp_path / "good").write_text(cli("export", session).out)
    ended = cli("import", tmp_path / "missing", tmp_path / "good", "--db", tmp_path / "other.db")
    assert (ended.code, ended.out, "missing" in ended.err) == (1, f"{session}\n", True)


def test_a_session_file_is_continued_and_only_read(cli, api, tmp_path):
    text = (
        '{"type":"session","format":1,"id":"0b1f3c9e-5a52-4c55-9d0e-3f1f6f2f7a10","title":""}\n'
        '{"type":"message","seq":0,"role":"user","content":[{"type":"text","text":"earlier"}]}\n'
    )
    (file := tmp_path / "old.jsonl").write_text(text)
    api.script("Done.")
    assert cli("--session", file, "go on").out == "Done.\n"
    assert (api.requests[0]["messages"][0]["content"][0]["text"], file.read_text()) == ("earlier", text)
    assert re.fullmatch(r"0b1f3c9e\S+  \S+  earlier\n", cli("sessions").out)


def test_a_sir_bone_session_is_imported_and_resumed(cli, api):
    sample = Path(os.environ.get("LOCAC_TEST_DATA", "/nonexistent")) / "sirbone-session.jsonl"
    if not sample.exists():
        pytest.skip("LOCAC_TEST_DATA does not name a folder with sirbone-session.jsonl")
    api.script("Done.", "The plan can wait.")  # Its plan has an open step, of which the model is reminded.
    resumed = cli("resume", cli("import", sample).out.strip(), "go on")
    assert resumed.code == 0 and "Done." in resumed.out + resumed.err


def test_a_legacy_store_is_named_but_opened_only_on_request(cli, target, monkeypatch):
    legacy = write_files(target, {".lecter/sessions.db": "planted by the target"}) / ".lecter/sessions.db"
    monkeypatch.chdir(target.parent)
    ended = cli("sessions", "--cwd", target)
    [pointer] = [line for line in ended.err.splitlines() if ".lecter" in line]
    assert (ended.code, pointer.split("Open it: ")[1]) == (0, f"locac --db {legacy} --cwd {target}")
    legacy.write_text("")
    ended = cli("sessions", *shlex.split(pointer.split("Open it: locac")[1]))
    assert (ended.code, "could have rewritten it" in ended.err, "stays shut" in ended.err) == (0, True, False)


def test_a_home_inside_the_target_is_warned_of(cli, target, monkeypatch):
    monkeypatch.setenv("LOCAC_HOME", str(target / ".locac"))
    assert "could have rewritten it" in cli("sessions").err


@pytest.mark.parametrize(("place", "ran_there"), [("it's renamed", False), ("moved/shop", True)])
def test_a_moved_target_is_pointed_to_its_store_by_commands_that_work(
    cli, api, session, target, place, ran_there
):
    moved = target.parent / place
    moved.parent.mkdir(exist_ok=True)
    target.rename(moved)
    api.script("Done.")
    said = cli(*(["audit"] if ran_there else ["sessions"])).err
    assert f"it was made for {target}, which is gone" in said
    assert session not in cli("sessions").out
    assert session in cli("sessions", *shlex.split(re.search("Open it: locac (.*)", said)[1])).out
    assert os.system(re.search("snapshots too: (.*)", said)[1]) == 0
    listed = cli("sessions")
    assert (listed.out.split()[0], listed.err) == (session, "")


def test_a_copy_or_another_project_with_the_same_layout_raises_no_alarm(cli, session, target, monkeypatch):
    monkeypatch.chdir(shutil.copytree(target, target.parent / "copy" / "shop"))
    assert "earlier store" not in cli("sessions").err
    shutil.rmtree(target)
    other = {"unpack.py": "pass\n", "README.md": "# another\n", "app/a.py": "", "app/b.py": ""}
    monkeypatch.chdir(write_files(target.parent / "other" / "shop", other))
    assert "earlier store" not in cli("sessions").err


def test_config_shows_each_value_with_its_source_and_the_paths(cli, home, monkeypatch):
    assert cli("config", "set", "max_tokens", "500k").code == 0
    monkeypatch.setenv("LOCAC_MODE", "auto")
    shown = cli("config", "--effort", "low").out
    for row in (
        "model +claude-opus-5-6 +default",
        "effort +low +flag",
        "max_tokens +500000 +file",
        r"mode +auto +environment \(LOCAC_MODE\)",
        f"database +{home}/.locac/projects/shop-",
    ):
        assert re.search(f"^{row}", shown, re.MULTILINE), row
    assert "LOCAC_MODE is set" in cli("config", "set", "mode", "ask").err
