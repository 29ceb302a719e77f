"""The SDK's client. Importing this module imports the SDK, so that is done in a thread."""

import asyncio
import base64
import json
import os
import socket
import ssl
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from ipaddress import ip_address
from typing import Any

import anthropic
import httpx2
from msgspec.structs import replace

from locac_tui.core.errors import reason_of
from locac_tui.core.model import ProviderError
from locac_tui.provider import failures, services
from locac_tui.provider.clients import USERINFO, keys_of, make_client
from locac_tui.provider.proxies import Router
from locac_tui.provider.services import Service

# The service pings while the model thinks, but a local server is silent while it reads a long prompt.
STALL_SECONDS = 300.0
LOCAL_STALL_SECONDS = 1800.0
TRIES_IF_SLOW = 2  # the second may find part of the prompt already read
TRIES_IF_NEVER_REACHED = 5  # its address is probably wrong
CONNECT_SECONDS = 10.0
LOOK_UP_SECONDS = 20.0
DRAIN_SECONDS = 0.5
MIN_SECRET_LENGTH = 8  # a local server's key may be "x", which is no secret and is part of many words
# The first request would otherwise import these on the event loop.
LOADED_LATE = ("anyio._backends._asyncio", "concurrent.futures.thread", "encodings.idna")
_NO_SUCH_PATH = (400, 403, 404, 405, 501)
_CLOUD_SIGN_INS = (
    anthropic.AsyncAnthropicBedrock,
    anthropic.AsyncAnthropicBedrockMantle,
    anthropic.AsyncAnthropicVertex,
)


