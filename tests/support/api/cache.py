"""A prompt cache that matches exact prefixes, as the service's does."""

import hashlib
import time

from tests.support.api.prompt import blocks_of, encode

LIFETIMES = {"5m": 300, "1h": 3600}  # seconds


def _ttl(body):
    last_block = blocks_of(body["messages"][-1]["content"])[-1]
    mark = body.get("cache_control") or last_block.get("cache_control") or {}
    return mark.get("ttl", "5m")


def split_by_lifetime(body, written):
    return {f"ephemeral_{ttl}_input_tokens": written if ttl == _ttl(body) else 0 for ttl in LIFETIMES}


class PrefixCache:
    def __init__(self):
        self._expiry = {}

    def usage(self, prompt):
        """Split the prompt's tokens into read, written and uncached, and remember its marked prefixes."""
        body, now = prompt.body, time.monotonic()
        marks = {index for index, part in enumerate(prompt.parts) if part.marked}
        if body.get("cache_control"):
            marks.add(len(prompt.parts) - 1)
        prefix = hashlib.sha256(body["model"].encode())
        read = cached = 0
        for index, part in enumerate(prompt.parts[: max(marks, default=-1) + 1]):
            if index == len(prompt.head):
                settings = [body.get(key) for key in ("tool_choice", "thinking", "output_config")]
                prefix.update(encode(settings).encode())
            prefix.update(part.data)
            cached += part.tokens
            key = prefix.digest()
            if hit := self._expiry.get(key, 0) > now:
                read = cached
            if hit or index in marks:
                self._expiry[key] = now + LIFETIMES[_ttl(body)]
        return {
            "input_tokens": prompt.tokens - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
        }
