"""Each check passes on a sound machine, and fails when the thing that it tries is broken."""

import os
import re
import sqlite3
from contextlib import aclosing, closing

import pytest

from locac_tui import cli
from locac_tui.config.locations import Locations, settings_file, skills_folder
from locac_tui.config.settings import Settings
from locac_tui.sandbox import mounts, runner
from locac_tui.selftest import audit, confinement, storage
from locac_tui.selftest.check import Lacking, attempt
from locac_tui.service.project import Project
from locac_tui.snapshots.repository import Snapshots
from locac_tui.workspace.workspace import Workspace
from tests.support.api.script import call

GUARDS = {guard.name: guard for guard in confinement.GUARDS}


@pytest.fixture
def locations(target):
    return Locations.find(str(target))


def selftest(capsys, target, *flags):
    code = cli.main(["selftest", "--cwd", str(target), *flags])
    output = capsys.readouterr().out
    return (
        code,
        {name: status for status, name in re.findall(r"(?m)^(ok|warn|FAIL) +(.+?)  ", output)},
        output,
    )


async def outcome(trial):
    check = await attempt("", trial)
    return f"{check.status}: {check.detail}"


def test_a_sound_machine_passes_and_nothing_is_sent_or_left(api, capsys, target, home, needs_sandbox):
    code, statuses, output = selftest(capsys, target)
    statuses.pop("ripgrep")
    assert (code, set(statuses.values())) == (0, {"ok"})
    assert statuses.keys() >= {"settings", "store", "git", "skills", "scripted audit", "credential", *GUARDS}
    assert os.environ["ANTHROPIC_API_KEY"] not in output
    assert not api.requests
    assert list(home.iterdir()) == []


def test_failures_exit_1_and_the_other_checks_still_run(api, capsys, target, tmp_path, monkeypatch):
    settings_file().parent.mkdir(parents=True)
    settings_file().write_text('modell = "x"\n')
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    code, statuses, output = selftest(capsys, target, "--live")
    assert code == 1
    assert {name: status for name, status in statuses.items() if status != "ok"} == {
        "settings": "FAIL",
        "git": "FAIL",
        "sandbox": "warn",
        "ripgrep": "warn",
        "live request": "FAIL",
    }
    assert "Did you mean `model`?" in output and "Install git" in output
    assert not api.requests


def test_live_sends_two_requests_and_warnings_exit_0(api, capsys, target, monkeypatch):
    async def absent(self):
        return "bubblewrap is not installed."

    monkeypatch.setattr(runner.Sandbox, "unavailable", absent)
    api.script(call("list_files"), "ok")
    code, statuses, _ = selftest(capsys, target, "--live")
    assert (code, statuses["sandbox"], statuses["live request"]) == (0, "warn", "ok")
    assert len(api.requests) == 2


async def test_no_credential_is_a_warning(api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert (await outcome(audit.try_credential(Settings()))).startswith("warn: No credential")


async def test_a_home_that_cannot_be_written_fails(target, tmp_path):
    (tmp_path / "file").touch()
    said = await outcome(storage.try_store(Locations.find(str(target), home=tmp_path / "file/home")))
    assert said.startswith("FAIL") and "LOCAC_HOME" in said


async def test_an_index_that_finds_nothing_fails(locations, monkeypatch):
    monkeypatch.setattr("locac_tui.store.index.index_form", lambda text: "")
    assert (await outcome(storage.try_store(locations))).startswith("FAIL: The search")


async def test_a_damaged_project_store_fails(locations):
    async with aclosing(await Project.open(locations, Settings())):
        assert "intact" in await outcome(storage.try_project_store(locations))
    with closing(sqlite3.connect(locations.database)) as database:
        database.executescript(
            "CREATE TABLE lost (a); PRAGMA writable_schema=ON; DELETE FROM sqlite_master WHERE name = 'lost'"
        )
    said = await outcome(storage.try_project_store(locations))
    assert said.startswith("FAIL") and "damaged" in said


async def test_a_restore_that_changes_a_line_end_fails(monkeypatch):
    restore = Snapshots.restore

    def careless(self, *ids):
        restore(self, *ids)
        (self._target / "crlf.txt").write_bytes(b"one\ntwo\n")

    monkeypatch.setattr(Snapshots, "restore", careless)
    assert (await outcome(storage.try_snapshots())).startswith("FAIL: A restore did not bring back crlf.txt ")


@pytest.mark.parametrize("name", GUARDS)
async def test_each_guard_fails_once_it_is_taken_away(name, monkeypatch, home, needs_sandbox):
    planned, environment = mounts.Layout.mounts, runner._environment

    def exposing(folder):
        def exposed(self, *given, **options):
            *system, bind, source, place = planned(self, *given, **options)
            return [*system, "--ro-bind", str(folder(self)), str(folder(self)), bind, source, place]

        return exposed

    breakages = {
        "no network": (runner, "_ISOLATION", (*runner._ISOLATION, "--share-net")),
        "no home": (mounts.Layout, "mounts", exposing(lambda _: home)),
        "no store": (mounts.Layout, "mounts", exposing(lambda self: self.target.parent)),
        "no excluded file": (runner, "covered_paths", lambda *_: set()),
        "no environment": (runner, "_environment", lambda *given: {**os.environ, **environment(*given)}),
        "read-only .git": (runner, "covered_paths", lambda *_: set()),
    }
    monkeypatch.setattr(*breakages[name])
    said = await outcome(confinement.try_guard(GUARDS[name], Settings()))
    assert said.startswith(f"FAIL: A sandboxed command could {GUARDS[name].act}.")


async def test_a_trial_that_fails_everywhere_is_not_a_pass(monkeypatch, needs_sandbox):
    monkeypatch.setattr(confinement, "_reading", lambda path: "false")
    assert (await outcome(confinement.try_guard(GUARDS["no store"], Settings()))).startswith(
        "warn: Not shown"
    )


async def test_a_toolchain_that_exposes_the_home_fails(locations, home, needs_sandbox):
    said = await outcome(confinement.try_sandbox(Workspace(locations, Settings(toolchains=(str(home),)))))
    assert said.startswith("FAIL") and "narrower" in said


async def test_a_ripgrep_that_finds_nothing_is_caught(locations, tmp_path, monkeypatch):
    (program := tmp_path / "rg").write_text("#!/bin/sh\nexit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "does not work" in await outcome(audit.try_ripgrep(Workspace(locations, Settings())))
    assert (await outcome(audit.try_search())).startswith("ok")  # a search distrusts such a ripgrep


async def test_a_broken_skill_is_named():
    (skills_folder() / "mine").mkdir(parents=True)
    (skills_folder() / "mine/SKILL.md").write_text("no front matter")
    said = await outcome(audit.try_skills())
    assert said.startswith("warn") and "mine/SKILL.md" in said


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        ("locac_tui.reports.markdown.document", "The md export lacks"),
        ("locac_tui.findings.judging.adds_to_claim", "The fork did not end with"),
    ],
)
async def test_a_broken_step_fails_the_audit(broken, said, monkeypatch):
    monkeypatch.setattr(broken, lambda *_: "")
    assert (await outcome(audit.try_audit())).startswith(f"FAIL: {said}")


async def test_a_toolchain_that_is_not_there_is_a_warning(locations, tmp_path, needs_sandbox):
    bench = Workspace(locations, Settings(toolchains=(str(tmp_path / "absent"),)))
    with pytest.raises(Lacking, match="absent"):
        await confinement.try_sandbox(bench)
