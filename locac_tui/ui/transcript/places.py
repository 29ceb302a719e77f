"""What looks like a place in the code, in a step or under the pointer. Each is given by its readings."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rich.cells import cell_len

from locac_tui.core.log import Entry, ResultEntry
from locac_tui.core.places import MAX_WRITTEN, written_at, written_places
from locac_tui.ui.render.rows import row_end
from locac_tui.ui.transcript.document import PlacedRow

_FILE_TOOLS = ("read_file", "outline", "edit_file", "write_file")
_HIT = re.compile(r"  ([0-9]{1,9}): ")


def places_in(entry: Entry) -> list[Sequence[str]]:
    if isinstance(entry, ResultEntry) and entry.tool in _FILE_TOOLS and entry.call:
        return [_with_and_without_suffix(entry.call.partition(" ")[2])]
    found = (each.readings for each in written_places(f"{entry.caption}\n{entry.text}"))
    hits = _hits(entry.text) if isinstance(entry, ResultEntry) and entry.tool == "grep" else ()
    return [*islice(hits, MAX_WRITTEN)] or [*islice(found, MAX_WRITTEN)]


def place_under(lines: Sequence[PlacedRow], line: PlacedRow, x: int) -> Sequence[str]:
    """`x` counts cells from the start of the row. Rows are joined again, since a long path may be broken over two."""
    if not max(line.row.lead, 1) <= x < cell_len(line.row.text):
        return ()
    text = ""
    column = -1
    for each in lines:
        if each is line:
            column = len(text) + row_end(line.row.text, 0, x) - line.row.lead
        if each.at[:2] == line.at[:2]:
            text += each.row.text[each.row.lead :] + each.row.glue
    return place.readings if (place := written_at(text, column)) else ()


def _with_and_without_suffix(subject: str) -> list[str]:
    """A symbol may follow the path of a call."""
    return [subject, subject.rpartition(" ")[0] or subject]


def _hits(text: str) -> Iterator[Sequence[str]]:
    """A search lists each path once, at the margin, with its lines below it."""
    path = ""
    for row in text.split("\n"):
        if hit := _HIT.match(row):
            yield [f"{path}:{hit[1]}"]
        elif not row.startswith(" "):
            path = row.removesuffix(" (no outline)")
