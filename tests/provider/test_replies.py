import asyncio
import json
import threading

import pytest

from locac_tui.core.model import ProviderError
from locac_tui.core.usage import Usage
from locac_tui.provider.assembly import MAX_REPLY_CHARACTERS, Assembly
from tests.support.api import call, cut_call, redacted, refusal, reply, say, think


def answered(got):
    results = [
        {"type": "tool_result", "tool_use_id": block["id"], "content": "ok"}
        for block in got.content
        if block["type"] == "tool_use"
    ]
    return {"role": "assistant", "content": got.content}, {"role": "user", "content": results or "Go on."}


def joined(*blocks, stop="end_turn", history=()):
    """Each block is its start and then its deltas."""
    shown = []
    assembly = Assembly(lambda _, text: shown.append(text), lambda _: None)
    for index, (start, *deltas) in enumerate(blocks):
        assembly.add({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            assembly.add({"type": "content_block_delta", "index": index, "delta": delta})
    assembly.add({"type": "message_delta", "delta": {"stop_reason": stop}})
    assembly.add({"type": "message_stop"})
    return assembly.reply(history), shown


async def test_every_kind_of_block_replays_and_the_prefix_is_read_from_the_cache(server, ask):
    blocks = think("Hm."), redacted(), think(""), say("Looking."), call("grep", name="é"), call("grep")
    server.script(reply(*blocks, chunk=4), "Done.")
    first = await ask(thinking=True, effort="high")
    assert ask.deltas == [("thinking", "Hm."), ("text", "Look"), ("text", "ing."), *[("tool", "grep")] * 2]
    assert [block["type"] for block in first.content[:3]] == ["thinking", "redacted_thinking", "thinking"]
    assert first.content[3] == {"type": "text", "text": "Looking."}
    assert [block["input"] for block in first.content[4:]] == [{"name": "é"}, {}]

    second = await ask(*answered(first), thinking=True, effort="high")
    assert (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")
    assert second.usage.cache_read == first.usage.cache_write > 0
    sent = server.requests[1]
    assert sent["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert sent["output_config"] == {"effort": "high"}


async def test_forbidding_tools_keeps_only_the_system_prompt_cached(server, ask):
    server.script("One.", "Two.")
    first, second = await ask(), await ask(forbid_tools=True)
    assert server.requests[1]["tool_choice"] == {"type": "none"}
    assert 0 < second.usage.cache_read < first.usage.cache_write


async def test_usage_is_a_running_total(server, ask):
    server.script(reply("Hi.", usage=Usage(5, 6, 7, 8)))
    assert (await ask()).usage == Usage(5, 6, 7, 8)
    assert ask.usages == [Usage(5, 6, 7, 1), Usage(5, 6, 7, 8)]


@pytest.mark.parametrize(
    "partial", ['{"path":"a","content":"hal', "", "[1]", "null", '{"a":' * 99 + "1" + "}" * 99]
)
async def test_a_call_that_is_not_whole_is_left_out(server, ask, partial):
    server.script(reply("Writing.", call("grep"), cut_call("write_file", partial)))
    got = await ask()
    assert (got.stop_reason, got.cut_call) == ("max_tokens", "write_file")
    assert [block.get("name") for block in got.content] == [None, "grep"]


async def test_a_refusal_gives_its_category_and_explanation(server, ask):
    server.script(refusal("cyber", "Flagged.", partial="First"), refusal(None, None))
    assert [(await ask()).refusal, (await ask()).refusal] == ["cyber: Flagged.", "no reason was given"]


async def test_text_that_is_not_valid_unicode_can_be_received_and_sent(server, ask):
    server.script(reply("a\udcffb", call("grep", path="\udc80", size=float("inf"))), "Fine.")
    got = await ask()
    assert (got.content[0]["text"], got.content[1]["input"]) == ("a\ufffdb", {"path": "\ufffd", "size": None})
    await ask(*answered(got), {"role": "user", "content": "\udcff"})
    assert server.requests[1]["messages"][-1]["content"][0]["text"] == "\ufffd"


async def test_a_cancelled_reply_has_reported_its_usage_and_the_next_one_works(server, claude, ask):
    server.script(reply("abcd", chunk=2, hold=threading.Event()), "Again.")
    task = asyncio.create_task(ask())
    while not ask.deltas and not task.done():
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert ask.deltas == [("text", "ab")]
    assert ask.usages[0].prompt > 0
    assert (await ask()).content == [{"type": "text", "text": "Again."}]


def test_a_surrogate_pair_split_across_deltas_is_joined():
    deltas = [{"type": "text_delta", "text": text} for text in ("a\ud83d", "\ude00b", "\ud83d")]
    got, shown = joined([{"type": "text"}, *deltas])
    assert (got.content[0]["text"], shown) == ("a😀b\ufffd", ["a", "😀b"])


def test_blocks_that_could_not_be_sent_back_are_left_out():
    got, _ = joined(
        [{"type": "text", "text": " \n"}],
        [{"type": "hologram"}, {"type": "hologram_delta"}],
        [{"type": "thinking"}],
        stop="max_tokens",
    )
    assert (got.content, got.cut_call) == ([], "")


def test_ids_are_made_valid_and_unique_in_the_reply_and_the_history():
    history = [{"role": "assistant", "content": [{"type": "tool_use", "id": "old"}]}]
    given = ["fine", "fine", "a:b", None, "", "old"]
    got, _ = joined(*[[{"type": "tool_use", "id": each, "name": "grep"}] for each in given], history=history)
    assert [block["id"] for block in got.content] == ["fine", "fine_3", "a_b", "call", "call_6", "old_7"]


def test_input_that_comes_whole_in_the_start_of_a_call_is_kept():
    got, _ = joined([{"type": "tool_use", "id": "a", "name": "grep", "input": {"x": 1}, "extra": None}])
    assert json.dumps(got.content) == '[{"type": "tool_use", "id": "a", "name": "grep", "input": {"x": 1}}]'


def test_an_endless_reply_is_stopped():
    delta = {"type": "text_delta", "text": "x" * (MAX_REPLY_CHARACTERS // 4)}
    with pytest.raises(ProviderError, match="ran past"):
        joined([{"type": "text"}, *[delta] * 5])
