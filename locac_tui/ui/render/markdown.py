"""Renders Markdown as wrapped rows. No text is dropped, and links and HTML stay plain text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from rich.cells import cell_len

from locac_tui.core.text import clip_middle
from locac_tui.system.lexing import is_language
from locac_tui.ui.render.blocks import split_markdown
from locac_tui.ui.render.code import code_runs
from locac_tui.ui.render.rows import Row, Styled, indent, text_of, text_rows, wrap
from locac_tui.ui.render.safe import clean

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MIN_NESTED_WIDTH = 8
MAX_MARKS = 2_500  # a block with more marks or table cells than this is slow to parse, and is not prose
_MAX_PREVIEWED = 200_000
_HEADINGS = {"h1": "bold underline $text-accent", "h2": "bold $text-accent"}
_CODE_RAIL: Styled = ("│ ", "dim")
_QUOTE_RAIL: Styled = ("▎ ", "dim")
_SYNTAX = frozenset("*_`~|#>-+=:\\[]")
_MAYBE_MARKUP = re.compile(r"[*_`~|\\\[]|^(?:[ #>+=:-]|\d+[.)])| $", re.MULTILINE)
if TYPE_CHECKING:
    from markdown_it.token import Token

CODE_STYLE = "$text-primary"
_EMPHASIS = {"em": "italic", "strong": "bold", "s": "strike"}
_ESCAPABLE = "*_`|"  # any other backslash is kept: `..\..\` and `\.` are evidence
_LINK = re.compile(r"(?<![\w\]!])\[([^\[\]\n]+)\](\(https?://[^\s()]+\))")
COLUMN_GAP = 2
MIN_COLUMN = 8

Cells = Sequence[Sequence[Styled]]


class _TooDeep(Exception):
    """The nesting leaves no room for the text."""


def markdown_lines(text: str, width: int) -> list[Sequence[Styled]]:
    """Render a whole text at once, for a preview."""
    rows: list[Row] = []
    for block in split_markdown(clip_middle(text, _MAX_PREVIEWED)):
        rows += [Row()] if rows and not block.continued else []
        if block.kind == "code":
            rows += fence_rows(block.text, width, block.info, block.continued)
        else:
            rows += (prose_rows if block.kind == "markdown" else text_rows)(block.text, width)
    return [row.runs for row in rows]


def prose_rows(text: str, width: int) -> list[Row]:
    """Render one `markdown` block from `split_markdown`."""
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
    """Render a fenced block or a piece of one. The label is omitted if it is highlighted."""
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
    found = []
    depth = 0
    first = 0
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
    table: list[list[list[Styled]]] = []
    for token in tokens:
        if token.type == "tr_open":
            table.append([])
        elif token.type == "inline":
            table[-1].append(inline_runs(token, "bold" if len(table) == 1 else ""))
    aligns = [str(token.attrs.get("style", "")) for token in tokens if token.type == "th_open"]
    return table_rows(table, aligns, width)


def inline_runs(token: "Token", base: str = "") -> list[Styled]:
    children = token.children or []
    emphatic = _emphatic(children)
    styles = [base]
    runs: list[Styled] = []
    for index, child in enumerate(children):
        style = styles[-1]
        if index in emphatic:
            if child.nesting > 0:
                added = _EMPHASIS[child.tag]
                styles.append(style if added in style else f"{style} {added}")
            else:
                styles.pop()
        elif child.nesting:
            runs.append((child.markup, style))
        elif child.type == "code_inline":
            runs.append((child.content, f"{style} {CODE_STYLE}"))
        elif child.type in ("softbreak", "hardbreak"):
            runs.append(("\n", style))
        elif child.type == "text_special":
            runs.append((child.content if child.content in _ESCAPABLE else child.markup, style))
        else:
            runs += _with_links(child.content, style)
    return runs


def _emphatic(tokens: Sequence["Token"]) -> set[int]:
    """Return the indexes of real emphasis marks, unlike those in `__init__`, `a*b*c` or `src/*/*.py`."""
    found: set[int] = set()
    opened: list[tuple[int, int]] = []
    text = ""
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            opened.append((index, len(text)))
        elif token.nesting < 0:
            first, at = opened.pop()
            before = text[at - 1 : at]
            inside = text[at:]
            if token.markup.startswith("_"):
                meant = " " in inside
            else:
                in_word = before.isascii() and (before.isalnum() or before in ("/", "."))
                meant = not (in_word and token.markup == "*") and bool(inside.strip("/.*"))
            if meant:
                found.update((first, index))
        else:
            text += "\n" if token.type.endswith("break") else token.content
    return found


def _with_links(text: str, style: str) -> Iterator[Styled]:
    at = 0
    for link in _LINK.finditer(text):
        yield text[at : link.start()], style
        yield link[1], f"{style} underline"
        yield f" {link[2]}", f"{style} dim"
        at = link.end()
    yield text[at:], style


def table_rows(table: Sequence[Cells], aligns: Sequence[str], width: int) -> list[Row]:
    """`table` begins with its header, and each of its rows has a cell for each of `aligns`."""
    wanted = [max(1, *(cell_len(text_of(cells[n])) for cells in table)) for n in range(len(aligns))]
    room = width - COLUMN_GAP * (len(wanted) - 1)
    if sum(min(size, MIN_COLUMN) for size in wanted) > room:
        return _as_records(table, width)
    widths = _share(wanted, room)
    header, *body = [_side_by_side(cells, widths, aligns) for cells in table]
    rule = Row((((" " * COLUMN_GAP).join("─" * size for size in widths), "dim"),))
    spacer = [Row()] if any(len(record) > 1 for record in body) else []
    rows = [*header, rule]
    for number, record in enumerate(body):
        rows += [*spacer, *record] if number else record
    return rows


def _share(wanted: Sequence[int], room: int) -> list[int]:
    """Narrow columns get what they want; wide ones share the rest equally."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _space_before(align: str, spare: int) -> int:
    if align.endswith("right"):
        return spare
    if align.endswith("center"):
        return spare // 2
    return 0


def _side_by_side(cells: Cells, widths: Sequence[int], aligns: Sequence[str]) -> list[Row]:
    columns = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
    rows = []
    for y in range(max(map(len, columns))):
        runs: list[Styled] = []
        owed = 0
        for column, size, align in zip(columns, widths, aligns, strict=True):
            row = column[y] if y < len(column) else Row()
            spare = size - cell_len(row.text)
            before = _space_before(align, spare)
            runs += [(" " * (owed + before), ""), *row.runs]
            owed = spare - before + COLUMN_GAP
        rows.append(Row(tuple(runs)))
    return rows


def _as_records(table: Sequence[Cells], width: int) -> list[Row]:
    header, *body = table
    rows: list[Row] = []
    for cells in body or [[()] * len(header)]:
        rows += [Row()] if rows else []
        for name, cell in zip(header, cells, strict=True):
            rows += wrap([*name, (": ", "dim"), *cell], width)
    return rows
