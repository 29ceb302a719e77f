"""Claude, or any server that speaks the Messages API. Importing this module does not import the SDK."""

import asyncio
import gc
import json
import logging
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from locac_tui.config.settings import Settings
from locac_tui.core.errors import reason_of
from locac_tui.core.log import text_block
from locac_tui.core.malformed import UnparsedCall
from locac_tui.core.model import Message, ModelInfo, OnDelta, OnUsage, ProviderError, Reply, Request
from locac_tui.core.text import valid_unicode
from locac_tui.core.usage import Usage
from locac_tui.provider import catalogue
from locac_tui.provider.alternation import alternating
from locac_tui.provider.assembly import Assembly
from locac_tui.provider.services import Service, name_on, service_for
from locac_tui.provider.whole_prompt import PromptCheck
from locac_tui.system.untyped import count_at, dig

if TYPE_CHECKING:
    from locac_tui.provider.connection import Connection

# Waking up costs more than handling a delta, so after a wait the next deltas gather for one frame.
WAITED_SECONDS = 0.002
GATHER_SECONDS = 0.025
LIBRARIES = ("anthropic", "httpx2", "httpcore2", "opentelemetry", "pydantic")


class ClaudeProvider:
    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._connections: dict[Service, Future[Connection]] = {}
        self._described: dict[str, ModelInfo] = {}
        self._prompts = PromptCheck()

    async def ready(self) -> None:
        await self._connection()

    async def address(self) -> str:
        return (await self._connection()).address

    async def describe(self, model: str) -> ModelInfo:
        connection = await self._connection(model)
        if model not in self._described:
            try:
                self._described[model] = await catalogue.describe(connection.look_up, model)
            except ProviderError as error:
                if error.fault != "credential":
                    raise
                # Some gateways refuse a good key here alone. A bad one fails the first request.
                return catalogue.assumed(model)
        return self._described[model]

    async def models(self) -> list[ModelInfo]:
        return await catalogue.models((await self._connection()).look_up)

    async def stream(self, request: Request, on_delta: OnDelta, on_usage: OnUsage) -> Reply:
        connection = await self._connection(request.model)
        info = self._described.get(request.model)
        on_llama_cpp = info is not None and info.on_llama_cpp
        if on_llama_cpp:
            # It never cuts, and may have been restarted with another model under the same name.
            request = replace(request, earlier=None)
        request = replace(request, model=name_on(self._service(request.model), request.model))
        # An hour's cache costs more to write, and pays only where a person may take minutes to answer.
        writes = _CacheWrites(for_an_hour=self._settings.cache == "1h" and not request.unattended)
        assembly = Assembly(on_delta, lambda usage: on_usage(writes.split(usage)))
        # A cloud serves only Claude, whatever the deployment is called.
        is_claude = self._settings.provider != "anthropic" or "claude" in request.model.lower()
        sent = request
        if on_llama_cpp or not is_claude:
            sent = replace(request, messages=alternating(request.messages))
        body = encode(sent, for_an_hour=writes.for_an_hour)
        try:
            async with aclosing(connection.events(body, request.model)) as events:
                asked = time.monotonic()
                async for event in events:
                    caught_up = time.monotonic() - asked > WAITED_SECONDS
                    writes.hear(event)
                    assembly.add(event)
                    if caught_up and event["type"] == "content_block_delta":
                        await asyncio.sleep(GATHER_SECONDS)
                    asked = time.monotonic()
        except UnparsedCall as error:
            assembly.end_unparsed(error.written)
        reply = assembly.reply(request.messages)
        await self._prompts.require_whole(request, assembly.receipt, connection.look_up)
        return replace(reply, usage=writes.split(reply.usage))

    def _service(self, model: str) -> Service:
        return service_for(self._settings.provider, model)

    async def _connection(self, model: str = "") -> "Connection":
        service = self._service(model or self._settings.model)
        future = self._connections.get(service)
        # A failure is not kept: a profile may have been written or fixed since.
        if future is None or (future.done() and future.exception()):
            future = _connect_in_a_thread(service, self._settings.timeout)
            self._connections[service] = future
        if future.done():
            return future.result()
        return await asyncio.wrap_future(future)

    async def close(self) -> None:
        """Does not wait for an import: a client that has sent nothing holds no socket."""
        futures = list(self._connections.values())
        self._connections.clear()
        for future in futures:
            if future.done() and not future.exception():
                await future.result().close()


