import json
import random

import msgspec
import pytest
from msgspec.structs import replace

from locac_tui.core.clock import age, now
from locac_tui.core.errors import LocacError
from locac_tui.core.events import RunStart
from locac_tui.core.facts import Change
from tests.transfer.sessions import FINDING, answer, assistant, numbered, use, user
from tests.transfer.test_sir_bone import SIR_BONE

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def image(data):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def compaction(keep_from, summary="Summary."):
    return user(summary, "Go on.", kind="compaction", meta={"keep_from": keep_from})


@pytest.mark.parametrize(
    ("messages", "kinds"),
    [
        (
            [assistant(use("a"), use("b")), user("and", answer("b"), answer("a"))],
            "reply result result prompt",
        ),
        ([assistant(use("a")), user("wait"), user(answer("a"))], "reply result prompt"),
        ([assistant(use("a"), use("b")), user(answer("a")), assistant("so")], "reply result result reply"),
        ([assistant(use("a"))], "reply result"),
        ([user(answer("nobody"))], "note"),
        ([assistant(use("a")), user(answer("a"), answer("a"))], "reply result note"),
        ([assistant(use("a")), user(answer("a"))] * 2, "reply result reply result"),
        ([assistant(use("a"), use("a")), user(answer("a"), answer("a"))], "reply result result"),
        ([assistant(use("a b.c", "my tool")), user(answer("a b.c", " ", is_error=True))], "reply result"),
        ([user(" "), assistant("\n"), user(use("a")), assistant(answer("a"))], "prompt reply prompt reply"),
        ([{**user(), "content": "plain \ud800"}, {**user("rules"), "role": "system"}], "prompt note"),
        (
            [assistant(use("a", n=float("nan"), big=10**400, deep=json.loads("[" * 400 + "]" * 400)))],
            "reply result",
        ),
        ([assistant(use("a")), user(answer("a")), compaction(1)], "reply result compaction"),
        ([assistant(use("a")), user(answer("a")), compaction(2)], "reply result note"),
        ([compaction(1), compaction(99), compaction(-1), compaction("0")], "compaction note note note"),
    ],
)
async def test_a_broken_log_is_made_sendable_and_still_imports_only_once(here, messages, kinds):
    lines = numbered(user("audit"), *messages)
    session = (await here.load(lines)).session
    assert await here.kinds(session) == f"prompt {kinds}"
    await here.assert_sendable(session)
    for again in (lines, await here.export(session)):
        assert (await here.load(again)).outcome == "unchanged"


async def test_an_appended_call_does_not_reuse_a_stored_id(here):
    messages = [user("audit"), assistant(use("a")), user(answer("a"))]
    await here.load(numbered(*messages))
    await here.assert_sendable((await here.load(numbered(*messages * 2))).session)


async def test_references_follow_their_entries_when_seqs_shift(here):
    undo = {"kind": "change", "paths": ["a.py"], "undoes": 3}
    lines = numbered(
        user("audit"),
        assistant(use("a"), use("b")),
        user(answer("a"), answer("b")),
        assistant("moved"),
        {**compaction(3, "See recall seq=3."), "facts": [undo]},
    )
    entries = await here.entries((await here.load(lines)).session)
    assert entries[4].text == "moved"
    assert (entries[5].meta["keep_from"], entries[5].facts) == (4, [Change(("a.py",), undoes=4)])
    assert "recall seq=4" in entries[5].text


async def test_only_whole_images_are_kept(here):
    imported = await here.load(numbered(user(image(PNG), image(PNG[:40]), image("no base64"))))
    [entry] = await here.entries(imported.session)
    assert [block["type"] for block in entry.content] == ["image", "text", "text"]
    assert imported.repaired_total == 2


