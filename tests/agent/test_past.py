import re

from tests.support.api import call, reply, think


async def test_recall_resolves_only_in_the_live_sessions_own_line(audits):
    parent = await audits.new()
    await audits.run(parent, "shared answer", prompt="shared request")
    await audits.run(parent, *[call("list_files")] * 4, "the parent's alone", prompt="the parent's request")
    last = parent.length - 1
    asks = [call("recall", seq=seq) for seq in (2, 3, last)]
    shared, own, beyond = await audits.calls(await audits.fork(parent, 2), *asks)
    assert shared.text.endswith("shared answer") and own.text.endswith("audit this")
    assert beyond.failed and f"no step {last}" in beyond.text
    assert not any("shared" in result.text for result in await audits.calls(await audits.new(), *asks))


async def test_recall_gives_a_replys_words_and_calls_but_no_thinking_and_no_read(audits):
    live = await audits.new()
    await audits.run(live, reply(think("musing"), "Reading.", call("read_file", path="unpack.py")), "Done.")
    said, result = await audits.calls(live, call("recall", seq=2), call("recall", seq=3))
    assert said.text == 'Entry 2, a reply:\nReading.\nread_file {"path": "unpack.py"}'
    assert "extractall" in result.text and not result.facts


async def test_a_long_entry_comes_back_whole_in_pages(audits):
    live, prompt = await audits.new(), " ".join(map(str, range(20_000)))
    await audits.run(live, "Noted.", prompt=prompt)
    offset, text = "0", ""
    while offset:
        [page] = await audits.calls(live, call("recall", seq=0, offset=int(offset)))
        part, offset = re.fullmatch(
            r"Entry 0, a prompt:\n(.*)(?:\n\[Go on with offset=(\d+)\.\])?", page.text
        ).groups()
        text += part
    assert text == prompt


async def test_historia_reaches_other_sessions_and_says_when_to_call_it(audits):
    earlier = await audits.new()
    await audits.run(earlier, "We chose the data filter because it blocks links.")
    [found] = await audits.calls(
        await audits.new(), call("historia", query="filter", field="answers", limit=1)
    )
    assert f"session {earlier.info.short_id} seq 2" in found.text and "blocks links" in found.text
    [about] = [tool["description"] for tool in audits.api.requests[0]["tools"] if tool["name"] == "historia"]
    assert "what happened, why something was chosen, or to continue an earlier plan" in about
