import pytest

from locac_tui.core import log
from locac_tui.core.facts import Plan, PlanStep, Read
from locac_tui.core.log import CompactionEntry, NoteEntry
from locac_tui.store.steps import branchable_steps, count_kind, step_rows
from tests.store.logs import answer, append, create, finding, tool_round
from tests.support.records import entry_of, event_of


@pytest.fixture
async def line(repository):
    """0 prompt, 1 calls, 2-3 results, 4 answer; then a fork's own 5 prompt and 6 calls, still open."""
    first = [log.prompt("Étude of a[1]*"), *tool_round(2, pattern="unpack"), answer("It is 100% \x1b safe")]
    parent = await create(repository, *first, log.prompt("the parent's later prompt"))
    fork = await append(repository, await repository.fork(parent, 4), log.prompt("retry"), tool_round()[0])
    return await repository.history(fork.id)


@pytest.mark.parametrize(
    ("query", "seqs"),
    [
        ("", [0, 3, 4, 5]),
        ("éTUDE", [0]),
        ("a[1]*", [0]),
        ("?", []),
        ("safe 100%", [4]),
        ("unpack", [3]),
        ("5", [5]),
        ("extractall", []),
        ("later", []),
        ("\0 \udce9'\"", []),
    ],
)
async def test_steps_are_balanced_points_filtered_by_literal_words(line, query, seqs):
    assert await branchable_steps(line, query) == seqs


async def test_steps_can_be_narrowed_to_prompts_counted_and_described(line):
    assert await branchable_steps(line, prompts_only=True) == [0, 5]
    assert await branchable_steps(line, "retry", prompts_only=True) == [5]
    assert (await count_kind(line, "reply", 2), await step_rows(line, [])) == (2, {})
    assert [
        (seq, row.kind, row.did or row.gist) for seq, row in (await step_rows(line, [5, 3, 4])).items()
    ] == [
        (3, "reply", "searched for unpack"),
        (4, "reply", "It is 100% <U+001B> safe"),
        (5, "prompt", "retry"),
    ]


async def test_find_looks_both_ways_across_pages_at_words_not_at_json(repository):
    thought = entry_of("reply", [{"type": "thinking", "thinking": "Straße", "signature": "hidden"}])
    entries = [log.prompt('a "needle"\\\n'), *[answer("hay")] * 1100, thought, log.prompt("NEEDLE")]
    line = await repository.history((await create(repository, *entries)).id)
    assert [await line.find("needle", start, False) for start in (-5, 1, 1102, 1103)] == [0, 1102, 1102, None]
    assert [await line.find("needle", start, True) for start in (9999, 1101, 0, -1)] == [1102, 0, 0, None]
    assert await line.find('"needle"\\\n', 0, False) == 0
    assert await line.find("STRASSE", 0, False) == 1101
    assert [await line.find(word, 0, False) for word in ("type", "hidden", "\udce9")] == [None] * 3
    assert await line.until(1101).find("needle", 1, False) is None


async def long_fork(repository, rounds):
    """Its findings, plan and only note are at the start, so a scan from the end would cross everything."""
    items = [
        log.prompt("audit"),
        log.note("briefing", "today", facts=[finding(), Plan((PlanStep("map", "done"),))]),
    ]
    for _ in range(rounds):
        items += [*tool_round(1, [Read("a.py", 1, 2)]), answer("More.")]
    parent = await create(repository, *items)
    fork = await append(repository, await repository.fork(parent, parent.length - 1), *items[2:])
    runs = [
        event_of(kind, {"status": "finished"}, seq)
        for seq in range(rounds)
        for kind in ("run_start", "run_end")
    ]
    async with repository.writing() as writer:
        await writer.record_anchored(fork.id, runs)
    return fork


async def test_the_work_of_everyday_queries_does_not_grow_with_the_history(repository):
    """SQLite's own count of its instructions tells a scan from a look-up, whatever its plans are called."""
    steps = []

    async def costs(session):
        line, found = await repository.history(session.id), {}
        for name, work in {
            "last page": lambda: line.page(line.length - 50, line.length),
            "latest": lambda: line.latest(NoteEntry),
            "latest of none": lambda: line.latest(CompactionEntry),
            "state": line.state,
            "last run": lambda: repository.last_run(line),
            "snapshots": line.snapshots,
            "fork": lambda: repository.fork(session, line.length - 1),
            "keyed documents": lambda: append(repository, session, *tool_round(1, [finding()])),
        }.items():
            steps.clear()
            await work()
            found[name] = len(steps)
        return found

    async def watch(handler):
        for connection in (repository.database._reader, repository.database._writer):
            await connection.set_progress_handler(handler, 1)

    measured = []
    for rounds in (200, 1200):
        session = await long_fork(repository, rounds)
        await watch(lambda: steps.append(1))
        measured.append(await costs(session))
        await watch(None)
    short, long = measured
    assert min(short.values()) > 0
    assert {name: (short[name], long[name]) for name in long if long[name] > short[name] * 1.5} == {}
