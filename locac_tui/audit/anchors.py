"""How a lead keeps hold of its line while the file changes. A scanner gives only a number."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Lead
from locac_tui.workspace.reading import digest, read_text, text_file
from locac_tui.workspace.target import Target

_SNIPPET_REACH = 200  # lines on either side; it bounds the work for a scan of many results


def anchored(target: Target, leads: Sequence[Lead], snippets: Sequence[str]) -> list[Lead]:
    """The file may have changed since the scan, so a nearby line that holds the scanner's snippet wins."""
    result, by_path = list(leads), defaultdict(list)
    for index, lead in enumerate(leads):
        if lead.located and lead.start_line:
            by_path[lead.path].append(index)
    for path, indexes in by_path.items():
        with suppress(LocacError):
            lines = file.lines if (file := text_file(target, target.resolve(path))) else []
            for index in indexes:
                result[index] = replace(leads[index], anchor=_anchor(lines, leads[index], snippets[index]))
    return result


def line_today(target: Target, lead: Lead) -> int | None:
    """Where its first line stands now; None if that is gone."""
    if not lead.anchor:
        return lead.start_line
    lines = read_text(target, lead.path).lines
    return _nearest(
        lines, lead.start_line, len(lines) + lead.start_line, lambda line: _mark(line) == lead.anchor
    )


def _anchor(lines: list[str], lead: Lead, snippet: str) -> str:
    # A snippet that is nowhere near may have been redacted, so it decides nothing.
    number = (
        _nearest(lines, lead.start_line, _SNIPPET_REACH, lambda line: snippet in line) if snippet else None
    )
    number = number or lead.start_line
    return _mark(lines[number - 1]) if number <= len(lines) else ""


def _nearest(lines: list[str], start: int, reach: int, fits: Callable[[str], bool]) -> int | None:
    for distance in range(max(start - len(lines), 0), reach + 1):
        for number in (start + distance, start - distance):
            if 1 <= number <= len(lines) and fits(lines[number - 1]):
                return number
    return None


def _mark(line: str) -> str:
    return digest(line.strip()) if line.strip() else ""
