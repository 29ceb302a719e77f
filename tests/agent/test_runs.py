import asyncio
import threading

import pytest
from msgspec.structs import replace

from locac_tui.agent import loop, requests
from locac_tui.agent.tools import read, registry, search
from locac_tui.agent.tools.tool import Output
from locac_tui.core import log
from locac_tui.core.events import RunStart
from locac_tui.core.updates import Delta, DraftDropped, ToolStarted
from locac_tui.core.usage import Usage
from tests.agent.sent import READ, blocks, notices, words
from tests.support.api import broken, call, cut_call, http_error, refusal, reply, think
from tests.support.audits import entries, journal_of, tar_finding, until
from tests.support.records import entry_of

COST = Usage(input=1_000, output=100)


def spent(live):
    return sum(live.spend.values(), Usage())


async def test_a_run_stores_the_prompt_the_briefing_and_each_step(audits):
    live = await audits.new()
    run = await audits.run(live, reply("Reading.", READ), "Sound.")
    assert run.status == "finished"
    assert [entry.kind for entry in await entries(live)] == ["prompt", "note", "reply", "result", "reply"]
    assert str(audits.target) not in str(audits.api.requests[0]["system"])


@pytest.mark.parametrize("turn", [reply(), reply("Done.", stop="stop_sequence"), reply(think("Only this."))])
async def test_a_reply_without_calls_stays_sendable_even_if_it_is_empty(audits, turn):
    live = await audits.new()
    again = [] if turn.stop == "stop_sequence" else ["Done, in words."]
    assert (await audits.run(live, turn, *again)).status == "finished"
    assert (await audits.run(live, "Yes.")).status == "finished"


async def test_a_cut_call_never_runs_but_the_whole_one_before_it_does(audits):
    live = await audits.new("auto")
    cut = reply(think("Two steps."), READ, cut_call("write_file", '{"path":"a","content":"hal'))
    assert (await audits.run(live, cut, "Done.")).status == "finished"
    assert [entry.meta["tool"] for entry in await entries(live, "result")] == ["read_file"]
    assert not (audits.target / "a").exists()
    assert "smaller pieces" in words(audits.api.requests[-1])


async def test_three_cut_replies_in_a_row_fail_the_run(audits):
    live = await audits.new()
    run = await audits.run(live, *[reply("and so", stop="max_tokens")] * 3)
    assert (run.status, len(audits.api.requests)) == ("failed", 3)
    assert (await audits.run(live, "Short.")).status == "finished"


@pytest.mark.parametrize("stop", ["schema_enforcement_failed", "a_reason_from_next_year"])
async def test_an_unusable_stop_reason_runs_nothing_and_is_paid_for(audits, stop):
    live = await audits.new()
    run = await audits.run(live, reply(tar_finding(), stop=stop, usage=COST))
    assert run.status == "failed" and stop in run.reason
    assert not await entries(live, "reply") and not live.state.findings
    assert spent(live) == COST


async def test_a_refusal_keeps_the_findings_is_not_retried_and_resumes(audits):
    live = await audits.new()
    run = await audits.run(live, tar_finding(), refusal("cyber", "It looked offensive.", "Half an ans"))
    assert run.status == "refused" and "cyber: It looked offensive." in run.reason
    assert len(audits.api.requests) == 2
    live = await audits.reopen(live)
    assert live.last_run.status == "refused" and list(live.state.findings) == ["F1"]
    assert (await audits.run(live, "Done.")).status == "finished"
    assert "Half an ans" not in words(audits.api.requests[-1])


async def test_the_budget_weighs_cache_reads_a_tenth_and_is_fresh_for_each_run(audits):
    live = await audits.new(max_tokens=2_000)
    step = Usage(input=300, cache_write=100, cache_read=5_000, output=100)
    run = await audits.run(live, reply(tar_finding(), usage=step), reply(READ, usage=step))
    assert run.status == "over budget" and "2,000 of 2,000" in run.reason
    assert list(live.state.findings) == ["F1"]
    assert (await audits.run(live, "Done.")).status == "finished"


@pytest.mark.parametrize("how", ["cut", "early_end", "error_event"])
async def test_a_broken_stream_is_retried_in_sight_and_paid_for(audits, how):
    live = await audits.new()
    half = broken(reply("A long first attempt. " * 9, tar_finding(), usage=COST), how)
    assert (await audits.run(live, half, reply("Whole.", usage=COST))).status == "finished"
    assert [entry.text for entry in await entries(live, "reply")] == ["Whole."]
    assert not live.state.findings
    assert len(notices(audits, "Retrying")) == 1 and DraftDropped in map(type, audits.updates)
    assert audits.api.raw[0] == audits.api.raw[1]
    assert spent(await audits.reopen(live)).input == 2 * COST.input


async def test_discarded_replies_count_against_the_budget(audits):
    live = await audits.new(max_tokens=1_500)
    run = await audits.run(live, *[broken(reply("word " * 50, usage=COST))] * 2)
    assert run.status == "over budget"


