"""Markdown's inline tokens as styled runs. Marks that are probably code are left as they were written."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from locac_tui.ui.render.rows import Run

if TYPE_CHECKING:
    from markdown_it.token import Token

CODE_STYLE = "$text-primary"
_EMPHASIS = {"em": "italic", "strong": "bold", "s": "strike"}
_ESCAPABLE = "*_`|"  # any other backslash is kept: `..\..\` and `\.` are evidence
_LINK = re.compile(r"(?<![\w\]!])\[([^\[\]\n]+)\](\(https?://[^\s()]+\))")


def inline_runs(token: "Token", base: str = "") -> list[Run]:
    children = token.children or []
    emphatic = _emphatic(children)
    styles = [base]
    runs: list[Run] = []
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
    """The indexes of the marks that mean emphasis, unlike those of `__init__`, `a*b*c` and `src/*/*.py`."""
    found: set[int] = set()
    opened: list[tuple[int, int]] = []
    text = ""
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            opened.append((index, len(text)))
        elif token.nesting < 0:
            first, at = opened.pop()
            before, inside = text[at - 1 : at], text[at:]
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


def _with_links(text: str, style: str) -> Iterator[Run]:
    at = 0
    for link in _LINK.finditer(text):
        yield text[at : link.start()], style
        yield link[1], f"{style} underline"
        yield f" {link[2]}", f"{style} dim"
        at = link.end()
    yield text[at:], style
