"""Paints blocks as HTML, in which no text can become a link, an image or other active content."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from html import escape as _escape
from typing import assert_never

from markupsafe import Markup, escape

from locac_tui.core.facts import Citation
from locac_tui.core.text import clip_middle, visible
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
)
from locac_tui.reports.outside_text import MAX_PROSE_CHARS
from locac_tui.system.lexing import lexed

MAX_COLOURED_CHARS = 100_000  # Colouring costs more than all the rest, so a page's further code is plain.

_EMPHASIS = {
    "strong": "<strong>{}</strong>",
    "stronger": "<em><strong>{}</strong></em>",
    "struck": "<s>{}</s>",
}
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
    return painted([CodeBlock(text, language)])


def prose(text: str, limit: int = MAX_PROSE_CHARS) -> Markup:
    return painted(outside_text.prose_blocks(clip_middle(text, limit)))


def styled(text: str) -> Markup:
    """One line, with its emphasis and its code."""
    return painted_line(outside_text.styled(text))


def painted_line(line: Line, address_of: Callable[[Citation], str] | None = None) -> Markup:
    return Markup(Painter(address_of).line(line))


def painted(blocks: Iterable[Block], address_of: Callable[[Citation], str] | None = None) -> Markup:
    return Markup("".join(Painter(address_of).pieces(blocks, 2)))


class Painter:
    """It paints one page, on the main thread. `address_of` gives the viewer's address of cited lines."""

    def __init__(self, address_of: Callable[[Citation], str] | None = None) -> None:
        self._address_of = address_of
        self._coloured_chars = 0

    def pieces(self, blocks: Iterable[Block], level: int) -> Iterator[str]:
        """No piece is larger than one flaw or one table, so that the caller can pause between them."""
        for block in blocks:
            if isinstance(block, Section) and not block.flaw:
                yield f"<h{level}>{self.line(block.title)}</h{level}>\n"
                yield from self.pieces(block.blocks, level + 1)
            else:
                yield self._block(block, level)

    def line(self, line: Line) -> str:
        return "".join([_text(span) if type(span) is str else self._span(span) for span in line])

    def _blocks(self, blocks: Iterable[Block], level: int) -> str:
        return "".join(self.pieces(blocks, level))

    def _block(self, block: Block, level: int) -> str:
        match block:
            case Paragraph():
                return f"<p>{self.line(block.line)}</p>\n"
            case Prose():
                blocks = outside_text.prose_blocks(clip_middle(block.text, MAX_PROSE_CHARS))
                return f'<div class="prose">{self._blocks(blocks, level)}</div>\n'
            case Section():
                return self._flaw(block, level)
            case Facts():
                return self._facts(block)
            case Excerpt():
                return self._excerpt(block)
            case Exhibit():
                return self._exhibit(block, level)
            case Notice():
                style = "notice incomplete" if block.is_warning else "notice"
                return f'<p class="{style}">{self.line(block.line)}</p>\n'
            case Listing():
                return self._listing(block, level)
            case Table():
                return self._table(block)
            case CodeBlock():
                lines = shown(block.text).strip("\n").split("\n")
                text = "\n".join(self._code_lines(lines, language=block.language))
                return f"<pre><code>{text}</code></pre>\n"
            case Fold():
                inner = self._blocks(block.blocks, level)
                return f'<details class="fold"><summary>{_text(block.summary)}</summary>\n{inner}</details>\n'
            case _:
                assert_never(block)

    def _flaw(self, flaw: Section, level: int) -> str:
        name = _text(flaw.flaw)
        heading = f'<h{level}><span class="id">{name}</span> {self.line(flaw.title)}</h{level}>'
        body = self._blocks(flaw.blocks, level + 1)
        return f'<article class="finding" id="flaw-{name}">\n{heading}\n{body}</article>\n'

    def _facts(self, facts: Facts) -> str:
        rows = [
            f"<div><dt>{_text(name)}</dt><dd>{self.line(line)}</dd></div>\n"
            for name, line in facts.values.items()
        ]
        return f'<dl class="facts">{"".join(rows)}</dl>\n'

    def _exhibit(self, exhibit: Exhibit, level: int) -> str:
        number = f'<span class="number">{exhibit.number}</span>'
        source = f'{self.line(exhibit.source)}<span class="quiet">{self.line(exhibit.attribution)}</span>'
        body = self._blocks(exhibit.blocks, level)
        return f'<div class="exhibit"><p>{number} {source}: {self.line(exhibit.note)}</p>\n{body}</div>\n'

    def _listing(self, listing: Listing, level: int) -> str:
        items = "".join(f"<li>{self._blocks(item, level)}</li>" for item in listing.items)
        if listing.numbers:
            return f'<ol start="{int(listing.numbers[0])}">{items}</ol>\n'
        return f"<ul>{items}</ul>\n"

    def _table(self, table: Table) -> str:
        head = "".join(f"<th>{self.line(cell)}</th>" for cell in table.head)
        rows = []
        for row in table.rows:
            cells = "".join([f"<td>{self.line(cell)}</td>" for cell in row])
            rows.append(f"<tr>{cells}</tr>\n")
        body = f"<thead><tr>{head}</tr></thead>\n<tbody>{''.join(rows)}</tbody>"
        kind = table.kind or "text"
        return f'<div class="wide"><table class="of-{kind}">{body}</table></div>\n'

    def _excerpt(self, excerpt: Excerpt) -> str:
        path = excerpt.citation.path
        # The lines before may end a string that began earlier, and must not make the cited ones look like one.
        before = max(excerpt.citation.start_line - excerpt.first_line, 0)
        lines = self._code_lines(excerpt.lines[:before], path=path)
        lines += self._code_lines(excerpt.lines[before:], path=path)
        rows = []
        for number, html in enumerate(lines, excerpt.first_line):
            style = "line cited" if excerpt.has_context and excerpt.cites(number) else "line"
            rows.append(f'<div class="{style}"><span class="at">{number}</span><code>{html}</code></div>\n')
        cautions = "".join(
            f'<p class="caution"><strong>{mark.capitalize()}:</strong> {_text(meaning)}.</p>'
            for mark, meaning in excerpt.cautions.items()
        )
        return f'<figure class="code"><div class="lines">{"".join(rows)}</div>{cautions}</figure>\n'

    def _code_lines(self, lines: Sequence[str], *, language: str = "", path: str = "") -> list[str]:
        if not lines or self._coloured_chars > MAX_COLOURED_CHARS:
            return [_escape(visible(line)) for line in lines]
        self._coloured_chars += sum(map(len, lines))
        return [str(line) for line in highlighted(lines, language=language, path=path)]

    def _span(self, span: Span) -> str:
        match span:
            case Term():
                return f'<span class="{_text(span.style)}">{_text(span.text)}</span>'
            case Place():
                html = _code(span.citation.place)
                if self._address_of and (address := self._address_of(span.citation)):
                    return f'<a href="{_escape(address)}">{html}</a>'
                return html
            case Code():
                return _code(span.text)
            case FlawLink():
                return f'<a href="#flaw-{_text(span.id)}">{_text(span.id)}</a>'
            case Emphasis():
                return _EMPHASIS[span.kind].format(self.line(span.line))
            case Bar():
                return _bar(span)
            case _:
                return _text(span)


def _text(text: str) -> str:
    return _escape(visible(text)).replace("  \n", "<br>\n")


def _code(text: str) -> str:
    return f"<code>{_escape(shown(text)).replace('/', '/<wbr>')}</code>"


def _bar(bar: Bar) -> str:
    """It is drawn as SVG, since the page's policy allows no style on an element."""
    shapes = []
    start = 0.0
    for style, size in bar.parts.items():
        width = 100 * size / bar.scale
        shapes.append(f'<rect class="{style}" x="{start:.2f}%" width="{width:.2f}%" height="100%"/>')
        start += width
    return f'<svg class="stack" aria-hidden="true">{"".join(shapes)}</svg>'


@cache
def _class_of(token: tuple[str, ...]) -> str:
    return _CLASSES.get(token[:2]) or _CLASSES.get(token[:1], "")
