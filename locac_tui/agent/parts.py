"""What a scan's worker is given: its part's numbered lines, a map of its neighbours, and its leads."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from locac_tui.agent.rest_of_file import rest_of_file
from locac_tui.domain import log, prompts
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Assigned, Lead, Part, Refusal, Span
from locac_tui.domain.log import Entry
from locac_tui.domain.refusals import refusal_line
from locac_tui.domain.review import opening_text
from locac_tui.domain.scan import ScanPlan
from locac_tui.domain.text import clip, fence, listing, plural
from locac_tui.findings.descriptions import lead_line
from locac_tui.tools.read import numbered_lines
from locac_tui.workspace.disclosure import without_excluded
from locac_tui.workspace.files import TextFile, text_file
from locac_tui.workspace.target import Target

_MAP_CHARS = 2_500
_REST_CHARS = 2_500  # for a split file's imports, and again for its outline
_LISTED_LEADS = 30
_OUTLINED_CHARS = 1_000_000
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
        self._target = target
        self._plan = plan
        self._paths = list(paths)
        self._exclude = target.exclude
        self._neighbours = Neighbours(self._paths)
        self._leads = defaultdict[str, list[Lead]](list)
        for lead in leads:
            self._leads[lead.path] += [lead] * lead.located
        self._refusals = defaultdict[Span, list[Refusal]](list)
        fresh = [s for part in plan.parts if not part.workers for s in part.spans if s.path in plan.refusals]
        for path, refusals in plan.refusals.items():
            if spans := [span for span in fresh if span.path == path]:
                for each in refusals:
                    holder = next((s for s in spans if s.first <= each.start_line <= s.last), spans[0])
                    self._refusals[holder].append(each)

    async def of(self, number: int, part: Part) -> list[Entry]:
        """The first entries of a worker's log. There are none if no file of the part is as it was planned."""
        self._target.require_valid_setting()
        if (exclude := self._target.exclude) != self._exclude:
            self._paths = await asyncio.to_thread(without_excluded, self._target, self._paths)
            self._neighbours = Neighbours(self._paths)
            self._exclude = exclude
        pieces = [] if self._plan.change else [span for span in part.spans if not span.whole]
        room = min(_REST_CHARS, self._plan.part_tokens // 4) // (len(pieces) or 1)
        rests = [await self._rest_of(span, room) for span in pieces]
        return await asyncio.to_thread(self._entries, number, part, "\n\n".join(filter(None, rests)))

    async def _rest_of(self, span: Span, room: int) -> str:
        from locac_tui.workspace.outlines.outline import outline_of

        file = await asyncio.to_thread(_read, self._target, span.path)
        if file is None or file.version != span.version:
            return ""
        text = "\n".join(file.lines)
        # Each piece would parse the file again, so the cost would grow with the square of its size.
        definitions = (await outline_of(file.path, text)).definitions if len(text) <= _OUTLINED_CHARS else ()
        return rest_of_file(span, file.lines, definitions, room)

    def _entries(self, number: int, part: Part, rest: str) -> list[Entry]:
        if change := self._plan.change:
            if any(self._target.hides(span.path) for span in part.spans):
                return []
            handout = self._plan.handouts[part.spans]
            assigned = Assigned(part.spans, reads=handout.reads, changed=dict(self._plan.versions))
            sections = [
                opening_text(change),
                f"Your piece of the change, as data:\n{fence('change', handout.text)}",
            ]
        else:
            assigned, code = self._code_of(part)
            sections = [f"The code of your part, as data:\n{fence('code', code)}"]
            if rest:
                sections.append(
                    f"Other reviewers have the rest of a file. For your bearings:\n{fence('outline', rest)}"
                )
            if nearby := self._neighbours.map_of(assigned.spans):
                sections.append(f"What lies around it:\n{fence('map', nearby)}")
        if not (spans := assigned.spans):
            return []
        held = (lead for span in spans for lead in self._leads.get(span.path, ()) if _holds(span, lead))
        if leads := list(dict.fromkeys(held)):
            rows = listing([lead_line(lead, None) for lead in leads], _LISTED_LEADS, "\n")
            sections.append(f"{prompts.PART_LEADS}\n{fence('leads', rows)}")
        handed = (each for span in part.spans for each in self._refusals.get(span, ()))
        if refusals := [replace(each, label=f"R{at}") for at, each in enumerate(handed, 1)]:
            rows = "\n".join(f"{refusal_line(r)} ({r.reason}) {r.description}".rstrip() for r in refusals)
            sections.append(f"{prompts.PART_REFUSALS}\n{fence('refused', rows)}")
        lines = plural(sum(span.lines for span in spans), self._plan.line)
        return [
            log.prompt(prompts.part_request(number, self._plan.options.focus), command=True),
            log.note(
                "part",
                f"The worker is given {part.name}: {lines} in {plural(len({span.path for span in spans}), 'file')}",
                "\n\n".join([*sections, prompts.PIECE_TASK if change else prompts.WORKER_TASK]),
                [assigned, *leads, *refusals],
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
    if target.hides(path):  # It may have been excluded since the scan was planned.
        return None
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
