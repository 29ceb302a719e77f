from locac_tui.config.settings import Settings
from locac_tui.core.usage import Usage
from locac_tui.selftest.live import live_checks
from tests.support.api import API_KEY, call, http_error, reply, think


async def checked(**settings):
    return {
        check.name: f"{check.status}: {check.detail}" async for check in live_checks(Settings(**settings))
    }


async def test_it_names_the_cost_first_and_sends_what_an_audit_sends(audits, api):
    api.script(reply(think("Easy."), call("list_files")), "ok")
    seen = [(check, len(api.requests)) async for check in live_checks(Settings(effort="low"))]
    assert [(check.status, sent) for check, sent in seen] == [("ok", 0), ("ok", 0), ("ok", 1), ("ok", 2)]
    assert "up to about $0." in seen[1][0].detail and "from the cache" in seen[3][0].detail
    await audits.run(await audits.new(effort="low", cache="1h"), "Done.")
    check, _, audit = (
        {**request, "messages": 0, "max_tokens": 0, "diagnostics": 0} for request in api.requests
    )
    assert check == audit and "thinking" in check


async def test_a_reply_without_a_call_fails(api):
    api.script("ok")
    assert "no tool call came back" in (said := (await checked())["live request"]) and said.startswith("FAIL")
    assert len(api.requests) == 1


async def test_a_cache_miss_and_a_guessed_window_are_warnings(api):
    api.models_api = "off"
    api.script(call("list_files"), reply("ok", usage=Usage(input=5000)))
    assert (await checked())["live cache"].startswith("warn: The tool's result was accepted, but")
    said = await checked(model="qwen")
    assert said["live look-up"].startswith("warn") and "no known price" in said["live cost"]
    assert api.rejected.pop() == "model: qwen"


async def test_an_unknown_model_costs_nothing(api):
    assert list(await checked(model="claude-nope")) == ["live look-up"] and not api.requests


async def test_a_rejected_key_fails_without_being_shown(api):
    api.script(http_error(401, message=f"bad key {API_KEY}"))
    said = (await checked())["live request"]
    assert said.startswith("FAIL") and "ANTHROPIC_API_KEY" in said and API_KEY not in said


async def test_an_overload_is_tried_again_and_told(api):
    api.script(http_error(529), call("list_files"), "ok")
    said = await checked()
    assert said["live request"].startswith("ok") and "2 tries" in said["live request"]
    assert said["live cache"].startswith("ok") and "tries" not in said["live cache"]


async def test_thinking_that_uses_up_the_output_is_not_blamed_on_the_template(api):
    api.script(reply(think("Hm."), stop="max_tokens"))
    assert "--effort low" in (said := (await checked())["live request"]) and "--jinja" not in said


async def test_a_local_server_that_reports_no_cache_is_not_called_a_gateway(api):
    api.models_api = "llama"
    api.script(call("list_files"), reply("ok", usage=Usage(input=9000)))
    assert "Ollama" in (said := (await checked(model="qwen"))["live cache"]) and "gateway" not in said


async def test_a_cache_miss_comes_with_the_servers_reason(api):
    api.cache_miss = "tools_changed"
    api.script(call("list_files"), reply("ok", usage=Usage(input=5000)))
    assert "The server's reason is `tools_changed`" in (await checked())["live cache"]


async def test_the_effort_of_an_unset_setting_is_named(api):
    api.script(call("list_files"), "ok", call("list_files"), "ok")
    assert "medium effort by default" in (await checked())["live look-up"]
    assert "medium" not in (await checked(effort="high"))["live look-up"]
