"""What an auditor does from start to end, through the real command in a real terminal."""

import re

from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT
from tests.support.api import call
from tests.support.audits import SAMPLE, sql_finding, tar_finding
from tests.support.command import Locac
from tests.terminal.driving import close, enter, run, until, wait_finished
from tests.terminal.guarddog_audit import audit_guarddog


def test_guarddog_is_audited_killed_and_continued(api, guarddog):
    audit_guarddog(Locac(guarddog), api)


def test_a_step_is_retried_compared_and_the_original_resumed(api, locac):
    api.script("Mapped.", tar_finding(), "The first attempt.", sql_finding(), "The second attempt.")
    with locac.terminal(size=(80, 24)) as terminal:
        terminal.wait_for("What should Claude audit")
        run(terminal, "map it", "Mapped.")
        run(terminal, "check the archives", "The first attempt.")
        enter(terminal, "/fork", "Fork: retry")
        enter(terminal, "check the", "forked from", "▌ check the archives")
        terminal.press(*["backspace"] * len("archives"))
        run(terminal, "queries", "The second attempt.")
        assert "first attempt" not in terminal.text and "first attempt" not in api.raw[-1].decode()
        enter(terminal, "/tree", re.compile(r"● └─ @2 check the queries +\+1 finished"))
        terminal.press("up", "tab")
        terminal.wait_for(re.compile("The second attempt. +│ The first attempt."))
        terminal.wait_for(re.compile("HIGH .* only in B, as V1"))
        terminal.press("escape")
        terminal.wait_for("Tree: each session")
        close(terminal, "Tree: each session")
        enter(terminal, "/resume", re.compile("❯ +map it"))
        enter(terminal, "", "V1 high Tar member")
        terminal.wait_gone("second attempt")


def test_each_branch_gets_its_files_back(api, locac, target, needs_sandbox):
    def files():
        return {path.name: path.read_text() for path in target.iterdir() if path.is_file()}

    original = files()
    patch = call(
        "edit_file", path="unpack.py", old="extractall(folder)", new="extractall(folder, filter='data')"
    )
    command = call("bash", command="echo built > build.log; echo key > .env; rm README.md")
    api.script(
        patch, command, "Patched.", call("write_file", path="other.txt", content="2\n"), "Another way."
    )
    with locac.terminal("fix it") as terminal:
        for question in ("Change unpack.py?", "Run this command in the sandbox?"):
            terminal.wait_for(question, 90)
            until(terminal, lambda: b"]2;locac: approval needed" in terminal.raw)
            terminal.press("y", "enter")
        wait_finished(terminal)
        patched = files()
        assert (
            patched.keys() == {"unpack.py", "build.log", ".env"}
            and patched["unpack.py"] != SAMPLE["unpack.py"]
        )
        enter(terminal, "/mode auto", "· auto ·")
        enter(terminal, "/fork 1", "Take the files back to that step too?", "4 files would change")
        terminal.press("y", "enter")
        terminal.wait_gone("Take the files back")
        run(terminal, "try otherwise", "Another way.")
        retried = files()
        assert retried == original | {"other.txt": "2\n"}
        for expected in (patched, retried, patched):
            enter(terminal, "/resume", "Resume a session", " of 2")
            enter(terminal, "", "Restore this session's files?")
            terminal.press("y", "enter")
            terminal.wait_gone("Restore this session's files?")
            enter(terminal, "/help", "─ Help ─")  # commands run in order, so the restore is over
            assert files() == expected
            close(terminal, "─ Help ─")


def test_the_demos_tour_needs_no_key_and_leaves_nothing(api, locac, home, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    (temporary := tmp_path / "temporary").mkdir()
    with locac.terminal("--demo", TMPDIR=temporary) as terminal:
        terminal.wait_for("Type /fork", 90)
        terminal.wait_for("DEMO: a script, not a model")
        enter(terminal, "/fork", "Fork: retry")
        enter(terminal, "That subprocess call", "Take the files back")
        terminal.press("y", "enter")
        terminal.wait_for("Now send a better prompt")
        until(terminal, lambda: terminal.text.count(BETTER_PROMPT) == 2)  # the editor has it too
        run(terminal, "", "Type /tree")
        for command, shown in {"tree": "└─ @", "compare": "they parted", "findings": "Evidence for"}.items():
            terminal.wait_for(f"Type /{command}")
            enter(terminal, f"/{command}", shown)
            close(terminal, shown)
        terminal.wait_for("allow each edit")
        enter(terminal, FIX_PROMPT, "allow edits this session")
        since = len(terminal.raw)
        terminal.press("a", "enter")
        wait_finished(terminal, since)
        terminal.wait_for("Type /rollback")
        enter(terminal, "/rollback", "2 files would change")
        enter(terminal, "", "Roll back to")
        terminal.press("y", "enter")
        terminal.wait_for("Type /historia")
        since = len(terminal.raw)
        enter(terminal, "/historia injection", "see the reply")
        close(terminal, "see the reply")
        wait_finished(terminal, since)
        terminal.wait_for("To go on, say")
        terminal.wait_for("Type /scan")
        run(terminal, "write a poem", "I am a script")
        terminal.press("ctrl+q")
        assert terminal.wait_exit() == 0
        terminal.wait_for("none of it was kept")
    assert not (home / ".locac").exists() and not list(temporary.iterdir())
    assert api.requests == api.lookups == []
