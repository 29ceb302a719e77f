import pytest

from locac_tui.domain.choices import EFFORTS
from locac_tui.domain.model import ModelInfo, ProviderError
from locac_tui.provider import catalogue


async def test_limits_come_from_the_models_api_once(server, claude):
    expected = ModelInfo("claude-opus-5-6", 1_000_000, 128_000, "Claude Opus 5.6", True, EFFORTS)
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
    assert await claude.describe("claude-opus-5-6") == ModelInfo("claude-opus-5-6", 8192, 2048, "local.gguf")


async def test_a_server_without_the_models_api_gets_cautious_limits(server, claude):
    server.models_api = "off"
    assert await claude.describe("qwen") == ModelInfo("qwen", 32_768, 8192, "qwen", reported=False)
    assert (await claude.describe("claude-opus-5-6")).window == 200_000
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
