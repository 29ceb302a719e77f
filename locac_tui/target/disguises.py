"""What could make lines mean something else to a compiler than they seem to."""

import re
from collections.abc import Sequence

from locac_tui.core.text import listing

# Python and Java undo these escapes before they look for comments.
_ESCAPING_CODEC = re.compile(r"\s*#.*?coding[:=]\s*(utf.?7|u7|(?:raw.)?unicode.escape)", re.IGNORECASE)
_JAVA_ESCAPE = re.compile(r"\\u+00(?:0[ad]|2[af])", re.IGNORECASE)
_UNSEEN = re.compile(
    r"[\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufeff\uffa0\U000e0000-\U000e01ef]"
)


def places(numbers: Sequence[int]) -> str:
    noun = "lines" if len(numbers) > 1 else "line"
    return f"{noun} {listing(list(map(str, numbers)), 5)}"


def disguises(path: str, lines: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """A warning for each kind that the lines with these numbers hold."""
    notes = []
    if path.endswith(".java") and (escaped := [at for at in numbers if _JAVA_ESCAPE.search(lines[at - 1])]):
        notes.append(f"[Java reads the \\u escape in {places(escaped)} first, so it can end a comment.]")
    if codec := next(filter(None, (_ESCAPING_CODEC.match(line[:200]) for line in lines[:2])), None):
        notes.append(
            f"[It declares the encoding {codec[1]}, in which what looks like a comment can hold code.]"
        )
    if unseen := {at: found[0] for at in numbers if (found := _UNSEEN.search(lines[at - 1]))}:
        first = ord(next(iter(unseen.values())))
        notes.append(
            f"[Invisible or reordering characters, such as U+{first:04X}, are in {places([*unseen])}.]"
        )
    return notes
