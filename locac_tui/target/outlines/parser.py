"""The child process that parses. It reads a line of JSON and that many bytes of source, and answers with a line."""

import contextlib
import json
import re
import resource
import signal
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from locac_tui.target.outlines.grammars import BLOCK_END, GRAMMARS, KEPT_SPACE, Grammar

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_MEMORY_BYTES = 1_500_000_000
MAX_DEFINITIONS = 100_000
MAX_NAME_CHARS = 300
MAX_ANSWER_BYTES = 20_000_000

_EITHER_QUOTE = ("Python", "JavaScript", "TypeScript", "TSX")  # the two kinds of quote mean the same
_DELIMITERS = ("'", "string_start", "string_end")
_LITERAL_TEXT = (
    "_content",
    "_fragment",
    "char_literal",
    "character_literal",
    "rune_literal",
    "regex_pattern",
)
_Row = tuple[str, str, int, int, int]  # the fields of a `Definition`
_HAVE_METHODS = ("class", "struct", "interface", "trait", "impl", "enum", "record", "object")


def main() -> None:
    for limit, most in ((resource.RLIMIT_AS, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    while header := sys.stdin.buffer.readline():
        language, size, seconds, wants_bare = json.loads(header)
        source = sys.stdin.buffer.read(size)
        # With no handler the signal ends the process, even inside native code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = json.dumps(_outline(language, source, wants_bare))
        if len(answer) > MAX_ANSWER_BYTES:
            answer = json.dumps(([], "the names of its definitions are too long", False, ""))
        print(answer, flush=True)


def _outline(language: str, source: bytes, wants_bare: bool) -> tuple[list[_Row], str, bool, str]:
    source = GRAMMARS[language].prepare(source)
    try:
        root = _parser_for(language).parse(source).root_node
    except ImportError:
        return [], f"the parser for {language} is not installed, so reinstall locac", False, ""
    rows = _definitions(GRAMMARS[language], root)
    if len(rows) > MAX_DEFINITIONS:
        return [], f"it has more than {MAX_DEFINITIONS:,} definitions", False, ""
    bare = _bare_text(language, source, root) if wants_bare else ""
    return rows, "", root.has_error, bare


def _bare_text(language: str, source: bytes, root: "Node") -> str:
    """The source, line for line, without its comments and what else a formatter may change."""
    bare = bytearray(source)
    block_ends = []
    pending = [root]
    while pending:
        node = pending.pop()
        if "comment" in node.type or _is_docstring(language, node):
            _blank(bare, node)
            continue
        if node.type.endswith(_LITERAL_TEXT):
            _substitute(bare, node, b" ", KEPT_SPACE.encode())
        elif node.type in _DELIMITERS and language in _EITHER_QUOTE:
            _substitute(bare, node, b"'", b'"')
        children = [each for each in node.children if "comment" not in each.type]
        if _ends_with_idle_comma(node, children):
            _blank(bare, children[-2])
        if language == "Python" and node.type == "block" and children:
            block_ends.append(_last_token(children[-1]).end_point[0])
        pending += node.children

    lines = bare.decode(errors="replace").split("\n")
    # In Python the indentation is the structure, so the end of each block leaves a mark.
    for row in block_ends:
        lines[row] += BLOCK_END
    return "\n".join(lines)


def _substitute(text: bytearray, node: "Node", old: bytes, new: bytes) -> None:
    span = slice(node.start_byte, node.end_byte)
    text[span] = text[span].replace(old, new)


def _is_docstring(language: str, node: "Node") -> bool:
    if language != "Python" or node.type != "expression_statement" or node.child_count != 1:
        return False
    string = node.children[0]
    return string.type == "string" and all(each.type != "interpolation" for each in string.children)


def _last_token(node: "Node") -> "Node":
    while children := [each for each in node.children if "comment" not in each.type]:
        node = children[-1]
    return node


def _ends_with_idle_comma(node: "Node", children: list["Node"]) -> bool:
    if len(children) < 3 or node.type == "tuple":
        return False
    return children[-2].type == "," and children[-1].type in (")", "]", "}")


def _blank(text: bytearray, node: "Node") -> None:
    span = slice(node.start_byte, node.end_byte)
    text[span] = re.sub(rb"[^\n]", b" ", text[span])


@cache
def _parser_for(language: str) -> "Parser":
    from tree_sitter import Language, Parser

    grammar = GRAMMARS[language]
    return Parser(Language(getattr(import_module(grammar.module), grammar.function)()))


def _definitions(grammar: Grammar, root: "Node") -> list[_Row]:
    """A walk takes linear time on any tree, which a query does not."""
    rows: list[_Row] = []
    # Each node comes with the line on which its decorators start, and the definition that it is inside.
    pending: list[tuple[Node, int, _Row | None]] = [(root, 0, None)]
    while pending:
        node, first, outer = pending.pop()
        kind = node.type
        if (rule := grammar.rules.get(kind)) and (found := rule(node)):
            outer = _row(node, *found, first, outer)
            rows.append(outer)
        if kind in grammar.closed and not node.has_error:
            continue
        inner = []
        lead = (first or node.start_point[0] + 1) if kind in grammar.wrappers else 0
        start = lead
        for child in node.named_children:
            if child.type in grammar.decorators:
                start = start or child.start_point[0] + 1
            elif not child.is_extra or child.is_error:
                if child.named_child_count:
                    inner.append((child, start, outer))
                start = lead
        pending += reversed(inner)
    return rows


def _row(node: "Node", name: str, kind: str, first: int, outer: _Row | None) -> _Row:
    row, column = node.end_point
    first = first or node.start_point[0] + 1
    last = row + (column > 0)
    if outer:
        name = f"{outer[0]}.{name}"
        kind = "method" if kind == "function" and outer[1] in _HAVE_METHODS else kind
    if len(name) > MAX_NAME_CHARS:
        name = "…" + name[-MAX_NAME_CHARS:]
    return name, kind, first, max(first, last), outer[4] + 1 if outer else 0
