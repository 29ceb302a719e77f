"""A name hides no code, settings lose only their credentials, and what is lost or unread is named truly."""

import json
import re

import pytest

from locac_tui.cli import main
from locac_tui.core.errors import LocacError
from locac_tui.git.change import compare_with
from locac_tui.target.files import read_text
from locac_tui.target.target import Target
from locac_tui.workspace.edits import plan_edit
from tests.support.api import call
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import scripted
from tests.target.test_secrets import by_review, by_scan

SOURCE = [
    "bin/id_lookup",
    ".azure/pipelines.yml",
    "locales/en/auth.json",
    "res/layout/credentials.xml",
    "roles/x/tasks/secrets.yml",
    ".aws/task-definition.json",
    "Dockerfile.env",
    "bin/credentials",
    ".envrc",
    "run.key",
]
SETTINGS = [
    "prod.tfvars",
    "secrets.auto.tfvars",
    "secrets/db_password.txt",
    ".secrets/token",
    "secrets.test.yaml",
    "db-secret.yaml",
    ".env.local.php",
    "token.json",
    ".yarnrc.yml",
    "NuGet.Config",
    "local.settings.json",
    "key.properties",
    ".Renviron",
    ".kaggle/kaggle.json",
    ".vscode/sftp.json",
    "config/local.yml",
    "m.git/config",
]
SETTINGS += [".env - Copy", ".env copy", "credentials (1).json"]


async def by_tools(audits, paths):
    calls = [call("read_file", path=path, raw=True) for path in paths]
    await audits.calls(await audits.new(), call("grep", pattern="password|eval"), *calls)


@pytest.mark.parametrize("way", [by_scan, by_review, by_tools])
async def test_the_code_is_sent_and_no_value(audits, way):
    line = 'password = "FAKEVALUE"\n'
    files = {path: f"{line}eval $1 code{number}x\n" for number, path in enumerate(SOURCE)}
    files |= dict.fromkeys(SETTINGS, line)
    start_branch(audits.target)
    commit(audits.target, files)
    await way(audits, files)
    sent = json.dumps(audits.api.requests)
    assert "FAKEVALUE" not in sent and "withheld value" in sent
    assert [path for number, path in enumerate(SOURCE) if f"code{number}x" not in sent] == []


@pytest.mark.parametrize("line", ["run: TOKEN=fake1 sh evil", 'token: "x$(sh evil)"', '"auth": "sh ./evil"'])
def test_a_marker_hides_no_command(tmp_path, line):
    assert "evil" in read_text(Target(write_files(tmp_path, {"ci.yml": line})), "ci.yml").lines[0]


def test_an_edit_keeps_a_value_and_cannot_bring_it_to_light(tmp_path):
    target = Target(write_files(tmp_path, {"app.yml": "password: fake-1\ntls: off\n"}))
    shown = "\n".join(read_text(target, "app.yml").lines)
    edit = plan_edit(target, "app.yml", shown, shown.replace("off", "on"))
    assert edit.after == b"password: fake-1\ntls: on\n"
    with pytest.raises(LocacError, match="no longer be known"):
        plan_edit(target, "app.yml", "password:", "note:")


def test_a_renamed_credential_file_stays_withheld_in_a_review(target):
    start_branch(target, {".env": "STRIPE=fake\n"})
    git(target, "mv", ".env", "settings.cfg")
    change = compare_with(Target(target), "main")
    assert (change.files, change.withheld) == ([], [".env", "settings.cfg"])


def test_utf16_without_a_mark_is_named_as_not_read(api, target, monkeypatch, capfd):
    start_branch(target)
    (target / "run.ps1").write_bytes(("Write-Host 1\r\n" * 11).encode("utf-16-le"))
    monkeypatch.chdir(target)
    api.respond = scripted()
    assert main(["--scan", "--fail-on", "high"]) == 1
    assert "Save it as UTF-8" in "".join(capfd.readouterr())
    with pytest.raises(LocacError, match="Save it as UTF-8"):
        read_text(Target(target), "run.ps1")


GROW = "head -c 11000000 /dev/zero > work.csv"


async def test_undo_names_a_file_that_outgrew_the_snapshots_and_brings_it_back(audits, needs_sandbox):
    write_files(audits.target, {"work.csv": "mine\n"})
    live = await audits.new("auto")
    _, refused = await audits.calls(live, call("bash", command=GROW), call("undo"))
    assert "earlier content of work.csv" in refused.text
    await audits.calls(live, call("bash", command="rm work.csv"), call("undo"))
    assert (audits.target / "work.csv").read_text() == "mine\n"


def test_a_fork_names_a_file_that_outgrew_the_snapshots(api, target, monkeypatch, capfd, needs_sandbox):
    monkeypatch.chdir(write_files(target, {"work.csv": "mine\n"}))
    api.script(call("bash", command=GROW), "Done.")
    main(["--mode", "auto", "go on now"])
    session = re.search(r"locac resume (\w+)", "".join(capfd.readouterr()))[1]
    assert main(["fork", session, "start", "--restore-files"]) == 1
    assert "earlier content of work.csv" in "".join(capfd.readouterr())


async def test_commands_show_no_value_and_are_told_why_a_path_is_busy(audits, needs_sandbox):
    write_files(
        audits.target, {"prod.tfvars": 'password = "FAKEVALUE"\n', "secrets.yml": "password: fakeword\n"}
    )
    commands = ["cat prod.tfvars secrets.yml", "mkdir t; echo A=1 > t/.env", "rm -rf t"]
    read, _, removed = await audits.calls(
        await audits.new("auto"), *(call("bash", command=c) for c in commands)
    )
    assert "withheld value" in read.text and "FAKEVALUE" not in read.text and "fakeword" not in read.text
    assert "in their own shell" in removed.text
