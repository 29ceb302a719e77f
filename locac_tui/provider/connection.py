"""The SDK's client. This is the only module that imports the SDK, and it is imported in a thread."""

import asyncio
import json
import os
import re
import socket
import ssl
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import anthropic

from locac_tui.domain.errors import reason_of
from locac_tui.domain.model import ProviderError
from locac_tui.provider import failures

# The service pings while the model thinks, but a local server is silent while it reads a long prompt.
STALL_SECONDS = 300.0
CONNECT_SECONDS = 10.0
LOOK_UP_SECONDS = 20.0
DRAIN_SECONDS = 0.5
MIN_SECRET_LENGTH = 8  # a local server's key may be "x", which is no secret and is part of many words
# The first request would otherwise import these on the event loop.
LOADED_LATE = ("anyio._backends._asyncio", "concurrent.futures.thread", "encodings.idna")
_NO_SUCH_PATH = (400, 403, 404, 405, 501)
_USERINFO = re.compile(r"(?<=://)\S*@")


class Connection:
    def __init__(self) -> None:
        self._client = _client()
        url = self._client.base_url
        self._host = failures.quoted(url.netloc.decode())
        secrets = (self._client.api_key, self._client.auth_token, url.password)
        self._secrets = [secret for secret in secrets if secret and len(secret) >= MIN_SECRET_LENGTH]
        self._renewed_token = False
        for name in LOADED_LATE:
            with suppress(ImportError):
                import_module(name)

    async def events(self, body: bytes, model: str) -> AsyncGenerator[dict[str, Any], None]:
        """The stream's events as plain JSON: the SDK's typed ones cost many times more to build."""
        with self._explain_errors(model):
            stream = await self._client.post(
                "/v1/messages",
                content=body,
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
        self._renewed_token = False
        async with stream:
            media = stream.response.headers.get("content-type", "").partition(";")[0].strip().lower()
            if media.endswith(("html", "json", "xml")):
                raise failures.not_the_api(self._host, "a web page" if "html" in media else "no stream")
            received = stream.raw_events(stream.response)
            with self._explain_errors(model, streaming=True):
                async for sent in received:
                    if not sent.data or sent.event == "ping":
                        continue
                    event = json.loads(sent.data)
                    if not isinstance(event, dict):
                        raise failures.garbled("an event was not an object")
                    if "error" in (sent.event, event.setdefault("type", sent.event)):
                        raise failures.from_response(200, self._without_secrets(event), {}, self._host, model)
                    yield event
                    if event["type"] == "message_stop":
                        break
            # The rest is read only so that the connection can be used again: no fault in it spoils the reply.
            with suppress(Exception):
                async with asyncio.timeout(DRAIN_SECONDS):
                    async for _ in received:
                        pass

    async def look_up(self, path: str) -> object:
        with self._explain_errors(""):
            try:
                answer = await self._client.get(path, cast_to=bytes, options={"timeout": LOOK_UP_SECONDS})
            except anthropic.APIStatusError as error:
                if error.status_code in _NO_SUCH_PATH:
                    return None
                raise
        try:
            return json.loads(answer)
        except (ValueError, RecursionError):
            return None

    async def close(self) -> None:
        await self._client.close()

    @contextmanager
    def _explain_errors(self, model: str, *, streaming: bool = False) -> Iterator[None]:
        try:
            yield
        except ProviderError:
            raise
        except Exception as error:
            # The cause is left off: its text can hold the key or the address's password.
            raise self._explain(error, model, streaming) from None

    def _explain(self, error: Exception, model: str, streaming: bool) -> ProviderError:
        if isinstance(error, anthropic.APIStatusError):
            if error.status_code == 401 and self._client.credentials and not self._renewed_token:
                self._renewed_token = True  # the SDK has dropped the token and will fetch another
                return ProviderError("The access token has expired.", "transient", retry_after=0)
            body = self._without_secrets(error.body)
            return failures.from_response(error.status_code, body, error.response.headers, self._host, model)
        if isinstance(error, anthropic.APIConnectionError):
            return self._explain_lost_connection(error, streaming)
        if streaming:
            return failures.garbled("an event could not be read")
        reason = failures.quoted(self._without_secrets(reason_of(error)))
        if isinstance(error, anthropic.AnthropicError):
            return ProviderError(f"The credential could not be used: {reason}.", "credential")
        return ProviderError(f"The request to {self._host} could not be made: {reason}.")

    def _explain_lost_connection(self, error: anthropic.APIConnectionError, streaming: bool) -> ProviderError:
        if streaming and isinstance(error, anthropic.APITimeoutError):
            message = f"The reply stalled: {self._host} sent nothing for {STALL_SECONDS:g} seconds."
            return ProviderError(message, "transient")
        if streaming:
            return ProviderError(f"The connection to {self._host} was cut during the reply.", "transient")
        cause = _root_cause(error)
        if isinstance(error, anthropic.APITimeoutError):
            reason = "it did not answer in time"
        elif isinstance(cause, ConnectionError) and cause.errno:
            reason = os.strerror(cause.errno)
        else:
            reason = failures.quoted(self._without_secrets(reason_of(cause)))
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ProviderError(
                f"The certificate of {self._host} is not trusted: {reason}.\n"
                "Behind a proxy with its own authority, set SSL_CERT_FILE."
            )
        what = "find" if isinstance(cause, socket.gaierror) else "reach"
        message = f"Cannot {what} {self._host}: {reason}. Check the network and ANTHROPIC_BASE_URL."
        return ProviderError(message, "transient")

    def _without_secrets(self, value: Any) -> Any:
        """Some servers repeat the key that they reject."""
        if isinstance(value, dict):
            return {key: self._without_secrets(item) for key, item in value.items()}
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "***")
            return _USERINFO.sub("", value[: failures.MAX_QUOTED * 8])
        return value


def _client() -> anthropic.AsyncAnthropic:
    bad_address = ProviderError(
        "The server's address is not a valid URL. Set ANTHROPIC_BASE_URL (or the profile's base_url) to one "
        "such as http://127.0.0.1:8080, or unset it. Check any proxy variables too."
    )
    try:
        client = anthropic.AsyncAnthropic(
            max_retries=0,
            timeout=anthropic.Timeout(STALL_SECONDS, connect=CONNECT_SECONDS),
            open_telemetry=False,
        )
    except (anthropic.AnthropicError, OSError) as error:
        reason = failures.quoted(_USERINFO.sub("", str(error)))
        raise ProviderError(
            f"The Anthropic profile or certificates could not be loaded: {reason}.\n"
            "Mend that, or set ANTHROPIC_API_KEY in place of a profile.",
            "credential",
        ) from None
    except Exception:
        raise bad_address from None  # the error's own text would repeat the address, password included
    url = client.base_url
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise bad_address
    key = client.api_key or client.auth_token
    headers = {name.lower() for name in client.default_headers}
    if not (key or client.credentials or headers & {"authorization", "x-api-key"}):
        raise ProviderError(
            "No credential for Claude was found. Set ANTHROPIC_API_KEY and start locac again.\n"
            "For a local server, also set ANTHROPIC_BASE_URL; any key will do.",
            "credential",
        )
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise ProviderError(
            "The API key holds a blank, a line end or a character outside ASCII. Set ANTHROPIC_API_KEY again.",
            "credential",
        )
    return client


def _root_cause(error: BaseException) -> BaseException:
    seen = {id(error)}
    while True:
        cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        cause = cause or error.__cause__ or error.__context__
        if cause is None or id(cause) in seen:
            return error
        seen.add(id(error := cause))