class Connection:
    def __init__(self, service: Service, timeout: float | None) -> None:
        router = Router()
        self._service = service
        self._is_cloud = service != services.ANTHROPIC
        self._client = make_client(service, router)
        url = self._client.base_url
        self.address = f"{url.scheme}://{url.netloc.decode()}{url.path}"  # with no user part and no query
        self._host = failures.quoted(url.netloc.decode())
        if proxy := router.variable_for(url):
            self._host += f" (through the proxy in {proxy})"
            self._service = replace(self._service, proxy=proxy)
        self._patience = timeout or _default_patience(url.host)
        self._reached = False
        keys = [key for key in keys_of(self._client) if len(key) >= MIN_SECRET_LENGTH]
        self._secrets = [*keys, *_forms_of_password(url)]
        self._renewed_token = False
        for name in LOADED_LATE:
            with suppress(ImportError):
                import_module(name)

    async def events(self, body: bytes, model: str) -> AsyncGenerator[dict[str, Any], None]:
        """The stream's events as plain JSON: the SDK's typed ones cost many times more to build."""
        # Vertex's client moves the model from the body into the address, so it cannot take bytes.
        payload: dict[str, Any] = {"content": body}
        if self._service.name == services.VERTEX.name:
            payload = {"body": json.loads(body)}
        with self._explain_errors(model):
            stream = await self._client.post(
                self._service.messages_path,
                **payload,
                options={"timeout": anthropic.Timeout(self._patience, connect=CONNECT_SECONDS)},
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
            )
        self._reached = True
        self._renewed_token = False
        async with stream:
            media = stream.response.headers.get("content-type", "").partition(";")[0].strip().lower()
            if media.endswith(("html", "json", "xml")):
                answer = "a web page" if "html" in media else "no stream"
                raise failures.not_the_api(self._host, answer, self._service)
            received = stream.raw_events(stream.response)
            with self._explain_errors(model, stream.response):
                async for sent in received:
                    if not sent.data or sent.event == "ping":
                        continue
                    # Some gateways end a reply as OpenAI does. One without a stop reason is still refused.
                    event = {"type": "message_stop"} if sent.data == "[DONE]" else json.loads(sent.data)
                    if not isinstance(event, dict):
                        raise failures.garbled("an event was not an object")
                    if "error" in (sent.event, event.setdefault("type", sent.event)):
                        raise self._from_response(200, event, {}, model)
                    yield event
                    if event["type"] == "message_stop":
                        break
            # The rest is read only so that the connection can be used again: no fault in it spoils the reply.
            with suppress(Exception):
                async with asyncio.timeout(DRAIN_SECONDS):
                    async for _ in received:
                        pass

    async def look_up(self, path: str) -> object:
        if self._is_cloud:  # no cloud has a Models API
            return None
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
    def _explain_errors(self, model: str, stream: httpx2.Response | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, ProviderError):
                explained = error
            else:
                explained = self._explain(error, model, streaming=stream is not None)
            response = stream
            if isinstance(error, anthropic.APIStatusError):
                response = error.response
            if response is not None:
                self._reached = True
                failures.with_headers(explained, response.headers)
            # The cause is left off: its text can hold the key or the address's password.
            raise explained from None

    def _from_response(
        self, status: int, body: object, headers: Mapping[str, str], model: str
    ) -> ProviderError:
        if isinstance(body, list) and body:
            body = body[0]  # Google wraps its error in a list
        return failures.from_response(
            status, self._without_secrets(body), headers, self._host, model, self._service
        )

    def _explain(self, error: Exception, model: str, streaming: bool) -> ProviderError:
        if isinstance(error, anthropic.APIStatusError):
            renews = not self._is_cloud and getattr(self._client, "credentials", None)
            if error.status_code == 401 and renews and not self._renewed_token:
                self._renewed_token = True  # the SDK has dropped the token and will fetch another
                return ProviderError("The access token has expired.", "transient", retry_after=0)
            return self._from_response(error.status_code, error.body, error.response.headers, model)
        if isinstance(error, anthropic.APITimeoutError) and model:
            if streaming:
                return self._slow("The reply stalled: {} sent nothing for {:g} seconds.")
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                return self._slow("{} is slow: it did not begin its reply in {:g} seconds.", TRIES_IF_SLOW)
        if isinstance(error, anthropic.APIConnectionError):
            return self._explain_lost_connection(error, streaming)
        if streaming:
            return failures.garbled("an event could not be read")
        reason = failures.quoted(self._without_secrets(reason_of(error)))
        # A cloud's own library raises its own errors when it cannot sign in.
        if isinstance(error, anthropic.AnthropicError) or isinstance(self._client, _CLOUD_SIGN_INS):
            message = f"The credential could not be used: {reason}. Check {self._service.credential}."
            return ProviderError(message, "credential")
        return ProviderError(f"The request to {self._host} could not be made: {reason}.")

    def _slow(self, what: str, tries: int | None = None) -> ProviderError:
        advice = "To wait longer, raise the `timeout` setting or LOCAC_TIMEOUT."
        return ProviderError(f"{what.format(self._host, self._patience)} {advice}", "transient", tries=tries)

    def _explain_lost_connection(self, error: anthropic.APIConnectionError, streaming: bool) -> ProviderError:
        if streaming:
            return ProviderError(f"The connection to {self._host} was cut during the reply.", "transient")
        # For an https address, the proxy refuses the tunnel, and there is no response.
        if isinstance(error.__cause__, httpx2.ProxyError) and str(error.__cause__)[:3] in ("403", "407"):
            return failures.blocked(int(str(error.__cause__)[:3]), self._host, self._service)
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
        suspects = f" and {self._service.address}"
        if self._service.proxy:
            suspects = f", the proxy{suspects}"
        message = f"Cannot {what} {self._host}: {reason}. Check the network{suspects}."
        return ProviderError(message, "transient", tries=None if self._reached else TRIES_IF_NEVER_REACHED)

    def _without_secrets(self, value: Any) -> Any:
        """Some servers repeat the key that they reject."""
        if isinstance(value, dict):
            return {key: self._without_secrets(item) for key, item in value.items()}
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "***")
            return USERINFO.sub("", value[: failures.MAX_QUOTED * 8])
        return value


def _forms_of_password(url: httpx2.URL) -> list[str]:
    """As it is sent, and as it is meant."""
    if not url.userinfo:
        return []
    sent = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    return [sent, url.password or url.username]


def _default_patience(host: str) -> float:
    if _is_local(host):
        return LOCAL_STALL_SECONDS
    return STALL_SECONDS


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_private
    except ValueError:
        return host == "localhost"


def _root_cause(error: BaseException) -> BaseException:
    seen = {id(error)}
    while True:
        cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        cause = cause or error.__cause__ or error.__context__
        if cause is None or id(cause) in seen:
            return error
        seen.add(id(cause))
        error = cause
