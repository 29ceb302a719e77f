"""Overloads, slow servers, and what is said about the model."""

import asyncio
import socket
import threading
from types import SimpleNamespace

import pytest

from locac_tui.agent import requests
from locac_tui.agent.limiter import LIMITER
from locac_tui.core.model import ProviderError
from locac_tui.core.stopper import Stopper
from locac_tui.core.updates import Delta, Notice, Progress
from tests.support.api import call, http_error, refusal, reply
from tests.support.audits import until


def said(audits, kind, words):
    return [each.text for each in audits.updates if isinstance(each, kind) and words in each.text]


async def test_every_request_outlasts_a_minute_of_overload_with_jitter(audits, monkeypatch):
    waits = []

    async def pause(journal, stopper, seconds, why):
        waits.append(seconds)

    monkeypatch.setattr(requests, "FIRST_DELAY", 0.5)
    monkeypatch.setattr(requests, "_pause", pause)
    live, overload = await audits.new(), [http_error(529)] * 7
    assert (await audits.run(live, *overload, call("list_files"), "Done.")).status == "finished"
    audits.api.script(*overload, "The files were listed, and nothing else has been examined yet. " * 5)
    await live.compact()
    assert len(set(waits)) == 14 and min(sum(waits[:7]), sum(waits[7:])) > 60


async def test_one_rate_limit_holds_back_every_session_until_its_wait_ends(audits):
    first, second = await audits.new(), await audits.new()
    audits.api.script(http_error(429, retry_after=200))
    await first.send("audit this")
    await until(lambda: said(audits, Progress, "waiting to retry"))
    await second.send("audit that")
    await until(lambda: said(audits, Progress, "another request"))
    first.stop()
    second.stop()
    assert [run.status for run in await asyncio.gather(first.wait(), second.wait())] == ["interrupted"] * 2
    assert len(audits.api.requests) == 1
    assert (await audits.run(second, "Done.")).status == "finished"


async def test_a_server_that_was_never_reached_gets_fewer_tries(audits, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert "tried 5 times" in (await audits.run(await audits.new())).reason


async def test_a_slow_server_is_waited_for_visibly_and_called_slow(audits, monkeypatch):
    monkeypatch.setattr(requests, "SLOW_SECONDS", 0.01)
    read = threading.Event()
    audits.api.respond = lambda request: read.wait(30) and "Done."
    run = await audits.run(await audits.new(timeout=0.3))
    assert "is slow" in run.reason and "`timeout`" in run.reason and "network" not in run.reason
    assert "tried 2 times" in run.reason
    audits.updates.clear()
    patient = await audits.new(timeout=30)
    await patient.send("audit this")
    await until(lambda: said(audits, Progress, requests.WAITING_FOR_SERVER))
    read.set()
    assert (await patient.wait()).status == "finished" and said(audits, Progress, "")[-1] == ""


async def test_a_retirement_is_announced_once(audits):
    audits.api.retires_at = "2027-03-01T00:00:00Z"
    live = await audits.new()
    for _ in range(2):
        await audits.run(live, "Done.")
    assert len(said(audits, Notice, "retired on 2027-03-01.")) == 1


@pytest.mark.parametrize(
    ("model", "category", "advised"),
    [("claude-opus-5-6", "cyber", True), ("claude-opus-5-6", "bio", False), ("qwen", "cyber", False)],
)
async def test_the_cyber_programme_is_named_only_where_it_applies(audits, model, category, advised):
    audits.api.models_api = "llama"
    run = await audits.run(await audits.new(model=model), refusal(category, "No."))
    assert (run.status, "Cyber Verification" in run.reason) == ("refused", advised)


@pytest.mark.parametrize(("status", "ending"), [(429, "finished"), (500, "failed")])
async def test_a_rate_limit_uses_no_tries_while_another_request_is_answered(audits, status, ending):
    answered, limited = await audits.new(), await audits.new()
    go_on = threading.Event()
    audits.api.script(reply("A long reply. " * 20, hold=go_on))
    await answered.send("audit this")
    await until(lambda: said(audits, Delta, "long"))
    run = await audits.run(limited, *[http_error(status)] * (requests.TRIES + 2), "Done.")
    go_on.set()
    await answered.wait()
    assert run.status == ending


async def test_limited_requests_use_their_tries_side_by_side(monkeypatch):
    """Others always hold a wait here, as in a scan that meets nothing but 429s."""
    waits = []

    async def pause(journal, stopper, seconds, why):
        waits.append(seconds)
        assert len(waits) <= requests.TRIES

    async def attempt():
        raise ProviderError("Limited.", "transient", is_rate_limit=True)

    monkeypatch.setattr(requests, "_pause", pause)
    with LIMITER.holding(30), pytest.raises(ProviderError, match="tried 8 times"):
        await requests.retrying(SimpleNamespace(emit=lambda update: None), Stopper(), attempt)
    assert min(waits) > 20
