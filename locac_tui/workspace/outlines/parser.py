"""The child process that parses. It reads a line of JSON and that many bytes of source, and answers with a line."""

import contextlib
import json
import resource
import signal
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from locac_tui.workspace.outlines.grammars import GRAMMARS, Grammar

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_MEMORY_BYTES = 1_500_000_000
MAX_DEFINITIONS = 100_000
MAX_NAME_CHARS = 300
MAX_ANSWER_BYTES = 20_000_000

_Row = tuple[str, str, int, int, int]  # the fields of a `Definition`
_HAVE_METHODS = ("class", "struct", "interface", "trait", "impl", "enum", "record", "object")


def main() -> None:
    for limit, most in ((resource.RLIMIT_AS, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(limit, (most, most))
    while header := sys.stdin.buffer.readline():
        language, size, seconds = json.loads(header)
        source = sys.stdin.buffer.read(size)
        # With no handler the signal ends the process, even inside native code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        answer = json.dumps(_outline(language, source))
        if len(answer) > MAX_ANSWER_BYTES:
            answer = json.dumps(([], "the names of its definitions are too long", False))
        print(answer, flush=True)


def _outline(language: str, source: bytes) -> tuple[list[_Row], str, bool]:
    try:
        root = _parser_for(language).parse(GRAMMARS[language].prepare(source)).root_node
    except ImportError:
        return [], f"the parser for {language} is not installed, so reinstall locac", False
    rows = _definitions(GRAMMARS[language], root)
    if len(rows) > MAX_DEFINITIONS:
        return [], f"it has more than {MAX_DEFINITIONS:,} definitions", False
    return rows, "", root.has_error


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
        inner, lead = [], (first or node.start_point[0] + 1) if kind in grammar.wrappers else 0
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
    first, last = first or node.start_point[0] + 1, row + (column > 0)
    if outer:
        name = f"{outer[0]}.{name}"
        kind = "method" if kind == "function" and outer[1] in _HAVE_METHODS else kind
    if len(name) > MAX_NAME_CHARS:
        name = "…" + name[-MAX_NAME_CHARS:]
    return name, kind, first, max(first, last), outer[4] + 1 if outer else 0
