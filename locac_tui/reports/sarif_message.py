"""The text of a SARIF message: inert, and short enough for GitLab, which drops a result with a long one."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from locac_tui.core.text import clip, visible

MAX_MESSAGE_CHARS = 1_024

_CUT = "Cut to fit. The whole text is in this result's properties, under fullText."
_SYNTAX = re.compile(r"[\\\[\]{}]")


def escaped(text: str) -> str:
    """Square brackets would make a link and braces a placeholder, so they are escaped as SARIF says."""
    shown = visible(text.strip().replace("\r\n", "\n"))
    return _SYNTAX.sub(lambda match: match[0] * 2 if match[0] in "{}" else f"\\{match[0]}", shown)


def fitted(paragraphs: Sequence[str], links: str) -> tuple[str, bool]:
    """The message, and whether it was cut. The longest paragraphs give way, and `links` stays as it is."""
    texts = [text.strip() for text in paragraphs if text.strip()]
    ending = [links] if links else []
    whole = "\n\n".join([*map(escaped, texts), *ending])
    if len(whole) <= MAX_MESSAGE_CHARS:
        return whole, False

    def cut_at(limit: int) -> str:
        return "\n\n".join([*(escaped(clip(text, limit)) for text in texts), *ending, _CUT])

    limit = bisect_right(range(1, MAX_MESSAGE_CHARS), MAX_MESSAGE_CHARS, key=lambda each: len(cut_at(each)))
    return cut_at(limit), True
