"""Says what a failure means, and whether trying again can help."""

import re
import time
from collections.abc import Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz

from locac_tui.domain.malformed import UnparsedCall
from locac_tui.domain.model import ProviderError
from locac_tui.domain.text import listing, one_line, visible
from locac_tui.domain.usage import plain_name
from locac_tui.provider.services import Service
from locac_tui.system.untyped import count_at, text_at

MAX_QUOTED = 300  # characters of a server's own words
# An error inside a stream comes with status 200, so only its type says what it is.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_TOO_LONG = re.compile(
    r"prompt is too long|exceeds?.{0,30} context (size|window|limit)|maximum context length", re.I
)
_LIMIT = re.compile(r"(?:> |context size \(|context length is )(\d{1,12})\b")
_SIGNATURE = re.compile(
    r"Invalid `?(signature|data)`? in `?(redacted_)?thinking|thinking`? blocks.*modified", re.I
)
# The words of llama.cpp, then those of Ollama.
_UNPARSED = re.compile(r"(?:Failed to parse input at pos \d+|error parsing tool call): ?(.*)", re.S)
_NO_SUCH_MODEL = re.compile(r"model: \S+$|(the )?model \S+ (not found|does not exist)", re.I)
_REQUEST_IDS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
_RETENTION = re.compile(r"data[ _-](retention|sharing)", re.I)
_NO_CREDIT = re.compile(r"credit balance is too low", re.I)


def quoted(text: str) -> str:
    """Untrusted text, made short and safe to put in a message."""
    return visible(one_line(text, MAX_QUOTED)).rstrip(".")


def unknown_model(model: str, known: Sequence[str] = ()) -> ProviderError:
    offer = f" The server has {listing([quoted(name) for name in known], 6)}." if known else ""
    return ProviderError(f"Unknown model '{quoted(model)}'.{offer}\nChoose another with --model or /model.")


def no_tools(what: str) -> ProviderError:
    return ProviderError(
        f"{what}\nUse a model whose chat template has tools. For llama.cpp, start it with --jinja, and name "
        "such a template with --chat-template-file."
    )


def blocked(status: int, host: str, service: Service) -> ProviderError:
    """For a 407, or a 403 that is not the API's own."""
    if status == 407:
        return ProviderError(
            f"A proxy on the way to {host} wants a sign-in (HTTP 407).\n"
            f"Give it in {service.proxy or 'HTTPS_PROXY'}, as http://USER:PASSWORD@HOST:PORT."
        )
    advice = "list the server in NO_PROXY" if service.proxy else f"check {service.address}"
    return ProviderError(
        f"A proxy or a firewall seems to block {host} (HTTP {status}).\n"
        f"Ask its administrator to allow the server, or {advice}."
    )


def garbled(how: str) -> ProviderError:
    return ProviderError(f"The reply was garbled: {how}.", "transient")


def not_the_api(host: str, answer: str, service: Service) -> ProviderError:
    return ProviderError(
        f"{host} answered with {answer}, so it may not serve the Messages API. Check {service.address}."
    )


def with_headers(error: ProviderError, headers: Mapping[str, str]) -> ProviderError:
    """Add what the response's headers say: the id that support asks for, and whether to try again."""
    if request_id := next(filter(None, map(headers.get, _REQUEST_IDS)), ""):
        error.args = (f"{error} Request id: {quoted(request_id[:100])}.",)
    match headers.get("x-should-retry"), error.fault:
        case "true", "fatal":
            error.fault, error.retry_after = "transient", _retry_after(headers)
        case "false", "transient":
            error.fault = "fatal"
    return error


def from_response(
    status: int, body: object, headers: Mapping[str, str], host: str, model: str, service: Service
) -> ProviderError:
    is_page = isinstance(body, str) and body.lstrip().startswith("<")
    if status == 407 or (status == 403 and is_page):
        return blocked(status, host, service)
    words = text_at(body, "error", "message") or text_at(body, "error") or text_at(body, "message")
    if unparsed := _UNPARSED.search(words):
        return UnparsedCall(unparsed[1])
    words = quoted(words or ("" if is_page else text_at(body)))
    said = f": {words}" if words else ""
    kind = text_at(body, "error", "type")
    status = _STATUS_OF_TYPE.get(kind, 500) if status == 200 else status
    if (
        "spend_limit" in text_at(body, "error", "details", "error_code")
        or status == 402
        or _NO_CREDIT.search(words)
    ):
        return ProviderError(
            f"The account has reached its spend limit or has no credit{said}.\n"
            f"Raise the limit or add credit in {service.billing}, then resume."
        )
    if status == 413 or kind == "exceed_context_size_error" or (status == 400 and _TOO_LONG.search(words)):
        named = _LIMIT.search(words) if status != 413 else None
        limit = count_at(body, "error", "n_ctx") or (int(named[1]) if named else None)
        return ProviderError(f"The conversation is too long for the model{said}.", "too_long", limit=limit)
    if status in (408, 409, 429) or (status >= 500 and status != 501):
        state = {429: "is limiting the rate of requests", 529: "is overloaded"}.get(status, "failed")
        message = f"{host} {state} (HTTP {status}){said}."
        return ProviderError(
            message, "transient", retry_after=_retry_after(headers), is_rate_limit=status == 429
        )
    if status == 401:
        return ProviderError(
            f"{host} rejected the credential{said}. Check {service.credential}.", "credential"
        )
    if _SIGNATURE.search(words):
        return ProviderError(f"The server did not accept the model's earlier thinking{said}.", "signature")
    if _RETENTION.search(words):
        return ProviderError(
            f"{quoted(model)} needs 30-day data retention, which this organisation does not have.\n"
            f"Use --model claude-opus-5-5 (or /model), or {service.retention}."
        )
    if status == 400 and re.search(r"workspace[ _-]id", words, re.I):
        return ProviderError(
            f"{host} needs to know the workspace{said}.\n"
            "Set ANTHROPIC_WORKSPACE_ID to its id, which the Claude Console shows."
        )
    if status == 404 and "model" in words.lower() and service.other_models:
        advice = service.other_models.format(model=quoted(plain_name(model)))
        return ProviderError(f"{host} does not offer {quoted(model)}{said}.\n{advice}")
    if status == 404 and _NO_SUCH_MODEL.match(words):
        return unknown_model(model)
    if status == 404 and "model" in words.lower():
        return ProviderError(
            f"{host} answered HTTP 404{said}.\n"
            f"Check that it offers {quoted(model)} to you. If it is a gateway, check the address and the model "
            "that it passes the request on to."
        )
    if is_page or status in (404, 405, 501) or status < 400:
        answer = (
            f"a web page and HTTP {status}" if is_page else f"HTTP {status}{f' ({words})' if words else ''}"
        )
        return not_the_api(host, answer, service)
    if status == 403:
        return ProviderError(f"{host} denied access{said}. Check what the credential is allowed to use.")
    advice = " Choose a model whose template has tools." if "does not support tools" in words else ""
    return ProviderError(
        f"{host} rejected the request (HTTP {status}){said}.{advice}", is_particular=not advice
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(mktime_tz(date) - time.time(), 0.0) if date else None
    except (ValueError, OverflowError):
        return None
