"""When a flaw counts, from end to end: a scripted model, real files, real git and a real store."""

import asyncio
import json
import re

import pytest
from msgspec.structs import replace

from locac_tui.findings.wording import why_it_counts
from locac_tui.sessions.triage import FindingForm
from locac_tui.ui.findings.items import flaw_item
from tests.support.api import call, reply
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import scan, scripted
from tests.support.standing import viewer_of

GUARD = "    assert host.isalnum()\n"
SINK = "    return os.system('ping -c1 ' + host)\n"
SAFE = "    return subprocess.run(['ping', '-c1', host])\n"
APP = f"import os\n\n\ndef ping(host):\n{GUARD}{SINK}"
UNGUARDED = APP.replace(GUARD, "")
WEB = (
    "from app import ping\n\n\ndef route(request):\n    check(request.host)\n    return ping(request.host)\n"
)
TWIN = f"\n\ndef probe(host):\n    log(host)\n{SINK}"


@pytest.fixture
def target(tmp_path):
    return write_files(tmp_path / "net", {"app.py": APP, "web.py": WEB})


def finding(quote=SINK, **changes):
    given = {
        "title": "The host reaches a shell",
        "severity": "critical",
        "cwe": "CWE-78",
        "path": "app.py",
        "quote": quote,
        "description": "It is joined to a command.",
    }
    return call("record_finding", **given | changes)


def evidence(path="app.py", quote=GUARD, against=True, id="V1"):
    return call("add_evidence", finding=id, note="See this.", against=against, path=path, quote=quote)


def verdict(ruling, id="V1"):
    return call("set_verdict", finding=id, verdict=ruling, reason="I read it.")


def lower(severity="low"):
    return call("update_finding", finding="V1", severity=severity, reason="It is hard to reach.")


def duplicate(id, of):
    return call("update_finding", finding=id, duplicate_of=of)


def edit(target, path, old, new):
    text = (target / path).read_text()
    assert old in text
    (target / path).write_text(text.replace(old, new))


async def audit(audits, *calls, mode="read-only"):
    live = await audits.new(mode)
    results = await audits.calls(live, *calls)
    assert not [each.text for each in results if each.failed]
    return live


async def review(audits, *turns):
    live = await audits.new()
    audits.api.script(*turns, "Done.")
    await live.review(await live.change_since("main"), "review it")
    await live.wait()
    return live


async def challenge(audits, live, *calls):
    audits.api.script(reply(*calls), "Done.")
    await live.triage.challenge("V1")


async def flaw(live, id="V1"):
    return await live.project.register.flaw(id)


async def status(live, id="V1"):
    return (await flaw(live, id)).status


async def exported(source, format):
    return "".join([text async for text in source.export(format)])


async def sarif_places(source):
    places = {}
    for result in json.loads(await exported(source, "sarif"))["runs"][0]["results"]:
        place = result["locations"][0]["physicalLocation"]
        places[result["properties"]["flaw"]] = (
            f"{place['artifactLocation']['uri']}:{place['region']['startLine']}"
        )
    return places


@pytest.fixture
async def live(audits):
    return await audit(audits, finding())


@pytest.fixture
async def tested(audits, target, needs_sandbox):
    """V1 was fixed with the guard, and a test has shown that."""
    write_files(target, {"app.py": UNGUARDED})
    test = (
        "import os, app\n"
        "os.system = lambda command: os._exit(1)\n"
        "try:\n    app.ping('a b')\nexcept AssertionError:\n    pass\n"
    )
    live = await audit(audits, finding(), mode="auto")
    await audits.calls(
        live,
        call("edit_file", path="app.py", old=SINK, new=GUARD + SINK),
        call("write_file", path="test_ping.py", content=test),
        call("verify_fix", finding="V1", command="python3 -B test_ping.py"),
    )
    fixed = await flaw(live)
    assert (fixed.status, fixed.verdict.known_by) == ("fixed", "test")
    return live


# What a model says


@pytest.mark.parametrize(
    "calls",
    [
        [verdict("refuted")],
        [evidence(quote=SINK), verdict("refuted")],
        [evidence(against=False), verdict("refuted")],
        [lower()],
        [call("edit_file", path="app.py", old=SINK, new=f"    # It is safe now.\n{SINK}"), verdict("fixed")],
        [evidence(), verdict("refuted"), call("withdraw", finding="V1", evidence=1, reason="No.")],
    ],
    ids=["refuted", "on its own lines", "on evidence for it", "lowered", "fixed", "evidence withdrawn"],
)
async def test_the_model_clears_nothing_without_evidence(audits, calls):
    live = await audit(audits, finding(), *calls, mode="auto")
    assert await live.exit_code("critical") == 3
    assert why_it_counts(await flaw(live))


