"""Highlights a file a block at a time, so that a line costs the same in a file of any length."""

import re
from collections.abc import Sequence
from functools import lru_cache

from locac_tui.system.lexing import MAX_LEXED_LINE
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.rows import Styled

_BLOCK = 100  # lines
_REACH = 300  # how far before a block the lexer may start
_AHEAD = 100  # some lexers know a comment only once they see its end
_KEPT = 16  # blocks
# A line that is seldom inside a string or a comment.
_FRESH = re.compile(
    r"\}\s*$|\s{0,8}(?:(?:async|export|pub|public|private|protected|static) )*"
    r"(?:(?:def|fn|func|function) [\w$]+\(|class \w+\s*[:({])"
)


class Colours:
    def __init__(self, path: str, lines: Sequence[str]) -> None:
        self._path = path
        self._lines = lines
        self._block = lru_cache(_KEPT)(self._lexed)

    def runs(self, index: int) -> Sequence[Styled]:
        """The safe text of a line of at most MAX_LEXED_LINE characters."""
        block, within = divmod(index, _BLOCK)
        return self._block(block)[within]

    def _lexed(self, block: int) -> list[list[Styled]]:
        first = block * _BLOCK
        lines = self._lines
        back = range(first, max(first - _REACH, 0), -1)
        start = next((at for at in back if _FRESH.match(lines[at][:200])), 0 if first <= _REACH else first)
        around = lines[start : first + _BLOCK + _AHEAD]
        text = "\n".join(line if len(line) <= MAX_LEXED_LINE else "" for line in around)
        return code_runs(text, path=self._path)[first - start :][:_BLOCK]
