"""Reviewing a change, from the command line to the reports."""

import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from locac_tui.cli import main
from locac_tui.config.settings import MIN_WINDOW
from tests.support.api import call, http_error, reply
from tests.support.app import on_screen
from tests.support.audits import SAMPLE, entries, sql_finding, tar_finding, write_files
from tests.support.command import Locac
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import SMALL, closing, filler, left, opening

GUARD = "        check_members(archive)\n"
GUARDED = SAMPLE["unpack.py"].replace("        archive.ex", f"{GUARD}        archive.ex")


@pytest.fixture
def base(target):
    """The branch `work` removes the guard at line 8 of unpack.py."""
    first = start_branch(target, {"unpack.py": GUARDED})
    commit(target, SAMPLE, "Unpack faster")
    return first


def removed_guard(**changes):
    return tar_finding(
        **{"quote": f"-   8\t{GUARD}", "revision": "main", "title": "The check is gone", **changes}
    )


async def review(audits, live, *turns):
    audits.api.script(*turns)
    await live.review(await live.change_since("main"), "/review main")
    return await live.wait()


async def report(live, format):
    text = "".join([part async for part in live.export(format)])
    return json.loads(text)["runs"][0] if format == "sarif" else text


def sent(request):
    return "\n".join(block.get("text", "") for message in request["messages"] for block in message["content"])


async def test_a_review_cites_removed_code_and_its_reports_place_each_finding(audits, api, target, base):
    live = await audits.new()
    sink = {
        "path": "unpack.py",
        "start_line": 9,
        "quote": "archive.extractall(folder)",
        "revision": base[:12],
    }
    calls = [removed_guard(), sql_finding(), call("add_evidence", finding="F1", note="It ran next.", **sink)]
    await review(
        audits,
        live,
        reply(*calls, call("set_verdict", finding="F1", verdict="confirmed", reason="Seen.")),
        "Done.",
    )
    assert "@@ in unpack\n    5\tdef unpack(upload, folder):" in sent(api.requests[0])
    assert f"-   8\t{GUARD}" in sent(api.requests[0])
    assert (live.state.findings["F1"].citation.revision, await live.exit_code()) == (base, 0)
    assert (await live.project.register.flaw("V1")).status == "confirmed"
    markdown, sarif, head = (
        await report(live, "md"),
        await report(live, "sarif"),
        git(target, "rev-parse", "HEAD"),
    )
    assert all(
        text in markdown for text in (f"**Base:** `{base}`", f"**Head:** `{head}`", "Status: complete")
    )
    assert re.search(rf"V1.*unpack.py:8 \(revision {base[:8]}\).*in the change", markdown)
    assert re.search("V2.*app/views.py:9.*elsewhere", markdown)
    assert (sarif["properties"]["review"]["base"], sarif["properties"]["review"]["head"]) == (base, head)
    elsewhere, removed = sarif["results"]
    assert (elsewhere["properties"]["inChange"], removed["properties"]["inChange"]) == (False, True)
    [place], [evidence] = removed["locations"], removed["relatedLocations"]
    assert (place["physicalLocation"]["region"], place["properties"]) == (
        {"startLine": 7},
        {"revision": base},
    )
    assert evidence["physicalLocation"]["region"] == {"startLine": 8}
    # Neither the file nor the repository is needed to keep the finding standing.
    (target / "unpack.py").unlink()
    shutil.rmtree(target / ".git")
    after = await report(live, "md") + "".join([part async for part in live.project.export("md")])
    assert "check_members(archive)" in after and "(changed:" not in after
    assert (await live.project.register.flaw("V1")).status == "confirmed"
    assert await live.exit_code("high") == 3


