"""A Messages API server on loopback that follows a script and rejects what the service rejects."""

from tests.support.api.errors import Rejection
from tests.support.api.rules import check_request
from tests.support.api.script import (
    broken,
    call,
    cut_call,
    http_error,
    raw_response,
    redacted,
    refusal,
    reply,
    say,
    think,
)
from tests.support.api.server import API_KEY, ApiServer

__all__ = [
    "API_KEY",
    "ApiServer",
    "Rejection",
    "broken",
    "call",
    "check_request",
    "cut_call",
    "http_error",
    "raw_response",
    "redacted",
    "refusal",
    "reply",
    "say",
    "think",
]
