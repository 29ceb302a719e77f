"""Reads what a model, a target or a person wrote as blocks, with no link, HTML or other active content.

Bold, code, paragraphs, lists and tables survive. Headings, rules and block quotes do not, since they are how the
report is divided and how locac itself speaks in it. Only the auditor's cover may have headings.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal

from locac_tui.core.text import flatten, one_line, visible
from locac_tui.reports.blocks import (
    Block,
    Code,
    CodeBlock,
    Emphasis,
    Line,
    Listing,
    Paragraph,
    Section,
    Span,
    Table,
    paragraph,
)
from locac_tui.system.lexing import is_language

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

MAX_LINE_CHARS = 2_000
MAX_CELL_CHARS = 300
MAX_PROSE_CHARS = 20_000
_MAX_DEPTH = 12  # The parser drops blocks that lie much deeper.

_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
# Only doubled marks that stand around whole words. One `*` or any `_` is as likely to belong to a pointer, a glob,
# a pattern or a name, and a mark that is shown misleads less than one that is lost.
_EMPHASIS = re.compile(
    r"(?<![^\s(“—])(\*{2,3}|~~)(?![\s~./,)])([^*]{1,1000}?)(?<![\s\\/~])\1(?=[.,;:!?)”]*(?:[\s—]|\Z))"
)
_KINDS: dict[str, Literal["strong", "stronger", "struck"]] = {
    "**": "strong",
    "***": "stronger",
    "~~": "struck",
}
_LINK = re.compile(r"(?<![\w\]!])\[([^\[\]\n]{1,300})\]\((https?://[^\s()]{1,2000})\)")
_WORD_CHARACTER = re.compile(r"[^\W_]")
_ONE_PARAGRAPH = re.compile(r"[^\W\d_][^\n]*(?<!\s)")


def plain(text: str, limit: int = MAX_LINE_CHARS) -> Line:
    """One line with its code spans, and no emphasis."""
    return with_code(visible(one_line(text, limit)))


def styled(text: str, limit: int = MAX_LINE_CHARS) -> Line:
    """One line with its code spans and its emphasis."""
    return with_emphasis(visible(one_line(text, limit)))


def prose_blocks(text: str) -> list[Block]:
    text = visible(text.replace("\r\n", "\n"))
    if _ONE_PARAGRAPH.fullmatch(text):  # Most texts are, and the parser costs more than all the rest.
        return [_paragraph(text)]
    nodes = _parsed(text)
    if nodes is None:
        return [CodeBlock(text)]
    return _blocks(nodes, text.split("\n"))


def prose_sections(text: str, first_title: str) -> list[Section]:
    """A section for each of the text's main headings. What stands before them goes under `first_title`."""
    text = visible(text.replace("\r\n", "\n"))
    nodes = _parsed(text)
    if nodes is None:
        return [Section([first_title], [CodeBlock(text)])]
    source = text.split("\n")
    # One heading above all the others, as a title is, must not turn those into bold lines.
    main_tags = {"h1", "h2", min((node.tag for node in nodes if node.type == "heading"), default="")}
    blocks: list[Block] = []
    sections = [Section([first_title], blocks)]
    for node in nodes:
        if node.type == "heading" and node.tag in main_tags:
            blocks = []
            sections.append(Section(plain(node.children[0].content) or [first_title], blocks))
        else:
            blocks += _blocks([node], source)
    return [each for each in sections if each.blocks]


def with_code(text: str, *, with_links: bool = False) -> list[Span]:
    parts = _SPAN.split(text)
    del parts[1::3]
    line: list[Span] = []
    for number, part in enumerate(parts):
        if number % 2:
            line.append(Code(part))
        elif with_links and "](" in part:
            line.append(_LINK.sub(r"\1 (\2)", part))
        elif part:
            line.append(part)
    return line


def with_emphasis(text: str) -> list[Span]:
    line: list[Span] = []
    position = 0
    if "**" in text or "~~" in text:
        # A mark inside a code span is no emphasis, so the search runs on a copy with the spans blanked.
        blanked = _SPAN.sub(lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)
        for match in _EMPHASIS.finditer(blanked):
            if _WORD_CHARACTER.search(match[2]) and match[2].count("(") == match[2].count(")"):
                line += with_code(text[position : match.start()], with_links=True)
                inner = text[match.start(2) : match.end(2)]
                line.append(Emphasis(with_emphasis(inner), _KINDS[match[1]]))
                position = match.end()
    return line + with_code(text[position:], with_links=True)


@cache
def _block_parser() -> "MarkdownIt":
    """It leaves the text of each block as written, since a backslash or an entity may be part of a payload."""
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["code", "fence", "heading", "list", "table"]).disable("inline")


def _parsed(text: str) -> "list[SyntaxTreeNode] | None":
    """Return None if it is nested so deeply that text would be lost."""
    from markdown_it.tree import SyntaxTreeNode

    tokens = _block_parser().parse(text)
    if any(token.level > _MAX_DEPTH for token in tokens):
        return None
    return SyntaxTreeNode(tokens).children


def _blocks(nodes: Sequence["SyntaxTreeNode"], source: list[str]) -> list[Block]:
    blocks: list[Block] = []
    for node in nodes:
        match node.type:
            case "fence" | "code_block":
                blocks += _fenced(node.content, node.info.strip())
            case "bullet_list" | "ordered_list":
                items = [_blocks(item.children, source) for item in node.children]
                blocks.append(Listing(items, [item.info for item in node.children if item.info]))
            case "table":
                blocks.append(_table(node, source))
            case "heading":
                blocks.append(_bold_line(node.children[0].content))
            case _:
                blocks.append(_paragraph(node.children[0].content))
    return blocks


def _bold_line(text: str) -> Paragraph:
    line = styled(text, MAX_PROSE_CHARS)
    if not line:
        return paragraph("#")
    if any(isinstance(span, Emphasis) for span in line):
        return Paragraph(line)
    return paragraph(Emphasis(line))


def _fenced(text: str, info: str) -> list[Block]:
    """What follows the opening fence is shown above the block, unless it only names the language."""
    block = CodeBlock(text, info.partition(" ")[0])
    if info.lower() in ("", "txt", "plaintext", "yml") or is_language(info):
        return [block]
    return [paragraph(Code(info)), block]


def _paragraph(text: str) -> Paragraph:
    """Two spaces at the end of a line are kept, since they break it."""
    lines = []
    for line in text.split("\n"):
        ending = "  " if line.endswith("  ") else ""
        lines.append(flatten(line) + ending)
    return Paragraph(with_emphasis("\n".join(lines)))


def _table(node: "SyntaxTreeNode", source: list[str]) -> Block:
    rows = [
        [cell.children[0].content for cell in row.children] for part in node.children for row in part.children
    ]
    written = "\n".join(source[slice(*node.map or (0, 0))])
    kept = sum(len(_WORD_CHARACTER.findall("".join(row))) for row in rows)
    # A table drops the cells that its head has no room for, as where a command holds a pipe.
    if len(_WORD_CHARACTER.findall(written)) > kept:
        return CodeBlock(written)
    head, *body = ([styled(cell, MAX_PROSE_CHARS) for cell in row] for row in rows)
    return Table(head, body)
