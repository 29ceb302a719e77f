import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.updates import Crashed, Recorded, Stored
from locac_tui.service.crashes import log_crash
from locac_tui.sessions.runner import MAX_PROMPT
from locac_tui.store.errors import StoreError
from locac_tui.store.repository import Repository
from tests.agent.sent import READ, SUMMARY, notices, summarising, words
from tests.support.api import reply
from tests.support.audits import entries, history_of, repository_of, tar_finding, until


async def held(audits, live, start=None):
    """Start work whose reply waits for the event that is returned."""
    hold, before = threading.Event(), len(audits.api.requests)
    audits.api.script(reply(SUMMARY, hold=hold))
    task = asyncio.create_task(start or live.send("audit this"))
    await until(lambda: len(audits.api.requests) > before)
    return hold, task


def at_update(live, number, action):
    """Start `action` as the session emits its `number`th entry or event."""
    seen, tasks = [], []

    def listen(update):
        if isinstance(update, Stored | Recorded):
            seen.append(update)
            if len(seen) == number:
                tasks.append(asyncio.create_task(action()))

    live.subscribe(listen)
    return tasks


# The prompt, the run's start, the briefing, a reply, its two results, the last reply, the run's end.
MOMENTS = range(1, 9)


@pytest.mark.parametrize("stopping", [False, True])
async def test_a_prompt_sent_at_any_moment_is_answered_once(audits, stopping):
    for moment in MOMENTS:
        live = await audits.new()

        async def speak(live=live):
            if stopping:
                live.stop()
            await live.send("and the zip path", attached=log.note("historia", "what was found"))

        tasks = at_update(live, moment, speak)
        summarising(audits.api, reply(READ, READ))
        await audits.run(live)
        await tasks[0]
        assert (await live.wait()).status == "finished", moment
        kinds = [entry.kind for entry in await entries(live)]
        assert kinds[-1] == "reply" and kinds.count("prompt") == 2 and not live.busy, moment
        assert words(audits.api.requests[-1]).count("and the zip path\n[locac] what was found") == 1, moment


async def test_a_note_added_at_any_moment_is_kept_and_starts_nothing(audits):
    for moment in MOMENTS:
        live, before = await audits.new(), len(audits.api.requests)
        tasks = at_update(
            live, moment, lambda live=live: live._runner.note(log.note("verdict", "F1 is refuted"))
        )
        await audits.run(live, reply(READ, READ), "Done.")
        await tasks[0]
        assert [entry.gist for entry in await entries(live)].count("F1 is refuted") == 1
        assert len(audits.api.requests) == before + 2 and not live.busy


async def test_a_stop_holds_back_the_prompt_that_was_waiting_and_says_so(audits):
    live = await audits.new()
    hold, _ = await held(audits, live)
    await live.send("and the zip path")
    assert [entry.text for entry in await repository_of(live.project).inbox(live.info.id)] == [
        "and the zip path"
    ]
    live.stop()
    assert (await live.wait()).status == "interrupted"
    hold.set()
    assert (await entries(live))[-1].text == "and the zip path" and len(audits.api.requests) == 1
    assert notices(audits, "unanswered")


@pytest.mark.parametrize("closing", [False, True])
async def test_a_second_stop_or_closing_holds_back_a_prompt_sent_after_the_first(audits, closing):
    live, entered, go = await audits.new(), asyncio.Event(), asyncio.Event()
    await audits.run(live, "Ready.")

    async def slow_to_stop():
        entered.set()
        await go.wait()

    work = asyncio.create_task(live._runner.work(slow_to_stop))
    await entered.wait()
    live.stop()
    await live.send("go on")
    go.set()
    await live.close() if closing else live.stop()
    await work
    assert (await entries(live))[-1].text == "go on" and len(audits.api.requests) == 1


async def test_a_prompt_sent_during_a_compaction_is_answered_after_it(audits):
    live = await audits.new()
    await audits.run(live, READ, "Done.")
    hold, compacting = await held(audits, live, live.compact())
    await live.send("and the zip path")
    with pytest.raises(LocacError, match="going on"):
        await live.compact()
    audits.api.script("Answered.")
    hold.set()
    await compacting
    await live.wait()
    assert [entry.kind for entry in await entries(live)][-3:] == ["compaction", "prompt", "reply"]


