"""Fixes, from the request to the verdict and its end, in the real sandbox."""

import os

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import CommandRun
from locac_tui.core.updates import Decision, ToolOutput
from locac_tui.findings.trials import conclude, only_looks
from tests.support.api import call, reply
from tests.support.audits import entries, tar_finding, until, write_files
from tests.support.standing import status_of

pytestmark = pytest.mark.usefixtures("needs_sandbox")

NOTES = 'show() {\n    cat "notes/$1"\n}\nwipe() {\n    rm "notes/$1"\n}\n'
GUARD = "case $1 in *..*) return 1;; esac"
CHECK = ". ./notes.sh\nshow a && ! show ../README.md\n"
TEST = call("write_file", path="check.sh", content=CHECK)
REWRITE = call("edit_file", path="notes.sh", old='cat "notes/$1"', new='cat "notes/${1##*/}"')
GUARDED = call("edit_file", path="notes.sh", old="show() {", new=f"show() {{\n    {GUARD}")
FLAW = tar_finding(path="notes.sh", start_line=2, end_line=2, quote='cat "notes/$1"')


def verify(command="sh check.sh", finding="F1", **more):
    return call("verify_fix", finding=finding, command=command, **more)


def read_as_fixed(finding="F1"):
    return call("set_verdict", finding=finding, verdict="fixed", reason="The name is cut to its last part.")


@pytest.fixture
def target(target):
    return write_files(target, {"notes.sh": NOTES, "notes/a": "a note\n"})


@pytest.fixture
async def live(audits):
    session = await audits.new("auto")
    await audits.calls(session, FLAW)
    return session


async def flaw(live, id="V1"):
    return await live.project.register.flaw(id)


def on_disk(root):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in root.rglob("*")}


@pytest.mark.parametrize("edit", [REWRITE, GUARDED], ids=["lines replaced", "guard added"])
async def test_a_flaw_is_fixed_and_tested_and_reopens_with_a_rollback(audits, live, edit):
    await live.project.judge(["V1"], "confirmed", "I traced it.")
    assert await live.exit_code("high") == 3
    audits.api.script(reply(edit, TEST, verify(finding="V1")), "Fixed.")
    await live.fix("v1")
    await live.wait()
    assert "Taken back: notes.sh. Kept: check.sh." in (await entries(live, "result"))[-1].text
    fixed = await flaw(live)
    assert (fixed.status, fixed.verdict.known_by, await live.exit_code("high")) == ("fixed", "test", 0)
    without, with_it = (each.run for each in fixed.evidence)
    assert (without.exit_status, with_it.exit_status) == (1, 0)
    assert "# shop" in without.output and "# shop" not in with_it.output
    with pytest.raises(LocacError, match="nothing to fix"):
        await live.fix("F1")
    await live.files.roll_back((await live.files.rollback_points())[0])
    assert (await flaw(live)).reopened and await live.exit_code("high") == 3
    assert ((await flaw(live)).status, (await flaw(live)).judged_by) == ("confirmed", "auditor")
    await live.files.roll_back((await live.files.rollback_points())[0])
    assert (await flaw(live)).status == "fixed" and await live.exit_code("high") == 0


async def test_only_failing_without_and_passing_with_counts(audits, live):
    await audits.calls(live, REWRITE, TEST)
    outcomes = {
        "passes without the fix too": verify("sh -c true"),
        "fails with the fix too": verify("sh -c false"),
        "and fails with it": verify("! sh check.sh"),
        "could not start": verify("no-such-runner"),
        "stopped after 1 s": verify("sleep 30", timeout_s=1),
        "runs none of the target's code": verify("grep -q '##' notes.sh"),
        "cannot include notes.sh": verify(test_files=["notes.sh"]),
        "does not exist": verify(test_files=["absent.sh"]),
    }
    for wanted, result in zip(outcomes, await audits.calls(live, *outcomes.values()), strict=True):
        assert wanted in result.summary
    assert await status_of(live, "F1") == "open" and not live.state.evidence


