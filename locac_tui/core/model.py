"""The types that the agent loop and a provider exchange."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.log import Block
from locac_tui.core.usage import Usage

SCRIPTED_MODEL = "scripted-stand-in"  # used by the demo and the self-test
KEYS_PAGE = "https://platform.claude.com/settings/keys"
# A "transient" fault becomes "unavailable" once its tries are used up.
Fault = Literal["transient", "unavailable", "too_long", "signature", "credential", "fatal"]
Message = dict[str, Any]  # as the Messages API takes it
Channel = Literal["text", "thinking", "tool"]  # a "tool" delta is the name of a call that has begun
OnDelta = Callable[[Channel, str], None]
OnUsage = Callable[[Usage], None]


def user_message(*blocks: Block) -> Message:
    return {"role": "user", "content": list(blocks)}


class ModelInfo(Struct, frozen=True):
    id: str
    window: int
    max_output: int
    name: str = ""
    adaptive_thinking: bool = False
    efforts: tuple[str, ...] | None = None  # None if the server does not say
    reported: bool = True  # false if `window` is a fallback
    retires: str | None = None  # set if it is deprecated: the date of its end, or "" if none is fixed
    on_llama_cpp: bool = False  # which answers to any name, a Claude model's too
    default_effort: str | None = None  # None if it is not known

    def window_under(self, setting: int | None) -> int:
        """Return the window size. A setting can lower a reported size, or supply a missing one."""
        if setting is None:
            return self.window
        if self.reported:
            return min(setting, self.window)
        return setting


class Counted(Struct, frozen=True):
    """What the log knows of an earlier request, which a new one extends."""

    tokens: int  # as the server counted them
    added: Sequence[Block]  # what the new request has besides


class Request(Struct, frozen=True):
    model: str
    system: str
    tools: Sequence[Mapping[str, Any]]
    messages: Sequence[Message]
    max_output: int
    thinking: bool = False
    effort: str | None = None
    forbid_tools: bool = False
    earlier: Counted | None = None  # it is not sent
    unattended: bool = False  # no person is waited for before the next request
    diagnostics: Mapping[str, Any] | None = None  # as the Messages API takes it


class Reply(Struct, frozen=True):
    """A reply whose stream ended properly. `content` holds whole blocks only."""

    content: Sequence[Block]
    stop_reason: str
    usage: Usage
    cut_call: str = ""  # the name of a tool call that was left out of `content` because it was not whole
    refusal: str = ""  # the category and explanation, if the model refused
    cut_input: str = ""  # as much of the arguments of `cut_call` as came
    id: str = ""
    cache_miss: str = ""  # the server's reason, if the request asked for diagnostics


class ProviderError(LocacError):
    def __init__(
        self,
        message: str,
        fault: Fault = "fatal",
        *,
        retry_after: float | None = None,
        limit: int | None = None,
        tries: int | None = None,
        is_particular: bool = False,
        is_rate_limit: bool = False,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        # Whether a request with other content may well succeed, which it would not with a bad key.
        self.is_particular = is_particular or fault not in ("credential", "fatal")
        self.is_rate_limit = is_rate_limit
        self.retry_after = retry_after  # seconds
        self.limit = limit  # the window, if a "too long" answer named it
        self.tries = tries  # set if it deserves fewer tries than an overload


class Provider(Protocol):
    """Every method raises ProviderError and nothing else, retries nothing, and can be cancelled."""

    async def ready(self) -> None:
        """Load what is needed, without blocking the loop. A missing credential is raised here."""

    async def describe(self, model: str) -> ModelInfo: ...

    async def models(self) -> list[ModelInfo]: ...

    async def stream(self, request: Request, on_delta: OnDelta, on_usage: OnUsage) -> Reply:
        """`on_usage` gets the running total, so that a reply which never ends can still be paid for."""

    async def close(self) -> None: ...
