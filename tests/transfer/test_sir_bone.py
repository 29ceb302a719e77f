import os
from pathlib import Path

import pytest

from locac_tui.core.facts import Change, Plan, PlanStep
from tests.transfer.sessions import ID, MODEL, answer, assistant, use, user

SUMMARY = user("[Previous conversation summary — 2 messages compacted]\nIt was edited.", injected=True)
UNDERSTOOD = assistant("Understood. I have the context from the summary. Continuing where we left off.")
TODOS = [{"content": "Guard names", "status": "completed"}, {"content": "Test", "status": "in_progress"}]
CALLS = assistant(
    use("a", "todo", todos=TODOS), use("b", "write", file_path="a.py"), use("c", "sed", path="b.py")
)
RESULTS = {**user(answer("a"), answer("b"), answer("c", "no match", is_error=True)), "role": "tool"}


def compaction(*tail):
    return {"type": "compaction", "messages": [SUMMARY, UNDERSTOOD, *tail]}


SIR_BONE = [
    {"type": "model_change", "model": "glm-5"},
    user("Fix the unpacker", ts="2026-08-10T09:00:00.123456789+02:00"),
    CALLS,
    RESULTS,
    user("Tests fail.", injected=True),
    compaction(CALLS, RESULTS, user("Tests fail.", injected=True), user("only here")),
    {"type": "run_status", "status": "error", "reason": "overloaded"},
]


async def test_a_session_keeps_its_id_times_plan_changes_and_ending(here):
    session = (await here.load(SIR_BONE, f"{ID}.jsonl")).session
    assert (session.id, session.title, session.model) == (ID, "Fix the unpacker", MODEL)
    assert session.created_at == "2026-08-10T07:00:00.123Z"
    entries = await here.entries(session)
    assert entries[1].meta["model"] == "glm-5"
    assert [fact for entry in entries for fact in entry.facts] == [
        Plan((PlanStep("Guard names", "done"), PlanStep("Test", "active"))),
        Change(("a.py",)),
    ]
    [run] = await here.repository.runs(await here.repository.history(ID))
    assert (run.status, run.reason) == ("failed", "overloaded")
    await here.assert_sendable(session)


async def test_a_repeated_tail_is_dropped_and_an_only_copy_is_kept(here):
    session = (await here.load(SIR_BONE)).session
    assert await here.kinds(session) == "prompt reply result result result note prompt note note"
    assert (await here.texts(session))[6] == "only here"


async def test_a_request_that_was_made_before_is_not_taken_for_a_repeat(here):
    lines = [user("go on"), assistant("Done."), compaction(assistant("Done."), user("go on"))]
    assert await here.kinds((await here.load(lines)).session) == "prompt reply prompt note note"


async def test_a_compaction_between_a_call_and_its_result_does_not_part_them(here):
    lines = [user("go"), assistant(use("a")), compaction(assistant(use("a"))), user(answer("a"))]
    assert await here.kinds((await here.load(lines)).session) == "prompt reply result note note"


async def test_a_file_that_grew_appends(here):
    await here.load(SIR_BONE)
    more = [user("again"), {"type": "run_status", "status": "done"}]
    imported = await here.load([*SIR_BONE, *more])
    runs = await here.repository.runs(await here.repository.history(imported.session.id))
    assert (imported.outcome, [run.status for run in runs]) == ("appended", ["failed", "finished"])


async def test_the_outside_sample_loads(here):
    path = Path(os.environ.get("LOCAC_TEST_DATA", "")) / "sirbone-session.jsonl"
    if not path.is_file():
        pytest.skip("$LOCAC_TEST_DATA has no sirbone-session.jsonl")
    imported = await here.load_path(path)
    assert await here.kinds(imported.session) == "prompt reply result result note note note"
    assert imported.skipped == imported.repaired == []
    await here.assert_sendable(imported.session)