async def test_a_challenge_clears_only_with_evidence_of_its_own(audits, live):
    await audits.calls(live, evidence("web.py", "check(request.host)"))
    await challenge(audits, live, verdict("refuted"))
    assert await live.exit_code("high") == 3
    await challenge(audits, live, evidence(), verdict("refuted"))
    assert await live.exit_code("high") == 0


@pytest.mark.parametrize("said", [verdict("refuted"), lower()], ids=["refuted", "lowered"])
async def test_what_the_model_clears_lapses_with_its_evidence(audits, target, said):
    live = await audit(audits, finding(), evidence("web.py", "check(request.host)"), said)
    assert await live.exit_code("high") == 0
    edit(target, "web.py", "    check(request.host)\n", "")
    assert await live.exit_code("high") == 3


async def test_a_person_outranks_a_second_opinion_and_that_the_finder(audits, live):
    await audits.calls(
        live, evidence("web.py", "return ping(request.host)", against=False), verdict("confirmed")
    )
    await challenge(audits, live, evidence(), verdict("refuted"))
    await audits.calls(live, verdict("confirmed"))
    assert await status(live) == "refuted"
    await live.project.judge(["V1"], "confirmed", "Asserts are switched off.")
    await challenge(audits, live, evidence(), verdict("refuted"))
    assert await status(live) == "confirmed"


async def test_among_equals_the_flaw_counts(audits):
    live = await audit(audits, finding(), evidence(), verdict("refuted"))
    assert await status(live) == "refuted"
    await audit(audits, finding())
    assert await status(live) == "open"


# A person's dismissal


async def test_a_refutation_lapses_with_its_guard_says_why_and_is_renewed(live, target):
    await live.project.judge(["V1"], "refuted", "The assert checks it.")
    assert await live.exit_code("high") == 0
    edit(target, "app.py", GUARD, "")
    assert await live.exit_code("high") == 3
    assert "ping in app.py has changed" in why_it_counts(await flaw(live))
    await live.triage.uphold(["V1"])
    assert (await flaw(live)).verdict.reason == "The assert checks it."
    assert await live.exit_code("high") == 0


async def test_a_refutation_lapses_with_a_guard_that_was_cited_in_another_file(live, target):
    write_files(target, {"admin.py": WEB})
    for path in ("admin.py", "web.py"):
        await live.triage.attach_lines("V1", f"{path}:5", "It is checked here.", against=True)
    await live.project.judge(["V1"], "refuted", "Both routes check it.")
    edit(target, "web.py", "    check(request.host)\n", "")
    assert await live.exit_code("high") == 3


async def test_a_refutation_rests_on_the_decorators_too(audits, target):
    edit(target, "app.py", "def ping", "@admins_only\ndef ping")
    live = await audit(audits, finding())
    await live.project.judge(["V1"], "refuted", "Only admins reach it.")
    edit(target, "app.py", "@admins_only\n", "")
    assert await status(live) == "open"


@pytest.mark.parametrize("ruling", ["refuted", "accepted", "fixed"])
async def test_layout_comments_and_moves_let_nothing_lapse(live, target, ruling):
    await live.project.judge(["V1"], ruling, "I looked.")
    edit(
        target,
        "app.py",
        SINK,
        "\n    # Once is enough.\n    return os.system(\n        'ping -c1 ' + host\n    )\n",
    )
    edit(target, "app.py", "import os\n", "import os\n\nVERSION = 2\n")
    assert await status(live) == ruling
    write_files(target, {"lib/net.py": (target / "app.py").read_text(), "app.py": "import lib.net\n"})
    moved = await flaw(live)
    assert (moved.status, moved.finding.citation.place) == (ruling, "lib/net.py:10-12")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("        return os", "    return os", "open"),
        ("' ' not", "'  ' not", "open"),
        ("' ' not", '" " not', "refuted"),
        ("    if ", '    """Ping it."""\n    if ', "refuted"),
    ],
    ids=["indentation", "a space in a literal", "other quotes", "a docstring"],
)
async def test_only_what_a_formatter_may_change_is_layout(audits, target, old, new, expected):
    edit(target, "app.py", GUARD + SINK, f"    if ' ' not in host:\n        log(host)\n    {SINK}")
    live = await audit(audits, finding())
    await live.project.judge(["V1"], "refuted", "It is checked.")
    edit(target, "app.py", old, new)
    assert await status(live) == expected


