"""The report as one page that needs no server and no network. Its words are those of the Markdown report."""

import asyncio
import base64
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby, islice
from typing import Any

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markdown_it.token import Token
from markupsafe import Markup

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import percent
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import clip_middle, one_line, plural
from locac_tui.core.usage import dollars
from locac_tui.findings import search_wording as searches
from locac_tui.findings import wording
from locac_tui.reports import fragments, markdown
from locac_tui.reports.report import Report
from locac_tui.reports.weaknesses import cwe_title

# The language of a code block that stands for a finding. `markup.code_block` lets no outside text name it.
_FINDING = "finding"
_PIECES_IN_A_TURN = 200


def templates(*more: BaseLoader) -> Environment:
    """Every value is escaped, and its hidden characters are spelt out."""
    environment = Environment(
        loader=ChoiceLoader([*more, PackageLoader("locac_tui.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: fragments.shown(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "prose": fragments.prose,
        "styled": fragments.styled,
        "code_block": fragments.code_block,
        "breakable": fragments.breakable,
        "clip_middle": clip_middle,
        "one_line": one_line,
        "plural": plural,
        "dollars": dollars,
        "number": "{:,}".format,
    }
    environment.globals |= {
        "wording": wording,
        "searches": searches,
        "markdown": markdown,
        "cited_lines": fragments.cited_lines,
        "inline": fragments.inline,
        "cwe_title": cwe_title,
        "percent": percent,
        "by_severity": _by_severity,
    }
    return environment


@cache
def style() -> str:
    return files("locac_tui.reports").joinpath("templates/report.css").read_text("utf-8")


@cache
def style_source() -> str:
    """How a content security policy names the report's own style, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(style().encode()).digest()).decode()}'"


async def html_report(report: Report, back: str = "") -> AsyncIterator[str]:
    """Highlighting needs the main thread, so the page is written in short turns. `back` is a viewer's address."""
    pieces = await asyncio.to_thread(_pieces, report, back)
    while piece := "".join(islice(pieces, _PIECES_IN_A_TURN)):
        yield piece
        await asyncio.sleep(0)


def _pieces(report: Report, back: str) -> Iterator[str]:
    numbers = {flaw.finding.label: at for at, flaw in enumerate(report.flaws)}
    anchors = {flaw.id: f"finding-{numbers[flaw.finding.label]}" for flaw in report.flaws}
    written = set[str]()

    def placeholder(flaw: Flaw) -> str:
        written.add(flaw.id)
        return f"```{_FINDING}\n{numbers[flaw.finding.label]}\n```"

    _, _, _, *tokens = fragments.parsed(markdown.markdown_report(report, placeholder))  # without the title
    _mark_cells(tokens, {name: anchors[name] for name in written})
    headings: list[str] = []
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.tag == "h2":
            token.attrSet("id", f"part-{len(headings) + 1}")
            headings.append(tokens[at + 1].content)
    first = next(at for at, token in enumerate(tokens) if token.tag == "h2")
    return (
        templates()
        .get_template("report.html")
        .generate(
            report=report,
            back=back,
            style=Markup(style()),
            policy=f"default-src 'none'; style-src {style_source()}; base-uri 'none'; form-action 'none'",
            status=fragments.rendered(tokens[:first]),
            headings=headings,
            blocks=_blocks(tokens[first:], report),
            anchors=anchors,
        )
    )


def _blocks(tokens: Sequence[Token], report: Report) -> Iterator[Flaw | Markup]:
    for are_findings, run in groupby(tokens, lambda token: token.type == "fence" and token.info == _FINDING):
        if are_findings:
            yield from (report.flaws[int(token.content)] for token in run)
        else:
            yield fragments.rendered(list(run))


def _mark_cells(tokens: Sequence[Token], anchors: dict[str, str]) -> None:
    """Give each cell its column's name. An id becomes a link to its finding, and a severity takes its colour."""
    head: list[str] = []
    column = 0
    for at, token in enumerate(tokens):
        if token.type == "table_open":
            head = []
        elif token.type == "tr_open":
            column = 0
        elif token.type == "th_open":
            head.append(tokens[at + 1].content)
        elif token.type == "td_open":
            cell = tokens[at + 1]
            name = head[column]
            column = column + 1
            token.attrSet("data-name", name)
            if name == "ID" and cell.content in anchors:
                _wrap(cell, "a", {"href": f"#{anchors[cell.content]}"})
            elif name == "Severity" and cell.content in SEVERITIES:
                _wrap(cell, "span", {"class": f"severity {cell.content}"})


def _wrap(cell: Token, tag: str, attributes: dict[str, Any]) -> None:
    cell.children = [
        Token("wrap_open", tag, 1, attributes),
        *(cell.children or ()),
        Token("wrap_close", tag, -1),
    ]


def _by_severity(flaws: Sequence[Flaw]) -> list[tuple[str, int]]:
    found = Counter(flaw.finding.severity for flaw in flaws)
    return [(name, found[name]) for name in SEVERITIES]
