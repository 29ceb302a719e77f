"""Makes the roles alternate for chat templates that, like Mistral's, count neither calls nor their results."""

from collections.abc import Sequence

from locac_tui.core.log import text_block
from locac_tui.core.model import Message

_BETWEEN: Message = {"role": "assistant", "content": [text_block("I have the results.")]}


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Put a short reply between a tool's result and the user's words that follow it."""
    turns: list[Message] = []
    for message in messages:
        if turns and _is_result(turns[-1]) and message["role"] == "user" and not _is_result(message):
            turns.append(_BETWEEN)
        turns.append(message)
    return turns


def _is_result(message: Message) -> bool:
    content = message["content"]
    return isinstance(content, list) and any(block["type"] == "tool_result" for block in content)