class _CacheWrites:
    """Tells the writes that last an hour, which cost more, from the others."""

    def __init__(self, *, for_an_hour: bool) -> None:
        self.for_an_hour = for_an_hour
        self._short: int | None = None  # the tokens written for five minutes, if the server says

    def hear(self, event: dict[str, Any]) -> None:
        if event["type"] in ("message_start", "message_delta"):
            split = dig(event.get("message", event), "usage", "cache_creation")
            if (short := count_at(split, "ephemeral_5m_input_tokens")) is not None:
                self._short = short

    def split(self, usage: Usage) -> Usage:
        if self._short is None and not self.for_an_hour:
            return usage
        return replace(usage, hour_write=max(usage.cache_write - (self._short or 0), 0))


def _connect_in_a_thread(service: Service, timeout: float | None) -> "Future[Connection]":
    future: Future[Connection] = Future()
    future.set_running_or_notify_cancel()  # from here on, no waiter can cancel it for the rest
    threading.Thread(target=_load, args=(future, service, timeout), name="load-sdk", daemon=True).start()
    return future


def _load(future: "Future[Connection]", service: Service, timeout: float | None) -> None:
    try:
        future.set_result(_connect(service, timeout))
    except ProviderError as error:
        future.set_exception(error)
    except Exception as error:
        message = f"The anthropic package could not be loaded: {reason_of(error)}. Reinstall locac."
        future.set_exception(ProviderError(message))


def _connect(service: Service, timeout: float | None) -> "Connection":
    # Each full collection during the import would stop the screen for a tenth of a second,
    # and freezing keeps the SDK's objects out of every later one.
    pause_collector = "anthropic" not in sys.modules and gc.isenabled()
    if pause_collector:
        gc.disable()
    try:
        _silence_libraries()
        from locac_tui.provider.connection import Connection

        return Connection(service, timeout)
    finally:
        if pause_collector:
            gc.freeze()
            gc.enable()


def _silence_libraries() -> None:
    """Their warnings would otherwise be printed in the middle of the screen."""
    for name in LIBRARIES:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
    warnings.filterwarnings("ignore", module=rf"({'|'.join(LIBRARIES)}|locac_tui\.provider)(\.|$)")


def encode(request: Request, *, for_an_hour: bool = False) -> bytes:
    """The request's body. It is encoded here because the SDK would first walk the whole history in Python."""
    mark = {"type": "ephemeral"}
    if for_an_hour:
        mark["ttl"] = "1h"
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": request.max_output,
        "stream": True,
    }
    if request.diagnostics is not None:
        body["diagnostics"] = request.diagnostics
    if request.thinking:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if request.effort:
        body["output_config"] = {"effort": request.effort}
    if request.tools:
        body["tools"] = list(request.tools)
        if request.forbid_tools:
            body["tool_choice"] = {"type": "none"}
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, "cache_control": mark}]
    body["messages"] = _with_last_block_marked(request.messages, mark)
    try:
        text = json.dumps(body, ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=dict)
    except (TypeError, ValueError, RecursionError) as error:
        raise ProviderError(
            f"The history cannot be sent as JSON ({error}). Fork from an earlier step."
        ) from error
    try:
        return text.encode()
    except UnicodeEncodeError:
        return valid_unicode(text).encode()


def _with_last_block_marked(messages: Sequence[Message], mark: dict[str, str]) -> list[Message]:
    """Every service takes a cache mark on a block, whereas a cloud may reject one at the top of the request."""
    if not messages or not messages[-1]["content"]:
        return list(messages)
    last = messages[-1]
    blocks = last["content"]
    if isinstance(blocks, str):
        blocks = [text_block(blocks)]
    marked = {**blocks[-1], "cache_control": mark}
    return [*messages[:-1], {**last, "content": [*blocks[:-1], marked]}]
