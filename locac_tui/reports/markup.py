"""Turns untrusted text into Markdown with no links, HTML or other active content.

Bold, code, paragraphs, lists and tables survive, and they are written anew. Headings, rules and block quotes
do not, since they are how the report is divided and how locac itself speaks in it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING

from locac_tui.core.text import flatten, visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_MAX_DEPTH = 12  # of nested blocks; the parser drops what lies much deeper

_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
# Only doubled marks that stand around whole words. One `*` or any `_` is as likely to belong to a pointer, a glob,
# a pattern or a name, and a mark that is shown misleads less than one that is lost.
_EMPHASIS = re.compile(
    r"(?<![^\s(“—])(\*{2,3}|~~)(?![\s~./,)])([^*]{1,1000}?)(?<![\s\\/~])\1(?=[.,;:!?)”]*(?:[\s—]|\Z))"
)
_WORD_CHARACTER = re.compile(r"[^\W_]")
# What a renderer could turn into a link or a mention: URLs, addresses, hosts, and so `setup.py` too.
_LINKABLE = re.compile(r"//|\S@|@\S|\S\.[^\W\d_]{2}|www\.|mailto:|\d\.\d+\.\d+\.\d", re.IGNORECASE)
_SPECIAL = re.compile(
    r"[\\`\[\]~|$]|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|<(?! |U\+[0-9A-F]{4,5}>)"
)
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
    """One line with no emphasis, for anywhere in a line, a heading or a cell."""
    return _as_text_line(_inert(visible(flatten(text))))


def styled(text: str) -> str:
    """Like `inline`, but its emphasis is kept."""
    return _as_text_line(_emphasised(visible(flatten(text))))


def prose(text: str) -> str:
    """Paragraphs, lists, tables and code blocks. It must stand between blank lines."""
    from markdown_it.tree import SyntaxTreeNode

    text = visible(text.replace("\r\n", "\n"))
    tokens = _block_parser().parse(text)
    if any(token.level > _MAX_DEPTH for token in tokens):
        return code_block(text)
    return _blocks(SyntaxTreeNode(tokens), text.split("\n"))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already, from `inline` or `code`."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _emphasised(text: str) -> str:
    # A mark inside a code span is no emphasis, so the search runs on a copy with the spans blanked.
    blanked = _SPAN.sub(lambda span: f"`{'x' * (len(span[0]) - 2)}`", text)
    parts = []
    at = 0
    for match in _EMPHASIS.finditer(blanked):
        if _WORD_CHARACTER.search(match[2]) and match[2].count("(") == match[2].count(")"):
            mark = match[1]
            inner = text[match.start(2) : match.end(2)]
            parts += [_inert(text[at : match.start()]), mark, _emphasised(inner), mark]
            at = match.end()
    return "".join([*parts, _inert(text[at:])])


def _inert(text: str) -> str:
    pieces = groupby(_pieces(text), key=lambda piece: piece[0])
    return "".join((code if is_code else _escape)("".join(p for _, p in run)) for is_code, run in pieces)


def _as_text_line(line: str) -> str:
    """Keep the line from starting a block or closing a heading."""
    return _BLOCK_START.sub(r"\g<0>\\", re.sub(r"(?<= )#(?=#*\Z)", r"\\#", line))


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """The text in order, each piece with whether it is to be shown as code."""
    parts = _SPAN.split(text)
    del parts[1::3]
    for number, part in enumerate(parts):
        if number % 2:
            yield True, part
            continue
        for word in filter(None, re.split("([ \n])", part)):
            if not _LINKABLE.search(word):
                yield False, word
                continue
            rest = word.lstrip("(\"'“‘")
            core = rest.rstrip(".,;:!?\"'”’" + ("" if "(" in rest else ")"))
            pieces = ((False, word.removesuffix(rest)), (True, core), (False, rest.removeprefix(core)))
            yield from (piece for piece in pieces if piece[1])


def _escape(text: str) -> str:
    # Entities, since not every renderer honours a backslash before these two.
    return _SPECIAL.sub(lambda match: {"<": "&lt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}"), text)


@cache
def _block_parser() -> "MarkdownIt":
    """It leaves the text of each block as written, since a backslash or an entity may be part of a payload."""
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["code", "fence", "heading", "list", "table"]).disable("inline")


def _blocks(parent: "SyntaxTreeNode", source: list[str]) -> str:
    parts = []
    for node in parent.children:
        if before := node.previous_sibling:
            # Only these lists can interrupt a paragraph. Any other would become part of it, code and all.
            interrupts = node.type.endswith("_list") and "start" not in node.attrs
            adjacent = before.type == "paragraph" and before.map and node.map and before.map[1] == node.map[0]
            parts.append("\n" if interrupts and adjacent else "\n\n")
        parts.append(_block(node, source))
    return "".join(parts)


def _block(node: "SyntaxTreeNode", source: list[str]) -> str:
    match node.type:
        case "fence" | "code_block":
            return _fenced(node.content, node.info.strip())
        case "bullet_list" | "ordered_list":
            return "\n".join(_list_item(item, source) for item in node.children)
        case "table":
            return _table(node, source)
        case "heading":
            title = styled(node.children[0].content) or "\\#"
            return title if title.startswith("**") else f"**{title}**"
    return _paragraph(node.children[0].content)


def _fenced(text: str, info: str) -> str:
    """What follows the opening fence is shown above the block, unless it only names the language."""
    is_name = info.lower() in ("", "text", "txt", "plaintext", *_LANGUAGES)
    return document("" if is_name else code(info), code_block(text, info.partition(" ")[0]))


def _paragraph(text: str) -> str:
    lines = (flatten(line) + ("  " if line.endswith("  ") else "") for line in text.split("\n"))
    return "\n".join(_as_text_line(line.lstrip(" ")) for line in _emphasised("\n".join(lines)).split("\n"))


def _list_item(item: "SyntaxTreeNode", source: list[str]) -> str:
    marker = f"{item.info}. " if item.info else "- "
    # An empty item would underline the line above it, and so make a heading.
    first, *rest = (_blocks(item, source) or "&nbsp;").split("\n")
    return "\n".join([marker + first, *(line and " " * len(marker) + line for line in rest)])


def _table(node: "SyntaxTreeNode", source: list[str]) -> str:
    rows = [
        [cell.children[0].content for cell in row.children] for part in node.children for row in part.children
    ]
    written = "\n".join(source[slice(*node.map or (0, 0))])
    # A table drops the cells that its head has no room for, as where a command holds a pipe.
    if len(_WORD_CHARACTER.findall(written)) > sum(
        len(_WORD_CHARACTER.findall("".join(row))) for row in rows
    ):
        return code_block(written)
    head, *body = ([*map(styled, row)] for row in rows)
    return table(head, body)


def _cell(markdown: str) -> str:
    """Escape pipes, since a table strips one backslash from each, even in a code span."""
    parts = re.split(r"(\\.|(?P<ticks>`+).+?(?<!`)(?P=ticks)(?!`))", markdown)
    del parts[2::3]
    return "".join(part.replace("|", "\\|") if part.startswith("`") else part for part in parts)


def _longest_ticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
