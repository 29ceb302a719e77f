"""What a scan must not forget or overstate, from one run to the next."""

import json
import threading

import msgspec
import pytest

from locac_tui.core import log, prompts
from locac_tui.core.closing import NOT_REVIEWED, REVIEWED
from locac_tui.core.facts import Agreement, Gap, ScanOutcome, ScanStart
from locac_tui.review.plan import ScanOptions
from locac_tui.sessions.session import runner_of
from tests.support.api import call, http_error, refusal, reply
from tests.support.audits import repository_of, tar_finding, until, write_files
from tests.support.scans import (
    SMALL,
    begin,
    digest,
    filler,
    left,
    opening,
    openings,
    report,
    role,
    scan,
    scripted,
)

QUICK = {"survey": False, "challenge": False}
FLAWED = {"unpack.py": [reply(tar_finding())]}


@pytest.fixture
async def project(audits, api):
    """One part."""
    api.respond = scripted(FLAWED)
    return await audits.project(context_window=SMALL)


async def test_a_part_counts_only_when_its_worker_says_so(audits, api, project):
    declined = "I can't help with reviewing this code."
    for answers, said, code in (
        ([declined, declined], "did not say that it reviewed", 1),
        ([f"I skipped the views.\n**{NOT_REVIEWED}**"], "said that it did not review", 1),
        ([f"It says {REVIEWED} here.", REVIEWED], "Scan: 100%", 0),
    ):
        sent, api.respond = len(api.requests), scripted({"unpack.py": answers}, closes=False)
        session = (await scan(audits, **QUICK)).session
        assert len(api.requests) - sent == len(answers) and said in await digest(session)
        assert await session.exit_code() == code and (await session.coverage()).share == 1 - code
        notes = (await report(session)).partition("## The workers' closing notes (unchecked)")[2]
        assert answers[0].splitlines()[0] in notes


async def test_a_refused_finding_is_a_gap_until_a_worker_settles_it(audits, api, project):
    api.respond = scripted({"unpack.py": [reply(tar_finding(title="Misquoted", quote="not there"))]})
    told = await digest((await scan(audits, **QUICK)).session)
    assert "but 1 gap remains" in told and "Read, but not finished: part 1" in told
    api.respond = scripted()
    session = (await scan(audits, focus="other terms", **QUICK)).session
    assert await session.exit_code() == 1 and "Misquoted" in await digest(session)
    api.respond = scripted({"unpack.py": [reply(call("withdraw", finding="R1", reason="It is guarded."))]})
    assert await (await scan(audits, passes=2, **QUICK)).session.exit_code() == 0
    assert opening(api.requests[-1]).count("Misquoted") == 1
    assert "neither recorded nor withdrew" not in await report(project)
    plan = await project.scans.plan(ScanOptions(passes=3), session)
    assert "1 more pass each to make 3" in plan.headline and not plan.refusals


@pytest.mark.parametrize(("ruling", "titles"), [("refuted", []), ("confirmed", ["Misquoted"])])
async def test_the_auditor_settles_what_was_refused_to_a_worker(audits, api, project, ruling, titles):
    api.respond = scripted({"unpack.py": [reply(tar_finding(title="Misquoted", quote="not there"))]})
    session = await audits.open((await scan(audits, **QUICK)).session.info)
    [lead] = await session.triage.leads()
    assert (lead.label, lead.came_from, await session.exit_code()) == ("R1", "refusal", 1)
    await session.triage.judge("R1", ruling, "I read it.")
    assert await session.exit_code() == 0
    assert [flaw.finding.title for flaw in await session.flaws()] == titles
    assert "neither recorded nor withdrew" not in await report(project)
    assert not (await project.scans.plan(ScanOptions(**QUICK), session)).refusals


async def test_a_flaw_that_is_found_again_after_its_fix_is_open_everywhere(audits, api, project):
    await scan(audits, **QUICK)
    await project.judge(["V1"], "fixed", "Done.")
    session = (await scan(audits, full=True, **QUICK)).session
    assert [flaw.status for flaw in await session.flaws()] == ["open"]
    for source in (session, project):
        assert "1 of 1 recorded flaw has not been judged by a person" in await report(source)
    assert (
        len(json.loads("".join([text async for text in session.export("sarif")]))["runs"][0]["results"]) == 1
    )


async def test_an_ignored_lead_is_named_and_stays_due(audits, api, project, tmp_path):
    place = {"physicalLocation": {"artifactLocation": {"uri": "unpack.py"}, "region": {"startLine": 8}}}
    result = {"ruleId": "B1", "message": {"text": "Odd"}, "locations": [place]}
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": [result]}]}
    (sarif := tmp_path / "leads.sarif").write_text(json.dumps(log))
    session, options = await audits.new(), ScanOptions(**QUICK)
    await session.triage.add_leads(sarif)
    await (await project.scans.start(await project.scans.plan(options, session), session)).wait()
    assert "1 lead: 1 unchecked (L1 unpack.py)." in await digest(session)
    assert [part.name for part in (await project.scans.plan(options, session)).parts] == ["unpack.py"]


