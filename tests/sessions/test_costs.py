"""Prices, as a session shows them, stores them and is limited by them."""

import json

import pytest

from locac_tui.config.settings_file import load_settings, save_setting
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.profiles import CHALLENGE
from locac_tui.core.usage import Price, Usage, dollars
from locac_tui.service.invocation import Invocation
from locac_tui.service.project import Project
from tests.store.logs import as_format_2
from tests.support.api import broken, call, reply
from tests.support.audits import entries, tar_finding

LIST = call("list_files")
DOLLAR = Usage(input=10, output=49_998)  # of Opus 5.6


async def exported(live, format):
    return "".join([text async for text in live.export(format)])


def test_the_cache_lasts_an_hour_in_the_app_unless_it_is_set():
    assert [Invocation(in_app=in_app).load_settings().cache for in_app in (True, False)] == ["1h", None]
    save_setting("cache", "5m")
    assert Invocation(in_app=True).load_settings().cache == "5m"


@pytest.mark.parametrize(("cache", "ttl", "rate"), [("1h", "1h", 8), ("5m", None, 5), (None, None, 5)])
async def test_a_cache_write_is_priced_by_its_lifetime(audits, cache, ttl, rate):
    live = await audits.new(cache=cache)
    await audits.run(live, "Done.")
    request = json.loads(audits.api.raw[0])
    [used] = live.spend.values()
    assert (
        request["messages"][-1]["content"][-1]["cache_control"].get("ttl")
        == request["system"][0]["cache_control"].get("ttl")
        == ttl
    )
    expected = (used.cache_write * rate + used.output * 20) / 1e6
    assert used.cache_write and live.cost.amount == pytest.approx(expected)
    assert ('"hour_write"' in await exported(live, "jsonl")) == bool(ttl)
    assert (await audits.reopen(live)).cost.amount == pytest.approx(expected)


@pytest.mark.parametrize(("split", "hour"), [(None, 1000), ({"ephemeral_5m_input_tokens": 1000}, 0)])
async def test_the_servers_account_of_the_lifetime_comes_first(audits, split, hour):
    live = await audits.new(cache="1h")
    await audits.run(
        live, reply("Done.", usage={"cache_creation_input_tokens": 1000, "cache_creation": split})
    )
    assert live.spend["claude-opus-5-6"].hour_write == hour


async def test_each_request_is_priced_in_its_own_tier_in_new_and_old_stores(audits):
    prices = {"claude-opus-5-6": Price.of(1, 10, long=Price.of(5, 50))}
    live = await audits.new(prices=prices)
    short, long = Usage(100_000, output=1000), Usage(1, 50_000, 50_000, 1000)
    await audits.run(
        live, reply(LIST, usage=short), broken(reply("a " * 99, usage=long)), reply("Done.", usage=long)
    )
    expected = pytest.approx(0.11 + 2 * (5e-6 + 0.3125 + 0.025) + 0.05 + 5e-5)
    assert live.cost.amount == expected
    info, places, settings = live.info, live.project.locations, live.project.settings
    await audits.close()

    async def stored_cost(**options):
        project = await Project.open(places, settings, **options)
        try:
            return (await project.view(info)).cost.amount
        finally:
            await project.aclose()

    assert await stored_cost() == expected
    as_format_2(places.database)
    assert await stored_cost(read_only=True) > 0
    assert await stored_cost() == expected


async def test_an_unpriced_turn_makes_the_cost_a_lower_bound(audits):
    audits.api.models_api, audits.api.window = "llama", 200_000
    live = await audits.new()
    await audits.run(live, reply("Done.", usage=DOLLAR))
    await live.set_model("qwen")
    await audits.run(live, "Done.")
    assert (dollars(live.cost), dollars(live.cost, short=True)) == ("at least $1.00", "≥$1.00")
    assert "at least $1.00, as no price is known for `qwen`" in await exported(live, "md")
    sarif = json.dumps(json.loads(await exported(live, "sarif")))
    assert '"estimatedCostUsd": null, "costAtLeastUsd": 1.0' in sarif


def test_max_cost_ends_a_run_with_exit_2(api, locac):
    api.respond = lambda request: reply(LIST, usage=DOLLAR)
    ended = locac("--max-cost", "1.50", "audit")
    assert (ended.returncode, len(api.requests)) == (2, 2)
    assert "≈$2.00 of $1.50" in ended.stderr and "--max-cost" in ended.stderr


def test_max_cost_is_refused_for_a_model_with_no_price(api, locac):
    ended = locac("--max-cost", "5", "--model", "qwen", "audit")
    assert ended.returncode == 1 and "config set prices.qwen" in ended.stderr
    assert not api.heard and not locac.session_ids()


async def test_max_cost_outlasts_no_switch_to_an_unpriced_model(audits):
    audits.api.models_api = "llama"
    live = await audits.new(max_cost=5)
    await live.set_model("qwen")
    assert "no known price" in (await audits.run(live)).reason and not audits.api.requests


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "1,50", "2k", ""])
def test_a_bad_cost_is_refused(text):
    with pytest.raises(LocacError, match="--max-cost must be dollars above 0"):
        load_settings({"max_cost": text})


def test_a_tier_can_be_set():
    save_setting("prices.mine", "{input=1, output=2, long={input=3, output=4}}")
    assert load_settings().prices["mine"] == Price.of(1, 2, long=Price.of(3, 4))


async def test_children_share_the_dollars(audits):
    live = await audits.new(max_cost=1.5)
    await audits.run(live, "Ready.")
    audits.api.respond = lambda request: reply("Done.", usage=DOLLAR)
    runner = live._runner

    async def job():
        budget, opening = runner.new_budget(), log.note("challenge", "Look")
        return [
            (await runner.child(CHALLENGE, "c", opening, budget, lambda _: None))[1].status for _ in range(3)
        ]

    assert await runner.work(job) == ["finished", "finished", "over budget"]


@pytest.mark.parametrize("limit", [{"max_cost": 3.5}, {"max_tokens": 175_000}])
async def test_the_model_is_told_once_in_time_to_record_and_its_audit_is_not_called_whole(audits, limit):
    live = await audits.new(**limit)
    turns = [reply(each, usage=DOLLAR) for each in (LIST, call("findings"), tar_finding(), "That is all.")]
    run = await audits.run(live, *turns)
    told = [json.dumps(request).count("budget is nearly spent") for request in audits.api.requests]
    assert told == [0, 0, 1, 1] and "F1" in live.state.findings
    assert run.status == "over budget" and "ended its work" in run.reason


async def test_a_large_first_cache_write_is_no_reason_to_hurry(audits):
    live = await audits.new(max_tokens=1_000_000)
    run = await audits.run(live, reply(LIST, usage=Usage(cache_write=600_000)), "Done.")
    assert run.status == "finished" and "budget" not in [note.topic for note in await entries(live, "note")]