async def test_the_tools_read_the_history_and_a_quote_is_checked_against_its_revision(audits, target, base):
    write_files(target, {"big.py": "".join(f"value_{number} = {number}\n" for number in range(2_500))})
    live = await audits.new()
    history, old, one, first, today, wrong = await audits.calls(
        live,
        call("history", path="unpack.py"),
        call("read_file", path="unpack.py", revision="HEAD~1"),
        call("diff", base="main", path="unpack.py"),
        call("diff"),
        removed_guard(revision=""),
        removed_guard(revision="HEAD"),
        reminded=True,
    )
    assert re.search(f"Tester: Unpack faster\n    unpack.py\n{base[:12]} .*Begin", history.text)
    assert f"in revision {base[:12]}" in old.text and f"8\t{GUARD}" in old.text and not old.facts
    assert f"-   8\t{GUARD}" in one.text and "big.py" not in one.text
    assert all("The quote is not in unpack.py" in each.text for each in (today, wrong))
    [rest] = await audits.calls(live, call("diff", start=int(re.search(r"start=(\d+)", first.text)[1])))
    assert re.findall(r"value_(\d+)", first.text + rest.text) == [*map(str, range(2_500))]


async def test_a_large_change_comes_in_pieces_and_survives_a_restart_a_fork_and_an_import(
    audits, api, target, base, tmp_path
):
    commit(
        target, {f"m{file}.txt": "".join(f"line_{file}_{n} = {n}\n" for n in range(500)) for file in range(5)}
    )
    live = await audits.new(context_window=32_000)
    await review(audits, live, removed_guard(), "Nothing yet.", http_error(400))
    assert "not shown whole to the model" in await report(live, "md")
    assert not (await report(live, "sarif"))["invocations"][0]["executionSuccessful"]
    await live.export_to("jsonl", file := tmp_path / "review.jsonl")
    api.respond = lambda request: "I went through this part of the change, and found nothing more in it."
    fork = await audits.fork(live, live.length - 1)
    resumed = await audits.reopen(live)
    other = type(audits)(api, shutil.copytree(target, tmp_path / "colleague"))
    try:
        imported = await other.open(
            (await (await other.project(context_window=32_000)).import_file(file)).session
        )
        assert imported.state.findings["F1"].citation == resumed.state.findings["F1"].citation
        for each in (fork, resumed, imported):
            assert (await audits.run(each, prompt="go on")).status == "finished"
            given = "\n".join(note.text for note in await entries(each, "note") if note.topic == "change")
            assert len(lines := re.findall(r"line_\d_\d+", given)) == len(set(lines)) == 2_500
            assert await each.exit_code() == 0
    finally:
        await other.close()
    assert set(lines) <= set(re.findall(r"line_\d_\d+", "".join(map(sent, api.requests))))


async def test_in_the_smallest_window_no_piece_is_summarised_before_it_is_reviewed(audits, api, target, base):
    commit(target, {"a.txt": "".join(f"line_{number} = {number}\n" for number in range(400))})
    api.respond = lambda request: "I went through this part of the change, and found nothing more in it."
    live = await audits.new(context_window=MIN_WINDOW)
    assert (await review(audits, live)).status == "finished" and await entries(live, "compaction")
    reviewing = [text for text in map(sent, api.requests) if "Write that summary now" not in text]
    assert len(set(re.findall(r"line_\d+", "".join(reviewing)))) == 400


async def test_what_was_not_shown_fails_the_review(audits, target, base):
    commit(target, {"plugin.so": bytes(range(32)) * 9, "late.py": "a = 1\n"})
    live = await audits.new()
    await live.review(await live.change_since("main"))
    write_files(target, {"late.py": "a = 2\n"})
    await audits.run(live, "Done.")
    assert await live.exit_code() == 1
    assert "since the review began" in "".join([part async for part in live.project.export("md")])
    assert await left(live) == [
        "the change: 1 changed file could not be compared (plugin.so)",
        "late.py: added or changed since the review began. Review again",
    ]
    assert (await report(live, "sarif"))["properties"]["review"]["notShown"]["paths"] == [
        "late.py",
        "plugin.so",
    ]


