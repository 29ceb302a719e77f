import asyncio
import os
import threading

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.transfer import source
from tests.transfer.sessions import HEADER, ID, answer, as_bytes, assistant, numbered, use, user

MINIMAL = numbered(user("audit ż"), assistant(use("t1", pattern="extractall")), user(answer("t1", "a.py:8")))
TEXT = as_bytes(MINIMAL).decode().replace("\\u017c", "ż")


async def test_the_minimal_keys_are_enough(here):
    session = (await here.load(MINIMAL)).session
    assert (session.id, session.title, session.target) == (ID, "audit the unpacker", "/target")
    assert (await here.entries(session))[2].meta == {
        "tool": "grep",
        "call": "grep extractall",
        "summary": "a.py:8",
        "outcome": "ok",
        "imported": True,
    }


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{TEXT}".encode("utf-16-be"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-32"),
        TEXT.encode("utf-32-be"),
        b"\0" * 100 + TEXT.encode(),
        TEXT.replace("\n", "\r\n\r\n  \r\n").encode(),
        TEXT.rstrip().encode(),
        TEXT.encode() + b'{"type":"from the future"}\n' + b"\0" * 100,
    ],
    ids=[
        "bom",
        "powershell",
        "utf-16-be",
        "utf-16 without a mark",
        "utf-32",
        "utf-32-be",
        "zeros first",
        "blank lines",
        "no last newline",
        "unknown type and zeros",
    ],
)
async def test_how_a_file_was_saved_changes_nothing(here, data):
    imported = await here.load(data)
    assert (await here.texts(imported.session), imported.skipped) == (["audit ż", "", "a.py:8"], [])


async def test_damaged_lines_are_named_and_the_rest_keeps_its_seqs(here, there):
    session = await here.audit()
    lines = await here.export(session)
    lines[4] = lines[4][:50]
    lines[-1] = lines[-1][:20]
    imported = await there.load(lines)
    assert imported.skipped == [(5, "it is not valid JSON"), (len(lines), "it is not valid JSON")]
    assert (await there.texts(session))[5:] == (await here.texts(session))[5:]
    assert list((await (await there.repository.history(session.id)).state()).findings) == ["F1"]
    await there.assert_sendable(session)
    assert (await there.load(lines)).outcome == "unchanged"


async def test_a_file_that_is_cut_off_is_no_complete_audit_until_the_rest_arrives(here):
    finished = {"type": "event", "kind": "run_end", "data": {"status": "finished"}}
    first, rest = [HEADER, user("a"), {**finished, "seq": 0}], [user("b"), {**finished, "seq": 1}]

    async def ending(lines):
        return await here.repository.last_run(
            await here.repository.history((await here.load(lines)).session.id)
        )

    torn = await ending([*first, '{"type": "mess'])
    assert torn.status == "interrupted" and "damaged line" in torn.reason
    assert (await ending([*first, *rest])).status == "finished"
    assert (await ending([*first, '{"type": "mess'])).status == "finished"


async def test_a_message_of_a_mistyped_type_is_not_dropped_in_silence(here):
    imported = await here.load([HEADER, user("a", type="mesage"), user("b", type=" Message")])
    assert ([number for number, _ in imported.skipped], await here.texts(imported.session)) == ([2], ["b"])


async def test_the_list_of_skipped_lines_is_bounded(here):
    imported = await here.load([*MINIMAL, *["{"] * 500])
    assert (len(imported.skipped), imported.skipped_total) == (source.MAX_REMARKS, 500)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (b"", "not a session"),
        (bytes(range(256)) * 50, "not a session"),
        ([{"type": "log"}] * 2000, "not a session"),
        ([HEADER], "not a session"),
        ([{"type": "message", "role": "narrator"}], "not a session.*line 1: its `role`"),
        ([{**HEADER, "format": 2}, user("a")], "newer locac"),
        ([{**HEADER, "format": []}, user("a")], "does not know"),
        ([*MINIMAL, {**HEADER, "id": "other"}], "second session, from line 5"),
        ([*MINIMAL, *[user("a")] * 1100, user("a" * 30_000)], "Line 1,105 .* longer than 20,000"),
    ],
    ids=range(9),
)
async def test_a_refusal_stores_nothing(here, monkeypatch, lines, message):
    monkeypatch.setattr(source, "MAX_LINE", 20_000)
    with pytest.raises(LocacError, match=message):
        await here.load(lines)
    assert await here.repository.sessions() == []


async def test_cancelling_stores_nothing(here):
    def cancel_late(done, size):
        if done > size * 0.8:
            task.cancel()

    task = asyncio.create_task(here.load(numbered(*[user("a")] * 3000), progress=cancel_late))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await here.repository.sessions() == []


async def test_progress_rises_to_the_size_of_the_file(here):
    lines, seen = numbered(*[user("a")] * 1000), []
    await here.load(lines, progress=lambda done, size: seen.append(done / size))
    assert seen == sorted(seen)
    assert seen[0] < 0.5 and seen[-1] == 1


async def test_what_is_not_a_file_is_refused(here, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PIPE_PATIENCE", 0.1)
    os.mkfifo(tmp_path / "silent")
    for name, message in [("", "a folder"), ("absent", "Cannot read"), ("silent", "gave nothing")]:
        with pytest.raises(LocacError, match=message):
            await here.load_path(tmp_path / name)


async def test_a_pipe_is_read(here, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=(as_bytes(MINIMAL),))
    writer.start()
    assert (await here.load_path(pipe)).added == 3
    writer.join()


@pytest.mark.parametrize("header", [[], [{"type": "session", "id": "../my session"}]])
async def test_a_file_without_a_uuid_gets_the_same_one_each_time(here, header):
    lines = [*header, *MINIMAL[1:]]
    first, second = await here.load(lines, "a.jsonl"), await here.load(lines, "copy of a.jsonl")
    assert (second.outcome, second.session) == ("unchanged", first.session)
    assert (len(first.session.id), first.session.title) == (36, "audit ż")
