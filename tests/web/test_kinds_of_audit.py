"""What reviews, scans, searches and the auditor's own work add to the pages."""

import threading

from bs4 import BeautifulSoup

from tests.findings import test_fixes as fixes
from tests.support import scans
from tests.support.api import call, reply
from tests.support.api.script import refusal
from tests.support.audits import SAMPLE, sql_finding, tar_finding, until, write_files
from tests.support.repositories import commit, start_branch
from tests.web.browsing import viewer


def main_of(server, path):
    answer = server.get(path)
    assert answer.status == 200, answer.text
    return BeautifulSoup(answer.text, "html.parser").main


def words(tag):
    return " ".join(tag.get_text().split())


async def test_a_review_with_removed_code_a_search_a_merge_and_a_file_read_by_hand(audits, locac, target):
    guard = "        check_members(archive)\n"
    start_branch(
        target, {"unpack.py": SAMPLE["unpack.py"].replace("        archive.ex", f"{guard}        archive.ex")}
    )
    commit(target, SAMPLE)
    live = await audits.new()
    search = call(
        "add_evidence", finding="F1", note="Nothing else checks.", pattern="check_members|extractall"
    )
    audits.api.script(reply(tar_finding(quote=guard, revision="main"), search, sql_finding()), "Done.")
    await live.review(await live.change_since("main"), "/review main")
    await live.wait()
    project = live.project
    await project.source.set_reviewed(await project.source.read("README.md"), True)
    with viewer(locac) as server:
        assert "1 file" in words(main_of(server, "").find(id="reviews"))
        assert "in the change" in words(
            main_of(server, f"report?session={live.info.id}").select("article dl")[1]
        )
        for path in ("flaws/V1", "report"):
            page = main_of(server, path)
            removed = page.select("figure:has(.caution)")[0]
            assert "check_members(archive)" in words(removed) and "Earlier revision" in words(removed)
            assert all(
                each in words(page.find(class_="exhibit")) for each in ("check_members|", "unpack.py:8")
            )
        # Line 8 of today's file is other code.
        assert not main_of(server, "flaws/V1").select(".facts a[href*=source]")
        assert not main_of(server, "source?path=unpack.py").find(class_="pin")
        assert "marked 1 file as reviewed by hand" in words(main_of(server, "coverage"))
        assert "reviewed by hand" in words(main_of(server, "source?path=README.md"))

        await project.merge(["V1"], "V2")
        for path in ("flaws/V2", "report"):
            assert all(
                each in words(main_of(server, path)) for each in ("Also reported as", "Tar member", "SQL")
            )
        assert main_of(server, "flaws?status=counting&q=tar").find(id="V2")

        await project.set_brief(None, ["app"])
        said = words(main_of(server, "").find(id="scope"))
        assert "The scope is app. Outside it" in said and "unpack.py" in said


async def test_a_scan_shows_its_progress_its_gaps_and_its_workers(audits, api, locac, target):
    write_files(target, {f"{name}/code.py": scans.filler(name) for name in ("one", "two", "three")})
    project, go_on = await audits.project(context_window=scans.SMALL), threading.Event()
    turns = {
        "one/code.py": [reply("Nothing in this part.", chunk=4, hold=go_on)],
        "two/code.py": [refusal("cyber", "No.")],
    }
    api.respond = scans.scripted(turns)
    scan = await scans.begin(audits, survey=False)
    await until(lambda: scan.board.counts["refused"] and scan.board.counts["running"] == 1)
    with viewer(locac) as server:
        said = words(main_of(server, ""))
        assert all(each in said for each in ("Scanning", "reviewing", "1 running", "1 refused", "INCOMPLETE"))
        go_on.set()
        await scan.wait()
        said = words(main_of(server, ""))
        assert (
            "had been reviewed by the end of the scan of 20" in said and "scope is the whole target" in said
        )
        report = words(main_of(server, "report"))
        assert "declined to go on (cyber: No.)." in report and "reword" not in report
        parts = main_of(server, f"sessions/{scan.session.info.id}/scan")
        assert parts.tbody.a.string == "refused" and "two" in words(parts.tbody.tr)
        assert "two_129" in words(main_of(server, parts.tbody.a["href"]))

        worker = await project.resolve(scan.board.parts[0].workers[0].session)
        await project.fork(worker, worker.length - 1)
        root, fork = main_of(server, "sessions").select(".graph > li")
        assert f"{len(scan.board.parts)} workers" in words(root.summary) and "incomplete" in words(root.p)
        assert "forked from a worker" in words(fork)


async def test_a_tested_fix_is_shown_and_handed_over(needs_sandbox, audits, locac, target):
    write_files(target, {"notes.sh": fixes.NOTES, "notes/a": "a note\n"})
    finder = await audits.new("auto")
    await audits.calls(finder, fixes.FLAW)
    fixer = await audits.fork(finder, finder.length - 1)
    await audits.calls(fixer, fixes.REWRITE, fixes.TEST, fixes.verify())
    with viewer(locac) as server:
        row = words(main_of(server, "flaws").find(id="V1"))
        assert "fixed by the model, tested" in row and "stale" not in row
        said, id = words(main_of(server, "flaws/V1").find(id="fix")), fixer.info.short_id
        commands = (f"export {id} -o fix.patch", f"resume {id}", f"fork {id}")
        assert all(each in said for each in ('+ cat "notes/${1##*/}"', *commands))
