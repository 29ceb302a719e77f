"""What a test tells the server to answer."""

import json
import threading
from dataclasses import dataclass, field, replace

from locac_tui.core.usage import Usage
from tests.support.api.errors import error_body

BREAKS = ("cut", "early_end", "error_event", "stall")


@dataclass(frozen=True)
class Piece:
    """One block of a reply. For a call, `text` is its input as JSON."""

    kind: str
    text: str = ""
    name: str = ""
    whole: bool = True


@dataclass(frozen=True)
class Turn:
    pieces: tuple[Piece, ...]
    stop: str
    delay: float
    chunk: int
    usage: dict
    hold: threading.Event | None
    stop_details: dict | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    headers: dict = field(default_factory=dict)


def say(text):
    return Piece("text", text)


def think(text):
    return Piece("thinking", text)


def redacted():
    return Piece("redacted_thinking")


def call(name, /, **input):
    return Piece("tool_use", json.dumps(input) if input else "", name)


def cut_call(name, partial_json):
    """A call that runs into `max_tokens`."""
    return Piece("tool_use", partial_json, name, whole=False)


def reply(*blocks, stop=None, delay=0.0, chunk=32, usage=None, hold=None):
    """`usage` is a `Usage`, or a dict in the API's names that overrides the computed counts.

    With `hold`, the stream pauses after half of its deltas until that event is set.
    """
    pieces = tuple(say(block) if isinstance(block, str) else block for block in blocks)
    if stop is None:
        calls = [piece for piece in pieces if piece.kind == "tool_use"]
        stop = "end_turn" if not calls else "tool_use" if calls[-1].whole else "max_tokens"
    if isinstance(usage, Usage):
        usage = {
            "input_tokens": usage.input,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "output_tokens": usage.output,
        }
    return Turn(pieces, stop, delay, chunk, usage or {}, hold)


def as_turn(turn):
    if not isinstance(turn, str | Piece | Turn | Response):
        raise TypeError(f"{turn!r} is not a turn")
    return reply(turn) if isinstance(turn, str | Piece) else turn


def refusal(category, explanation, partial=""):
    details = {"type": "refusal", "category": category, "explanation": explanation}
    return replace(reply(*[partial] if partial else [], stop="refusal"), stop_details=details)


def broken(turn, how="cut"):
    """`turn`, failing after half of its deltas."""
    if how not in BREAKS:
        raise ValueError(f"how must be one of {BREAKS}")
    return replace(as_turn(turn), fault=how)


def http_error(status, type=None, message="A scripted failure", retry_after=None, error_code=None):
    headers = {} if retry_after is None else {"retry-after": str(retry_after)}
    return json_response(status, error_body(status, message, type, error_code), headers)


def json_response(status, body, headers=None):
    return Response(
        status, json.dumps(body).encode(), {"content-type": "application/json", **(headers or {})}
    )


def raw_response(body, status=200, content_type="text/event-stream"):
    """Exactly these bytes, as a proxy or a faulty server might send."""
    return Response(status, body.encode() if isinstance(body, str) else body, {"content-type": content_type})
