"""What a scan's worker is given: its part's numbered lines, a map of its neighbours, and its leads."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from locac_tui.domain import log, prompts
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Assigned, Lead, Part, Span
from locac_tui.domain.log import Entry
from locac_tui.domain.review import opening_text
from locac_tui.domain.scan import ScanPlan
from locac_tui.domain.text import clip, fence, listing, plural
from locac_tui.findings.descriptions import lead_line
from locac_tui.tools.read import numbered_lines
from locac_tui.workspace.files import TextFile, text_file
from locac_tui.workspace.target import Target

_MAP_CHARS = 2_500
_LISTED_LEADS = 30
_GROWTH = 0.5  # by how much a part's files may have grown since the plan, and still be given whole


class Neighbours:
    """The files of each folder, and the folders in it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._names = defaultdict[str, dict[str, None]](dict)
        for path in paths:
            folder, _, name = path.rpartition("/")
            while name not in self._names[folder]:
                self._names[folder][name] = None
                if folder:
                    folder, _, name = folder.rpartition("/")
                    name += "/"

    def map_of(self, spans: Sequence[Span]) -> str:
        """What else lies in the part's folders, then in those above them."""
        own = {span.path for span in spans if span.whole}
        folders = list(dict.fromkeys(posixpath.dirname(span.path) for span in spans))
        for folder in folders:  # the list grows
            if (parent := posixpath.dirname(folder)) not in folders:
                folders.append(parent)
        rows, room = [], _MAP_CHARS
        for folder in folders:
            names = [
                clip(name, 60) for name in self._names[folder] if posixpath.join(folder, name) not in own
            ]
            if names and len(row := f"{clip(folder, 200) or '.'}/: {listing(names, 30)}") <= room:
                rows.append(row)
                room -= len(row)
        return "\n".join(sorted(rows))


class Openings:
    """`paths` are all the target's files, and `leads` have the labels of the scan's session."""

    def __init__(self, target: Target, plan: ScanPlan, paths: Iterable[str], leads: Iterable[Lead]) -> None:
        self._target, self._plan, self._neighbours = target, plan, Neighbours(paths)
        self._leads = defaultdict[str, list[Lead]](list)
        for lead in leads:
            self._leads[lead.path] += [lead] * lead.located

    def of(self, number: int, part: Part) -> list[Entry]:
        """The first entries of a worker's log. There are none if no file of the part is as it was planned."""
        if change := self._plan.change:
            handout = self._plan.handouts[part.spans]
            assigned = Assigned(part.spans, reads=handout.reads)
            sections = [
                opening_text(change),
                f"Your piece of the change, as data:\n{fence('change', handout.text)}",
            ]
        else:
            assigned, code = self._code_of(part)
            sections = [f"The code of your part, as data:\n{fence('code', code)}"]
            if nearby := self._neighbours.map_of(assigned.spans):
                sections.append(f"What lies around it:\n{fence('map', nearby)}")
        if not (spans := assigned.spans):
            return []
        held = (lead for span in spans for lead in self._leads.get(span.path, ()) if _holds(span, lead))
        if leads := list(dict.fromkeys(held)):
            rows = listing([lead_line(lead, None) for lead in leads], _LISTED_LEADS, "\n")
            sections.append(f"{prompts.PART_LEADS}\n{fence('leads', rows)}")
        lines = plural(sum(span.lines for span in spans), self._plan.line)
        return [
            log.prompt(prompts.part_request(number, self._plan.options.focus), command=True),
            log.note(
                "part",
                f"The worker is given {part.name}: {lines} in {plural(len({span.path for span in spans}), 'file')}",
                "\n\n".join([*sections, prompts.PIECE_TASK if change else prompts.WORKER_TASK]),
                [assigned, *leads],
            ),
        ]

    def _code_of(self, part: Part) -> tuple[Assigned, str]:
        texts, given, missed = [], [], []
        room = _GROWTH * part.lines + 100
        for planned in part.spans:
            file = _read(self._target, planned.path)
            span = _today(planned, file, room) if file else None
            if file is None or span is None:
                missed.append(planned.path)
                continue
            room -= span.lines - planned.lines
            texts.append(numbered_lines(file, range(span.first, span.last + 1)))
            given.append(span)
        return Assigned(tuple(given), tuple(missed)), "\n".join(texts)


def _read(target: Target, path: str) -> TextFile | None:
    try:
        return text_file(target, path)
    except LocacError:
        return None


def _today(planned: Span, file: TextFile, room: float) -> Span | None:
    if (version := file.version) == planned.version:
        return planned
    if planned.whole and 0 < len(file.lines) <= planned.lines + room:
        return replace(planned, version=version, last=len(file.lines))
    return None


def _holds(span: Span, lead: Lead) -> bool:
    return span.whole or span.first <= max(lead.start_line, 1) <= span.last
