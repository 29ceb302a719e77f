"""Makes the SDK's client for each provider, or says what is missing for it."""

import os
import re
import shlex
import sys
from importlib import import_module
from typing import Any

import anthropic
import httpx2

from locac_tui.core.model import KEYS_PAGE, ProviderError
from locac_tui.provider import failures, services
from locac_tui.provider.proxies import Router
from locac_tui.provider.services import Service

Client = (
    anthropic.AsyncAnthropic
    | anthropic.AsyncAnthropicBedrock
    | anthropic.AsyncAnthropicBedrockMantle
    | anthropic.AsyncAnthropicVertex
)
USERINFO = re.compile(r"(?<=://)\S*@")
_NO_REGION = "Bedrock needs a region. Set AWS_REGION, or check AWS_PROFILE."


def make_client(service: Service, router: Router) -> Client:
    makers = {
        services.ANTHROPIC: _anthropic,
        services.MANTLE: _mantle,
        services.BEDROCK_RUNTIME: _bedrock_runtime,
        services.VERTEX: _vertex,
        services.FOUNDRY: _foundry,
    }
    try:
        # A redirect would send the target's code to a host that the auditor did not name.
        http_client = anthropic.DefaultAsyncHttpxClient(transport=router, follow_redirects=False)
        client = makers[service](max_retries=0, open_telemetry=False, http_client=http_client)
        if not _is_valid(client.base_url):
            raise _bad_address(service)
        # This loads the certificates, which would otherwise block the event loop.
        router.transport_for(client.base_url)
    except (anthropic.AnthropicError, OSError) as error:
        reason = failures.quoted(USERINFO.sub("", str(error)))
        raise ProviderError(
            f"The profile could not be loaded: {reason}.\nCheck {service.credential}.",
            "credential",
        ) from None
    except (ValueError, httpx2.InvalidURL):
        # The error's own text would repeat the address, password included.
        raise _bad_address(service) from None
    if not all(key.isascii() and key.isprintable() and key == key.strip() for key in keys_of(client)):
        raise ProviderError(
            f"The key holds a blank, a line end or a character outside ASCII. Check {service.credential}.",
            "credential",
        )
    if client.base_url.userinfo:
        http_client.headers["x-api-key"] = _key_beside_a_password(client, service)
    return client


def _is_valid(url: httpx2.URL) -> bool:
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        return False
    # A password with a bare / or # in it is read as a port and a path, and would be shown as the address.
    return b"@" not in url.raw_path and "@" not in url.fragment


def _bad_address(service: Service) -> ProviderError:
    where = service.address
    if service == services.ANTHROPIC:
        where += ", or the profile's base_url"
    return ProviderError(
        f"The server's address is not a valid URL, such as http://127.0.0.1:8080. Check {where}.\n"
        "In a password or a path, write @ as %40. In a password, write / as %2F, # as %23 and ? as %3F."
    )


def _key_beside_a_password(client: Client, service: Service) -> str:
    """A password in the address takes the Authorization header. Only an API key has another to travel in."""
    if service == services.ANTHROPIC and isinstance(client, anthropic.AsyncAnthropic):
        key = client.api_key or httpx2.Headers(_text_headers(client)).get("x-api-key")
        if key and not client.auth_token:
            return str(key)
    raise ProviderError(
        "The server's address holds a user name or a password, which would be sent in place of your credential.\n"
        f"Take it out of {service.address}. Only ANTHROPIC_API_KEY can be sent beside one.",
        "credential",
    )


def _text_headers(client: Client) -> dict[str, str]:
    return {name: value for name, value in client.default_headers.items() if isinstance(value, str)}


def keys_of(client: Client) -> list[str]:
    return [key for name in ("api_key", "auth_token", "access_token") if (key := getattr(client, name, None))]


