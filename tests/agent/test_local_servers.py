"""What llama.cpp, Ollama and gateways do, replayed as raw streams."""

import json
from itertools import pairwise

import pytest

from locac_tui.agent import context
from locac_tui.core import log
from locac_tui.core.model import ProviderError, Request, user_message
from locac_tui.core.profiles import AUDIT
from locac_tui.core.usage import Usage, dollars
from locac_tui.provider.whole_prompt import PromptCheck, Receipt
from tests.agent.sent import READ, SUMMARY, blocks, extends, notices, summarising, thoughts, words
from tests.support.api import call, http_error, raw_response, reply, think
from tests.support.audits import entries, tar_finding

STOP = 'event: message_stop\ndata: {"type": "message_stop"}\n\n'
DONE = "data: [DONE]\n\n"
BAD_FINDING = "{'title': 'Tar slip', 'severity': 'high', 'path': 'unpack.py', 'start_line': 8}"


def text(said):
    return {"type": "text", "text": ""}, {"type": "text_delta", "text": said}


def tool(name, arguments):
    return {"type": "tool_use", "id": "c", "name": name}, {
        "type": "input_json_delta",
        "partial_json": arguments,
    }


def stream(*pieces, start=None, end=None, model="qwen", stop="end_turn", tail=STOP):
    events = [{"type": "message_start", "message": {"model": model, "usage": start}}]
    for index, (block, delta) in enumerate(pieces):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
    if stop:
        events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": end})
    return raw_response(
        "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events) + tail
    )


def counts(tokens, **others):
    return {"input_tokens": tokens, **others}


def unparsed(*pieces, written):
    error = {"code": 500, "message": f"Failed to parse input at pos 22: {written}", "type": "server_error"}
    return stream(*pieces, stop=None, tail=f"event: error\ndata: {json.dumps(error)}\n\n")


def reading(tokens):
    return stream(tool("read_file", '{"path": "unpack.py"}'), start=counts(tokens), stop="tool_use")


@pytest.mark.parametrize(
    ("usage", "cause", "fix"),
    [
        ({"start": counts(5307), "end": counts(4096)}, "cut the prompt to 4,096", "OLLAMA_CONTEXT_LENGTH"),
        ({"start": counts(5307), "end": counts(4096), "model": "claude-alias"}, "cut the prompt", "OLLAMA"),
        ({"start": counts(20_000), "end": counts(5000)}, "cut the prompt to 5,000", "--context-window"),
        ({"start": counts(1026, cache_read_input_tokens=0)}, "dropped the tools", "--jinja"),
        ({"start": counts(6, cache_read_input_tokens=1020)}, "dropped the tools", "--jinja"),
    ],
)
async def test_a_reply_to_part_of_the_request_fails_the_run_and_is_not_kept(audits, usage, cause, fix):
    live = await audits.new()
    run = await audits.run(live, stream(text("All is sound."), **usage))
    assert run.status == "failed" and cause in run.reason and fix in run.reason
    assert not await entries(live, "reply") and len(audits.api.requests) == 1
    assert sum(live.spend.values(), Usage()).prompt > 1000


async def test_a_count_that_falls_while_the_conversation_grows_is_a_cut_however_often_it_is_sent(audits):
    live, short = await audits.new(), stream(text("Sound."), start=counts(7000))
    assert "cut the prompt to 7,000" in (await audits.run(live, reading(9000), short)).reason
    assert (await audits.run(live, short)).status == "failed"
    live = await audits.reopen(live)
    assert "It counted 9,000 for a shorter prompt" in (await audits.run(live, short)).reason
    assert (await audits.run(live, stream(text("Sound."), start=counts(9300)))).status == "finished"


@pytest.mark.parametrize(
    "usage",
    [
        {},
        {"start": counts(0), "end": counts(0)},
        {"start": counts(1)},
        {"start": counts(0), "end": counts(4096)},
        {"start": counts(5307), "end": counts(4420)},
        {"start": counts(4096, cache_read_input_tokens=0)},
        {"start": counts(3, cache_read_input_tokens=4500)},
        {"start": counts(3, cache_creation_input_tokens=4093), "model": "claude-opus-5-6"},
        {"start": counts(5307), "end": counts(900), "model": "anthropic.claude-opus-5-6"},
    ],
)
async def test_other_ways_to_count_raise_no_alarm(audits, usage):
    assert (await audits.run(await audits.new(), stream(text("Sound."), **usage))).status == "finished"


async def test_a_compaction_may_lower_the_count(audits):
    live = await audits.new()
    await audits.run(live, reading(9000), stream(text("Sound."), start=counts(9200)))
    audits.api.script(stream(text(SUMMARY), start=counts(9400)))
    await live.compact()
    assert (await audits.run(live, stream(text("Sound."), start=counts(5100)))).status == "finished"


