"""Makes the SDK's client for each provider, or says what is missing for it."""

import os
import re
import shlex
import sys
from importlib import import_module
from typing import Any

import anthropic
import httpx2

from locac_tui.domain.model import ProviderError
from locac_tui.provider import failures
from locac_tui.provider.proxies import Router
from locac_tui.provider.services import SERVICES

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrockMantle | anthropic.AsyncAnthropicVertex
USERINFO = re.compile(r"(?<=://)\S*@")


def make_client(provider: str, router: Router) -> Client:
    service = SERVICES[provider]
    bad_address = ProviderError(
        f"The server's address is not a valid URL, such as http://127.0.0.1:8080. Check {service.address}"
        + (", or the profile's base_url." if provider == "anthropic" else ".")
    )
    make = {"anthropic": _anthropic, "bedrock": _bedrock, "vertex": _vertex, "foundry": _foundry}[provider]
    try:
        http_client = anthropic.DefaultAsyncHttpxClient(transport=router)
        client: Client = make(max_retries=0, open_telemetry=False, http_client=http_client)
        url = client.base_url
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
            raise bad_address
        router.transport_for(url)  # it loads the certificates, which would otherwise block the event loop
    except (anthropic.AnthropicError, OSError) as error:
        reason = failures.quoted(USERINFO.sub("", str(error)))
        raise ProviderError(
            f"The profile could not be loaded: {reason}.\nCheck {service.credential}.",
            "credential",
        ) from None
    except (ValueError, httpx2.InvalidURL):
        raise bad_address from None  # the error's own text would repeat the address, password included
    if not all(key.isascii() and key.isprintable() and key == key.strip() for key in keys_of(client)):
        raise ProviderError(
            f"The key holds a blank, a line end or a character outside ASCII. Check {service.credential}.",
            "credential",
        )
    return client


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
            "No credential for Claude was found. Set ANTHROPIC_API_KEY and start locac again.\n"
            "For a local server, also set ANTHROPIC_BASE_URL; any key will do.",
            "credential",
        )
    return client


def _bedrock(**options: Any) -> Client:
    if not _is_set("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY"):
        _require_extra("bedrock", "boto3", "AWS_BEARER_TOKEN_BEDROCK")
    try:
        return anthropic.AsyncAnthropicBedrockMantle(**options)
    except (anthropic.AnthropicError, ImportError):
        raise ProviderError("Bedrock needs a region. Set AWS_REGION, or check AWS_PROFILE.") from None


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
