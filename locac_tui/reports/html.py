"""The report as one page that needs no server and no network."""

import asyncio
import base64
import hashlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import islice

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.coverage import percent
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import clip_middle, one_line, plural
from locac_tui.core.usage import dollars
from locac_tui.findings import wording
from locac_tui.reports import fragments
from locac_tui.reports.blocks import Document
from locac_tui.reports.document import report_document
from locac_tui.reports.flaw_blocks import FlawWords
from locac_tui.reports.method import not_counted
from locac_tui.reports.report import Report

_PIECES_IN_A_TURN = 50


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
        "painted": fragments.painted,
        "painted_line": fragments.painted_line,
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
        "FlawWords": FlawWords,
        "not_counted": not_counted,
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
    pieces = _pieces(await asyncio.to_thread(report_document, report), back)
    while piece := "".join(islice(pieces, _PIECES_IN_A_TURN)):
        yield piece
        await asyncio.sleep(0)


def _pieces(document: Document, back: str) -> Iterator[str]:
    painter = fragments.Painter()
    page = _report_templates().get_template("report.html")
    return page.generate(
        document=document,
        back=back,
        style=Markup(style()),
        policy=f"default-src 'none'; style-src {style_source()}; base-uri 'none'; form-action 'none'",
        line=lambda line: Markup(painter.line(line)),
        painted=lambda blocks: map(Markup, painter.pieces(blocks, 3)),
    )


@cache
def _report_templates() -> Environment:
    return templates()


def _by_severity(flaws: Sequence[Flaw]) -> list[tuple[str, int]]:
    found = Counter(flaw.finding.severity for flaw in flaws)
    return [(name, found[name]) for name in SEVERITIES]
