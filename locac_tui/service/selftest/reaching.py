"""Trials of the way to the model. Only `try_request` sends anything."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from locac_tui.domain.errors import LocacError
from locac_tui.domain.log import text_block
from locac_tui.domain.model import ProviderError, Request
from locac_tui.domain.text import plural
from locac_tui.provider.claude import ClaudeProvider
from locac_tui.service.selftest.check import Lacking

MAX_OUTPUT_TOKENS = 16
PATIENCE_SECONDS = 120


async def try_credential() -> str:
    async with _provider() as provider:
        try:
            await provider.ready()
        except ProviderError as error:
            if error.fault == "credential":
                raise Lacking(f"{error}\n`locac --demo` needs none.") from None
            raise
    return "present; only --live shows whether it is accepted"


async def try_request(model: str | None) -> str:
    """`model` is None if the settings could not be read."""
    if model is None:
        raise LocacError("Nothing was sent, since the settings name the model. Mend them first.")
    messages = [{"role": "user", "content": [text_block("Answer with the word ok.")]}]
    request = Request(model, "", [], messages, MAX_OUTPUT_TOKENS)
    async with _provider() as provider:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                reply = await provider.stream(request, lambda channel, text: None, lambda usage: None)
        except TimeoutError:
            raise LocacError(
                f"{model} gave no answer in {PATIENCE_SECONDS} s. Check the network and ANTHROPIC_BASE_URL."
            ) from None
    return f"{model} answered, for {plural(reply.usage.prompt + reply.usage.output, 'token')}"


@asynccontextmanager
async def _provider() -> AsyncIterator[ClaudeProvider]:
    provider = ClaudeProvider()
    try:
        yield provider
    finally:
        await provider.close()
