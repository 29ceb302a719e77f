"""An entry in a preview."""

from collections.abc import Mapping

from locac_tui.domain.log import Entry
from locac_tui.domain.text import clip
from locac_tui.ui.render.lines import Line, paragraph, unmarked, word, wrapped
from locac_tui.ui.render.rows import shorten

SPEAKERS: Mapping[str, tuple[str, str]] = {
    "prompt": ("you", "bold"),
    "reply": ("agent", ""),
    "result": ("tool", "dim"),
    "note": ("locac", "dim"),
    "compaction": ("locac", "dim"),
}
_MOST_CHARS = 3_000


def entry_lines(entry: Entry, width: int, rows: int = 1, *, faded: bool = False) -> list[Line]:
    """One row; or up to `rows` of what a person or the model said."""
    who, style = SPEAKERS[entry.kind]
    style, head = "dim" if faded else style, f"{entry.seq:>5}  {who:<7}"
    whole = rows > 1 and entry.kind in ("prompt", "reply")
    text = (whole and clip(entry.text.strip(), _MOST_CHARS)) or entry.gist
    text, room = unmarked(text) if entry.kind == "reply" else text, max(width - len(head), 4)
    said = [row for line in paragraph(text, style) if line[1][0].strip() for row in wrapped(line, room)]
    if not whole or not said:
        said = [shorten([word(text, style)], room)]
    elif len(said) > rows:
        said[rows - 1 :] = [shorten([*said[rows - 1], (" …", "dim")], room)]
    return [[(" " * len(head) if at else head, "dim"), *row] for at, row in enumerate(said)]
