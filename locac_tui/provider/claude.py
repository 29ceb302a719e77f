"""Claude, or any server that speaks the Messages API. Importing this module does not import the SDK."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing

from locac_tui.domain.model import Channel, ModelInfo, Reply, Request
from locac_tui.domain.usage import Usage
from locac_tui.provider import catalogue
from locac_tui.provider.assembly import Assembly
from locac_tui.provider.encoding import encode
from locac_tui.provider.loading import Loader

# The service pings while the model thinks, but a local server is silent while it reads a long prompt.
STALL_SECONDS = 300.0
# Waking for a socket costs more than the delta on it. So after a wait, let the next ones gather for a frame.
WAITED_SECONDS = 0.002
GATHER_SECONDS = 0.025


class ClaudeProvider:
    def __init__(self, *, stall_seconds: float = STALL_SECONDS) -> None:
        self._loader = Loader(stall_seconds)
        self._described: dict[str, ModelInfo] = {}

    async def ready(self) -> None:
        await self._loader.connection()

    async def describe(self, model: str) -> ModelInfo:
        connection = await self._loader.connection()
        if model not in self._described:
            self._described[model] = await catalogue.describe(connection.look_up, model)
        return self._described[model]

    async def models(self) -> list[ModelInfo]:
        return await catalogue.models((await self._loader.connection()).look_up)

    async def stream(
        self, request: Request, on_delta: Callable[[Channel, str], None], on_usage: Callable[[Usage], None]
    ) -> Reply:
        connection = await self._loader.connection()
        assembly = Assembly(on_delta, on_usage)
        async with aclosing(connection.events(encode(request), request.model)) as events:
            asked = time.monotonic()
            async for event in events:
                caught_up = time.monotonic() - asked > WAITED_SECONDS
                assembly.add(event)
                if caught_up and event["type"] == "content_block_delta":
                    await asyncio.sleep(GATHER_SECONDS)
                asked = time.monotonic()
        return assembly.reply(request.messages)

    async def close(self) -> None:
        await self._loader.close()
