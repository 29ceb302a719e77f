"""A request as the bytes that are sent."""

import json
from typing import Any

from locac_tui.domain.model import ProviderError, Request
from locac_tui.domain.text import valid_unicode

CACHED = {"type": "ephemeral"}
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=dict)


def encode(request: Request) -> bytes:
    """One pass in C. Given the same data, the SDK would first walk the whole history in Python."""
    body: dict[str, Any] = {
        "model": request.model,
        "max_tokens": request.max_output,
        "stream": True,
        "cache_control": CACHED,
    }
    if request.thinking:
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
    if request.effort:
        body["output_config"] = {"effort": request.effort}
    if request.tools:
        body["tools"] = list(request.tools)
        if request.forbid_tools:
            body["tool_choice"] = {"type": "none"}
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, "cache_control": CACHED}]
    body["messages"] = list(request.messages)
    try:
        text = _ENCODER.encode(body)
    except (TypeError, ValueError, RecursionError) as error:
        raise ProviderError(
            f"The history cannot be sent as JSON ({error}). Fork from an earlier step."
        ) from error
    try:
        return text.encode()
    except UnicodeEncodeError:
        return valid_unicode(text).encode()