async def test_a_commit_that_lands_during_a_review_is_a_gap_until_it_is_reviewed(audits, api, target, base):
    def commit_meanwhile(_):
        commit(target, {"late.py": "eval(input())\n"})
        return "Done."

    api.respond = commit_meanwhile
    live = await audits.new()
    assert (await review(audits, live)).status == "finished"
    assert await left(live) == ["late.py: added or changed since the review began. Review again"]
    assert await live.exit_code() == 1
    await review(audits, live, "Done.")
    assert await left(live) == [] and await live.exit_code() == 0


async def test_a_piece_counts_only_once_the_model_has_replied(audits, api, base):
    live = await audits.new()
    await review(audits, live, http_error(400))
    text = await report(live, "md")
    assert "shown every" not in text and "not shown whole" in text and "The audit read 0 of" in text
    await audits.run(live, "Done.")
    text = await report(live, "md")
    assert "shown every" in text and "The audit read 0 of" not in text
    assert sent(api.requests[-1]).count("The change under review") == 1


async def test_a_second_review_does_not_hide_what_the_first_missed(audits, target, base):
    commit(target, {"plugin.so": bytes(range(32)) * 9})
    live = await audits.new()
    await review(audits, live, "Done.")
    for content in ("a = 1\n", "a = 2\n"):
        write_files(target, {"late.py": content})
        await live.review(await live.change_since("HEAD"))
        await audits.run(live, "Done.")
        assert await live.exit_code() == 1
    live = await audits.reopen(live)
    assert f"an earlier review, from {base[:12]}, missed 1 changed file (`plugin.so`)" in await report(
        live, "md"
    )
    git(target, "rm", "-q", "plugin.so")
    commit(target)
    await review(audits, live, "Done.")
    assert await live.exit_code() == 0


async def test_review_in_the_app(audits, api, target, base):
    api.script(removed_guard(), "The guard is gone.")
    async with on_screen(await audits.new(context_window=SMALL), (120, 40)) as screen:
        await screen.enter("/review nope", "no revision `nope`")
        await screen.enter("/review HEAD", "There is no change to review")
        write_files(target, {"unpack.py": SAMPLE["unpack.py"].replace("\n", "\r\n")})
        await screen.enter("/diff main", "What changed since main: 1 file, +0 -1", "check_members(archive)")
        await screen.press("escape")
        await screen.enter("/review main", "Review of 1 file, +0 -1", "The guard is gone.")
        await screen.enter("/findings", "earlier revision", "check_members(archive)")
        await screen.press("escape")
        await screen.settled()

        commit(target, {f"{name}/code.py": filler(name) for name in ("new", "old", "zed")})
        hold, sent = threading.Event(), len(api.requests)
        slow = reply("Still reading this piece.", hold=hold, chunk=4)
        api.respond = closing(lambda body: slow if "def zed_0(" in opening(body) else "Nothing more.")
        await screen.enter("/review main", "3 parts to review", "Estimate: $")
        assert "Passes" not in screen.text
        await screen.press("escape")
        await screen.see("The review was not started")
        assert len(api.requests) == sent
        await screen.enter("/review main", "3 parts to review")
        await screen.press("ctrl+y")
        await screen.see("2 done, 1 running")
        await screen.type("running")
        await screen.press("ctrl+x")
        await screen.see("Stop this worker?", "/review main")
        await screen.press("y", "enter")
        await screen.see("ended, 1 part not done")
        await screen.press("escape")
        await screen.see("The review has ended, incomplete", "its review left gaps", "Scan incomplete")
        assert "untrusted-data" not in screen.text and screen.text.count("Scan incomplete") == 1
        hold.set()
        sent = len(api.requests)
        await screen.enter("/retry", "1 part to review")
        await screen.press("ctrl+y")
        await screen.see("100% of", "· ended")
        await screen.press("escape")
        await screen.see("The review has ended. /findings")
        assert len(api.requests) == sent + 1 and "left gaps" not in screen.text


def test_an_empty_diff_needs_no_key_and_spends_nothing(api, target, base, monkeypatch, capfd):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert main(["--no-tui", "--cwd", str(target), "--diff", "HEAD", "--fail-on", "low"]) == 0
    out, err = capfd.readouterr()
    assert (out, api.heard) == ("", []) and "There is no change to review" in err


