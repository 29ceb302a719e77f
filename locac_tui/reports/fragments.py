"""Turns untrusted text into HTML with no link, image or other active content."""

import textwrap
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from locac_tui.core.facts import Citation
from locac_tui.core.text import clip_middle, one_line, visible
from locac_tui.findings.wording import Places, citation_today
from locac_tui.reports import markup
from locac_tui.reports.markdown import MAX_LINE_CHARS, MAX_PROSE_CHARS
from locac_tui.system.lexing import lexed

_CLASSES = {
    ("Comment",): "c",
    ("Comment", "Preproc"): "k",
    ("Keyword",): "k",
    ("Operator", "Word"): "k",
    ("Name", "Function"): "f",
    ("Name", "Class"): "f",
    ("Name", "Decorator"): "f",
    ("Name", "Tag"): "f",
    ("Name", "Builtin"): "n",
    ("Literal", "String"): "s",
    ("Literal", "Number"): "n",
    ("Generic", "Inserted"): "added",
    ("Generic", "Deleted"): "removed",
    ("Generic", "Subheading"): "f",
}


class CodeLine(NamedTuple):
    number: int
    html: Markup
    cited: bool


def shown(text: str) -> str:
    """With each character that could hide or reorder text spelt out."""
    return visible(text.replace("\r\n", "\n"))


def highlighted(lines: Sequence[str], *, language: str = "", path: str = "") -> list[Markup]:
    """Call it on the main thread, where a lexer that never ends can be stopped."""
    return [
        Markup(
            "".join(
                f'<span class="{kind}">{escape(text)}</span>' if kind else escape(text) for text, kind in runs
            )
        )
        for runs in lexed([*map(visible, lines)], _class_of, language=language, path=path)
    ]


def breakable(path: str) -> Markup:
    """A long path then wraps after a slash, and not inside a name or a line number."""
    return Markup("/<wbr>").join(shown(path).split("/"))


def code_block(text: str, language: str = "") -> Markup:
    lines = highlighted(shown(text).strip("\n").split("\n"), language=language)
    return Markup("<pre><code>{}</code></pre>").format(Markup("\n").join(lines))


def cited_lines(citation: Citation, places: Places, *, in_context: bool) -> list[CodeLine]:
    """The lines around it in today's file, or else the quote as it was recorded."""
    located = places.get(citation)
    now = citation_today(citation, places)
    if in_context and located and located.state != "stale" and located.lines:
        first = located.lines[0][0]
        text = "\n".join(line for _, line in located.lines)
    else:
        first = now.start_line
        text = citation.quote.replace("\r\n", "\n")
    lines = [
        clip_middle(line, MAX_PROSE_CHARS).replace("\n", " ") for line in textwrap.dedent(text).split("\n")
    ]
    # The lines before may end a string that began earlier, and must not make the cited ones look like one.
    before = max(now.start_line - first, 0)
    parts = (highlighted(part, path=citation.path) for part in (lines[:before], lines[before:]))
    return [
        CodeLine(number, html, now.start_line <= number <= now.end_line)
        for number, html in enumerate(chain(*parts), first)
    ]


def prose(text: str, limit: int = MAX_PROSE_CHARS) -> Markup:
    return rendered(parsed(markup.prose(clip_middle(text, limit))))


def styled(text: str) -> Markup:
    """One line, with its emphasis and its code."""
    return inline(markup.styled(one_line(text, MAX_LINE_CHARS)))


def inline(markdown: str) -> Markup:
    """One line that `markup` wrote."""
    return Markup(_parser().renderInline(markdown))


def parsed(markdown: str) -> list[Token]:
    return _parser().parse(markdown)


def rendered(tokens: Sequence[Token]) -> Markup:
    parser = _parser()
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    """It starts with no rule and gets none for links, images or HTML, so there is no filter to get round."""
    parser = MarkdownIt("zero", {"maxNesting": 40})
    parser.enable(["blockquote", "fence", "heading", "list", "table"])
    parser.enable(["backticks", "emphasis", "entity", "escape", "newline", "strikethrough"])
    parser.add_render_rule(
        "fence", lambda _, tokens, at, *__: str(code_block(tokens[at].content, tokens[at].info))
    )
    parser.add_render_rule(
        "code_inline", lambda _, tokens, at, *__: f"<code>{breakable(tokens[at].content)}</code>"
    )
    parser.add_render_rule("table_open", lambda *_: '<div class="wide"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    return parser


@cache
def _class_of(token: tuple[str, ...]) -> str:
    return _CLASSES.get(token[:2]) or _CLASSES.get(token[:1], "")
