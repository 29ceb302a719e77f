"""The tree that a report is built as. All text in it is literal: only a painter writes markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from locac_tui.core.facts import Citation


class Code(Struct, frozen=True):
    text: str


class Emphasis(Struct, frozen=True):
    line: "Line"
    kind: Literal["strong", "stronger", "struck"] = "strong"


class Term(Struct, frozen=True):
    """A word of locac's own, such as a severity. Markdown does not escape it, so it is never outside text."""

    text: str
    style: str = ""


class FlawLink(Struct, frozen=True):
    """The id of a flaw that has a section in the same document."""

    id: str


class Place(Struct, frozen=True):
    citation: Citation  # It has today's line numbers.


class Bar(Struct, frozen=True):
    """A bar of a chart. The figures that it draws stand beside it in words."""

    parts: Mapping[str, int]  # The size of each part, by its style.
    scale: int  # The size that would fill the bar.


Span = str | Code | Emphasis | Term | FlawLink | Place | Bar
Line = Sequence[Span]


class Paragraph(Struct, frozen=True):
    line: Line
    is_doubt: bool = False  # It says why something proves less than it seems to, and the app colours it.


class Prose(Struct, frozen=True):
    """Markdown that a model or a person wrote. `outside_text.py` says which blocks it may become."""

    text: str


class Notice(Struct, frozen=True):
    """What locac itself says of the report. No outside text can make one."""

    line: Line
    is_warning: bool = False


class Listing(Struct, frozen=True):
    items: Sequence[Sequence["Block"]]
    numbers: Sequence[str] = ()  # With none, it has bullets.


class Facts(Struct, frozen=True):
    values: Mapping[str, Line]


class Table(Struct, frozen=True):
    head: Sequence[Line]
    rows: Sequence[Sequence[Line]]
    kind: Literal["", "flaws", "chart"] = ""


class CodeBlock(Struct, frozen=True):
    text: str
    language: str = ""
    prompt: str = ""  # If it was typed, what the app puts before it to tell it from output.


class Excerpt(Struct, frozen=True):
    """Cited lines of the target, alone or with those around them."""

    citation: Citation  # It has today's line numbers.
    first_line: int
    lines: Sequence[str]
    cautions: Mapping[str, str]
    has_context: bool = False

    def cites(self, number: int) -> bool:
        return self.citation.start_line <= number <= self.citation.end_line


class Exhibit(Struct, frozen=True):
    """A piece of evidence, under the number by which verdicts cite it."""

    number: int
    source: Line
    attribution: Line
    note: Line
    blocks: Sequence["Block"]


class Fold(Struct, frozen=True):
    """Detail that HTML shows on request and prints. Markdown has only the summary."""

    summary: str
    blocks: Sequence["Block"]


class Section(Struct, frozen=True):
    title: Line
    blocks: Sequence["Block"]
    flaw: str = ""  # The id of the flaw that it is about.


Block = Paragraph | Prose | Notice | Listing | Facts | Table | CodeBlock | Excerpt | Exhibit | Fold | Section


class Document(Struct, frozen=True):
    title: Line
    status: Sequence[Block]
    facts: Facts
    sections: Sequence[Section]
    has_cover_page: bool = False


def strong(*spans: Span) -> Emphasis:
    return Emphasis(spans)


def paragraph(*spans: Span) -> Paragraph:
    return Paragraph(spans)


def bullets(lines: Iterable[Line]) -> Listing:
    return Listing([[Paragraph(line)] for line in lines])


def facts(values: Mapping[str, Line]) -> Facts:
    """Those that have no value are left out."""
    return Facts({name: line for name, line in values.items() if any(line)})


def table(
    head: Sequence[str], rows: Sequence[Sequence[Line]], kind: Literal["", "flaws", "chart"] = ""
) -> Table:
    return Table([[name] for name in head], rows, kind)


def section(title: str, blocks: Sequence[Block]) -> list[Section]:
    """Return the section, or nothing if it would be empty."""
    if not blocks:
        return []
    return [Section([title], blocks)]


def severity(name: str) -> Term:
    return Term(name, f"severity {name}")


def code_listing(names: Sequence[str], limit: int = 10) -> Line:
    """The first names as code, and how many more there are."""
    line: list[Span] = []
    for name in names[:limit]:
        line += [Code(name), ", "]
    if len(names) > limit:
        return [*line, f"and {len(names) - limit:,} more"]
    return line[:-1]


def captioned(caption: str, lines: Sequence[Line], limit: int = 50) -> list[Block]:
    """A list under its caption, cut to `limit` rows. With no rows it is nothing."""
    if not lines:
        return []
    rows = list(lines[:limit])
    if len(lines) > limit:
        rows.append([f"… and {len(lines) - limit:,} more"])
    return [paragraph(caption), bullets(rows)]
