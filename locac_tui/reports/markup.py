"""Turns untrusted text into Markdown with no links, HTML or other active content.

Only code spans, code blocks, paragraphs and flat lists survive, and they are written anew.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from locac_tui.domain.text import flatten, visible

_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
# What a renderer could turn into a link or a mention: URLs, addresses, hosts, and so `setup.py` too.
_LINKABLE = re.compile(r"//|\S@|@\S|\S\.[^\W\d_]{2}|www\.|mailto:|\d\.\d+\.\d+\.\d", re.IGNORECASE)
_SPECIAL = re.compile(
    r"[\\`\[\]~|$]|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|<(?! |U\+[0-9A-F]{4,5}>)"
)
_BLOCK_START = re.compile(r"\A(?:[0-9]+(?=[.)](?: |$))|(?=[#>+=:-]))")
_ITEM = re.compile(r"(?:[-*+]|([0-9]{1,3})[.)]) +(\S.*)")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)")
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
    """One line of prose, for anywhere in a line, a heading or a cell."""
    pieces = groupby(_pieces(visible(flatten(text))), key=lambda piece: piece[0])
    line = "".join((code if is_code else _escape)("".join(p for _, p in run)) for is_code, run in pieces)
    line = re.sub(r"(?<= )#(?=#*\Z)", r"\\#", line)
    return _BLOCK_START.sub(r"\g<0>\\", line)


def prose(text: str) -> str:
    """Paragraphs, lists and code blocks. It must stand between blank lines."""
    lines = text.replace("\r\n", "\n").split("\n")
    blocks: list[str] = []
    at = 0
    while at < len(lines):
        start, at = at, at + 1
        if fence := _FENCE.fullmatch(lines[start]):
            while at < len(lines) and not _closes(lines[at], fence[1]):
                at += 1
            blocks.append(code_block(textwrap.dedent("\n".join(lines[start + 1 : at])), fence[2].strip()))
            at += 1
        elif lines[start].strip(" \t"):
            while at < len(lines) and lines[at].strip(" \t") and not _FENCE.fullmatch(lines[at]):
                at += 1
            blocks.append(_block(lines[start:at]))
    return "\n\n".join(blocks)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already, from `inline` or `code`."""
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, cells))} |" for cells in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _pieces(text: str) -> Iterator[tuple[bool, str]]:
    """The text in order, each piece with whether it is to be shown as code."""
    for number, part in enumerate(_SPAN.split(text)):
        if number % 2:
            yield True, part
            continue
        for word in filter(None, re.split("( )", part)):
            if not _LINKABLE.search(word):
                yield False, word
                continue
            rest = word.lstrip("(\"'“‘")
            core = rest.rstrip(".,;:!?\"'”’" + ("" if "(" in rest else ")"))
            parts = ((False, word.removesuffix(rest)), (True, core), (False, rest.removeprefix(core)))
            yield from (piece for piece in parts if piece[1])


def _escape(text: str) -> str:
    # Entities, since not every renderer honours a backslash before these two.
    return _SPECIAL.sub(lambda match: {"<": "&lt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}"), text)


def _block(lines: list[str]) -> str:
    if all(line.startswith(("    ", "\t")) for line in lines):
        return code_block(textwrap.dedent("\n".join(lines)))
    return "\n".join(map(_line, lines))


def _line(line: str) -> str:
    if item := _ITEM.fullmatch(line.strip(" \t")):
        return f"{item[1] + '.' if item[1] else '-'} {inline(item[2])}"
    return inline(line)


def _closes(line: str, fence: str) -> bool:
    return line.strip().startswith(fence) and not line.strip().strip(fence[0])


def _cell(markdown: str) -> str:
    """Escape pipes, since a table strips one backslash from each, even in a code span."""
    parts = re.split(r"(\\.|(?P<ticks>`+).+?(?<!`)(?P=ticks)(?!`))", markdown)
    del parts[2::3]
    return "".join(part.replace("|", "\\|") if part.startswith("`") else part for part in parts)


def _longest_ticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
