"""Markdown as wrapped rows. Nothing that was written vanishes, and nothing in it is a link or HTML."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from locac_tui.ui.render.code import code_runs, is_language
from locac_tui.ui.render.inline import inline_runs
from locac_tui.ui.render.rows import Row, Run, indent, text_rows, wrap
from locac_tui.ui.render.safe import clean
from locac_tui.ui.render.table import table_rows

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MIN_NESTED_WIDTH = 8
MAX_MARKS = 2_500  # a block with more marks or table cells than this is slow to parse, and is not prose
_HEADINGS = {"h1": "bold underline $text-accent", "h2": "bold $text-accent"}
_CODE_RAIL: Run = ("│ ", "dim")
_QUOTE_RAIL: Run = ("▎ ", "dim")
_SYNTAX = frozenset("*_`~|#>-+=:\\[]")
_MAYBE_MARKUP = re.compile(r"[*_`~|\\\[]|^(?:[ #>+=:-]|\d+[.)])| $", re.MULTILINE)


class _TooDeep(Exception):
    """The nesting leaves no room for the text."""


def prose_rows(text: str, width: int) -> list[Row]:
    """One `markdown` block of `split_markdown`."""
    source = clean(text)
    if not _MAYBE_MARKUP.search(source) or _weight(source) > MAX_MARKS:
        return text_rows(source, width)
    tokens = _parser().parse(source)
    try:
        rows = _blocks(tokens, width)
    except _TooDeep:
        return text_rows(source, width)
    # The parser drops surplus table cells and very deep nesting. Such a block is shown as it was written.
    labels = "".join(token.info for token in tokens if token.type == "fence")
    lost = Counter(source) - Counter("".join(row.text for row in rows) + labels)
    whole = rows and all(char in _SYNTAX or char.isspace() for char in lost)
    return rows if whole else text_rows(source, width)


def fence_rows(code: str, width: int, info: str = "", continued: bool = False) -> list[Row]:
    """A fenced block, or a piece of one. Its label is drawn unless the colours already say it."""
    language = info.partition(" ")[0]
    lines = code_runs(code, language=language, path=language.partition(":")[0])
    if info and not continued and not is_language(info):
        lines.insert(0, [(clean(info), "dim italic")])
    return indent([row for runs in lines for row in wrap(runs, width - 2)], _CODE_RAIL, _CODE_RAIL)


def _weight(source: str) -> int:
    lines = source.split("\n")
    cells = len(lines) * max(line.count("|") for line in lines)  # the parser pads every row to the widest
    return max(cells, sum(map(source.count, "*_~`")))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Links stay text, so `handlers[name](arg)` survives; `text_join` would hide which backslashes were typed.
    unwanted = ["html_block", "html_inline", "autolink", "entity", "reference", "link", "image", "text_join"]
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(unwanted)


def _children(tokens: Sequence["Token"]) -> list[tuple["Token", Sequence["Token"]]]:
    """Each outermost token, with the tokens inside it."""
    found, depth, first = [], 0, 0
    for index, token in enumerate(tokens):
        depth += token.nesting
        if depth == 0:
            found.append((tokens[first], tokens[first + 1 : index]))
            first = index + 1
    return found


def _blocks(tokens: Sequence["Token"], width: int) -> list[Row]:
    if width < MIN_NESTED_WIDTH:
        raise _TooDeep
    rows: list[Row] = []
    last_line = 0
    for token, inner in _children(tokens):
        first_line, stop_line = token.map or (0, 0)
        if rows and first_line > last_line:
            rows.append(Row())
        rows += _block(token, inner, width)
        # A list's own range takes in the blank lines after it.
        ends = [leaf.map[1] for leaf in inner if leaf.map and not leaf.nesting]
        last_line = max(ends) if ends and token.tag in ("ul", "ol", "li") else stop_line
    return rows


def _block(token: "Token", inner: Sequence["Token"], width: int) -> list[Row]:
    match token.type:
        case "paragraph_open":
            return wrap(inline_runs(inner[0]), width)
        case "heading_open":
            return wrap(inline_runs(inner[0], _HEADINGS.get(token.tag, "bold")), width)
        case "bullet_list_open" | "ordered_list_open":
            return _blocks(inner, width)
        case "list_item_open":
            # A plus may be a line of a diff, so it is not turned into a bullet.
            marker = f"{token.info}{token.markup} " if token.info or token.markup == "+" else "• "
            rows = _blocks(inner, width - len(marker)) or [Row()]
            return indent(rows, (marker, "dim"), (" " * len(marker), ""), copied=True)
        case "blockquote_open":
            return indent(_blocks(inner, width - 2) or [Row()], _QUOTE_RAIL, _QUOTE_RAIL)
        case "table_open":
            return _table(inner, width)
        case "hr":
            return [Row((("─" * width, "dim"),))]
        case _:
            return fence_rows(token.content.removesuffix("\n"), width, token.info.strip())


def _table(tokens: Sequence["Token"], width: int) -> list[Row]:
    table: list[list[list[Run]]] = []
    for token in tokens:
        if token.type == "tr_open":
            table.append([])
        elif token.type == "inline":
            table[-1].append(inline_runs(token, "bold" if len(table) == 1 else ""))
    aligns = [str(token.attrs.get("style", "")) for token in tokens if token.type == "th_open"]
    return table_rows(table, aligns, width)