async def test_an_acceptance_rests_on_the_cited_lines_alone(live, target):
    await live.project.judge(["V1"], "accepted", "It is internal.")
    edit(target, "app.py", GUARD, "")
    assert await status(live) == "accepted"
    edit(target, "app.py", "ping -c1", "sudo ping")
    assert await status(live) == "open"


@pytest.mark.parametrize("ruling", ["refuted", "accepted"])
async def test_a_dismissal_lapses_when_the_flaw_is_found_again_and_worse(audits, ruling):
    live = await audit(audits, finding(severity="medium"))
    await live.project.judge(["V1"], ruling, "It is a nit.")
    await audit(audits, finding(severity="medium"))
    assert await status(live) == ruling
    await audit(audits, finding())
    assert "judged as medium, and is now rated critical" in why_it_counts(await flaw(live))
    assert await live.exit_code("high") == 3


async def test_a_dismissal_lapses_only_for_evidence_in_code_that_has_changed_since(audits, live, target):
    await live.project.judge(["V1"], "refuted", "No caller passes a request.")
    await audit(audits, finding(), evidence("web.py", "return ping(request.host)", against=False))
    assert await status(live) == "refuted"
    await asyncio.sleep(0.02)  # A file's time advances in steps.
    write_files(target, {"api.py": "def call(query):\n    return ping(query)\n"})
    await audit(audits, finding(), evidence("api.py", "return ping(query)", against=False))
    assert await live.exit_code("high") == 3


async def test_a_near_match_has_a_dismissal_as_a_hint_until_it_is_called_a_duplicate(audits, live):
    await live.project.judge(["V1"], "refuted", "The assert checks it.")
    other = await audits.new()
    [recorded] = await audits.calls(other, finding(GUARD + SINK))
    assert "The assert checks it." in recorded.text
    assert await other.exit_code("high") == 3
    await audits.calls(other, duplicate("V2", of="V1"))
    assert await other.exit_code("high") == 0
    await live.project.judge(["V1"], "fixed", "It is gone.")
    assert await status(live, "V2") == "open"


async def test_a_cleared_claim_adds_no_severity_and_a_persons_verdict_covers_it_too(audits):
    await audit(audits, finding(), evidence(), verdict("refuted"))
    live = await audit(audits, finding(GUARD, severity="low"))
    assert (await flaw(live)).finding.severity == "low"
    await live.project.judge(["V1"], "accepted", "It is internal.")
    assert await status(live) == "accepted"


# Fixes


async def test_a_tested_fix_lapses_when_its_guard_goes_though_the_file_differs(tested, target):
    edit(target, "app.py", "import os\n", "import os\nVERSION = 2\n")
    assert await tested.exit_code("high") == 0
    edit(target, "app.py", GUARD, "")
    assert (await flaw(tested)).reopened
    assert await tested.exit_code("high") == 3


async def test_a_fix_lapses_when_its_guard_moves_below_the_cited_line(tested, target):
    edit(target, "app.py", GUARD + SINK, SINK + GUARD)
    assert await tested.exit_code("high") == 3


async def test_selecting_all_that_is_unjudged_leaves_a_tested_fix(audits, tested):
    await audits.calls(tested, finding("check(request.host)", path="web.py"))
    items = [flaw_item(each, is_here=True) for each in await tested.project.register.flaws()]
    await tested.triage.judge(
        [each.id for each in items if each.matches("unjudged")], "confirmed", "All real."
    )
    assert [await status(tested, id) for id in ("V1", "V2")] == ["fixed", "confirmed"]


async def test_a_fix_of_one_claim_of_two_lapses_when_its_line_comes_back(audits, target):
    building = "    command = 'ping -c1 ' + host\n"
    flawed = APP.replace(SINK, f"{building}    return os.system(command)\n")
    write_files(target, {"app.py": flawed})
    await audit(audits, finding(building))
    live = await audit(audits, finding("return os.system(command)"))
    assert len(await live.project.register.flaws()) == 1
    edit(target, "app.py", "+ host", "+ shlex.quote(host)")
    await live.project.judge(["V1"], "fixed", "It is quoted.")
    assert await live.exit_code("high") == 0
    write_files(target, {"app.py": flawed})
    assert await live.exit_code("high") == 3


