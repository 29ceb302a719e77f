"""An entry in a preview."""

from collections.abc import Mapping

from locac_tui.domain.log import Entry
from locac_tui.domain.text import clip
from locac_tui.ui.render.lines import Line, paragraph, word

SPEAKERS: Mapping[str, tuple[str, str]] = {
    "prompt": ("you", "bold"),
    "reply": ("agent", ""),
    "result": ("tool", "dim"),
    "note": ("locac", "dim"),
    "compaction": ("locac", "dim"),
}
_MOST_LINES = 4


def entry_lines(entry: Entry, room: int = 0, *, faded: bool = False) -> list[Line]:
    """One line; or with `room`, that many characters of what a person or the model said."""
    who, style = SPEAKERS[entry.kind]
    style, head = "dim" if faded else style, f"{entry.seq:>5}  {who:<7}"
    if not (room and entry.kind in ("prompt", "reply") and entry.text.strip()):
        return [[(head, "dim"), word(entry.gist, style, 62)]]
    said = [line for line in clip(entry.text.strip(), room).split("\n") if line.strip()][:_MOST_LINES]
    first, *rest = paragraph("\n".join(said), style, " " * len(head))
    return [[(head, "dim"), *first[1:]], *rest]