@pytest.mark.parametrize(
    ("failure", "requests", "said"),
    [
        (http_error(529), requests.TRIES, "tried 8 times"),
        (http_error(429, retry_after=3_600), 1, "60 minutes"),
        (http_error(429, error_code="enforced_spend_limit_reached"), 1, "spend limit"),
        (http_error(401), 1, "credential"),
    ],
)
async def test_retries_are_bounded(audits, failure, requests, said):
    audits.api.respond = lambda request: failure
    run = await audits.run(await audits.new())
    assert run.status == "failed" and said in run.reason
    assert len(audits.api.requests) == requests


async def test_a_stop_ends_the_wait_before_a_retry(audits):
    live = await audits.new()
    audits.api.script(http_error(429, retry_after=250))
    await live.send("audit this")
    await until(lambda: notices(audits, "Retrying in 250 s"))
    live.stop()
    assert (await live.wait()).status == "interrupted"


async def test_a_stopped_stream_stores_nothing_and_is_paid_for(audits):
    live, hold = await audits.new(), threading.Event()
    audits.api.script(reply("word " * 99, hold=hold, usage=COST))
    await live.send("audit this")
    await until(lambda: Delta in map(type, audits.updates))
    live.stop()
    assert (await live.wait()).status == "interrupted"
    hold.set()
    assert not await entries(live, "reply") and spent(live).input == COST.input


async def test_a_stop_during_a_slow_tool_answers_every_call(audits, monkeypatch):
    async def slow(context, **arguments):
        await asyncio.Event().wait()

    monkeypatch.setitem(registry.TOOLS, "grep", replace(search.grep, handler=slow))
    live = await audits.new()
    audits.api.script(reply(think("Look."), READ, call("grep", pattern="x"), tar_finding()))
    await live.send("audit this")
    await until(lambda: live.length == 4)
    live.stop()
    assert (await live.wait()).status == "interrupted"
    assert [e.meta["outcome"] for e in await entries(live, "result")] == ["ok", "interrupted", "interrupted"]
    assert (await audits.run(live, "Done.", tar_finding(), "Recorded.")).status == "finished"
    assert "F1" in live.state.findings and not live.state.open_refusals


async def test_calls_that_a_dead_process_left_open_are_unknown_and_not_run_again(audits):
    live = await audits.new()
    await audits.run(live, "Ready.")
    uses = [{"type": "tool_use", "id": f"t{n}", "name": "list_files", "input": {}} for n in range(3)]
    asked = entry_of("reply", uses)
    await journal_of(live).record(RunStart(model="claude-opus-5-6", mode="ask"))
    await journal_of(live).append(log.prompt("list"), asked, log.result(asked.calls[0], "a.py", "1 file"))
    live = await audits.reopen(live)
    assert [e.meta["outcome"] for e in await entries(live, "result")] == ["ok", "unknown", "unknown"]
    assert live.last_run.status == "interrupted" and not live.busy and len(audits.api.requests) == 1
    assert (await audits.run(live, "Done.")).status == "finished"
    assert ToolStarted not in map(type, audits.updates)


async def test_independent_reads_run_together_and_are_stored_in_order(audits, monkeypatch):
    all_there, read_at = threading.Barrier(3, timeout=20), read.read_at

    def meet(*place):
        all_there.wait()
        return read_at(*place)

    monkeypatch.setattr(read, "read_at", meet)
    paths = ["unpack.py", "app/views.py", "README.md"]
    results = await audits.calls(await audits.new(), *(call("read_file", path=path) for path in paths))
    assert [entry.text.partition(":")[0] for entry in results] == paths


async def test_a_read_waits_for_the_change_before_it(audits):
    live = await audits.new()
    results = await audits.calls(live, call("findings"), tar_finding(), call("findings"))
    assert "V1" not in results[0].text and "V1" in results[2].text


async def test_a_fault_inside_a_tool_is_a_result_and_a_flood_is_cut(audits, monkeypatch):
    async def faulty(context, pattern):
        return Output("x" * 10**6 if pattern == "flood" else 1 // 0, "")

    monkeypatch.setitem(registry.TOOLS, "grep", replace(search.grep, handler=faulty))
    fault, flood = await audits.calls(
        await audits.new(), call("grep", pattern="a"), call("grep", pattern="flood")
    )
    assert fault.failed and "ZeroDivisionError" in fault.text
    assert len(flood.text) <= loop.MAX_OUTPUT and "ask for less" in flood.text
    assert len(blocks(audits.api.requests[-1], "tool_result")) == 2


@pytest.mark.parametrize(
    ("models_api", "window", "warnings"),
    [("off", 1_000_000, 0), ("locked", 1_000_000, 0), ("llama", 32_768, 0)],
)
async def test_a_server_without_the_models_api_works(audits, models_api, window, warnings):
    audits.api.models_api = models_api
    live = await audits.new()
    for _ in range(2):
        assert (await audits.run(live, READ, "Done.")).status == "finished"
    assert live.meter.window == window and len(notices(audits, "--context-window")) == warnings


async def test_an_unknown_model_fails_the_run_and_keeps_the_prompt(audits):
    live = await audits.new(model="claude-nothing")
    run = await audits.run(live)
    assert run.status == "failed" and "claude-nothing" in run.reason
    assert (await entries(live, "prompt"))[0].text == "audit this"
