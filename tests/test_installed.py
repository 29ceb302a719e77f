"""locac as a user gets it. `.ci/installs` names the installed programs; otherwise it is the one under test."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from msgspec.structs import replace

from locac_tui import cli
from locac_tui.console.arguments import parse
from tests.support.api import call, reply
from tests.support.audits import tar_finding, write_files
from tests.support.command import Locac
from tests.terminal.guarddog_audit import audit_guarddog
from tests.web.browsing import viewer

PROGRAMS = [program for program in os.environ.get("LOCAC_TEST_PROGRAMS", "").split(":") if program]
TRAP = "open(__file__ + '.ran', 'w')\n"
SHADOWS = ["anthropic.py", "textual/__init__.py", "aiosqlite.py", "argparse.py", "json/__init__.py"]


@pytest.mark.parametrize("program", PROGRAMS or [None])
def test_it_audits_in_a_target_that_shadows_its_libraries(program, api, target):
    write_files(target, dict.fromkeys(SHADOWS, TRAP))
    locac = Locac(target, program)
    api.script(reply(call("grep", pattern="extractall"), tar_finding()), "One flaw found.")
    # A stray colon in PYTHONPATH puts the current folder on the path.
    with locac.terminal("audit the unpacker", PYTHONPATH=":") as terminal:
        terminal.wait_for("One flaw found.")
        terminal.wait_for("V1 HIGH open")
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 0
    assert list(target.rglob("*.ran")) == []
    assert "paths-and-archives" in locac("skills").stdout
    if program:  # the wheel has the viewer's files
        with viewer(locac) as server:
            assert {server.get(path).status for path in ("", "report", "static/viewer.js")} == {200}


@pytest.mark.skipif(not PROGRAMS, reason="only .ci/installs makes the installed programs")
@pytest.mark.parametrize("program", PROGRAMS)
def test_the_demo_and_the_selftest_have_their_files(program, api, target):
    locac = Locac(target, program)
    with locac.terminal("--demo") as terminal:
        terminal.wait_for("/fork")
        terminal.wait_for("DEMO")
    checked = locac("selftest")
    assert checked.returncode == 0, checked.stdout


@pytest.mark.skipif(not PROGRAMS, reason="only .ci/installs makes the installed programs")
def test_the_wheel_audits_guarddog_through_a_kill(api, guarddog):
    audit_guarddog(Locac(guarddog, PROGRAMS[0]), api)


def test_an_unsupported_platform_is_told_so_in_one_line(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert cli.main([]) == 1
    assert capsys.readouterr().err == "locac runs on Linux and macOS, not on win32. On Windows, use WSL.\n"


def test_a_launch_that_skips_the_parser_asks_for_what_the_parser_would(monkeypatch):
    monkeypatch.setattr("locac_tui.console.output.is_terminal", lambda *streams: True)
    monkeypatch.setenv("TERM", "xterm")
    parsed = parse([])
    assert not any(parsed.settings.values())
    assert cli._parse([]) == replace(parsed, settings={})


def test_the_app_is_imported_without_the_sdk_or_the_tools():
    code = "import sys, locac_tui.ui.launch; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "textual.app" in modules
    late = {
        "anthropic",
        "markdown_it",
        "locac_tui.agent.tools.registry",
        "locac_tui.core.secrets",
        "locac_tui.core.search",
        "locac_tui.store.writer",
        "argparse",
        "tomlkit",
        "jinja2",
        "starlette",
        "uvicorn",
    }
    assert all(map(find_spec, late)) and not late & set(modules)
