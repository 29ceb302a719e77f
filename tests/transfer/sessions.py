"""Stores, files and one rich session for the tests of import and export."""

import json

from locac_tui.agent.context import Context
from locac_tui.core.events import Event
from locac_tui.core.facts import (
    Change,
    Citation,
    CommandRun,
    Evidence,
    Finding,
    Memory,
    Plan,
    PlanStep,
    Verdict,
)
from locac_tui.core.log import note, prompt, result, text_block
from locac_tui.core.session import SessionInfo
from locac_tui.store.repository import new_id
from locac_tui.transfer.export import export_lines
from locac_tui.transfer.importer import import_file
from tests.support.api import check_request
from tests.support.records import entry_of, event_of

MODEL = "claude-opus-5-6"
ID = "11111111-2222-4333-8444-555555555555"
HEADER = {"type": "session", "format": 1, "id": ID, "title": "audit the unpacker"}
USAGE = {"input": 100, "cache_write": 20, "cache_read": 5, "output": 7}
CITED = Citation("unpack.py", 8, 8, "tar.extractall(path)")
FINDING = Finding("F1", "Tar member escapes", "high", CITED, "Names are not checked.", "CWE-22")


def use(call_id, name="grep", **given):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def answer(call_id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def user(*content, **more):
    return {"type": "message", "role": "user", "content": _blocks(content), **more}


def assistant(*content, **more):
    return {**user(*content, **more), "role": "assistant"}


def reply(*content):
    return entry_of("reply", _blocks(content), {"model": MODEL, "usage": USAGE, "stop_reason": "end_turn"})


def _blocks(content):
    return [text_block(block) if isinstance(block, str) else block for block in content]


def numbered(*messages):
    return [HEADER, *({"seq": seq, **message} for seq, message in enumerate(messages))]


def as_bytes(lines):
    texts = (line.rstrip("\n") if isinstance(line, str) else json.dumps(line) for line in lines)
    return "".join(f"{text}\n" for text in texts).encode()


class Store:
    """A repository with the steps that these tests repeat."""

    def __init__(self, repository, folder):
        self.repository, self.folder = repository, folder

    async def load(self, lines, name="session.jsonl", recheck=lambda cited: cited, **more):
        path = self.folder / name
        path.write_bytes(lines if isinstance(lines, bytes) else as_bytes(lines))
        return await self.load_path(path, recheck, **more)

    async def load_path(self, path, recheck=lambda cited: cited, **more):
        return await import_file(
            self.repository, path, target="/target", model=MODEL, recheck=recheck, **more
        )

    async def export(self, session):
        return [line async for line in export_lines(self.repository, session)]

    async def entries(self, session):
        return [entry async for entry in (await self.repository.history(session.id)).entries(with_facts=True)]

    async def texts(self, session):
        return [entry.text for entry in await self.entries(session)]

    async def kinds(self, session):
        return " ".join(entry.kind for entry in await self.entries(session))

    async def add(self, session, *items):
        async with self.repository.writing() as writer:
            for item in items:
                if isinstance(item, Event):
                    await writer.record(session.id, item)
                else:
                    await writer.append(session.id, [item])

    async def create(self, *items, **more):
        async with self.repository.writing() as writer:
            session = await writer.create(
                SessionInfo(new_id(), "audit the unpacker", MODEL, "/target", **more)
            )
        await self.add(session, *items)
        return session

    async def audit(self):
        """Ten entries, with every kind of entry and event."""
        thinking = {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"}
        asking = reply(thinking, use("t1", pattern="extractall"), use("t2", "record_finding"))
        editing = reply("Zażółć \u202e\u2028\x9b 漢字", use("t3", "edit_file", path="unpack.py"))
        evidence = Evidence("F1", "It ran.", citation=CITED, run=CommandRun("python poc.py", "escaped", 0))
        plan = Plan((PlanStep("check the sibling handlers", "active"),))
        summary = [text_block("Found F1; recall seq=3."), text_block("Go on.")]
        return await self.create(
            event_of("run_start", {"model": MODEL, "mode": "auto"}),
            prompt("audit the unpacker"),
            note("briefing", "Today is Monday"),
            asking,
            result(asking.calls[0], "unpack.py:8", "1 match", facts=[plan, Memory("entry", "cli.py")]),
            result(
                asking.calls[1], "F1", "recorded", facts=[FINDING, evidence], finding="F1", severity="high"
            ),
            editing,
            event_of("snapshot", {"id": "ab" * 20, "tree": "cd" * 20, "reason": "before an edit"}),
            result(editing.calls[0], "edited", "+1", facts=[Change(("unpack.py",), "ab" * 20)], diff="+x"),
            entry_of(
                "compaction",
                summary,
                {"keep_from": 5, "headline": "Compacted", "model": MODEL, "usage": USAGE},
            ),
            event_of("spent", {"model": MODEL, "usage": USAGE}),
            note("verdict", "F1 confirmed", facts=[Verdict("F1", "confirmed", "Reproduced.", "auditor")]),
            reply("One traversal."),
            event_of("run_end", {"status": "finished", "reason": ""}),
        )

    async def assert_sendable(self, session):
        entries = await self.entries(session)
        assert [entry.seq for entry in entries] == list(range(len(entries)))
        line = await self.repository.history(session.id)
        for last in [*(entry.seq - 1 for entry in entries if entry.kind == "compaction"), line.length]:
            context = await Context.load(line.until(last), "harness")
            messages = [*context.messages, {"role": "user", "content": "go on"}]
            check_request({"model": MODEL, "max_tokens": 100, "messages": messages})
