"""Which flaws are due for a re-test, and what a worker's outcome does and does not change."""

import pytest
from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.findings.last_checks import last_check_in_words
from locac_tui.findings.retests import reasons_to_retest
from locac_tui.review.plan import ScanOptions
from tests.support.api import call, http_error, reply, think
from tests.support.audits import SAMPLE, sql_finding, tar_finding, upload_evidence, write_files
from tests.support.repositories import commit, start_branch
from tests.support.retests import due, flaw_in, outcome, retest, retesting
from tests.support.scans import SMALL, digest, filler, opening, report, scan, scripted

UNPACK = SAMPLE["unpack.py"].replace("upload.filename", "clean(upload.filename, ALLOWED)")
VIEWS = SAMPLE["app/views.py"]
NAMES = 'ALLOWED = [\n    ".tar",\n]\n\n\ndef clean(name, allowed):\n    return name\n\n\ndef other():\n    return 1\n'
GUARDED = UNPACK.replace(
    "        archive.extractall", "        refuse_dots(archive)\n        archive.extractall"
)
FIXED = [outcome("fixed", "unpack.py", "refuse_dots(archive)")]
STILL_THERE = [outcome("still there", "unpack.py", "archive.extractall(folder)")]


async def audit(audits):
    """V1 is in `unpack`, with evidence in `upload`, and its finder confirmed it. V2 is in `search`."""
    confirm = call("set_verdict", finding="F1", verdict="confirmed", reason="Traced.")
    session = await audits.new()
    await audits.calls(session, tar_finding(), upload_evidence(), confirm, sql_finding())
    return session.project


@pytest.fixture
async def project(audits, target):
    start_branch(target, {"unpack.py": UNPACK, "names.py": NAMES})
    return await audit(audits)


async def test_a_flaw_is_due_when_its_code_or_what_that_mentions_changes(audits, target, project):
    before = {"unpack.py": UNPACK, "app/views.py": VIEWS, "names.py": NAMES, "moved.py": ""}
    for files, wanted in (
        ({"unpack.py": GUARDED}, "unpack in unpack.py has changed"),
        ({"app/views.py": VIEWS.replace("/srv/uploads", "/srv")}, "upload in app/views.py has changed"),
        ({"names.py": NAMES.replace("return name", "return name[:9]")}, "clean in names.py"),
        ({"names.py": NAMES.replace(".tar", ".tgz")}, "ALLOWED in names.py"),
        ({"names.py": ""}, "is gone"),
        ({"unpack.py": "", "moved.py": UNPACK}, "it has moved to moved.py"),
        ({"names.py": "", "moved.py": NAMES}, None),
        ({"moved.py": "class Job:\n    def folder(self):\n        pass\n"}, None),
        ({"moved.js": "function clean() {}\n"}, None),
        ({"names.py": NAMES.replace("return 1", "return 2")}, None),
        ({"unpack.py": "# A comment.\n" + UNPACK.replace("(folder)", "( folder )")}, None),
    ):
        write_files(target, before | files)
        names = await due(audits)
        assert [name[:2] for name in names] == (["V1"] if wanted else []), files
        assert wanted is None or wanted in names[0]


async def test_with_no_record_of_the_old_code_a_written_file_makes_it_due(audits, target):
    write_files(target, {"unpack.py": UNPACK, "names.py": NAMES})
    project = await audit(audits)
    assert await due(audits) == []
    write_files(target, {"names.py": NAMES + "\n"})
    [name] = await due(audits)
    assert "V1" in name and "may have changed" in name

    flaw = await project.register.flaw("V2")
    as_of_old = replace(flaw, finding=replace(flaw.finding, site=None))
    assert await reasons_to_retest(project.register.code, [as_of_old]) == {}
    write_files(target, {"app/views.py": VIEWS + "\n"})
    assert "V2" in await reasons_to_retest(project.register.code, [as_of_old])


async def test_nothing_is_sent_unless_a_flaw_is_due_or_asked_for(audits, api, project):
    sent = len(api.requests)
    session = await retest(audits)
    assert "no flaw is due" in await digest(session) and len(api.requests) == sent
    assert await session.exit_code() == 0 and await session.exit_code("high") == 3
    assert len(await due(audits, full=True)) == 2
    assert await due(audits, focus="v1") == ["V1 (asked for)"]
    await project.judge(["V2"], "refuted", "Staff only.")
    assert len(await due(audits, full=True)) == 1
    with pytest.raises(LocacError, match="V2 does not count"):
        await due(audits, focus="V2")


async def test_fixed_is_a_proposal_until_the_code_changes_again(audits, api, target, project):
    head = commit(target, {"unpack.py": GUARDED})
    api.respond = retesting(V1=FIXED)
    session = await retest(audits)
    then, _, now = opening(api.requests[-1]).partition("=== Now: unpack.py")
    assert "=== Then: unpack.py" in then and "refuse_dots" not in then and "refuse_dots" in now
    flaw = await project.register.flaw("V1")
    assert flaw.counts and flaw.unheeded.opinion.ruling == "fixed"
    assert last_check_in_words(flaw) == f"re-tested at {head[:8]}: proposed as fixed"
    assert "not re-tested" in last_check_in_words(await project.register.flaw("V2"))
    assert await session.exit_code() == 0 and await due(audits) == []

    # This change is not committed, so only the verdict can remember that it was seen.
    write_files(target, {"names.py": NAMES.replace("return name", "return name[:9]")})
    api.respond = retesting(V1=[outcome("partly fixed", "unpack.py", "archive.extractall(folder)")])
    await retest(audits)
    flaw = await project.register.flaw("V1")
    assert (flaw.last_retest.retest, flaw.counts, flaw.unheeded) == ("partly fixed", True, None)
    assert await due(audits) == []
    write_files(target, {"names.py": NAMES})
    assert len(await due(audits)) == 1


