"""Notices a server that answered without reading all of the request. Local servers do that with no error.

The evidence is the server's own token count, held against a bound that no tokenizer gets under: a token a word.
"""

from collections import deque
from collections.abc import Mapping

from msgspec import Struct

from locac_tui.config.settings import MIN_WINDOW
from locac_tui.core.model import ProviderError, Request
from locac_tui.core.usage import Usage
from locac_tui.provider.catalogue import LookUp
from locac_tui.provider.failures import no_tools
from locac_tui.system.untyped import count_at, list_at, text_at

_WINDOW_STEP = 2_048  # the usual windows are multiples of this
_SLACK = 0.9  # a gateway may spread a conversation over servers whose templates differ
_ESTIMATE_OVER = 1.1  # how far Ollama's estimate may be above a prompt that fits
_CONVERSATIONS = 8  # a session and its children
_LARGER = (
    "Give the server a larger window, and tell locac its size. For Ollama, start it with "
    "OLLAMA_CONTEXT_LENGTH=32768 and use --context-window 32768."
)


class Receipt(Struct, frozen=True):
    """What a server said of a request."""

    model: str  # in its own words, since llama.cpp answers to any name
    announced: int  # the prompt's tokens at the start of the reply, which Ollama estimates before it cuts
    usage: Usage


class _Known(Struct, frozen=True):
    request: Request
    model: str
    words: int
    tokens: int  # the least that the request can have


class PromptCheck:
    """It remembers recent requests, because one that extends another cannot have fewer tokens.

    What was counted before a restart comes with the request.
    """

    def __init__(self) -> None:
        self._known = deque[_Known](maxlen=_CONVERSATIONS)
        self._may_be_ollama = True

    async def require_whole(self, request: Request, receipt: Receipt, look_up: LookUp) -> None:
        usage = receipt.usage
        if usage.prompt <= _words(request.system) // 2:
            return  # the server gave no real count
        if usage.cache_write:
            return  # a service that reports cache writes never cuts
        window = await self._ollamas_window(receipt, look_up)
        _require_room(receipt, window)
        if "claude" in receipt.model.lower() and not window:
            return  # a gateway may leave out its cached tokens

        words = _words(request.messages)
        least = _words(request.system) + words
        if not request.forbid_tools:
            least = _least_with_tools(request, usage, window, without_tools=least)

        earlier = next((each for each in self._known if _extends(request, receipt.model, each)), None)
        if earlier:
            least = max(least, earlier.tokens + words - earlier.words)
        if _is_below(usage.prompt, least, window) or usage.prompt < receipt.announced // 2:
            raise _cut(usage.prompt, window)

        # A template may leave thinking out later, which is no cut. So such a request is no measure of another.
        if not _has_thinking(request):
            self._require_as_long_as_logged(request, receipt, window)
        if earlier:
            self._known.remove(earlier)
        if not _has_thinking(request):
            self._known.appendleft(_Known(request, receipt.model, words, max(least, usage.prompt)))

    def _require_as_long_as_logged(self, request: Request, receipt: Receipt, window: int | None) -> None:
        logged = request.earlier
        if logged is None:
            return
        # The log does not say which model answered, and a gateway may have several under one name.
        if any(each.request.model == request.model and each.model != receipt.model for each in self._known):
            return
        counted = receipt.usage.prompt
        if _is_below(counted, logged.tokens + _words(logged.added), window):
            raise ProviderError(
                f"{_cut(counted, window)}\nIt counted {logged.tokens:,} for a shorter prompt of this session. "
                "If the model or its template has changed since, /compact starts the count afresh."
            )

    async def _ollamas_window(self, receipt: Receipt, look_up: LookUp) -> int | None:
        """Ollama says it only for a model that is loaded. It is known by its habit of estimating first."""
        if not self._may_be_ollama or receipt.announced in (0, receipt.usage.prompt):
            return None
        try:
            loaded = list_at(await look_up("/api/ps"), "models")
        except ProviderError:
            loaded = []
        self._may_be_ollama = bool(loaded)
        names = (receipt.model.lower(), f"{receipt.model.lower()}:latest")
        return next(
            (count_at(each, "context_length") for each in loaded if text_at(each, "name").lower() in names),
            None,
        )


def _least_with_tools(request: Request, usage: Usage, window: int | None, *, without_tools: int) -> int:
    """The least that the request can have with its tools. A count that fits only without them is an error."""
    least = without_tools + _words(request.tools)
    if without_tools <= usage.prompt < least and not _is_full(usage, window):
        raise no_tools(
            f"The server dropped the tools: it read {usage.prompt:,} tokens of at least {least:,}, "
            "so the reply was not used."
        )
    return least


def _require_room(receipt: Receipt, window: int | None) -> None:
    counted = receipt.usage.prompt
    is_full = _is_full(receipt.usage, window)
    if not window:
        if is_full and counted < receipt.announced:
            raise _cut(counted, window)
        return
    if is_full or receipt.announced > window * _ESTIMATE_OVER:
        raise _cut(counted, window)
    if window < MIN_WINDOW:
        raise ProviderError(f"The model's window of {window:,} tokens is too small for an audit.\n{_LARGER}")


def _is_full(usage: Usage, window: int | None) -> bool:
    """Where the window is not known, a count that looks like the size of one is taken for it."""
    if window:
        return usage.prompt >= window
    return usage.prompt % _WINDOW_STEP == 0 and not usage.cache_read


def _is_below(counted: int, least: int, window: int | None) -> bool:
    """A known window means one server, whose counts need no slack."""
    if window:
        return counted < least
    return counted < least * _SLACK


def _extends(request: Request, model: str, known: _Known) -> bool:
    before = known.request
    return (
        (model, request.system, request.forbid_tools) == (known.model, before.system, before.forbid_tools)
        and request.tools == before.tools
        and request.messages[: len(before.messages)] == before.messages
    )


def _has_thinking(request: Request) -> bool:
    contents = (message["content"] for message in request.messages)
    return any("thinking" in block["type"] for each in contents if isinstance(each, list) for block in each)


def _words(value: object) -> int:
    """Count the words that every chat template shows."""
    if isinstance(value, str):
        return len(value.split())
    if isinstance(value, Mapping):
        shown = ("text", "content", "description", "input_schema", "items")
        nested = (value.get(key) for key in ("properties", "input"))
        return _words([value.get(key) for key in shown]) + sum(
            _words([*each.values()]) for each in nested if isinstance(each, Mapping)
        )
    if isinstance(value, list | tuple):
        return sum(map(_words, value))
    return 0


def _cut(counted: int, window: int | None) -> ProviderError:
    why = f", to fit its window of {window:,}" if window else ""
    return ProviderError(
        f"The server cut the prompt to {counted:,} tokens{why}, so the reply was not used.\n{_LARGER}"
    )