async def test_a_stopped_compaction_stores_nothing(audits):
    live = await audits.new()
    await audits.run(live, READ, "Done.")
    hold, compacting = await held(audits, live, live.compact())
    live.stop()
    with pytest.raises(LocacError, match="Stopped"):
        await compacting
    hold.set()
    assert not await entries(live, "compaction") and not live.busy


async def test_the_opening_prompt_is_seq_0_whatever_came_before_it(audits):
    live = await audits.new()
    await live._runner.note(log.note("skill", "a playbook"))
    work = asyncio.create_task(live._runner.work(lambda: asyncio.sleep(0.02)))
    await until(lambda: live.busy)
    assert (await audits.run(live, "Done.")).status == "finished"
    await work
    gists = [entry.gist for entry in await entries(live)]
    assert gists[0] == "audit this" and gists[2:] == ["a playbook", "Done."]


async def test_closing_while_a_prompt_is_stored_leaves_no_run_behind(audits):
    live = await audits.new()
    sending = asyncio.create_task(live.send("audit this"))
    await asyncio.sleep(0)
    await live.close()
    await sending
    assert not live.busy and not audits.api.requests and live.last_run.status == "interrupted"
    with pytest.raises(LocacError, match="closed"):
        await live.send("more")


@pytest.mark.parametrize("good_writes", range(1, 8))
async def test_a_disk_that_fills_mid_run_loses_nothing_that_was_shown(audits, monkeypatch, good_writes):
    live = await audits.new()
    writes = []
    writing = Repository.writing

    @asynccontextmanager
    async def filling(*arguments, **options):
        async with writing(*arguments, **options) as writer:
            yield writer
            writes.append(writer)
            if len(writes) > good_writes:
                raise StoreError("The disk is full.")

    summarising(audits.api, reply(READ, tar_finding()))
    with monkeypatch.context() as full:
        full.setattr(Repository, "writing", filling)
        run = await audits.run(live)
        assert (run.status, live.busy) == ("failed", False) and notices(audits, "disk is full")
        with pytest.raises(LocacError, match="disk is full"):
            await live.send("too early")
    assert (await audits.run(live, prompt="go on")).status == "finished"
    shown = [update.entry for update in audits.updates if isinstance(update, Stored)]
    assert [entry.content for entry in await entries(live)] == [entry.content for entry in shown]
    assert all(run.status != "running" for run in await repository_of(live.project).runs(history_of(live)))


async def test_a_second_opener_can_read_and_fork_but_not_write(audits):
    first = await audits.new()
    await audits.run(first, "Done.")
    second = await audits.open(first.info)
    with pytest.raises(LocacError, match=r"is open in.*Fork it"):
        await second.send("more")
    assert (await audits.run(await audits.fork(second, 2), "Done.")).status == "finished"


async def test_three_forks_pay_only_for_their_own_steps(audits):
    live = await audits.new()
    await audits.run(live, reply("Done.", usage={"output_tokens": 1_000}))
    for _ in range(3):
        await audits.run(await audits.fork(live, 2), reply("Again.", usage={"output_tokens": 1}))
    overviews = await live.project.overviews()
    assert sum(usage.output for overview in overviews for usage in overview.spend.values()) == 1_003


@pytest.mark.parametrize("text", [" \n", "x" * (MAX_PROMPT + 1)], ids=["blank", "too long"])
async def test_a_prompt_that_is_refused_leaves_no_session(audits, text):
    live = await audits.new()
    with pytest.raises(LocacError, match="prompt"):
        await live.send(text)
    assert await live.project.sessions() == []


async def test_a_crash_still_has_its_traceback_after_the_session_is_closed(audits, monkeypatch):
    async def broken(self):
        raise RuntimeError

    monkeypatch.setattr("locac_tui.agent.loop.Agent.brief", broken)
    live = await audits.new()
    await live.send("audit this")
    with pytest.raises(RuntimeError):
        await live.wait()
    await live.close()
    await live.close()
    [crash] = [update.error for update in audits.updates if isinstance(update, Crashed)]
    assert "in broken" in log_crash(crash).read_text()