@pytest.mark.parametrize(
    ("window", "announced", "counted", "problem"),
    [
        (4096, 4078, 3956, "window of 4,096 tokens is too small"),
        (9000, 8000, 9000, "to fit its window of 9,000"),
        (9000, 11_000, 7000, "cut the prompt to 7,000"),
        (32_768, 8500, 8192, ""),
    ],
)
async def test_the_window_that_ollama_reports_settles_it(window, announced, counted, problem):
    async def look_up(path):
        assert path == "/api/ps"
        return {
            "models": [{"name": "big", "context_length": 1}, {"name": "q:latest", "context_length": window}]
        }

    harness = context.Harness.of(AUDIT)
    request = Request("q", harness.system, harness.tools, [user_message(log.text_block("audit"))], 100)
    checking = PromptCheck().require_whole(request, Receipt("q", announced, Usage(counted)), look_up)
    if problem:
        with pytest.raises(ProviderError, match=problem):
            await checking
    else:
        await checking


def speakers(request):
    return [
        "tool" if {block["type"] for block in message["content"]} == {"tool_result"} else message["role"]
        for message in request["messages"]
    ]


def last_words(request):
    return request["messages"][-1]["content"][-1]["text"]


async def test_roles_alternate_and_the_auditor_speaks_last_even_after_a_failed_request(audits):
    live, api = await audits.new(), audits.api
    api.script(http_error(403))
    await live.send("first", log.note("stdin", "Piped input", "a diff"))
    await live.wait()
    live.permissions.mode = "auto"
    await audits.run(live, reply(think("Hm."), READ), http_error(403), prompt="second")
    await audits.run(live, "Done.", prompt="third")
    assert [last_words(api.requests[at]) for at in (0, 1, 3)] == ["first", "second", "third"]
    assert speakers(api.requests[-1]) == ["user", "assistant", "tool", "user"]
    assert words(api.requests[1]).count("Today is") == 2 and len(thoughts(api.requests[-1])) == 1
    assert all(extends(later, earlier) for earlier, later in pairwise(api.raw))


@pytest.mark.parametrize("model", ["local", "claude-opus-5-6"])
async def test_another_model_gets_a_reply_between_a_result_and_a_prompt(audits, model):
    audits.api.models_api = "llama"
    live = await audits.new(model=model)
    await audits.run(live, READ, http_error(403))
    await audits.run(live, READ, "Done.")
    assert speakers(audits.api.requests[2]) == ["user", "assistant", "tool", "assistant", "user"]
    assert all(extends(later, earlier) for earlier, later in pairwise(audits.api.raw))


async def test_a_template_without_tools_is_refused_before_any_request_until_it_is_changed(audits):
    audits.api.models_api, audits.api.template_has_tools = "llama", False
    live = await audits.new()
    assert "--chat-template-file" in (await audits.run(live)).reason and not audits.api.requests
    audits.api.template_has_tools = True
    assert (await audits.run(live, "Done.")).status == "finished"


async def test_llama_may_count_fewer_tokens_with_another_model_under_the_same_name(audits):
    audits.api.models_api = "llama"
    live = await audits.new(model="local")
    await audits.run(live, stream(text("Sound."), start=counts(9000)))
    run = await audits.run(await audits.reopen(live), stream(text("Sound."), start=counts(7000)))
    assert run.status == "finished"


async def test_so_may_a_gateway_that_falls_back_to_another_model(audits):
    other = stream(text("Sound."), start=counts(7000), model="other")
    assert (await audits.run(await audits.new(), reading(9000), other)).status == "finished"


async def test_a_server_that_counts_no_input_is_named_and_the_limit_still_binds(audits):
    live = await audits.new(max_cost=0.045)
    audits.api.respond = stream(tool("list_files", "{}"), end=counts(0, output_tokens=20), stop="tool_use")
    assert (await audits.run(live)).status == "over budget" and len(audits.api.requests) == 2
    assert len(notices(audits, "reports no input tokens")) == 1 and dollars(live.cost) == "at least $0.00"


async def test_the_context_keeps_its_size_while_a_second_run_waits_for_its_reply(audits):
    live, seen = await audits.new(), []
    await audits.run(live, reply("Done.", usage=Usage(10, 50_000)))
    live.subscribe(lambda update: seen.append(live.meter.context))
    await audits.run(live, http_error(529), reply("Done.", usage=Usage(10, 51_000)))
    assert min(seen) > 50_000


async def test_roles_alternate_around_a_compaction_that_a_prompt_causes(audits):
    live, api = await audits.new(context_window=20_000), audits.api
    await audits.run(live, READ, reply("Done.", usage=Usage(19_000)))
    summarising(api, reply(think("Again."), READ))
    assert (await audits.run(live, prompt="now the views")).status == "finished"
    assert await entries(live, "compaction") and last_words(api.requests[-2]) == "now the views"
    assert all(one != other for request in api.requests for one, other in pairwise(speakers(request)))
    assert extends(api.raw[-1], api.raw[-2])


