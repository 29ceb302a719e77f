"""Paints blocks as Markdown, in which no text can become a link, HTML or other active content."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from math import ceil
from typing import assert_never

from locac_tui.core.text import clip_middle, flatten, visible
from locac_tui.reports import outside_text
from locac_tui.reports.blocks import (
    Bar,
    Block,
    Code,
    CodeBlock,
    Emphasis,
    Excerpt,
    Exhibit,
    Facts,
    FlawLink,
    Fold,
    Line,
    Listing,
    Notice,
    Paragraph,
    Place,
    Prose,
    Section,
    Span,
    Table,
    Term,
    strong,
)
from locac_tui.reports.outside_text import MAX_PROSE_CHARS

_BAR_WIDTH = 12
_MARKS = {"strong": "**", "stronger": "***", "struck": "~~"}
# What a renderer could turn into a link or a mention: URLs, addresses, issue numbers, hosts, and so `setup.py` too.
_LINKABLE = re.compile(
    r"//|\S@|@\S|\S\.[^\W\d_]{2}|www\.|mailto:|\d\.\d+\.\d+\.\d|(?<!&)#\d|\bGH-\d", re.IGNORECASE
)
_MAYBE_LINKABLE = re.compile(r"//|[@#]|\.\S|[wW]\.|[oO]:|[hH]-")
_SPECIAL = re.compile(
    r"[\\`\[\]~|$]|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|<(?! |U\+[0-9A-F]{4,5}>)"
)
_MAYBE_SPECIAL = re.compile(r"[\\`\[\]~|$*_&<]")
_BLOCK_START = re.compile(r"\A(?:[0-9]+(?=[.)](?: |$))|(?=[#>+=:-]))")
_BACKTICKS = re.compile(r"`+")
# Some names, such as `mermaid`, make a renderer draw the block, so only these pass.
_LANGUAGES = {
    name: names.split()[0]
    for names in (
        *("python py pyi", "javascript js mjs cjs jsx", "typescript ts tsx", "ruby rb", "rust rs", "c h"),
        *("cpp cc cxx hpp", "csharp cs", "kotlin kt", "sh bash shell zsh", "yaml yml", "perl pl", "go"),
        *("java", "php", "swift", "scala", "sql", "json", "toml", "xml", "html", "lua", "diff", "console"),
    )
    for name in names.split()
}


def painted(blocks: Iterable[Block], level: int = 2) -> str:
    """`level` is that of the outermost headings."""
    return document(*(_block(block, level) for block in blocks))


def painted_line(line: Line) -> str:
    """It is safe anywhere in a line, a heading or a cell."""
    rows = _spans(line).split("\n")
    return "\n".join(_as_text_line(row.lstrip(" ")) for row in rows)


def code(text: str) -> str:
    text = visible(text).replace("\n", " ") or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def code_block(text: str, language: str = "") -> str:
    text = visible(text.replace("\r\n", "\n")).strip("\n")
    ticks = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{ticks}{_LANGUAGES.get(language.lower(), 'text')}\n{text}\n{ticks}"


def inline(text: str) -> str:
    """Outside text as one line with no emphasis."""
    return painted_line(outside_text.with_code(visible(flatten(text))))


def styled(text: str) -> str:
    """Like `inline`, but its emphasis is kept."""
    return painted_line(outside_text.with_emphasis(visible(flatten(text))))


def prose(text: str) -> str:
    """Outside text as paragraphs, lists, tables and code blocks. It must stand between blank lines."""
    return _close_together(outside_text.prose_blocks(text))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already, from `inline` or `code`."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _block(block: Block, level: int) -> str:
    match block:
        case Paragraph():
            return painted_line(block.line)
        case Section():
            title = [*outside_text.plain(block.flaw), ": ", *block.title] if block.flaw else block.title
            return document(f"{'#' * level} {painted_line(title)}", painted(block.blocks, level + 1))
        case Prose():
            return prose(clip_middle(block.text, MAX_PROSE_CHARS))
        case Facts():
            return bullets(f"**{name}:** {_spans(line)}" for name, line in block.values.items())
        case Excerpt():
            return _excerpt(block)
        case Exhibit():
            line = [
                strong(Term(f"{block.number}.")),
                " ",
                *block.source,
                *block.attribution,
                ": ",
                *block.note,
            ]
            return document(painted_line(line), painted(block.blocks, level))
        case Notice():
            return f"> {painted_line(block.line)}"
        case Listing():
            markers = [f"{number}. " for number in block.numbers] or ["- "] * len(block.items)
            return "\n".join(map(_list_item, markers, block.items))
        case Table():
            return table([*map(painted_line, block.head)], ([*map(painted_line, row)] for row in block.rows))
        case CodeBlock():
            return code_block(block.text, block.language)
        case Fold():
            return painted_line([block.summary, " (in the HTML report)."])
        case _:
            assert_never(block)


def _excerpt(excerpt: Excerpt) -> str:
    marks = [f"> **{mark.capitalize()}:** {inline(meaning)}." for mark, meaning in excerpt.cautions.items()]
    if not excerpt.has_context:
        language = excerpt.citation.path.rpartition(".")[2]
        return document(code_block("\n".join(excerpt.lines), language), *marks)
    width = len(str(excerpt.first_line + len(excerpt.lines) - 1))
    rows = []
    for number, text in enumerate(excerpt.lines, excerpt.first_line):
        pointer = ">" if excerpt.cites(number) else " "
        rows.append(f"{pointer} {number:{width}}  {text}".rstrip())
    return document(code_block("\n".join(rows)), *marks)


def _close_together(blocks: Sequence[Block]) -> str:
    """A list follows its paragraph with no blank line, where it can interrupt one."""
    parts = []
    before = None
    for block in blocks:
        if before is not None:
            interrupts = isinstance(block, Listing) and list(block.numbers[:1]) in ([], ["1"])
            parts.append("\n" if interrupts and isinstance(before, Paragraph) else "\n\n")
        parts.append(_block(block, 0))
        before = block
    return "".join(parts)


def _list_item(marker: str, blocks: Sequence[Block]) -> str:
    # An empty item would underline the line above it, and so make a heading.
    first, *rest = (_close_together(blocks) or "&nbsp;").split("\n")
    lines = [marker + first]
    for line in rest:
        if line:
            line = " " * len(marker) + line
        lines.append(line)
    return "\n".join(lines)


def _spans(line: Line) -> str:
    """Neighbours of one kind are joined first, since two harmless halves can make a link or end a code span."""
    pieces = []
    for kind, run in groupby(_pieces(line), key=lambda piece: piece[0]):
        text = "".join(text for _, text in run)
        if kind is Code:
            pieces.append(code(text))
        elif kind is str:
            pieces.append(_escape(text))
        else:
            pieces.append(text)
    return "".join(pieces)


def _pieces(line: Line) -> Iterator[tuple[type, str]]:
    """Each piece is text, code, or (under `Term`) Markdown that is finished."""
    text = ""
    for span in line:
        if isinstance(span, str):
            text += span
        elif isinstance(span, FlawLink):
            text += flatten(span.id)
        else:
            yield from _text_pieces(text)
            text = ""
            yield _piece(span)
    yield from _text_pieces(text)


def _piece(span: Span) -> tuple[type, str]:
    match span:
        case Code():
            return Code, span.text
        case Place():
            return Code, span.citation.place
        case Emphasis():
            return Term, f"{_MARKS[span.kind]}{_spans(span.line)}{_MARKS[span.kind]}"
        case Bar():
            return Term, "█" * ceil(_BAR_WIDTH * sum(span.parts.values()) / span.scale)
        case Term():
            return Term, span.text
    raise TypeError(span)


def _text_pieces(text: str) -> Iterator[tuple[type, str]]:
    """A word that a renderer could link becomes code."""
    text = visible(text)
    if not _MAYBE_LINKABLE.search(text):
        if text:
            yield str, text
        return
    for word in filter(None, re.split("([ \n])", text)):
        if not _LINKABLE.search(word):
            yield str, word
            continue
        rest = word.lstrip("(\"'“‘")
        core = rest.rstrip(".,;:!?\"'”’" + ("" if "(" in rest else ")"))
        pieces = ((str, word.removesuffix(rest)), (Code, core), (str, rest.removeprefix(core)))
        yield from (piece for piece in pieces if piece[1])


def _as_text_line(line: str) -> str:
    """Keep the line from starting a block or closing a heading."""
    if line.endswith("#"):
        line = re.sub(r"(?<= )#(?=#*\Z)", r"\\#", line)
    if start := _BLOCK_START.match(line):
        return f"{start[0]}\\{line[start.end() :]}"
    return line


def _escape(text: str) -> str:
    if not _MAYBE_SPECIAL.search(text):
        return text
    # Entities, since not every renderer honours a backslash before these two.
    return _SPECIAL.sub(lambda match: {"<": "&lt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}"), text)


def _cell(markdown: str) -> str:
    """Escape pipes, since a table strips one backslash from each, even in a code span."""
    if "|" not in markdown:
        return markdown
    parts = re.split(r"(\\.|(?P<ticks>`+).+?(?<!`)(?P=ticks)(?!`))", markdown)
    del parts[2::3]
    return "".join(part.replace("|", "\\|") if part.startswith("`") else part for part in parts)


def _longest_ticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