async def test_a_test_alone_is_no_fix(audits, live):
    inner = call("write_file", path="inner.sh", content="true\n")
    nothing, unread, _, _, only_test, lacking = await audits.calls(
        live,
        verify(),
        read_as_fixed(),
        inner,
        call("write_file", path="check.sh", content="sh inner.sh || exit 1\n"),
        verify(),
        verify(test_files=["check.sh"]),
    )
    assert "no fix yet" in nothing.text and "no fix yet" in unread.text
    assert "but for check.sh, inner.sh" in only_test.text
    assert "for lack of inner.sh" in lacking.summary
    assert (await flaw(live)).status == "open"


async def test_both_runs_see_a_copy_at_the_targets_path_and_nothing_excluded(audits, target, tmp_path):
    hidden = {"keys/id": "SECRET", ".env": "SECRET", "node_modules/x/.env": "SECRET"}
    write_files(target, {**hidden, "node_modules/x/lib": "library\n", ".git/HEAD": "SECRET"})
    os.link(target / ".env", target / "alias")
    (target / ".venv").symlink_to(write_files(tmp_path / "outside", {"file": "SECRET"}))
    live = await audits.new("auto", exclude=("keys", ".env"))
    await audits.calls(live, FLAW, REWRITE, TEST)
    before = on_disk(target)
    command = (
        f"cd {target}; cat node_modules/x/lib .git/HEAD keys/id alias node_modules/x/.env .venv/file; "
        "sh check.sh; status=$?; touch made node_modules/x/made .git/made; rm -r app; chmod 0 notes; exit $status"
    )
    [result] = await audits.calls(live, verify(command))
    assert "V1 is fixed" in result.text and "SECRET" not in result.text
    assert result.text.count("library\n") == 2
    assert on_disk(target) == before
    assert not (live.project.locations.project / "scratch").exists()


async def test_modes_approval_and_esc_hold(audits, live, monkeypatch):
    await audits.calls(live, REWRITE, TEST)
    live.permissions.mode = "read-only"
    with pytest.raises(LocacError, match="/mode ask, then /fix V1"):
        await live.fix("F1")
    for unknown in ("V9", "F9", "x"):
        with pytest.raises(LocacError, match="There is no"):
            await live.fix(unknown)
    assert (await audits.calls(live, verify()))[0].outcome == "denied"
    asked = []

    async def deny(approval):
        asked.append(approval)
        return Decision(False)

    live.permissions.mode, live.permissions.approver = "ask", deny
    assert (await audits.calls(live, verify()))[0].outcome == "denied"
    assert [each.detail for each in asked] == ["sh check.sh"] and "Taken back: notes.sh" in asked[0].why
    live.permissions.mode = "auto"
    audits.api.script(reply(verify("echo begun; sleep 30")))
    await live.send("test it")
    await until(lambda: any(isinstance(u, ToolOutput) and "begun" in u.text for u in audits.updates))
    live.stop()
    await live.wait()
    assert (await entries(live, "result"))[-1].outcome == "interrupted"

    async def absent(sandbox):
        return "bubblewrap is not installed."

    monkeypatch.setattr("locac_tui.sandbox.runner.Sandbox.unavailable", absent)
    assert "only in the sandbox" in (await audits.calls(live, verify()))[0].text
    assert (await flaw(live)).status == "open"


async def test_reading_only_proposes_a_fix_and_a_failing_test_undoes_a_tested_one(audits, live):
    await audits.calls(live, GUARDED, read_as_fixed())
    assert (await flaw(live)).unheeded.opinion.verdict.known_by == "reading"
    assert await live.exit_code("high") == 3
    *_, failing = await audits.calls(live, TEST, verify(), verify("sh -c false"))
    assert "V1 counts again" in failing.text and (await flaw(live)).status == "open"
    await live.project.judge(["V1"], "confirmed", "I traced it.")
    proposed, accepting = await audits.calls(
        live, read_as_fixed(), call("set_verdict", finding="F1", verdict="accepted", reason="Rare.")
    )
    assert "kept as your proposal" in proposed.text and accepting.failed
    assert (await flaw(live)).status == "confirmed" and await live.exit_code("high") == 3
    await live.triage.uphold(["V1"])
    assert (await flaw(live)).status == "fixed" and await live.exit_code("high") == 0


