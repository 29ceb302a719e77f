from locac_tui.agent.tools.notes import MAX_MEMORIES, MAX_MEMORY
from tests.support.api import call


def notes(text):
    steps = [{"text": text, "status": "active"}]
    return call("scratchpad", text=text), call("memory", key="auth", text=text), call("plan", steps=steps)


async def known(audits, live, reminded=False):
    results = await audits.calls(live, call("scratchpad"), call("memory"), reminded=reminded)
    return [result.text for result in results] + [step.text for step in live.state.plan.steps]


async def test_notes_survive_a_restart_and_fork_as_of_their_step(audits):
    live = await audits.new()
    *_, first = await audits.calls(live, *notes("early"), reminded=True)
    await audits.calls(live, *notes("late"), reminded=True)
    live = await audits.reopen(live)
    assert await known(audits, live) == ["late", "auth: late", "late"]
    fork = await audits.fork(live, first.seq)
    assert await known(audits, fork, reminded=True) == ["early", "auth: early", "early"]
    assert await known(audits, await audits.fork(live, 1)) == [
        "The scratchpad is empty.",
        "Nothing is kept yet.",
    ]


async def test_a_full_memory_says_so_and_forgetting_makes_room(audits):
    live = await audits.new()
    fill = [call("memory", key=f"k{number}", text="m" * MAX_MEMORY) for number in range(MAX_MEMORIES)]
    extra = call("memory", key="extra", text="x")
    *_, full, _, kept, gone, everything = await audits.calls(
        live, *fill, extra, call("memory", key="k0", text=""), extra, call("memory", key="k0"), call("memory")
    )
    assert full.failed and "full" in full.text and not kept.failed and gone.failed
    assert "k1: m" in everything.text and "k39" in everything.text and "extra" in everything.text


async def test_a_memory_too_long_to_show_names_the_other_keys(audits):
    live = await audits.new(context_window=30_000)
    fill = [call("memory", key=f"k{number}", text="m" * MAX_MEMORY) for number in range(12)]
    *_, listed = await audits.calls(live, *fill, call("memory"))
    assert "by `key`: k7, k8, k9, k10, k11]" in listed.text and "k6: m" in listed.text


async def test_a_bad_plan_or_memory_changes_nothing(audits):
    live = await audits.new()
    bad = [call("plan", steps=[{"text": " ", "status": "done"}]), call("memory", text="no key")]
    *_, blank, keyless = await audits.calls(live, *notes("good"), *bad, reminded=True)
    assert blank.failed and keyless.failed
    assert await known(audits, live) == ["good", "auth: good", "good"]
