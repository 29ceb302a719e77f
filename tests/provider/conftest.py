import pytest

from locac_tui.core.model import Request
from locac_tui.provider.claude import ClaudeProvider
from tests.support.api import ApiServer


@pytest.fixture
def server(home, monkeypatch):
    with ApiServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def claude(server):
    provider = ClaudeProvider()
    yield provider
    await provider.close()


@pytest.fixture
def ask(claude):
    """Sends one request, and keeps what was streamed in `ask.deltas` and `ask.usages`."""

    async def ask(*messages, provider=claude, **settings):
        request = {
            "model": "claude-opus-5-6",
            "system": "Review the code.",
            "tools": [{"name": "grep", "input_schema": {"type": "object"}}],
            "messages": [{"role": "user", "content": "Begin."}, *messages],
            "max_output": 1000,
        }
        return await provider.stream(
            Request(**request | settings), lambda *delta: ask.deltas.append(delta), ask.usages.append
        )

    ask.deltas, ask.usages = [], []
    return ask