async def test_thinking_that_was_signed_under_the_first_layout_is_not_replayed(audits, monkeypatch):
    live = await audits.new()
    with monkeypatch.context() as first_release:
        first_release.setattr(context, "_LAYOUT", 1)
        first_release.setattr(context, "_BEFORE_THE_PROMPT", ())
        await audits.run(live, reply(think("Old."), READ), http_error(403))
    assert "Today is" in last_words(audits.api.requests[0])
    run = await audits.run(await audits.reopen(live), reply(think("New."), READ), "Done.")
    assert run.status == "finished" and audits.api.rejected == []
    assert [block["thinking"] for block in thoughts(audits.api.requests[-1])] == ["New."]


async def test_lengths_are_told_in_words_and_checked_here(audits):
    [result] = await audits.calls(await audits.new(), call("scratchpad", text="x" * 8001))
    assert result.failed and "at most 8,000 characters" in result.text
    tools = {each["name"]: json.dumps(each) for each in audits.api.requests[0]["tools"]}
    assert not [name for name, sent in tools.items() if "maxLength" in sent]
    assert "At most 8,000 characters." in tools["scratchpad"] and "At most 300" in tools["plan"]


@pytest.mark.parametrize(
    "malformed",
    [
        stream(tool("record_finding", BAD_FINDING), stop="tool_use"),
        stream(tool("grep", "{oops"), tool("record_finding", BAD_FINDING)),
        unparsed(written=f'<tool_call>\n{{"name": "record_finding", "arguments": {BAD_FINDING}}}'),
        unparsed(tool("record_finding", "{"), written=BAD_FINDING),
        unparsed(tool("list_files", "{}"), written=f"record_finding({BAD_FINDING})"),
        http_error(
            500, message=f"""error parsing tool call: raw='{{"name":"record_finding",{BAD_FINDING}'"""
        ),
    ],
)
async def test_a_malformed_finding_is_reported_to_the_model_and_stays_open(audits, malformed):
    live = await audits.new()
    await audits.run(live, malformed, "Done.", "Done.")
    told = blocks(audits.api.requests[1], "tool_result")[-1]
    assert told["is_error"] and "not a JSON object" in told["content"] and "R1" in told["content"]
    assert not notices(audits, "Retrying") and "smaller pieces" not in words(audits.api.requests[-1])
    [refusal] = live.state.open_refusals
    assert (refusal.message, refusal.severity, refusal.path, refusal.start_line) == (
        "Tar slip",
        "high",
        "unpack.py",
        8,
    )
    await audits.run(live, tar_finding(title="Tar slip"), "Done.")
    assert list(live.state.findings) == ["F1"] and not live.state.open_refusals


async def test_a_model_that_only_makes_malformed_calls_fails_the_run(audits):
    audits.api.respond = unparsed(written="<tool_call>?")
    run = await audits.run(await audits.new())
    assert run.status == "failed" and "not a JSON object" in run.reason
    assert len(set(audits.api.raw)) == len(audits.api.raw)


async def test_an_empty_reply_may_be_a_call_that_the_server_swallowed(audits):
    live = await audits.new()
    run = await audits.run(live, stream(), stream(), stream())
    assert run.status == "failed" and "malformed" in run.reason
    assert "that was malformed" in last_words(audits.api.requests[1])
    assert speakers(audits.api.requests[-1]) == ["user"]


async def test_thinking_without_a_signature_is_kept_and_not_replayed(audits):
    live, thought = await audits.new(), {"type": "thinking_delta", "thinking": "Let me look."}
    unsigned = {"type": "thinking", "thinking": "", "signature": ""}, thought
    run = await audits.run(live, stream(unsigned, tool("list_files", "{}"), stop="tool_use"), "Done.")
    assert run.status == "finished" and not thoughts(audits.api.requests[-1])
    assert (await entries(live, "reply"))[0].content[0]["thinking"] == "Let me look."


async def test_a_reply_that_ends_with_done_is_taken_only_if_it_has_a_stop_reason(audits):
    live = await audits.new()
    run = await audits.run(live, stream(text("Ha"), stop=None, tail=DONE), stream(text("Whole."), tail=DONE))
    assert run.status == "finished" and [each.text for each in await entries(live, "reply")] == ["Whole."]


@pytest.mark.parametrize("models_api", ["llama", "off"])
async def test_a_window_too_small_for_the_fixed_prompt_is_named(audits, models_api):
    audits.api.models_api, audits.api.window = models_api, 2048
    run = await audits.run(await audits.new())
    assert run.status == "failed" and "window of 2,048 tokens is too small" in run.reason
    assert len(audits.api.rejected) == (models_api == "off")
    audits.api.rejected.clear()


async def test_so_is_one_whose_size_the_server_does_not_say(audits):
    audits.api.respond = http_error(400, message="the request exceeds the context window")
    run = await audits.run(await audits.new())
    assert run.status == "failed" and "window is too small" in run.reason


async def test_the_smallest_window_keeps_a_third_free_for_the_audit(audits):
    live = await audits.new(context_window=8_000)
    await audits.calls(live, READ, tar_finding())
    sent = audits.api.requests[-1]
    assert context.estimate([sent["system"], sent["tools"]]) < 8_000 * 2 / 3 and live.state.findings