async def test_code_that_is_gone_counts_until_it_is_called_fixed_and_when_it_is_back(live, target):
    (target / "app.py").unlink()
    assert (await flaw(live)).is_gone
    assert await live.exit_code("high") == 3
    await live.project.judge(["V1"], "fixed", "It was removed.")
    assert await live.exit_code("high") == 0
    write_files(target, {"net.py": APP})
    assert await live.exit_code("high") == 3


# Twins


@pytest.mark.parametrize("mended", [APP.replace(SINK, SAFE), "import os\n"], ids=["mended", "removed"])
async def test_a_line_is_not_taken_for_its_twin_in_another_function(audits, target, mended):
    write_files(target, {"app.py": APP + TWIN})
    live = await audit(audits, finding(start_line=6))
    write_files(target, {"app.py": mended + TWIN})
    assert (await flaw(live)).is_gone
    await live.project.judge(["V1"], "fixed", "No shell is run.")
    assert await status(live) == "fixed"
    write_files(target, {"app.py": APP + TWIN})
    assert await status(live) == "open"


async def test_a_twin_that_is_added_above_inherits_no_dismissal(audits, live, target):
    await live.project.judge(["V1"], "refuted", "The assert checks it.")
    edit(target, "app.py", "import os\n", f"import os\n{TWIN}")
    other = await audit(audits, finding(start_line=6))
    assert await sarif_places(live.project) == {"V2": "app.py:6"}
    assert (await flaw(live)).finding.citation.place == "app.py:11"
    assert await other.exit_code("high") == 3


async def test_a_fix_holds_when_its_function_moves_away_from_a_twin(audits, target):
    write_files(target, {"app.py": APP + TWIN})
    live = await audit(audits, finding(start_line=6))
    mended = APP.replace(SINK, SAFE)
    write_files(target, {"app.py": mended + TWIN})
    assert await sarif_places(live.project) == {"V1": "app.py:6"}
    await live.project.judge(["V1"], "fixed", "No shell is run.")
    write_files(target, {"app.py": TWIN, "net.py": mended})
    assert await status(live) == "fixed"


# One id, one place, one text


async def test_a_file_that_was_renamed_keeps_its_flaw_and_its_verdict(audits, target):
    start_branch(target)
    audits.api.script(
        *[scripted({"app.py": [reply(finding())], "net.py": [reply(finding(path="net.py"))]})] * 30
    )
    live = (await scan(audits)).session
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    git(target, "mv", "app.py", "net.py")
    again = (await scan(audits)).session
    [only] = await live.project.register.flaws()
    assert (only.id, only.status, len(only.found_by)) == ("V1", "confirmed", 2)
    for source in (again, live.project):
        assert await sarif_places(source) == {"V1": "net.py:6"}


async def test_an_edit_of_a_flaw_that_only_a_worker_found_shows_everywhere(audits):
    audits.api.script(*[scripted({"app.py": [reply(finding())]})] * 30)
    live = await audits.open((await scan(audits)).session.info)
    shown = (await flaw(live)).finding
    await live.triage.save(replace(FindingForm.of(shown), cwe="88", place="web.py:6"), shown)
    edited = (await flaw(live)).finding
    assert (edited.cwe, edited.citation.place) == ("CWE-88", "web.py:6")
    for source in (live, live.project):
        assert await sarif_places(source) == {"V1": "web.py:6"}
        for format in ("md", "html"):
            report = await exported(source, format)
            assert "CWE-88" in report
            assert "return ping(request.host)" in re.sub("<.*?>", "", report)


async def test_a_merge_does_not_carry_a_lower_rating_over_to_the_other_flaw(audits):
    live = await audit(audits, finding(), finding("check(request.host)", path="web.py"))
    shown = (await flaw(live, "V2")).finding
    await live.triage.save(replace(FindingForm.of(shown), severity="low"), shown)
    await live.project.merge(["V2"], "V1")
    assert await live.exit_code("critical") == 3


async def test_a_session_and_its_fork_show_one_status_in_the_browser(audits, live):
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    fork = await audits.fork(live, live.length - 1)
    async with viewer_of(live.project) as page:
        compared = await page(f"compare?with={live.info.id}&with={fork.info.id}")
    assert set(re.findall(r">V1</a> (\w+)", compared)) == {"confirmed"}


