"""A provider that follows the demo's script. It needs no key, no SDK and no network."""

import asyncio
import re
import secrets

from locac_tui.agent.context import estimate
from locac_tui.core.log import Block, text_block
from locac_tui.core.model import SCRIPTED_MODEL, ModelInfo, OnDelta, OnUsage, ProviderError, Reply, Request
from locac_tui.core.usage import Usage
from locac_tui.demo.script import next_move

WORD_SECONDS = 0.02
CALL_SECONDS = 0.15
_MODEL = ModelInfo(SCRIPTED_MODEL, window=100_000, max_output=8_000, name="A script, not a model")


class StandIn:
    paced = False

    async def ready(self) -> None:
        """There is nothing to load."""

    async def describe(self, model: str) -> ModelInfo:
        if model != SCRIPTED_MODEL:
            raise ProviderError(
                f"The demo has only {SCRIPTED_MODEL}. For a model, start locac without --demo."
            )
        return _MODEL

    async def models(self) -> list[ModelInfo]:
        return [_MODEL]

    async def stream(self, request: Request, on_delta: OnDelta, on_usage: OnUsage) -> Reply:
        move = next_move(request.messages)
        prompt = estimate([request.system, request.tools, request.messages])
        on_usage(Usage(input=prompt))
        content: list[Block] = [text_block(move.text)] if move.text else []
        for word in re.findall(r"\S+\s*", move.text):
            await self._pause(WORD_SECONDS)
            on_delta("text", word)
        for name, given in move.calls:
            on_delta("tool", name)
            await self._pause(CALL_SECONDS)
            content.append(
                {"type": "tool_use", "id": f"script_{secrets.token_hex(8)}", "name": name, "input": given}
            )
        return Reply(
            content, "tool_use" if move.calls else "end_turn", Usage(prompt, output=estimate(content))
        )

    async def close(self) -> None:
        """There is nothing to release."""

    async def _pause(self, seconds: float) -> None:
        if self.paced:
            await asyncio.sleep(seconds)
