"""A request as the model reads it: one run of blocks, each encoded once."""

import json
import re
from dataclasses import dataclass

CHARACTERS_A_TOKEN = 4
# It is left out of the counts, so that recordings and snapshots are the same on every machine.
OF_THIS_MACHINE = re.compile(r"programs it has: [^.]*")
THINKING = ("thinking", "redacted_thinking")
encode = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode


def tokens_in(text):
    return -(-len(text) // CHARACTERS_A_TOKEN)


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass(slots=True)
class Part:
    role: str  # "tools", "system", "user" or "assistant"
    where: str
    block: dict
    data: bytes  # without its cache mark, which is no part of the prompt
    tokens: int
    marked: bool

    @classmethod
    def of(cls, role, where, block):
        marked = block.get("cache_control") is not None
        if "cache_control" in block:
            block = {key: value for key, value in block.items() if key != "cache_control"}
        text = encode(block)
        return cls(role, where, block, (role + text).encode(), tokens_in(OF_THIS_MACHINE.sub("", text)), marked)


class Prompt:
    def __init__(self, body):
        self.body = body
        self.head = [Part.of("tools", "tools", tool) for tool in body.get("tools", [])]
        self.head += [Part.of("system", "system", block) for block in blocks_of(body.get("system") or [])]
        self.turns = []  # neighbouring messages of one role are one turn
        for index, message in enumerate(body["messages"]):
            role = message["role"]
            if not self.turns or self.turns[-1][0].role != role:
                self.turns.append([])
            self.turns[-1] += [
                Part.of(role, f"messages.{index}.content.{place}", block)
                for place, block in enumerate(blocks_of(message["content"]))
            ]
        self.parts = self.head + [part for turn in self.turns for part in turn]
        self.tokens = sum(part.tokens for part in self.parts)