def _anthropic(**options: Any) -> Client:
    # The SDK reads this variable only for a profile, but a key that reaches several workspaces needs it too.
    workspace = os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()
    if not re.fullmatch(r"[!-~]*", workspace):
        raise ProviderError(
            "ANTHROPIC_WORKSPACE_ID must be a workspace's id, such as wrkspc_01AbC, not its name."
        )
    client = anthropic.AsyncAnthropic(
        default_headers={"anthropic-workspace-id": workspace} if workspace else None, **options
    )
    headers = {name.lower() for name in client.default_headers}
    if not (keys_of(client) or client.credentials or headers & {"authorization", "x-api-key"}):
        raise ProviderError(
            "No credential for Claude was found. Set ANTHROPIC_API_KEY and start locac again. "
            f"Get a key at {KEYS_PAGE}\n"
            "For a local server, also set ANTHROPIC_BASE_URL; any key will do.",
            "credential",
        )
    return client


def _mantle(**options: Any) -> Client:
    _require_aws_sign_in()
    try:
        return anthropic.AsyncAnthropicBedrockMantle(**options)
    except (anthropic.AnthropicError, ImportError):
        raise ProviderError(_NO_REGION) from None


class _BedrockRuntime(anthropic.AsyncAnthropicBedrock):
    """The SDK's client signs rightly for this endpoint, but was written for InvokeModel.

    The Messages API there takes its version and its key in Anthropic's headers, and streams ordinary events.
    """

    def _make_sse_decoder(self, options: Any = None) -> Any:
        return None  # `Connection` reads the raw events, and the SDK's decoder would need the `bedrock` extra

    async def _prepare_request(self, request: httpx2.Request) -> None:
        request.headers["anthropic-version"] = "2023-06-01"
        if self.api_key:
            request.headers["x-api-key"] = self.api_key
        else:
            await super()._prepare_request(request)


def _bedrock_runtime(**options: Any) -> Client:
    _require_aws_sign_in()
    try:
        return _BedrockRuntime(api_key=_aws_token(), **options)
    except ValueError:
        raise ProviderError(_NO_REGION) from None


def _aws_token() -> str | None:
    return os.environ.get("AWS_BEARER_TOKEN_BEDROCK") or os.environ.get("ANTHROPIC_AWS_API_KEY")


def _require_aws_sign_in() -> None:
    if not _aws_token():
        _require_extra("bedrock", "boto3", "AWS_BEARER_TOKEN_BEDROCK")


def _vertex(**options: Any) -> Client:
    _require_variable("Vertex", "CLOUD_ML_REGION")
    _require_variable("Vertex", "ANTHROPIC_VERTEX_PROJECT_ID")
    if not (token := os.environ.get("CLOUDSDK_AUTH_ACCESS_TOKEN")):
        _require_extra("vertex", "google.auth.transport.requests", "CLOUDSDK_AUTH_ACCESS_TOKEN")
    return anthropic.AsyncAnthropicVertex(access_token=token or None, **options)


def _foundry(**options: Any) -> Client:
    _require_variable("Foundry", "ANTHROPIC_FOUNDRY_API_KEY")
    _require_variable("Foundry", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL")
    if base_url := os.environ.get("ANTHROPIC_FOUNDRY_BASE_URL"):
        options["base_url"] = base_url  # the SDK refuses to choose if a resource is set too
    client: Client = anthropic.AsyncAnthropicFoundry(**options)
    return client


def _is_set(*variables: str) -> bool:
    return any(os.environ.get(name) for name in variables)


def _require_variable(cloud: str, *variables: str) -> None:
    if not _is_set(*variables):
        raise ProviderError(f"{cloud} needs {' or '.join(variables)}. Set it and start locac again.")


def _require_extra(extra: str, module: str, token: str) -> None:
    try:
        import_module(module)
    except ImportError:
        raise ProviderError(
            f"Signing in to {extra.title()} needs locac's `{extra}` extra, or else a token in {token}.\n"
            f"Install it: {shlex.quote(sys.executable)} -m pip install 'anthropic[{extra}]'"
        ) from None
