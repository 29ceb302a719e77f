"""What a scan's worker is given: its part's numbered lines, a map of its neighbours, and its leads."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from locac_tui.agent.tools.read import numbered_lines
from locac_tui.core import log, prompts
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned, Lead, Part, Span
from locac_tui.core.log import Entry
from locac_tui.core.refusals import refusal_line
from locac_tui.core.text import clip, fence, listing, plural
from locac_tui.findings.descriptions import lead_line, lead_place
from locac_tui.review.plan import ScanPlan
from locac_tui.review.rest_of_file import rest_of_file
from locac_tui.review.source import RETEST, Handout
from locac_tui.review.suspicions import copies_for
from locac_tui.target.dependencies import dependencies_for_model
from locac_tui.target.disclosure import without_excluded
from locac_tui.target.files import TextFile, text_file
from locac_tui.target.target import Target

_MAP_CHARS = 2_500
_REST_CHARS = 2_500  # for a split file's imports, and again for its outline
_LISTED_LEADS = 30
MAX_SUSPICIONS = 20  # for one worker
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
        rows = []
        room = _MAP_CHARS
        for folder in folders:
            names = [
                clip(name, 60) for name in self._names[folder] if posixpath.join(folder, name) not in own
            ]
            if names and len(row := f"{clip(folder, 200) or '.'}/: {listing(names, 30)}") <= room:
                rows.append(row)
                room -= len(row)
        return "\n".join(sorted(rows))


class Openings:
    """Words the first entries of each worker's log. `leads` have the labels of the scan's session."""

    def __init__(self, plan: ScanPlan, leads: Iterable[Lead]) -> None:
        self._plan = plan
        self._leads = defaultdict[str, list[Lead]](list)
        self._suspicions = defaultdict[str, dict[str, Lead]](dict)  # By path, and then by origin.
        fresh = defaultdict[str, list[Span]](list)
        for part in plan.parts:
            if not part.workers:
                for span in part.spans:
                    fresh[span.path].append(span)
        for lead in leads:
            if lead.came_from == "refusal":
                lead = _placed(replace(lead, reminded=False), fresh[lead.path])
            if lead.came_from == "suspicion":
                self.add_suspicion(lead)
            elif lead.located:
                self._leads[lead.path].append(lead)

    def add_suspicion(self, lead: Lead) -> None:
        """The part that holds it is given it, if that has not begun."""
        self._suspicions[lead.path].setdefault(lead.origin, lead)

    def _suspicions_in(self, spans: Sequence[Span]) -> list[Lead]:
        held: dict[str, Lead] = {}
        for span in spans:
            held |= {
                origin: lead for origin, lead in self._suspicions[span.path].items() if _holds(span, lead)
            }
        return list(held.values())[:MAX_SUSPICIONS]

    async def of(self, number: int, part: Part) -> list[Entry]:
        """There are none if no file of the part is as it was planned."""
        plan = self._plan
        handout = await plan.source.hand_out(part, plan.part_tokens)
        if handout is None:
            return []
        spans = handout.assigned.spans
        sections = list(handout.sections)

        held = (lead for span in spans for lead in self._leads.get(span.path, ()) if _holds(span, lead))
        leads = list(dict.fromkeys(held))
        if flagged := [lead for lead in leads if lead.came_from == "scanner"]:
            rows = listing([lead_line(lead, None) for lead in flagged], _LISTED_LEADS, "\n")
            sections.append(f"{prompts.PART_LEADS}\n{fence('leads', rows)}")
        if refusals := [lead for lead in leads if lead.came_from == "refusal"]:
            rows = "\n".join(f"{refusal_line(r)} ({r.reason}) {r.description}".rstrip() for r in refusals)
            sections.append(f"{prompts.PART_REFUSALS}\n{fence('refused', rows)}")
        if suspicions := copies_for(leads, self._suspicions_in(spans)):
            sections.append(suspicions_section(suspicions))

        given = part.name
        if plan.kind is not RETEST:
            lines = plan.kind.amount(sum(span.lines for span in spans))
            files = plural(len({span.path for span in spans}), "file")
            given += f": {lines} in {files}"
        return [
            log.prompt(prompts.part_request(number, plan.options.focus), command=True),
            log.note(
                "part",
                f"The worker is given {given}",
                "\n\n".join([*sections, plan.kind.task]),
                [handout.assigned, *handout.facts, *leads, *suspicions],
            ),
        ]


def suspicions_section(leads: Sequence[Lead]) -> str:
    rows = "\n".join(f"{lead.label} {lead_place(lead)}: {lead.message}" for lead in leads)
    return f"{prompts.SUSPICIONS}\n{fence('suspicions', rows)}"


def _placed(lead: Lead, spans: Sequence[Span]) -> Lead:
    """A model may have invented its line. If no span holds that, the lead goes to the first."""
    if not spans or any(_holds(span, lead) for span in spans):
        return lead
    return replace(lead, start_line=spans[0].first)


class CodeHandouts:
    """Words a part of source files: its numbered lines, and what lies around them. `paths` are all the target's."""

    def __init__(self, target: Target, paths: Iterable[str]) -> None:
        self._target = target
        self._paths = list(paths)
        self._exclude: Sequence[str] | None = None  # The setting for which the map was made.
        self._neighbours = Neighbours(())
        self._mapping = asyncio.Lock()

    async def of(self, part: Part, part_tokens: int) -> Handout | None:
        self._target.require_valid_setting()
        await self._update_map()
        assigned, code = await asyncio.to_thread(self._code_of, part)
        if not assigned.spans:
            return None
        sections = [f"The code of your part, as data:\n{fence('code', code)}"]

        split = [span for span in part.spans if not span.whole]
        room = min(_REST_CHARS, part_tokens // 4) // (len(split) or 1)
        rests = [await self._rest_of(span, room) for span in split]
        if rest := "\n\n".join(filter(None, rests)):
            sections.append(
                f"Other reviewers have the rest of a file. For your bearings:\n{fence('outline', rest)}"
            )
        if nearby := self._neighbours.map_of(assigned.spans):
            sections.append(f"What lies around it:\n{fence('map', nearby)}")
        paths = [span.path for span in assigned.spans]
        if dependencies := await asyncio.to_thread(dependencies_for_model, self._target, paths):
            sections.append(dependencies)
        return Handout(assigned, sections)

    async def _update_map(self) -> None:
        """It must not name a file that was excluded since the scan was planned."""
        async with self._mapping:
            exclude = self._target.exclude
            if exclude != self._exclude:
                self._paths = await asyncio.to_thread(without_excluded, self._target, self._paths)
                self._neighbours = await asyncio.to_thread(Neighbours, self._paths)
                self._exclude = exclude

    async def _rest_of(self, span: Span, room: int) -> str:
        from locac_tui.target.outlines.outline import outline_of

        file = await asyncio.to_thread(_read, self._target, span.path)
        if file is None or file.version != span.version:
            return ""
        text = "\n".join(file.lines)
        # Each piece would parse the file again, so the cost would grow with the square of its size.
        definitions = (await outline_of(file.path, text)).definitions if len(text) <= _OUTLINED_CHARS else ()
        return rest_of_file(span, file.lines, definitions, room)

    def _code_of(self, part: Part) -> tuple[Assigned, str]:
        texts = []
        given = []
        missed = []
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
