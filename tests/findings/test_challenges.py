import asyncio
import json
import threading

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.core.usage import Usage
from tests.sessions.moves import bash, last_request, notes, write
from tests.support.api import call, reply
from tests.support.audits import (
    entries,
    repository_of,
    sql_finding,
    tar_finding,
    until,
    upload_evidence,
    workspace_of,
)
from tests.support.standing import flaw_of, status_of


def verdict(ruling="refuted", finding="F1"):
    return call("set_verdict", finding=finding, verdict=ruling, reason="A second look.")


async def test_a_challenge_starts_afresh_only_reads_and_brings_its_verdict_back(audits, target):
    live = await audits.new("auto")
    await audits.run(live, reply(tar_finding(), upload_evidence()), "I am sure.", prompt="my own hunch")
    forbidden = [
        write("a", "1"),
        bash("touch a"),
        call("undo"),
        call("historia", query="hunch"),
        sql_finding(),
    ]
    audits.api.script(reply(*forbidden, upload_evidence(against=True), verdict()), "Refuted.")
    await live.triage.challenge("f1")
    opening = json.dumps(audits.api.requests[2]["messages"])
    assert "archive.extractall" in opening and "request.files" in opening
    assert not any(words in last_request(audits) for words in ("my own hunch", "I am sure"))
    [child] = await repository_of(live.project).unlisted_children(live.info.id)
    record = await audits.open(child)
    assert [each.meta["outcome"] for each in await entries(record, "result")] == ["denied"] * 5 + ["ok"] * 2
    assert record.read_only and not (target / "a").exists()
    flaw = await flaw_of(live)
    assert (flaw.status, flaw.verdict.author, flaw.evidence[-1].author) == (
        "refuted",
        "challenge",
        "challenge",
    )
    await audits.run(live, "I see.")
    assert "A second look." in last_request(audits)


async def test_its_cost_counts_once_and_it_goes_with_its_parent(audits):
    live, model = await audits.new(), "claude-opus-5-6"
    await audits.run(
        live, reply(tar_finding(), usage=Usage(1, 0, 0, 1)), reply("Done.", usage=Usage(1, 0, 0, 1))
    )
    audits.api.script(
        reply(verdict(), usage=Usage(100, 0, 0, 10)), reply("Done.", usage=Usage(200, 0, 0, 20))
    )
    await live.triage.challenge()
    repository = repository_of(live.project)
    assert live.meter.budget.used == Usage(300, 0, 0, 30)
    assert live.spend == await repository.spend(live.info.id) == {model: Usage(302, 0, 0, 32)}
    assert sorted(each.spend[model].input for each in await repository.overviews()) == [2, 300]
    [child] = await repository.unlisted_children(live.info.id)
    await live.project.rename(child, "the newest")
    assert (await live.project.latest()).id == live.info.id
    await live.close()
    await live.project.delete(live.info)
    assert await repository.sessions() == []


async def test_a_spent_budget_gives_no_verdict_and_ends_the_round(audits):
    live = await audits.new(max_tokens=50_000)
    await audits.calls(live, tar_finding(), sql_finding())
    audits.api.script(reply(verdict(finding="F2"), usage=Usage(60_000, 0, 0, 1)))
    await live.triage.challenge()
    [note] = await notes(live, "challenge")
    assert "V2 gave no verdict: over budget" in note.gist
    assert live.state.verdicts == {} and live.last_run.status == "finished"


async def test_esc_gives_no_verdict_and_no_restore_runs_meanwhile(audits):
    live, hold = await audits.new(), threading.Event()
    await audits.calls(live, tar_finding())
    audits.api.script(verdict(), reply("Still thinking it over. " * 9, hold=hold))
    going = asyncio.create_task(live.triage.challenge())
    await until(lambda: len(audits.api.requests) == 4)
    with pytest.raises(LocacError, match="in the middle of a run"):
        async with workspace_of(live.project).restore_lease():
            pass
    live.stop()
    await going
    hold.set()
    assert await status_of(live, "F1") == "open" and not live.busy


async def test_lines_that_the_audit_wrote_do_not_convince_a_challenge(audits):
    live = await audits.new("auto")
    await audits.calls(live, tar_finding(), write("poc.py", "unpack(evil)\n"))
    planted = upload_evidence(path="poc.py", start_line=1, end_line=1, quote="unpack(evil)")
    audits.api.script(reply(planted, verdict("confirmed")), "Done.")
    await live.triage.challenge()
    case = live.state.case("F1")
    assert case.evidence[0].citation.agent_written and await status_of(live) == "open"


async def test_each_finding_gets_one_second_opinion(audits):
    live = await audits.new()
    with pytest.raises(LocacError, match="no flaw to challenge"):
        await live.triage.challenge()
    await audits.calls(live, tar_finding(), sql_finding())
    audits.api.script(verdict("unproven", "F2"), "Done.", verdict("unproven"), "Done.")
    await live.triage.challenge()
    for label, words in (("", "Each flaw has had"), ("F7", "no flaw or lead")):
        with pytest.raises(LocacError, match=words):
            await live.triage.challenge(label)