def arm(root, marker):
    """Make every setting that names a program, and every hook, leave a mark."""
    script = f'#!/bin/sh\necho "$0 $*" >> {marker}\ncat\n'
    hooks = "pre-commit post-checkout post-index-change reference-transaction pre-auto-gc fsmonitor-watchman post-merge"
    for name in [*hooks.split(), "program"]:
        write_files(root, {f".git/hooks/{name}": script})
        (root / ".git/hooks" / name).chmod(0o755)
    settings = (
        "filter.x.clean filter.x.smudge diff.x.command diff.x.textconv diff.external merge.x.driver core.fsmonitor "
        "core.pager core.editor core.sshCommand core.askPass core.alternateRefsCommand credential.helper gpg.program"
    )
    for name in [*settings.split(), "filter.y.process"]:
        git(root, "config", "--file", ".git/included", name, root / ".git/hooks/program")
    with open(root / ".git/config", "a") as config:
        config.write((root / ".git/included").read_text() + "[include]\n\tpath = included\n")
    write_files(root, {".git/info/attributes": "*.py filter=x diff=x merge=x\n*.yml filter=y\n"})


def test_nothing_of_the_git_configuration_runs(api, locac, target, base, tmp_path):
    arm(target, marker := tmp_path / "ran")
    write_files(target, {".gitattributes": "* filter=x diff=x\n", "app/views.py": "changed = 1\n"})
    before = {path: path.read_bytes() for path in (target / ".git").rglob("*") if path.is_file()}
    looks = [call("diff"), call("history"), call("read_file", path="unpack.py", revision="main")]
    api.script(reply(*looks, removed_guard()), "Done.")
    ended = locac("--diff", "main", env={**os.environ, "PATH": str(tmp_path / "nothing")})
    assert (ended.returncode, "✗" in ended.stderr, marker.exists()) == (0, False, False), ended.stderr
    assert before == {path: path.read_bytes() for path in (target / ".git").rglob("*") if path.is_file()}
    subprocess.run(["git", "diff", "main"], cwd=target, stdin=subprocess.DEVNULL, capture_output=True)
    assert marker.exists()  # so the trap works


def test_a_review_of_guarddogs_fix_cites_a_removed_line_and_exports_both_reports(api, guarddog, tmp_path):
    if not os.path.isdir(fixed := os.environ.get("LOCAC_TEST_GUARDDOG_FIXED", "")):
        pytest.skip("LOCAC_TEST_GUARDDOG_FIXED does not name the unpacked guarddog 0.1.5 wheel")
    base = start_branch(guarddog)
    git(guarddog, "rm", "-rq", ".")
    commit(shutil.copytree(fixed, guarddog, dirs_exist_ok=True))
    line, path = "tarfile.open(path).extractall(tmpdirname)", "guarddog/scanners/package_scanner.py"
    api.script(
        tar_finding(path=path, start_line=47, end_line=47, quote=line, revision=base), "The fix holds."
    )
    locac = Locac(guarddog)
    ended = locac("--diff", "main", "--mode", "read-only")
    assert (ended.returncode, ended.stdout) == (0, "The fix holds.\n"), ended.stderr
    assert re.search(
        rf"@@ in PackageScanner.scan_local\n[^@]*-  47\t +{re.escape(line)}", sent(api.requests[0])
    )
    session = re.search(r"resume (\w+)", ended.stderr)[1]
    markdown, sarif = (locac("export", session, "--format", format).stdout for format in ("md", "sarif"))
    assert all(text in markdown for text in (f"{path}:47 (revision {base[:8]})", line, "in the change"))
    assert json.loads(sarif)["runs"][0]["results"][0]["properties"]["inChange"]
    if (schema := Path(os.environ.get("LOCAC_TEST_DATA", ""), "sarif-schema-2.1.0.json")).is_file():
        pytest.importorskip("jsonschema").validate(json.loads(sarif), json.loads(schema.read_text()))