async def test_a_file_proves_and_grants_nothing(here, there):
    session = await here.audit()
    briefing = {"kind": "briefing", "date": "2026-01-01", "target": "/", "mode": "auto"}
    mislabelled = {"kind": "finding", **msgspec.to_builtins(replace(FINDING, label="[b]F2"))}
    outside = {"kind": "change", "paths": ["../x"], "before": "ab" * 20}
    lines = [
        *await here.export(session),
        user("hi", facts=[briefing, mislabelled, outside], meta={"imported": False, "approved": True}),
        {"type": "event", "kind": "snapshot", "data": {"id": "--exec=x"}},
        {"type": "event", "kind": "run_end", "data": {"status": "running"}},
    ]
    imported = await there.load(lines, recheck=lambda cited: replace(cited, checked=False))
    line = await there.repository.history(session.id)
    [case] = (await line.state()).cases()
    assert not case.finding.citation.checked and not case.evidence[0].citation.checked
    assert case.evidence[0].imported and case.last_verdict.imported
    last = (await there.entries(session))[-1]
    assert (last.meta, last.facts) == ({"imported": True}, [Change(("../x",))])
    assert [event.data for event in await line.own_events(RunStart)] == [{"model": session.model}]
    assert (imported.skipped_total, len(await line.snapshots())) == (2, 1)


@pytest.mark.parametrize("time", ["9999-01-01T00:00:00Z", "0001-01-01T00:00:00+14:00", "yesterday", 5])
async def test_an_impossible_time_becomes_the_time_of_the_import(here, time):
    before = now()
    session = (await here.load(numbered(user("audit", time=time)))).session
    assert before <= session.updated_at <= now()


ODD = [
    *(None, True, -1, 0, 3, 10**30, 1.5, float("inf"), [], {}, [[]], [None], {"type": []}),
    *("", " ", "\ud800", "\0", "t1", "F1", "reply", "result", "compaction", "user", "assistant", "session"),
    *(
        "message",
        "inbox",
        "event",
        "challenge",
        "tool_use",
        "tool_result",
        "image",
        [use("t1")],
        [answer("t1")],
    ),
]


def mutate_value(value, chance):
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD)
    changed = value.copy()
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.15:
        del changed[key]
    else:
        changed[key] = mutate_value(value[key], chance)
    return changed


def mutate(records, chance):
    records = list(records)
    for _ in range(chance.randint(1, 12)):
        at, kind = chance.randrange(len(records)), chance.random()
        if kind < 0.7:
            records[at] = mutate_value(records[at], chance)
        elif kind < 0.8:
            records.insert(chance.randrange(len(records)), records[at])
        elif kind < 0.9:
            records.insert(chance.randrange(len(records)), records.pop(at))
        else:
            records[at] = None
    lines = [json.dumps(record) for record in records]
    return [line[: chance.randrange(len(line))] if chance.random() < 0.02 else line for line in lines]


async def fuzz(here, there, seeds):
    session = await here.audit()
    await here.create(parent=session.id, kind="challenge")
    fork = await here.repository.fork(session, 6)
    samples = [SIR_BONE, *[list(map(json.loads, await here.export(each))) for each in (session, fork)]]
    accepted = 0
    for seed in seeds:
        chance = random.Random(seed)
        lines = mutate(chance.choice(samples), chance)
        try:
            stored = (await there.load(lines)).session
        except LocacError:
            continue
        accepted += 1
        await there.assert_sendable(stored)
        line = await there.repository.history(stored.id)
        assert all(case.finding.fingerprint for case in (await line.state()).cases())
        assert all(entry.gist is not None and age(entry.created_at) for entry in await there.entries(stored))
        assert all(run.status != "running" for run in await there.repository.runs(line))
        for again in (lines, await there.export(stored)):
            imported = await there.load(again)
            assert (imported.outcome, imported.session.id) == ("unchanged", stored.id), seed
    return accepted


async def test_a_mutated_file_is_refused_or_gives_a_sendable_session(here, there):
    assert await fuzz(here, there, range(120)) > 80
    assert await there.repository.integrity() == []
