"""Finds the code in a Jupyter notebook's JSON, and the line of the file on which each line of it stands."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from locac_tui.core.text import valid_unicode
from locac_tui.system.decoding import split_lines, with_line_feeds

CELL_DIVIDER = "# %%"

_PROSE = ("markdown", "raw")
_BLANKS = re.compile(r"[ \t\r\n]*")
_PUNCTUATION = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


class _Value(NamedTuple):
    """A JSON value, and its offsets in the file's text."""

    value: Any
    start: int
    end: int


class Cell(NamedTuple):
    code: str
    start: int  # The offsets of its `source` in the file's text.
    end: int
    line_starts: list[int]  # For each line of the code, the offset of the string in which it starts.


def is_notebook_name(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def code_cells(text: str) -> list[Cell] | None:
    """Every cell that is not prose. None if the text is not surely a notebook, so that all of it is reviewed."""
    try:
        notebook = json.loads(text, object_pairs_hook=_with_unique_keys)
        if not isinstance(notebook["cells"], list):
            return None
        cells = _member(text, _end_of(_BLANKS, text, 0), "cells")
        return [
            _cell(text, _member(text, cell.start, "source"))
            for cell in _children(text, cells.start)
            if cell.value["cell_type"] not in _PROSE
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def code_by_line(text: str, cells: list[Cell]) -> dict[int, str]:
    """Each line of code under the number of the file's line that holds it, with a divider between cells.

    Jupyter gives each its own line. Where a file has several on one, each takes the next number that is free.
    """
    code: dict[int, str] = {}
    line_in_file = 1
    position = 0
    number = 0
    for cell in cells:
        if not cell.code:
            continue
        lines = list(zip(split_lines(cell.code), cell.line_starts, strict=False))
        if code:
            lines.insert(0, (CELL_DIVIDER, cell.start))
        for line, start in lines:
            line_in_file += with_line_feeds(text[position:start]).count("\n")
            position = start
            number = max(line_in_file, number + 1)
            code[number] = line
    return code


def all_but_code(text: str, cells: list[Cell]) -> str:
    starts = [0, *(cell.end for cell in cells)]
    ends = [*(cell.start for cell in cells), len(text)]
    return "\n".join(text[start:end] for start, end in zip(starts, ends, strict=True))


def with_code(text: str, cell: Cell, code: str) -> str:
    """The notebook with other code in one cell, laid out as that cell was. The rest stays as it is."""
    source = text[cell.start : cell.end]
    escapes_all = text.isascii() and "\\u" in text
    if source.startswith('"'):
        return text[: cell.start] + json.dumps(code, ensure_ascii=escapes_all) + text[cell.end :]
    opening = source[1 : _end_of(_BLANKS, source, 1)]
    closing = source[len(source[:-1].rstrip()) : -1]
    strings = [json.dumps(line, ensure_ascii=escapes_all) for line in re.findall(r"[^\n]*\n|[^\n]+", code)]
    items = f",{opening}".join(strings)
    return f"{text[: cell.start]}[{opening}{items}{closing}]{text[cell.end :]}"


def _cell(text: str, source: _Value) -> Cell:
    strings = [source]
    if isinstance(source.value, list):
        strings = list(_children(text, source.start))
    code = "".join(each.value for each in strings)
    line_starts: list[int] = []
    is_at_margin = True
    for each in strings:
        for line in re.findall(r"[^\n]*\n|[^\n]+", with_line_feeds(each.value)):
            if is_at_margin:
                line_starts.append(each.start)
            is_at_margin = line.endswith("\n")
    return Cell(valid_unicode(code), source.start, source.end, line_starts)


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Programs differ on which value of a repeated key they take, so none may be left out."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("A key is repeated.")
    return members


def _member(text: str, start: int, name: str) -> _Value:
    """A value of the object that starts at `start`."""
    children = _children(text, start)
    for key, value in zip(children, children, strict=True):
        if key.value == name:
            return value
    raise KeyError(name)


def _children(text: str, start: int) -> Iterator[_Value]:
    """The items of the array that starts at `start`, or an object's keys and values in turn. The JSON is valid."""
    position = _end_of(_BLANKS, text, start + 1)
    while text[position] not in "]}":
        value, end = _DECODER.raw_decode(text, position)
        yield _Value(value, position, end)
        position = _end_of(_PUNCTUATION, text, end)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
