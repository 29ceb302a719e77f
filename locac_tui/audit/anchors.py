"""How a lead keeps hold of its line while the file changes. A scanner gives only a number."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Lead
from locac_tui.workspace.reading import digest, text_file
from locac_tui.workspace.target import Target

_SNIPPET_REACH = 200  # lines on either side; it bounds the work for a scan of many results
_NEAREST_FIRST = sorted(range(-_SNIPPET_REACH, _SNIPPET_REACH + 1), key=abs)


def anchored(target: Target, leads: Sequence[Lead], snippets: Sequence[str]) -> list[Lead]:
    """The file may have changed since the scan, so a nearby line that holds the scanner's snippet wins."""
    result = list(leads)
    for lines, indexes in _by_file(target, leads):
        for index in indexes:
            lead, snippet = leads[index], snippets[index]
            near = (lead.start_line + shift for shift in _NEAREST_FIRST)
            holding = (number for number in near if 0 < number <= len(lines) and snippet in lines[number - 1])
            # A snippet that no line holds may have been redacted, so it decides nothing.
            number = next(holding, lead.start_line) if snippet else lead.start_line
            result[index] = replace(lead, anchor=_mark(lines[number - 1]) if number <= len(lines) else "")
    return result


def lines_today(target: Target, leads: Sequence[Lead]) -> dict[str, int]:
    """By label, where each first line stands now, or 0 if it is gone. With no anchor, it is taken on trust."""
    today = {lead.label: lead.start_line for lead in leads}
    followed = [lead for lead in leads if lead.anchor]
    for lines, indexes in _by_file(target, followed):
        places = defaultdict(list)
        for number, line in enumerate(lines, 1):
            places[_mark(line)].append(number)
        for lead in map(followed.__getitem__, indexes):
            distances = ((abs(number - lead.start_line), number) for number in places[lead.anchor])
            today[lead.label] = min(distances, default=(0, 0))[1]
    return today


def _by_file(target: Target, leads: Sequence[Lead]) -> Iterator[tuple[list[str], list[int]]]:
    """Each file's lines, with the indexes of its leads. One that cannot be read has no lines."""
    by_path = defaultdict(list)
    for index, lead in enumerate(leads):
        if lead.located and lead.start_line:
            by_path[lead.path].append(index)
    for path, indexes in by_path.items():
        file = None
        with suppress(LocacError):
            file = text_file(target, target.resolve(path))
        yield file.lines if file else [], indexes


def _mark(line: str) -> str:
    return digest(line.strip()) if line.strip() else ""
