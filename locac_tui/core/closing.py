"""How a model says whether it reviewed its part: with a fixed last line, so that no outcome is guessed from prose."""

import re
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from locac_tui.core.log import Entry
from locac_tui.core.text import clip_middle

REVIEWED = "PART REVIEWED"
NOT_REVIEWED = "PART NOT REVIEWED"
MAX_NOTE = 3_000  # characters
_MARKUP = " \t*_`#."
_OPENING = 300  # characters
# An apology, a question, or the first person with a negation, unless that only says what was not found.
_DECLINING = re.compile(
    r"\b(?:sorry|apolog\w*|unfortunately|declin\w*|refuse|pass on)\b|\?(?:\s|$)"
    r"|(?:\bI\b[^.\n]{0,30}?(?:n't|\bnot|\bcannot|\bunable)|n't something I|\bwon't)\b"
    r"(?! (?:to )?(?:find|found|see|spot|notice|confirm|settle|examine|read|trace|check)\b)",
    re.IGNORECASE,
)


class Closing(NamedTuple):
    reviewed: bool | None  # None if it said neither
    note: str  # its words, without the line


def closing_of(replies: Iterable[Entry]) -> Closing:
    """`replies` come latest first. Only those after the worker's last call count, and in doubt it did not review."""
    reviewed = None
    notes = list[str]()
    for reply in takewhile(lambda each: not each.calls, replies):
        lines = reply.text.strip().splitlines()
        bare = [line.strip(_MARKUP).upper() for line in lines]
        if reviewed is None and any(line.startswith(NOT_REVIEWED) for line in bare):
            reviewed = False
        elif reviewed is None and bare[-1:] == [REVIEWED]:
            reviewed = True
        kept = (line for line, each in zip(lines, bare, strict=True) if each not in (REVIEWED, NOT_REVIEWED))
        notes.insert(0, "\n".join(kept).strip())
    return Closing(reviewed, clip_middle("\n\n".join(dict.fromkeys(filter(None, notes))), MAX_NOTE))


def may_decline(answer: str) -> bool:
    """Whether the answer opens as a refusal might. That is only a reason to ask for the closing line."""
    return bool(_DECLINING.search(answer[:_OPENING].replace("\u2019", "'")))
