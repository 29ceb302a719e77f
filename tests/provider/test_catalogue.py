import pytest

from locac_tui.core.choices import EFFORTS
from locac_tui.core.model import ModelInfo, ProviderError
from locac_tui.provider import catalogue


async def test_limits_come_from_the_models_api_once(server, claude):
    expected = ModelInfo(
        "claude-opus-5-6", 1_000_000, 128_000, "Claude Opus 5.6", True, EFFORTS, default_effort="medium"
    )
    assert [await claude.describe(expected.id), await claude.describe(expected.id)] == [expected] * 2
    assert len(server.lookups) == 1
    assert (await claude.models())[-1] == ModelInfo(
        "claude-haiku-4-5", 200_000, 64_000, "Claude Haiku 4.5", False, ()
    )


@pytest.mark.parametrize("model", ["claude-nope", "../messages?x", "", "..", "\udcff"])
async def test_an_unknown_model_is_told_some_that_exist(claude, model):
    with pytest.raises(ProviderError, match=r"Unknown model .* has claude-opus-5-6, "):
        await claude.describe(model)


async def test_llama_cpp_gives_its_window_under_any_name(server, claude):
    server.models_api, server.window = "llama", 8192
    assert await claude.describe("claude-opus-5-6") == ModelInfo(
        "claude-opus-5-6", 8192, 2048, "local.gguf", on_llama_cpp=True
    )


async def test_a_server_without_the_models_api_gets_cautious_limits(server, claude):
    server.models_api = "off"
    assert await claude.describe("qwen") == ModelInfo("qwen", 32_768, 8192, "qwen", reported=False)
    future = await claude.describe("claude-opus-7")
    assert (future.window, future.reported, future.adaptive_thinking) == (200_000, False, True)
    assert await claude.models() == []


async def test_null_fields_fall_back_and_every_page_is_read():
    async def look_up(path):
        if "after_id=a" in path:
            return {
                "data": [{"id": "b", "max_input_tokens": 4000}, {"id": "c", "lifecycle": "retired"}, None]
            }
        nulls = dict.fromkeys(["max_input_tokens", "max_tokens", "capabilities", "display_name"])
        return {"data": [{"id": "a", **nulls}], "has_more": True, "last_id": "a"}

    assert await catalogue.models(look_up) == [
        ModelInfo("a", 32_768, 8192, "a", reported=False),
        ModelInfo("b", 4000, 1000, "b"),
    ]


def answering(entry=None, listed=()):
    async def look_up(path):
        return {"data": list(listed)} if "?" in path else entry

    return look_up


@pytest.mark.parametrize(
    ("model", "window", "thinks"),
    [
        ("claude-opus-5-6", 1_000_000, True),
        ("anthropic/claude-sonnet-5-6", 1_000_000, True),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, False),
        ("claude-haiku-4-5@20251001", 200_000, False),
    ],
)
async def test_a_known_claude_model_needs_no_models_api(model, window, thinks):
    info = await catalogue.describe(answering(), model)
    assert (info.id, info.window, info.adaptive_thinking, info.reported) == (model, window, thinks, True)


async def test_litellm_names_the_output_limit_its_own_way():
    entry = {"id": "team", "max_input_tokens": 128_000, "max_output_tokens": 4096}
    assert (await catalogue.describe(answering(entry), "team")).max_output == 4096


async def test_an_alias_is_found_among_dated_ids():
    look_up = answering(
        listed=[{"type": "model", "id": "claude-opus-4-5-20251101", "max_input_tokens": 9000}]
    )
    info = await catalogue.describe(look_up, "claude-opus-4-5")
    assert (info.id, info.window) == ("claude-opus-4-5", 9000)
    with pytest.raises(ProviderError, match="Unknown model"):
        await catalogue.describe(look_up, "claude-opus-4")


async def test_a_retired_model_is_refused():
    with pytest.raises(ProviderError, match="has been retired"):
        await catalogue.describe(answering({"id": "old", "lifecycle": "retired"}), "old")
