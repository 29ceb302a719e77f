"""Nothing that a model notices is lost: suspicions, and findings that have no verdict."""

import json
import re
import threading

import pytest

from locac_tui.core import prompts
from locac_tui.core.profiles import WORKER
from locac_tui.scans.scan import Scan
from tests.agent.test_corrections import exported
from tests.support.api import call, http_error, refusal, reply
from tests.support.audits import sql_finding, tar_finding, until, write_files
from tests.support.scans import (
    SMALL,
    begin,
    digest,
    filler,
    left,
    opening,
    openings,
    paths,
    report,
    role,
    scan,
    scripted,
    turn,
)

WHY = "The member names may be unchecked."
LINK = {"note": "It is uploaded.", "path": "app/views.py", "start_line": 5, "quote": "request.files"}


def suspect(path="unpack.py", line=8, why=WHY):
    return call("record_lead", path=path, start_line=line, why=why)


def is_follow_up(body):
    return prompts.FOLLOW_UP_TASK in opening(body)


def follow_ups(api):
    return [body for body in api.requests if is_follow_up(body) and not turn(body)]


def model(scripts, follow_up=(), survey=()):
    usual = scripted(scripts)

    def respond(body):
        if is_follow_up(body) and turn(body) < len(follow_up):
            return follow_up[turn(body)]
        if role(body) == "survey" and turn(body) < len(survey):
            return survey[turn(body)]
        return usual(body)

    return respond


@pytest.fixture
async def project(audits, target):
    """Two parts: the sample with one/, and then two/."""
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two")})
    return await audits.project(context_window=SMALL)


async def test_a_suspicion_goes_to_a_part_that_has_not_begun_and_otherwise_to_a_follow_up(
    audits, api, project
):
    refute = reply(call("set_verdict", finding="L1", verdict="refuted", reason="It is sound."))
    settle = call("update_finding", finding="L1", duplicate_of="F1")
    scripts = {
        "unpack.py": [refute, reply(suspect("two/code.py", 1, "From the first part."))],
        "two/code.py": [refute, reply(suspect())],
    }
    survey = [reply(suspect("app/views.py", 9, "From the survey."))]
    api.respond = model(scripts, [reply(tar_finding(verdict="unproven"), settle)], survey)
    running = await begin(audits, jobs=1)
    assert (await running.wait()).status == "finished"

    first, second = map(opening, openings(api))
    assert "L1 app/views.py:9: From the survey." in first
    assert "L1 two/code.py:1: From the first part." in second
    [asked] = map(opening, follow_ups(api))
    assert WHY in asked and "From the" not in asked
    assert "3 suspicions: 1 confirmed, 2 refuted." in await digest(running.session)
    assert running.session.state.verdict_on("L3").became == "V1"
    assert "challenge" in map(role, api.requests)
    assert "3 leads from the model: 1 confirmed, 2 refuted" in await report(project)


async def test_one_call_records_a_flaw_and_settles_its_suspicion(audits):
    live = await audits.new()
    _, wrong, right = await audits.calls(
        live, suspect(), sql_finding(settles="V1"), tar_finding(settles="L1")
    )
    assert "V1 recorded" in wrong.text and "No suspicion is settled: V1 is no suspicion" in wrong.text
    assert "L1 is settled: it is recorded as V2" in right.text
    assert live.state.verdict_on("L1").became == "F2"


async def test_without_challenges_it_is_listed_and_the_next_scan_follows_it_up_once(audits, api, project):
    many = [suspect(why=f"{WHY} {number}") for number in range(3)]
    api.respond = model({"two/code.py": [reply(*many)]})
    running = await begin(audits, jobs=1, challenge=False)
    await running.wait()
    session = running.session
    assert not follow_ups(api) and await left(session) == [] and await session.exit_code("info") == 0
    assert f"Open: L1 unpack.py:8: {WHY} 0" in await digest(session)
    assert len(await session.triage.leads()) == 3
    assert WHY in await report(session) and "An open suspicion, L1 at unpack.py:8" in await exported(
        session, "sarif"
    )
    await session.close()

    await scan(audits)
    await scan(audits)
    [asked] = follow_ups(api)
    assert opening(asked).count(WHY) == 3
    assert sum(map(is_follow_up, api.requests)) == 2  # It gave no verdict, and was reminded once.


