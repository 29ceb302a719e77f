"""The long sessions that are measured: mixed Markdown and 2 KB tool results, as an audit leaves them."""

import asyncio
import random
from itertools import count, islice

from locac_tui.config.locations import Locations
from locac_tui.core import log
from locac_tui.core.facts import Citation, Finding, Read
from locac_tui.core.log import ToolCall, text_block
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import Repository, new_id
from tests.support.records import entry_of, event_of

MODEL = "claude-opus-5-6"
FIRST_WORDS, LAST_WORDS = "Firstofall", "Lastofall"
RARE_TERM, COMMON_TERM = "zanzibar", "audit"
_WORDS = (
    *("archive", "member", "path", "guard", "request", "handler", "token"),
    *("session", "query", "parser", "upload", "folder", "check", "input"),
)
_USAGE = {"input": 40, "cache_write": 900, "cache_read": 60_000, "output": 300}


def prose(rng, words):
    return " ".join([COMMON_TERM, *rng.choices(_WORDS, k=words)])


def markdown(rng, number):
    return (
        f"## Step {number}\n\nThe **{prose(rng, 2)}** reaches `handler_{number}` with {prose(rng, 25)}.\n\n"
        f"- {prose(rng, 8)}\n- {prose(rng, 8)}\n\n"
        f"```python\ndef handler_{number}(request):\n    return unpack(request.files['a'], '/srv/{number}')\n```\n\n"
        f"{prose(rng, 20)}."
    )


def reply(*blocks):
    return entry_of(
        "reply", blocks, {"model": MODEL, "stop_reason": "end_turn", "usage": _USAGE, "window": 1_000_000}
    )


def history(length, *, compacted=True):
    """Rounds of a prompt, a reply with a call, its result and an answer; a finding or a compaction now and then."""
    rng, seq = random.Random(length), 0
    for number in count():
        if seq + 6 > length:
            break
        call = ToolCall(f"call_{number}", "read_file", {"path": f"src/module_{number}.py"})
        code = "\n".join(f"{n:>4}\t    value_{n} = check('{prose(rng, 3)}')" for n in range(1, 36))
        facts = [Read(call.input["path"], 1, 35)]
        if number % 250 == 5:
            cited = Citation(call.input["path"], 3, 3, f"value_3 = check({number})")
            facts.append(
                Finding(f"F{number // 250 + 1}", prose(rng, 5), "high", cited, prose(rng, 30), "CWE-22")
            )
        yield log.prompt(
            f"{FIRST_WORDS if not number else RARE_TERM if number == 7 else 'Next'} {prose(rng, 10)}"
        )
        yield reply(
            text_block(prose(rng, 15)),
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.input},
        )
        yield log.result(
            call, f"{call.input['path']}: lines 1-35 of 35\n{code}"[:2_048], "35 lines", facts=facts
        )
        yield reply(text_block(markdown(rng, number)))
        seq += 4
        if compacted and number % 100 == 90 and seq + 7 <= length:
            yield entry_of(
                "compaction",
                [text_block(prose(rng, 300)), text_block(prose(rng, 300))],
                {"keep_from": seq - 4},
            )
            seq += 1
    for _ in range(length - seq - 1):
        yield log.prompt(prose(rng, 10))
    yield reply(text_block(f"{markdown(rng, length)}\n\n{LAST_WORDS}."))


def in_store(target, work):
    async def run():
        repository = await Repository.open(Locations.find(str(target)).database)
        try:
            return await work(repository)
        finally:
            await repository.aclose()

    return asyncio.run(run())


async def add_session(writer, target, entries, **lineage):
    session = await writer.create(SessionInfo(new_id(), "a long audit", MODEL, str(target), **lineage))
    entries = iter(entries)
    while batch := list(islice(entries, 1_000)):
        await writer.append(session.id, batch)
    await writer.record(session.id, event_of("run_end", {"status": "finished", "reason": ""}))
    return session


def built(bench, name, fill):
    """A target whose store `fill(writer, target)` has filled, once."""
    target = bench.target(name)

    async def work(repository):
        if not await repository.sessions(1):
            async with repository.writing() as writer:
                await fill(writer, target)

    in_store(target, work)
    return target


def long_session(bench, length, purpose="long", **options):
    return built(
        bench,
        f"{purpose}-{length}",
        lambda writer, target: add_session(writer, target, history(length, **options)),
    )


def many_sessions(bench, number, *, chain=False):
    """Each is a fork of an earlier one: of the last, for a chain."""

    async def fill(writer, target):
        rng, made = random.Random(number), [(await add_session(writer, target, history(30))).id]
        for at in range(1, number):
            lineage = (
                {"parent": made[-1], "boundary": 27 + 2 * at}
                if chain
                else {"parent": rng.choice(made), "boundary": 3}
            )
            own = [
                log.prompt(f"attempt {at}: {prose(rng, 6)}"),
                reply(text_block(f"{prose(rng, 12)} {LAST_WORDS}")),
            ]
            made.append((await add_session(writer, target, own, **lineage)).id)

    return built(bench, f"{'chain' if chain else 'tree'}-{number}", fill)
