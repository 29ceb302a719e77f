"""What a file's reviewable text is. Scans, reviews, tools, citations, coverage and the viewers all ask here.

It is the file's text, with the file's line numbers, less what is not code: a notebook keeps only its code cells, and
encoded data gives way to a marker. So does each credential in settings and data.
"""

from collections.abc import Mapping
from typing import NamedTuple

from locac_tui.system.decoding import Decoded, count_lines, decode
from locac_tui.system.hidden_code import has_nuls_between_letters
from locac_tui.target import credential_values, notebooks
from locac_tui.target.encoded import with_markers


class Reviewable(NamedTuple):
    text: str
    stored: Decoded  # The text as the file has it, but for the markers of `credentials`.
    encoded: Mapping[str, str]  # The data that each marker in `text` stands for.
    cells: list[notebooks.Cell] | None = None  # None unless it is a notebook.
    omitted: frozenset[int] = frozenset()  # A notebook's lines that hold no code. They are blank in `text`.
    credentials: Mapping[str, str] = {}  # The value behind each marker. Only an edit may use it.

    @property
    def is_abridged(self) -> bool:
        return self.cells is not None or bool(self.encoded)

    @property
    def left_out(self) -> str:
        """What the file holds and `text` does not."""
        parts = list(self.encoded.values())
        if self.cells is not None:
            parts.append(notebooks.all_but_code(self.stored.text, self.cells))
        return "\n".join(parts)


def reviewable(path: str, data: bytes, encoding: str | None = None) -> Reviewable | None:
    """None if the file is binary, or has no one reading. `encoding` is the auditor's setting."""
    if has_nuls_between_letters(path, data):
        return None
    stored = decode(data, path, encoding)
    if stored is None:
        return None
    credentials: dict[str, str] = {}
    if credential_values.masks(path, data):
        masked, credentials = credential_values.mask_settings(path, stored.text)
        stored = stored._replace(text=masked)
    cells = notebooks.code_cells(stored.text) if notebooks.is_notebook_name(path) else None
    if cells is None:
        text, encoded = with_markers(stored.text)
        return Reviewable(text, stored, encoded, credentials=credentials)
    code = notebooks.code_by_line(stored.text, cells)
    numbers = range(1, max([count_lines(stored.text), *code]) + 1)
    text, encoded = with_markers("".join(f"{code.get(number, '')}\n" for number in numbers))
    return Reviewable(text, stored, encoded, cells, frozenset(numbers).difference(code))