async def test_a_suspicion_outlives_a_scan_that_died_and_a_follow_up_that_failed(
    audits, api, project, monkeypatch
):
    async def die(self):
        raise RuntimeError("killed")

    api.respond = model({"two/code.py": [reply(suspect())]}, [http_error(400)])
    with monkeypatch.context() as patch:
        patch.setattr(Scan, "_follow_up", die)
        dying = await begin(audits, jobs=1)
        with pytest.raises(RuntimeError, match="killed"):
            await dying.wait()
        await dying.session.close()
    await audits.project(context_window=SMALL)
    running = await begin(audits)
    assert (await running.wait()).status == "finished"
    assert len(follow_ups(api)) == 1 and await running.session.exit_code("info") == 0
    assert "Open: L1" in await digest(running.session) and not await running.session.project.gaps()
    await running.session.close()

    api.respond = model({}, [reply(call("set_verdict", finding="L1", verdict="refuted", reason="Sound."))])
    running = await begin(audits)
    await running.wait()
    assert "1 suspicion: 1 refuted." in await digest(running.session)


async def test_a_follow_up_can_be_stopped_and_one_that_the_model_refused_is_not_asked_again(audits, api):
    release = threading.Event()
    usual = model({"unpack.py": [reply(suspect())]}, [refusal("cyber", "Declined.")])

    def respond(body):
        if is_follow_up(body):
            release.wait(10)
        return usual(body)

    api.respond = respond
    running = await begin(audits, survey=False)
    await until(lambda: follow_ups(api))
    running.stop("Esc")
    assert (await running.wait()).status == "interrupted"
    release.set()
    await running.session.close()
    await scan(audits)
    await scan(audits)
    assert len(follow_ups(api)) == 2


async def test_an_audit_records_a_suspicion_only_at_a_place_that_it_may_read(audits, api, target):
    write_files(target, {"secret.py": "x = 1\n"})
    live = await audits.new(exclude=("secret.py",))
    bad = [
        suspect("gone.py"),
        suspect(line=99),
        suspect("secret.py", 1),
        suspect("../x", 1),
        suspect(why=" "),
    ]
    first, again, *refused = await audits.calls(live, suspect(), suspect(), *bad)
    assert (first.summary, again.summary) == ("L1 at unpack.py:8", "already L1")
    assert all(each.failed for each in refused) and len(await live.triage.leads()) == 1

    await live.triage.judge("L1", "refuted", "I checked.")
    api.respond = model({})
    await scan(audits)
    assert not follow_ups(api) and WHY not in opening(openings(api)[0])


async def test_a_part_is_asked_once_for_a_missing_verdict_and_the_digest_puts_proof_first(audits, api):
    proved = sql_finding(severity="high", assumes="Anyone.", evidence=[LINK], verdict="confirmed")
    minor = tar_finding(title="A minor one", severity="low", cwe="CWE-400", verdict="unproven")
    api.respond = model({"unpack.py": [reply(tar_finding(), proved, minor)]})
    running = await begin(audits, challenge=False)
    await running.wait()
    last = json.dumps([body for body in api.requests if paths(body)][-1]["messages"])
    [reminder] = re.findall(r"These have no verdict.*?</untrusted-data", last)
    assert "V1" in reminder and "V2" not in reminder
    assert await left(running.session) == []

    _, first, second, folded, *_ = (await digest(running.session)).strip().splitlines()
    assert first.startswith("V2 high") and first.endswith("traced by its finder] Assumes: Anyone.")
    assert second.startswith("V1 high") and folded == "1 flaw below medium, folded: V3."


def test_a_worker_is_told_of_each_tool_that_is_closed_to_it():
    assert all(f"`{name}`" in prompts.WORKER_TASK for name in WORKER.refusals)
