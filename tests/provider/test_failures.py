import socket

import pytest

from locac_tui.config.settings import Settings
from locac_tui.core.model import ProviderError
from locac_tui.provider.claude import ClaudeProvider
from tests.support.api import API_KEY, broken, http_error, raw_response, reply, think

ORPHAN_DELTA = 'data: {"type":"content_block_delta","index":3,"delta":{}}\n\n'


async def failure(awaitable):
    with pytest.raises(ProviderError) as caught:
        await awaitable
    assert str(caught.value).count("\n") <= 1
    return caught.value


@pytest.mark.parametrize(
    ("turn", "fault", "words"),
    [
        *[(http_error(status), "transient", f"HTTP {status}") for status in (408, 409, 429, 500, 503, 529)],
        (http_error(429, error_code="enforced_spend_limit_reached"), "fatal", "spend limit"),
        (http_error(413), "too_long", "too long"),
        (http_error(403), "fatal", "denied access"),
        (http_error(400, message="odd\x1b[2J\nthing"), "fatal", "odd<U+001B>[2J thing"),
        (http_error(401, message=f"bad key {API_KEY}"), "credential", "bad key ***"),
        (broken("Half a reply", "cut"), "transient", "was cut"),
        (broken("Half a reply", "early_end"), "transient", "before it was complete"),
        (broken("Half a reply", "error_event"), "transient", "overloaded"),
        (raw_response("event: message_start\ndata: {oops\n\n"), "transient", "garbled"),
        (raw_response(b"data: \xff\n\n"), "transient", "garbled"),
        (raw_response("data: 7\n\n"), "transient", "garbled"),
        (raw_response(ORPHAN_DELTA), "transient", "garbled"),
        (raw_response("<html>Sign in</html>", 200, "text/html"), "fatal", "a web page"),
        (raw_response("<html>Gone</html>", 404, "text/html"), "fatal", "a web page"),
        (raw_response("<html>Bad gateway</html>", 502, "text/html"), "transient", "(HTTP 502)."),
        (raw_response('{"error": 5}', 400, "application/json"), "fatal", "(HTTP 400)."),
    ],
)
async def test_each_failure_is_explained_and_not_retried(server, ask, turn, fault, words):
    server.script(turn, "Recovered.")
    error = await failure(ask())
    assert (error.fault, len(server.requests)) == (fault, 1)
    assert words in str(error)
    assert (await ask()).stop_reason == "end_turn"


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(7, 7), ("0.5", 0.5), ("nan", None), (-1, None), ("Mon, 01 Jan 2001 00:00:00 GMT", 0)],
)
async def test_retry_after_is_passed_on(server, ask, header, seconds):
    server.script(http_error(429, retry_after=header))
    assert (await failure(ask())).retry_after == seconds


async def test_a_stalled_stream_is_transient(server, ask):
    server.script(broken("Half a reply", "stall"))
    impatient = ClaudeProvider(Settings(timeout=1))
    error = await failure(ask(provider=impatient))
    await impatient.close()
    assert error.fault == "transient"
    assert ("stalled" if ask.deltas else "is slow") in str(error)
    assert "`timeout`" in str(error)


@pytest.mark.parametrize("style", ["anthropic", "llama"])
async def test_a_full_window_names_its_limit(server, ask, style):
    server.window, server.models_api = 500, style
    error = await failure(ask({"role": "user", "content": "x" * 4000}))
    assert (error.fault, error.limit) == ("too_long", 500)


async def test_an_edited_history_is_a_signature_fault(server, ask):
    server.script(reply(think("Hm."), "Yes."))
    history = {"role": "assistant", "content": (await ask()).content}, {"role": "user", "content": "More."}
    assert (await failure(ask(*history, system="Another prompt."))).fault == "signature"


async def test_missing_data_retention_names_the_way_out(server, ask):
    server.retention = False
    assert "--model claude-opus-5-5" in str(await failure(ask()))


async def test_an_unknown_model_is_fatal(ask):
    error = await failure(ask(model="claude-nope"))
    assert error.fault == "fatal"
    assert "Unknown model 'claude-nope'" in str(error)


@pytest.mark.parametrize("key", ["wrong-secret", "pasted-secret\n", "sécret-secret"])
async def test_a_bad_key_is_a_credential_fault_that_does_not_repeat_it(ask, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    error = await failure(ask())
    assert error.fault == "credential"
    assert "ANTHROPIC_API_KEY" in str(error)
    assert "secret" not in str(error)


async def test_a_missing_credential_says_how_to_connect_and_can_be_mended(claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    error = await failure(claude.ready())
    assert error.fault == "credential"
    assert "Set ANTHROPIC_API_KEY" in str(error)
    monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)
    assert await claude.models()


@pytest.mark.parametrize("content", ["{not json", "[]", '{"authentication": 3}'])
async def test_a_malformed_profile_is_named(claude, home, monkeypatch, content):
    (home / "configs").mkdir()
    (home / "configs" / "work.json").write_text(content)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(home))
    monkeypatch.setenv("ANTHROPIC_PROFILE", "work")
    error = await failure(claude.ready())
    assert error.fault == "credential"
    assert "work.json" in str(error)


async def test_an_unreachable_server_is_named_without_its_password(ask, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://me:hunter2@127.0.0.1:{port}")
    error = await failure(ask())
    assert error.fault == "transient"
    assert str(error).startswith(f"Cannot reach 127.0.0.1:{port}: Connection refused.")
    assert "hunter2" not in str(error)


@pytest.mark.parametrize(
    "url", ["127.0.0.1", "http://", "http://me:hunter2@127.0.0.1:port", "http://127.0.0.1:99999"]
)
async def test_a_malformed_address_is_refused_before_any_request(claude, monkeypatch, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    error = await failure(claude.ready())
    assert "not a valid URL" in str(error)
    assert "hunter2" not in str(error)