async def test_a_retest_lowers_neither_proof_nor_confirmation(audits, api, project):
    await project.judge(["V2"], "confirmed", "I ran it.")
    refute = call("set_verdict", finding="F1", verdict="refuted", reason="No.")
    unsure = [reply(refute, call("record_retest", outcome="cannot tell", reason="Unclear."))]
    api.respond = retesting(V1=unsure, V2=unsure)
    assert await (await retest(audits, full=True)).exit_code() == 0
    first, second = await project.register.flaws_named(["V1", "V2"])
    assert first.last_retest.retest == second.last_retest.retest == "cannot tell"
    assert (first.status, first.proof) == ("confirmed", "traced by its finder")
    assert (second.status, second.judged_by) == ("confirmed", "auditor")


async def test_an_outcome_needs_evidence_and_a_place(audits, api, target, project):
    rewritten = (
        "def extract(archive, folder):\n    for each in archive:\n        archive.extract(each, folder)\n"
    )
    commit(target, {"unpack.py": "", "tars.py": rewritten})
    cited = ("still there", "tars.py", "archive.extract(each, folder)")
    bare = reply(call("record_retest", outcome="fixed", reason="It is gone."))
    api.respond = retesting(V1=[bare, outcome(*cited)])
    session = await retest(audits)
    said = str(api.requests[-1]["messages"])
    assert "needs checked evidence" in said and "The cited lines are gone" in said
    assert await session.exit_code() == 1 and "Not re-tested" in await digest(session)

    api.respond = retesting(V1=[outcome(*cited, is_new_place=True)])
    assert await (await retest(audits)).exit_code() == 0
    flaw = await project.register.flaw("V1")
    assert (flaw.finding.citation.place, flaw.is_gone) == ("tars.py:3", False)
    assert len(await project.register.flaws()) == 2 and await due(audits) == []


async def test_a_restart_pays_only_for_what_is_left(audits, api, project):
    sibling = reply(
        tar_finding(title="A listing leaks", cwe="CWE-200", start_line=9, end_line=9, quote="os.listdir")
    )
    answers = retesting(V1=[sibling, *STILL_THERE], V2=[outcome("still there", "app/views.py", "db.execute")])
    api.respond = lambda body: http_error(401) if flaw_in(body) == "V1" else answers(body)
    first = await retest(audits, full=True, jobs=1)
    assert await first.exit_code() == 1

    sent = len(api.requests)
    api.respond = answers
    second = await retest(audits, full=True)
    assert second.info.id == first.info.id and await second.exit_code() == 0
    assert {flaw_in(body) for body in api.requests[sent:]} == {"V1"}
    told = await digest(second)
    assert "2 still there" in told and "New: V3" in told


async def test_a_fork_of_a_worker_goes_on_as_an_audit(audits, api, project):
    [answer] = STILL_THERE
    api.respond = retesting(V1=[reply(think("The call is unguarded."), *answer.pieces)])
    board = await project.scans.board((await retest(audits, focus="V1")).info)
    assert board.findings == 0  # The flaw that it was given is no finding of its own.
    worker = await audits.open(await project.resolve(board.parts[0].workers[0].session))
    fork = await audits.fork(worker, worker.length - 1)
    await fork.send("Look again.")
    assert (await fork.wait()).status == "finished" and fork.info.kind == "audit"


@pytest.mark.parametrize("is_dropped", [False, True])
async def test_after_a_retest_a_scan_answers_only_for_the_release_that_it_was_given(
    audits, api, target, is_dropped
):
    start_branch(
        target,
        {"unpack.py": UNPACK, "names.py": NAMES, "a/code.py": filler("a"), "zip/code.py": filler("zip")},
    )
    project = await audits.project(context_window=SMALL)
    quick = {"survey": False, "challenge": False}
    api.respond = scripted({"unpack.py": [reply(tar_finding())]})
    plan = await project.scans.plan(ScanOptions(**quick), project.new_session("read-only"))
    dropped = tuple(part for part in plan.parts if is_dropped and part.name == "zip/code.py")
    assert len(dropped) == is_dropped
    await (await scan(audits, dropped=dropped, **quick)).session.close()

    commit(target, {"unpack.py": GUARDED, "new.py": "x = 1\n", "zip/code.py": filler("other")})
    assert await project.gaps()
    api.respond = retesting(V1=FIXED)
    await retest(audits)
    text = await report(project)
    assert ("dropped from the plan" in text, "Status: complete; 100%" in text) == (is_dropped, not is_dropped)
    assert "is no audit of the other changes" in text


async def test_a_flaw_outside_the_scope_is_retested(audits, target, project):
    await project.set_brief(scope=["names.py"])
    write_files(target, {"unpack.py": GUARDED})
    assert await due(audits) == ["V1 (unpack in unpack.py has changed)"]
    assert len(await due(audits, full=True)) == 2


async def test_a_scan_counts_by_its_own_scope_after_a_wider_one_in_the_session(audits, api, project):
    api.respond = scripted()
    session = await audits.new()
    for scope in (["unpack.py"], ["names.py"]):
        await project.set_brief(scope=scope)
        plan = await project.scans.plan(ScanOptions(challenge=False), session)
        started = await project.scans.start(plan, session)
        await started.wait()
    assert "and not counted here, 2 flaws stand" in await digest(session)
    assert "1 flaw stands" not in await digest(session)
