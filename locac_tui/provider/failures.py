"""Says what a failure means, and whether trying again can help."""

import re
import time
from collections.abc import Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz

from msgspec import Struct

from locac_tui.core.malformed import UnparsedCall
from locac_tui.core.model import ProviderError
from locac_tui.core.text import listing, one_line, visible
from locac_tui.core.usage import plain_name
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


class _Answer(Struct, frozen=True):
    """A server's error, and who gave it."""

    status: int
    body: object
    words: str  # its own message, made safe to show
    is_page: bool
    host: str
    model: str
    service: Service

    @property
    def said(self) -> str:
        """Its words, ready to follow a sentence of locac's."""
        return f": {self.words}" if self.words else ""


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
            error.fault = "transient"
            error.retry_after = _retry_after(headers)
        case "false", "transient":
            error.fault = "fatal"
    return error


def from_response(
    status: int, body: object, headers: Mapping[str, str], host: str, model: str, service: Service
) -> ProviderError:
    is_page = isinstance(body, str) and body.lstrip().startswith("<")
    if status == 407 or (status == 403 and is_page):
        return blocked(status, host, service)
    words = _message_in(body)
    if unparsed := _UNPARSED.search(words):
        return UnparsedCall(unparsed[1])
    if not words and not is_page:
        words = text_at(body)
    if status == 200:
        status = _STATUS_OF_TYPE.get(text_at(body, "error", "type"), 500)
    answer = _Answer(
        status, body, words=quoted(words), is_page=is_page, host=host, model=model, service=service
    )
    # The order matters: a spent account, for one, can come as a 429 that would never clear.
    return (
        _no_money(answer)
        or _too_long(answer)
        or _transient(answer, headers)
        or _mendable(answer)
        or _missing_model(answer)
        or _rejection(answer)
    )


def _message_in(body: object) -> str:
    """Servers differ in where they put an error's message."""
    return text_at(body, "error", "message") or text_at(body, "error") or text_at(body, "message")


def _no_money(answer: _Answer) -> ProviderError | None:
    code = text_at(answer.body, "error", "details", "error_code")
    if "spend_limit" in code or answer.status == 402 or _NO_CREDIT.search(answer.words):
        return ProviderError(
            f"The account has reached its spend limit or has no credit{answer.said}.\n"
            f"Raise the limit or add credit in {answer.service.billing}, then resume."
        )
    return None


def _too_long(answer: _Answer) -> ProviderError | None:
    too_many_bytes = answer.status == 413
    by_type = text_at(answer.body, "error", "type") == "exceed_context_size_error"
    by_words = answer.status == 400 and _TOO_LONG.search(answer.words)
    if not (too_many_bytes or by_type or by_words):
        return None
    limit = count_at(answer.body, "error", "n_ctx") or None
    if limit is None and not too_many_bytes and (named := _LIMIT.search(answer.words)):
        limit = int(named[1])
    return ProviderError(f"The conversation is too long for the model{answer.said}.", "too_long", limit=limit)


def _transient(answer: _Answer, headers: Mapping[str, str]) -> ProviderError | None:
    status = answer.status
    if status in (408, 409, 429) or (status >= 500 and status != 501):
        state = {429: "is limiting the rate of requests", 529: "is overloaded"}.get(status, "failed")
        message = f"{answer.host} {state} (HTTP {status}){answer.said}."
        return ProviderError(
            message, "transient", retry_after=_retry_after(headers), is_rate_limit=status == 429
        )
    return None


def _mendable(answer: _Answer) -> ProviderError | None:
    """The failures that locac or the auditor can mend in one known way."""
    if answer.status == 401:
        message = f"{answer.host} rejected the credential{answer.said}. Check {answer.service.credential}."
        return ProviderError(message, "credential")
    if _SIGNATURE.search(answer.words):
        message = f"The server did not accept the model's earlier thinking{answer.said}."
        return ProviderError(message, "signature")
    if _RETENTION.search(answer.words):
        return ProviderError(
            f"{quoted(answer.model)} needs 30-day data retention, which this organisation does not have.\n"
            f"Use --model claude-opus-5-5 (or /model), or {answer.service.retention}."
        )
    if answer.status == 400 and re.search(r"workspace[ _-]id", answer.words, re.I):
        return ProviderError(
            f"{answer.host} needs to know the workspace{answer.said}.\n"
            "Set ANTHROPIC_WORKSPACE_ID to its id, which the Claude Console shows."
        )
    return None


def _missing_model(answer: _Answer) -> ProviderError | None:
    if answer.status != 404 or "model" not in answer.words.lower():
        return None
    model = quoted(answer.model)
    if answer.service.other_models:
        advice = answer.service.other_models.format(model=quoted(plain_name(answer.model)))
        return ProviderError(f"{answer.host} does not offer {model}{answer.said}.\n{advice}")
    if _NO_SUCH_MODEL.match(answer.words):
        return unknown_model(answer.model)
    return ProviderError(
        f"{answer.host} answered HTTP 404{answer.said}.\n"
        f"Check that it offers {model} to you. If it is a gateway, check the address and the model "
        "that it passes the request on to."
    )


def _rejection(answer: _Answer) -> ProviderError:
    status = answer.status
    if answer.is_page:
        return not_the_api(answer.host, f"a web page and HTTP {status}", answer.service)
    if status in (404, 405, 501) or status < 400:
        what = f"HTTP {status}"
        if answer.words:
            what += f" ({answer.words})"
        return not_the_api(answer.host, what, answer.service)
    if status == 403:
        return ProviderError(
            f"{answer.host} denied access{answer.said}. Check what the credential is allowed to use."
        )
    message = f"{answer.host} rejected the request (HTTP {status}){answer.said}."
    if "does not support tools" in answer.words:
        return ProviderError(f"{message} Choose a model whose template has tools.")
    return ProviderError(message, is_particular=True)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(mktime_tz(date) - time.time(), 0.0) if date else None
    except (ValueError, OverflowError):
        return None