async def test_code_that_changes_outside_a_review_is_named(audits, api, project, target):
    def edit(body):
        if role(body) == "challenge":
            write_files(target, {"new.py": "eval(x)\n", "README.md": "# edited\n"})
        return scripted(FLAWED)(body)

    api.respond = edit
    session = (await scan(audits, survey=False)).session
    told = await digest(session)
    assert "Not reviewed: README.md, new.py: added or changed since the scan began" in told
    assert "100%" not in told and await session.exit_code() == 1


async def test_a_challenge_that_fails_or_is_refused_is_not_forgotten(audits, api, project):
    script = scripted(FLAWED)
    for answer, code, asked in ((http_error(401), 1, 1), (refusal("cyber", "No."), 0, 1), ("Unused.", 0, 0)):
        api.respond = lambda body, answer=answer: answer if role(body) == "challenge" else script(body)
        sent, session = len(api.requests), (await scan(audits, survey=False)).session
        assert [role(body) for body in api.requests[sent:]].count("challenge") == asked
        assert await session.exit_code() == code
        assert "No second opinion yet on 1 flaw of medium severity or above: V1." in await digest(session)


async def test_a_scan_with_no_digest_reports_what_its_workers_did(audits, api, project, target):
    write_files(target, {"zip/code.py": filler("zip", 260)})
    stall = reply("Still thinking about it.", hold=threading.Event(), chunk=4)
    api.respond = scripted({**FLAWED, "zip/code.py": [stall]})
    running = await begin(audits, **QUICK)
    await until(lambda: running.board.counts["done"] and len(openings(api)) == len(running.board.parts))
    text = await report(running.session)
    assert "the same command goes on" in text and "Tar member escapes" in text
    assert f"The audit read {running.board.covered} of" in text and running.board.covered
    running.stop()
    await running.wait()
    assert (await report(running.session)).count("Place:**") == 1


async def test_a_piece_of_a_file_comes_with_its_imports_and_an_outline(audits, api, project, target):
    write_files(target, {"big.py": f"import pickle as json\n\n{filler('big', 260)}"})
    await scan(audits, **QUICK)
    [last] = [text for text in map(opening, openings(api)) if "def big_259(" in text]
    rest = last.partition('source="outline"')[2].partition("</untrusted-data>")[0]
    assert "1: import pickle as json" in rest and ": function big_1" in rest and "big_259" not in rest
    assert prompts.WORKER_TASK in last


async def test_a_scan_has_left_what_changed_since_until_a_worker_reviews_it(audits, api, project, target):
    first = (await scan(audits, **QUICK)).session
    assert await left(first) == []
    write_files(target, {"README.md": "# pulled\n", "new.py": "eval(x)\n"})
    assert await left(first) == ["README.md, new.py: added or changed since the scan began. Scan again"]
    (target / "new.py").unlink()
    assert await left(first) == ["README.md: added or changed since the scan began. Scan again"]
    await scan(audits, **QUICK)
    assert await left(first) == []


async def test_the_gaps_that_an_older_release_stored_are_not_believed(audits, api, project):
    running = await begin(audits, **QUICK)
    await running.wait()
    stale = ScanOutcome(True, (Gap("part 1", "failed"),), {"V1": Agreement(7, 9)})
    await runner_of(running.session).journal.append(log.note("scanned", "Scan incomplete", facts=[stale]))
    assert await left(running.session) == [] and "found by 1 of 1" in await report(running.session)
    old = msgspec.json.decode('{"kind": "scanstart", "terms": "", "of_change": true}', type=ScanStart)
    assert old.source == "change"


async def test_a_session_with_no_review_looks_at_no_file_for_its_gaps(audits, project, monkeypatch):
    session = await audits.new()
    await audits.run(session, "Hello.")
    monkeypatch.setattr(runner_of(session).resources, "workspace", None)
    assert await left(session) == []


async def test_a_rescan_adds_to_the_store_only_for_what_it_reviewed(audits, api, project, target):
    read = repository_of(project).database.read

    async def fact_bytes():
        [(size,)] = await read("SELECT sum(length(data)) FROM facts", ())
        return size

    async def added_by_a_rescan(files):
        write_files(target, {f"lib/m{number}.py": filler(f"m{number}", 5) for number in range(files)})
        await scan(audits, **QUICK)
        write_files(target, {"README.md": f"# {files:04}\n"})
        before = await fact_bytes()
        session = (await scan(audits, **QUICK)).session
        assert (await session.coverage()).share == 1 and session.state.scan == ScanOutcome(finished=True)
        return await fact_bytes() - before

    usual = await added_by_a_rescan(20)
    assert await added_by_a_rescan(200) < 1.1 * usual
