"""The test server is only worth having if each of its rules can fail."""

import pytest

from locac_tui.core.model import ProviderError
from tests.support.api import Rejection, check_request

MARK = {"cache_control": {"type": "ephemeral"}}
TOOL = {"name": "grep", "input_schema": {"type": "object"}}
HAIKU = "claude-haiku-4-5"


def text(words="Hi.", **more):
    return {"type": "text", "text": words, **more}


def use(id="a"):
    return {"type": "tool_use", "id": id, "name": "grep", "input": {}}


def result(id="a"):
    return {"type": "tool_result", "tool_use_id": id, "content": "ok"}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def body(*messages, **settings):
    base = {"model": "claude-opus-5-6", "max_tokens": 10, "system": "Review.", "tools": [TOOL]}
    return {**base, "messages": [user(text()), *messages], **settings}


def with_round(history):
    """`history` and one more round of thinking, call and result."""
    _, signer = check_request(body(*history))
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": signer.sign("thinking", "Hm.")}
    call = use(signer.call_id())
    return [*history, assistant(thinking, call), user(result(call["id"]))]


def without_thinking(history, *rounds):
    return [assistant(each["content"][-1]) if at / 2 in rounds else each for at, each in enumerate(history)]


@pytest.mark.parametrize(
    ("request_body", "words"),
    [
        (body(model="claude-nope"), "model: claude-nope"),
        (body(temperature=0), "Extra inputs"),
        (body(max_tokens=128_001), "maximum allowed"),
        (body(model=HAIKU, max_tokens=64_001), "maximum allowed"),
        (body(model=HAIKU, thinking={"type": "adaptive"}), "adaptive thinking is not supported"),
        (body(model=HAIKU, output_config={"effort": "low"}), "does not support the effort"),
        (body(output_config={"effort": "huge"}), "one of low"),
        (body(tool_choice={"type": "any"}), "tool_choice"),
        (body(tools=[TOOL, TOOL]), "unique"),
        (body(tools=[{**TOOL, "name": "a b"}]), "pattern"),
        (body(messages=[]), "at least one message"),
        (body(assistant(text())), "prefill"),
        (body(user()), "non-empty content"),
        (body(user(text(" \n"))), "non-whitespace"),
        (body(user(text(parsed_output=None))), "Extra inputs"),
        (body(user(text("\udcff"))), "surrogate"),
        (body(user(use())), "not allowed here"),
        (body(user(*[text(**MARK)] * 4), **MARK), "maximum of 4"),
        (body(assistant(use()), user(text())), "without `tool_result`"),
        (body(assistant(use(), use("b")), user(result())), "without `tool_result`"),
        (body(assistant(use()), user(text()), user(result())), "without `tool_result`"),
        (body(assistant(use()), user(result(), result())), "single result"),
        (body(user(result())), "unexpected `tool_use_id`"),
        (body(assistant(use("a:b")), user(result("a:b"))), "pattern"),
        (body(*[assistant(use()), user(result())] * 2), "must be unique"),
        (body(assistant({"type": "redacted_thinking", "data": "made up"}), user(text())), "Invalid `data`"),
        (body(user(text("x" * 800_000)), model=HAIKU), r"prompt is too long: \d+ tokens > 200000 maximum"),
    ],
)
def test_what_the_service_rejects_is_rejected(request_body, words):
    with pytest.raises(Rejection, match=words):
        check_request(request_body)


def test_neighbouring_messages_of_one_role_are_one_turn():
    prompt, _ = check_request(
        body(assistant(use()), assistant(use("b")), user(result("b")), user(result(), text()))
    )
    assert [len(turn) for turn in prompt.turns] == [1, 2, 3]


def test_a_signature_binds_the_system_prompt_the_tools_the_history_and_its_own_text():
    history = with_round([])
    check_request(body(*history, model=HAIKU, max_tokens=5, system=[text("Review.", **MARK)]))
    thinking, call = history[0]["content"]
    for edited in (
        body(*history, system="Other."),
        body(*history, tools=[]),
        body(user(text("Inserted.")), *history),
        body(assistant({**thinking, "thinking": "Edited."}, call), history[1]),
    ):
        with pytest.raises(Rejection, match="Invalid `signature` in `thinking` block"):
            check_request(edited)


@pytest.mark.parametrize(
    ("left_out", "valid"), [((0,), True), ((0, 1), True), ((0, 1, 2), True), ((1,), False), ((2,), False)]
)
def test_only_the_oldest_thinking_may_be_left_out(left_out, valid):
    request = body(*without_thinking(with_round(with_round(with_round([]))), *left_out), user(text()))
    if valid:
        check_request(request)
    else:
        with pytest.raises(Rejection, match="Invalid `signature`"):
            check_request(request)


def test_thinking_that_was_left_out_must_stay_out():
    whole = with_round(with_round([]))
    later = with_round(without_thinking(whole, 0))
    check_request(body(*later))
    check_request(body(*without_thinking(later, 1)))
    with pytest.raises(Rejection, match="Invalid `signature`"):
        check_request(body(*whole, *later[4:]))


def test_an_open_tool_round_keeps_its_thinking():
    with pytest.raises(Rejection, match="open tool round"):
        check_request(body(*without_thinking(with_round([]), 0)))


async def test_a_body_past_the_limit_is_a_413(ask, monkeypatch):
    monkeypatch.setattr("tests.support.api.server.MAX_BODY", 100)
    with pytest.raises(ProviderError, match="maximum allowed number of bytes"):
        await ask()


async def test_the_queue_comes_before_respond_and_with_neither_a_request_is_rejected(server, ask):
    with pytest.raises(ProviderError, match="scripted no turn"):
        await ask()
    server.script(lambda request: request["model"])
    server.respond = lambda _: "Default."
    assert [(await ask()).content[0]["text"] for _ in range(2)] == ["claude-opus-5-6", "Default."]
    server.wait_for_requests(2)
    assert [len(each) for each in (server.rejected, server.requests, server.raw, server.arrivals)] == [
        1,
        2,
        2,
        2,
    ]