async def test_the_model_is_given_todays_lines(audits, live, target):
    write_files(target, {"app.py": "import sys\n" * 10 + APP})
    for session in (live, await audits.new()):
        for result in await audits.calls(
            session, call("findings", project=True), call("findings", finding="V1")
        ):
            assert "app.py:16" in result.text


async def test_deleting_a_session_keeps_what_a_person_judged(audits, locac):
    live = await audit(audits, finding(), finding("check(request.host)", path="web.py"))
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    await live.close()
    assert locac("sessions", "delete", live.info.id).returncode == 0
    [kept] = await live.project.register.flaws()
    assert (kept.id, kept.status) == ("V1", "confirmed")
    assert await sarif_places(live.project) == {"V1": "app.py:6"}


# Reviews, branches and the gate


@pytest.fixture
def branch(target):
    """The branch `work` adds app.py."""
    (target / "app.py").unlink()
    start_branch(target)
    commit(target, {"app.py": APP})


async def test_a_confirmed_flaw_fails_the_next_review_though_the_model_is_silent(audits, branch):
    first = await review(audits, reply(finding()))
    await first.project.judge(["V1"], "confirmed", "I ran it.")
    silent = await review(audits)
    assert await silent.exit_code("high") == 3
    assert await sarif_places(silent) == {"V1": "app.py:6"}


async def test_a_flaw_of_another_branch_is_listed_apart_until_that_is_merged(audits, branch, target):
    live = await review(audits, reply(finding()))
    git(target, "checkout", "--quiet", "main")
    assert await sarif_places(live.project) == {}
    assert (await live.project.gate("high")).exit_code == 0
    assert (await flaw(live)).standing.other_branch == "work"
    assert re.search(r"Status:.*\bwork\b", await exported(live.project, "md"))
    git(target, "merge", "--quiet", "work")
    git(target, "rm", "--quiet", "app.py")
    assert (await live.project.gate("high")).exit_code == 3


async def test_a_flaw_that_came_with_a_squashed_commit_is_not_elsewhere(audits, branch, target):
    live = await review(audits, reply(finding()))
    git(target, "checkout", "--quiet", "main")
    git(target, "merge", "--quiet", "--squash", "work")
    commit(target, {"notes.py": "NOTES = []\n"})
    edit(target, "app.py", "-c1", "-c2")
    assert await status(live) == "open"


async def test_a_flaw_that_was_edited_before_its_squash_is_not_elsewhere(audits, branch, target):
    live = await review(audits, reply(finding()))
    commit(target, {"app.py": APP.replace("-c1", "-c2")})
    git(target, "checkout", "--quiet", "main")
    git(target, "merge", "--quiet", "--squash", "work")
    commit(target, {"notes.py": "NOTES = []\n"})
    assert await status(live) == "open"


async def test_an_unmerged_flaw_is_elsewhere_though_its_function_is_here(audits, target):
    write_files(target, {"app.py": APP.replace(SINK, SAFE)})
    start_branch(target)
    commit(target, {"app.py": APP})
    live = await review(audits, reply(finding()))
    git(target, "checkout", "--quiet", "main")
    assert await status(live) == "elsewhere"


async def test_a_confirmed_flaw_whose_line_was_edited_fails_the_next_review(audits, branch, target):
    first = await review(audits, reply(finding()))
    commit(target, {"app.py": APP.replace("-c1", "-c2")})
    assert await (await review(audits)).exit_code("high") == 0
    await first.triage.judge("V1", "confirmed", "I traced it.")
    silent = await review(audits)
    assert await silent.exit_code("high") == 3
    assert list(await sarif_places(silent)) == ["V1"]


async def test_a_duplicate_brings_its_original_from_outside_the_scope(audits):
    duplicate = call("update_finding", finding="V2", duplicate_of="V1", reason="The same.")
    live = await audit(audits, finding(), finding("check(request.host)", path="web.py"), duplicate)
    await live.project.set_brief(scope=["web.py"])
    assert [each.id for each in (await live.project.gate("high")).failing] == ["V1"]


async def test_a_review_answers_for_its_change_and_other_work_for_all_in_scope(audits, live, target):
    start_branch(target)
    commit(target, {"notes.py": "NOTES = []\n"})
    assert await (await review(audits)).exit_code("high") == 0
    other = await audit(audits, call("read_file", path="notes.py"))
    assert await other.exit_code("high") == 3
    await other.project.set_brief(scope=["notes.py"])
    assert await other.exit_code("high") == 0
