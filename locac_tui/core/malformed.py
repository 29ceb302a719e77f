"""A call whose arguments could not be read. It is kept as a call, so that it gets an error as any other would."""

from collections.abc import Mapping
from typing import Any

from locac_tui.core.model import ProviderError
from locac_tui.core.text import clip_middle, valid_unicode

_KEY = "INVALID_JSON"
_LONGEST = 2_000  # characters


class UnparsedCall(ProviderError):
    """The server could not parse what the model wrote. The same request would only get the same answer."""

    def __init__(self, written: str) -> None:
        super().__init__("The server could not parse the model's tool call.")
        self.written = written


def malformed_input(written: str) -> dict[str, str]:
    """The input that stands for `written`, since the API takes only an object."""
    return {_KEY: clip_middle(valid_unicode(written), _LONGEST)}


def malformed_text(given: Mapping[str, Any]) -> str | None:
    return str(given[_KEY]) if _KEY in given else None