async def test_a_fix_by_hand_with_no_snapshot_can_only_be_read(audits, target):
    live = await audits.new("auto")
    await audits.calls(live, call("read_file", path="notes.sh"), FLAW)
    (target / "notes.sh").write_text(NOTES.replace('cat "notes/$1"', 'cat "notes/${1##*/}"'))
    _, untestable, read = await audits.calls(live, TEST, verify(), read_as_fixed())
    assert "No snapshot holds" in untestable.text and read.summary == "proposed as fixed, untested"
    await live.triage.uphold(["V1"])
    assert (await flaw(live)).status == "fixed"
    (target / "notes.sh").write_text(NOTES)
    assert (await flaw(live)).reopened


async def test_another_session_tests_a_fix_that_was_made_by_hand(audits, live, target):
    await audits.calls(live, call("bash", command="true"))
    (target / "notes.sh").write_text(NOTES.replace("show() {", f"show() {{\n    {GUARD}"))
    other = await audits.new("auto")
    audits.api.script(reply(TEST, verify()), "Fixed.")
    await other.fix("V1")
    await other.wait()
    assert (await flaw(other)).verdict.known_by == "test"
    assert "V1 is fixed, and tested" in str(audits.api.requests[-1])


async def test_a_call_can_name_another_sessions_flaw_but_older_changes_are_no_fix(audits):
    other = await audits.new("auto")
    await audits.calls(other, call("edit_file", path="README.md", old="shop", new="store"))
    await audits.calls(await audits.new(), FLAW)
    early, _, _, tested = await audits.calls(other, read_as_fixed("V1"), GUARDED, TEST, verify(finding="V1"))
    assert "no fix yet" in early.text and "Taken back: notes.sh. Kept: check.sh." in tested.text
    assert (await flaw(other)).status == "fixed"


async def test_a_second_fix_is_tested_apart_from_the_first(audits, live):
    second = tar_finding(path="notes.sh", start_line=5, end_line=5, quote='rm "notes/$1"', cwe="CWE-73")
    await audits.calls(live, second, GUARDED, TEST, verify())
    edit = call("edit_file", path="notes.sh", old='rm "notes/$1"', new='rm "notes/${1##*/}"')
    _, borrowed, own = await audits.calls(
        live, edit, verify(finding="F2"), verify(". ./notes.sh; ! wipe ../README.md", "F2")
    )
    assert "passes without the fix too" in borrowed.summary and "V2 is fixed" in own.text
    await live.files.roll_back((await live.files.rollback_points())[0])
    assert [(await flaw(live, id)).status for id in ("V1", "V2")] == ["fixed", "open"]


async def test_a_challenge_cannot_call_a_flaw_fixed(audits, live):
    await audits.calls(live, REWRITE)
    audits.api.script(reply(read_as_fixed(), verify()), "It has changed.")
    await live.triage.challenge("F1")
    assert "cannot call it fixed" in str(audits.api.requests[-1])
    assert (await flaw(live)).counts


@pytest.mark.parametrize(
    ("output", "tested"),
    [
        ("ImportError: cannot import name 'safe_join' from 'paths'", False),
        ("TypeError: paths.safe_join is not a function", False),
        ("./paths_test.go:9:2: undefined: safe_join", False),
        ("make: *** No rule to make target 'safe_join'.  Stop.", False),
        ("ModuleNotFoundError: No module named 'app.guard'", False),
        ("AttributeError: 'NoneType' object has no attribute 'name'", True),
        ("AssertionError: safe_join let it through", True),
    ],
)
def test_failing_for_lack_of_what_the_fix_added_is_no_test(output, tested):
    runs = CommandRun("test", output, 1), CommandRun("test", "", 0)
    assert conclude(*runs, {"safe_join"}, ["app/guard.py"]).tested == tested


def test_commands_that_only_look_are_told_from_tests():
    looking = ['[ "$(pwd)" = /srv ]', "test -f a && ! grep -q 'x; y' a", "git diff | wc -l", "cd a\nls", ""]
    running = ["pytest -q | grep passed", '[ "$(./app x)" = ok ]', "cd a\nmake", "A=1 ./t", "echo 'x"]
    assert [only_looks(each) for each in looking + running] == [True] * 5 + [False] * 5
