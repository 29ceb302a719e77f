"""Each cloud's client gets a dummy token and a loopback address, so no default credential chain runs."""

import sys

import pytest

from locac_tui.config.settings import Settings
from locac_tui.domain.errors import LocacError
from locac_tui.domain.model import ProviderError
from locac_tui.provider.claude import ClaudeProvider
from tests.support.api import API_KEY, call, http_error, reply, think

TOKENS = {
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "vertex": "CLOUDSDK_AUTH_ACCESS_TOKEN",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY",
}
PATHS = {
    "bedrock": "/bedrock/v1/messages",
    "vertex": "/v1/projects/shop/locations/eu/publishers/anthropic/models/claude-opus-5-6:streamRawPredict",
    "foundry": "/foundry/v1/messages",
}


@pytest.fixture(autouse=True)
def clouds(api, monkeypatch):
    variables = {
        **dict.fromkeys(TOKENS.values(), API_KEY),
        "ANTHROPIC_API_KEY": "first-party-key",
        "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{api.url}/bedrock",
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
    live = await audits.new(provider=cloud)
    run = await audits.run(live, reply(think("Look."), call("list_files")), "Done.")
    assert run.status == "finished", run
    assert [path for path, _ in api.heard] == [PATHS[cloud]] * 2
    assert api.requests[0]["thinking"]["type"] == "adaptive" and live.meter.window == 1_000_000
    assert live.cost and not live.cost.unpriced
    assert not any("first-party-key" in str(headers) for _, headers in api.heard)


@pytest.mark.parametrize("cloud", TOKENS)
async def test_a_rejected_token_names_its_own_variable(audits, cloud):
    run = await audits.run(await audits.new(provider=cloud), http_error(401, message=f"bad {API_KEY}"))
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
    live = await audits.new(provider="bedrock")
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
