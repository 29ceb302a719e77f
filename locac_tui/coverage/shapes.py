"""Tells routes and tables of data by their text, in any language. Each plan does it for every file, so it is rough."""

import re

_ROUTE_WEIGHT = 3  # A route counts as much as this many reads of an outsider's input.
# Each pattern starts with a rare character, to which the search can skip, and then looks behind it.
_ROOTED_STRING = re.compile(r"/(?<=[\"'`]/)")
_ROUTER_CALL = re.compile(
    r"(?:route|get|post|put|patch|delete|all|use|websocket|handle|handlefunc|mapping|path)[( ]\s*[\"'`]$",
    re.IGNORECASE,
)
_CALL_LENGTH = 24
_INPUT = re.compile(r"q(?:(?<=\breq)(?:uest)?\.|(?<=Req)uest(?:Param|Body)|(?<=http\.Req)uest)")
_PHP_INPUT = re.compile(r"\$_(?:GET|POST|REQUEST|COOKIE|FILES)\b")
_TABLE_LINES = 200  # A shorter table costs too little to matter.
_TABLE_SHARE = 0.7  # Of its lines, these end in a comma.
_TABLE_SAMPLE = 20_000  # characters


def count_entry_points(text: str) -> int:
    """The routes that the text declares, and the places where it reads a request."""
    routes = 0
    for found in _ROOTED_STRING.finditer(text):
        if _ROUTER_CALL.search(text, max(found.start() - _CALL_LENGTH, 0), found.start()):
            routes += 1
    return _ROUTE_WEIGHT * routes + len(_INPUT.findall(text)) + len(_PHP_INPUT.findall(text))


def looks_like_table(text: str, lines: int) -> bool:
    """Whether nearly all that it holds are the rows of a list or a map. Its lines end in line feeds."""
    if lines < _TABLE_LINES:
        return False
    sample = text[:_TABLE_SAMPLE]
    rows = sample.count(",\n")
    openings = sample.count("{\n")
    return rows >= _TABLE_SHARE * (sample.count("\n") - openings) > 0
