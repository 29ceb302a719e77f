"""Each cloud's client gets a dummy token and a loopback address, so no default credential chain runs."""

import sys

import pytest

from locac_tui.config.settings import Settings
from locac_tui.config.settings_file import load_settings, save_setting
from locac_tui.core.errors import LocacError
from locac_tui.core.model import ProviderError
from locac_tui.core.usage import price_of
from locac_tui.provider.claude import ClaudeProvider
from locac_tui.selftest.live import live_checks
from tests.support.api import API_KEY, call, http_error, reply, think

TOKENS = {
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "vertex": "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY",
}
ON_EVERY_CLOUD = "claude-opus-5-5"
GLOBAL = "global.anthropic.claude-opus-5-6"
PATHS = {
    "bedrock": "/bedrock/v1/messages",
    "vertex": "/v1/projects/shop/locations/eu/publishers/anthropic/models/claude-opus-5-5:streamRawPredict",
    "foundry": "/foundry/v1/messages",
}


@pytest.fixture(autouse=True)
def clouds(api, monkeypatch):
    variables = {
        **dict.fromkeys(TOKENS.values(), API_KEY),
        "ANTHROPIC_API_KEY": "first-party-key",
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{api.url}/bedrock",
        "ANTHROPIC_BEDROCK_BASE_URL": f"{api.url}/runtime",
        "ANTHROPIC_VERTEX_BASE_URL": f"{api.url}/v1",
        "ANTHROPIC_FOUNDRY_BASE_URL": f"{api.url}/foundry",
        "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
        "CLOUD_ML_REGION": "eu",
        "AWS_REGION": "eu-west-1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # Without their libraries the chains cannot run, whatever a test or a fault does.
    for module in ("boto3", "botocore", "google.auth", "google.auth.transport.requests"):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize("cloud", TOKENS)
async def test_an_audit_keeps_its_window_thinking_and_price(audits, api, cloud):
    live = await audits.new(provider=cloud, model=ON_EVERY_CLOUD)
    run = await audits.run(live, reply(think("Look."), call("list_files")), "Done.")
    assert run.status == "finished", run
    assert [path for path, _ in api.heard] == [PATHS[cloud]] * 2
    assert api.requests[0]["thinking"]["type"] == "adaptive" and live.meter.window == 1_000_000
    assert live.spend[ON_EVERY_CLOUD].cache_read and not live.spend[ON_EVERY_CLOUD].input
    assert live.cost and not live.cost.unpriced
    assert not any("first-party-key" in str(headers) for _, headers in api.heard)


@pytest.mark.parametrize("cloud", TOKENS)
async def test_a_rejected_token_names_its_own_variable(audits, cloud):
    run = await audits.run(
        await audits.new(provider=cloud, model=ON_EVERY_CLOUD), http_error(401, message=f"bad {API_KEY}")
    )
    assert TOKENS[cloud] in run.reason and API_KEY not in run.reason


@pytest.mark.parametrize(
    ("cloud", "missing", "said"),
    [
        ("bedrock", TOKENS["bedrock"], r"-m pip install 'anthropic\[bedrock\]'"),
        ("vertex", TOKENS["vertex"], r"-m pip install 'anthropic\[vertex\]'"),
        ("vertex", "CLOUD_ML_REGION", "needs CLOUD_ML_REGION"),
        ("vertex", "ANTHROPIC_VERTEX_PROJECT_ID", "needs ANTHROPIC_VERTEX_PROJECT_ID"),
        ("foundry", TOKENS["foundry"], "needs ANTHROPIC_FOUNDRY_API_KEY"),
        ("foundry", "ANTHROPIC_FOUNDRY_BASE_URL", "needs ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
async def test_what_is_missing_is_named(api, monkeypatch, cloud, missing, said):
    monkeypatch.delenv(missing)
    with pytest.raises(ProviderError, match=said):
        await ClaudeProvider(Settings(provider=cloud)).ready()
    assert not api.heard


async def test_a_bill_is_the_clouds_own(audits):
    run = await audits.run(await audits.new(provider="foundry"), http_error(402))
    assert "Azure" in run.reason and "Console" not in run.reason


async def test_a_session_leaves_its_cloud_only_by_choice(audits, api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)
    live = await audits.new(provider="bedrock", model=ON_EVERY_CLOUD)
    await audits.run(live, "Done.")
    live, length = await audits.reopen(live, bell=False), live.length
    fork = await audits.fork(live, length - 1)
    for sending in (live.compact, lambda: live.send("Go on."), lambda: fork.send("Go on.")):
        with pytest.raises(LocacError, match=r"(?s)ran on Bedrock.*=bedrock.*LOCAC_PROVIDER=anthropic"):
            await sending()
    assert len(api.heard) == 1 and live.length == length
    for settings in ({"sources": {"provider": "environment"}}, {"bell": False}):
        live = await audits.reopen(live, **settings)
        assert (await audits.run(live, "Done.")).status == "finished"


async def test_the_first_request_on_bedrock_works_and_stays_in_the_region(api):
    api.script(call("list_files"), "ok")
    checks = [check async for check in live_checks(load_settings({"provider": "bedrock"}))]
    assert [check.status for check in checks] == ["ok"] * 4, checks
    assert [path for path, _ in api.heard] == [PATHS["bedrock"]] * 2


async def test_global_routing_is_offered_and_used_only_when_chosen(audits, api):
    live = await audits.new(provider="bedrock", model="claude-opus-5-6")
    run = await audits.run(live)
    assert f"--model {GLOBAL}" in run.reason and "any region" in run.reason
    api.rejected.pop()
    await live.set_model(GLOBAL)
    run = await audits.run(live, "Done.")
    assert run.status == "finished", run
    assert [path for path, _ in api.heard] == [PATHS["bedrock"], "/runtime/anthropic/v1/messages"]
    assert live.meter.window == 1_000_000


async def test_a_profile_does_not_go_round_the_only_gateway_that_is_named(api, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BEDROCK_BASE_URL")
    provider = ClaudeProvider(Settings(provider="bedrock", model=GLOBAL))
    assert await provider.address() == f"{api.url}/bedrock/"
    await provider.close()


@pytest.mark.parametrize(
    ("cloud", "model", "advice"),
    [
        ("bedrock", GLOBAL, "aws bedrock put-account-data-retention --mode aws_review"),
        ("vertex", "claude-opus-5-6", "turn on data sharing"),
    ],
)
async def test_retention_is_turned_on_at_the_cloud(audits, api, cloud, model, advice):
    api.retention = False
    run = await audits.run(await audits.new(provider=cloud, model=model))
    api.rejected.pop()
    assert advice in run.reason and "Console" not in run.reason


async def test_older_models_keep_their_large_windows():
    provider = ClaudeProvider(Settings(provider="vertex"))
    for name in ("sonnet-5", "sonnet-5-5", "haiku-5-5", "opus-4-6", "opus-5", "fable-5", "fable-5-1"):
        assert (await provider.describe(f"claude-{name}")).window == 1_000_000
    assert (await provider.describe("claude-opus-4-5")).window == 200_000
    await provider.close()


def test_bedrock_charges_a_tenth_more_within_a_region_unless_a_price_is_set():
    save_setting("prices.claude-sonnet-5", "{input=7, output=9}")
    prices = load_settings({"provider": "bedrock"}).prices
    models = (
        "claude-opus-5-5",
        GLOBAL,
        "claude-fable-5",
        "claude-sonnet-5",
        "global.anthropic.claude-sonnet-5",
    )
    assert [price_of(model, prices).input for model in models] == [4.4, 4, 11, 7, 7]
    assert price_of("claude-opus-5-5", load_settings().prices).input == 4


async def test_a_password_in_a_clouds_address_is_refused(api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_VERTEX_BASE_URL", api.url.replace("//", "//me:hunter2@"))
    with pytest.raises(ProviderError, match="in place of your credential") as caught:
        await ClaudeProvider(Settings(provider="vertex")).ready()
    assert "hunter2" not in str(caught.value) and not api.heard


async def test_a_session_of_a_server_of_ones_own_does_not_go_to_anthropic_unasked(audits, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", API_KEY)
    live = await audits.new()
    await audits.run(live, "Done.")
    # The client is made by now, so even without the guard nothing would leave this machine.
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    with pytest.raises(LocacError, match=r"(?s)a server of your own.*ANTHROPIC_BASE_URL again"):
        await live.send("go on")
    assert len(audits.api.requests) == 1
