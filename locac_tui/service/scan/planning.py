"""Plans a scan, in code: what is due, in which parts, and at what cost. It writes nothing and sends nothing."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.domain.brief import Briefs
from locac_tui.domain.coverage import WITHHELD
from locac_tui.domain.errors import LocacError
from locac_tui.domain.estimate import Spending, estimate_of
from locac_tui.domain.facts import Gap, Lead, Part, Refusal, ScanStart, Span
from locac_tui.domain.parts import (
    BYTES_A_TOKEN,
    LINE_BYTES,
    Piece,
    cuts,
    density,
    heading_size,
    pack,
    part_tokens,
    reviews_lacking,
    riskiest_first,
)
from locac_tui.domain.scan import ScanOptions, ScanPlan, lead_key, terms_of
from locac_tui.domain.session import SessionInfo
from locac_tui.service.scan.refusals import Unsettled, by_file, unsettled_refusals
from locac_tui.store import scans as stored
from locac_tui.store.repository import Repository
from locac_tui.system.own_output import output_files
from locac_tui.workspace.contents import Content
from locac_tui.workspace.files import TextFile, text_file
from locac_tui.workspace.scope import Division, Scope, survey
from locac_tui.workspace.target import Target
from locac_tui.workspace.walk import Listing
from locac_tui.workspace.workspace import Workspace

_OUTLINED_BYTES = 4_000_000  # in one plan; further files are cut where a line starts at the margin
_AT_THE_MARGIN = 100  # the rank of such a cut, which is worse than that of any definition
_UNREADABLE = "it is too large, closed, binary or no regular file"

Due = tuple[Content, int, int, int]  # a file, the first and last line, and the passes that they lack


class Past(Struct):
    """What the store knows that bears on a plan."""

    finished: Sequence[stored.Finished] = ()
    spending: Sequence[Spending] = ()
    since: int = 0
    resumes: SessionInfo | None = None
    begun: Sequence[Part] = ()  # the parts of that scan on which a worker can go on
    done: frozenset[str] = frozenset()  # their workers that need not
    unsettled: Sequence[Unsettled] = ()

    def going_on(self, versions: Mapping[str, str]) -> list[Part]:
        """The begun parts whose files are as they were."""
        return [part for part in self.begun if all(versions.get(s.path) == s.version for s in part.spans)]

    def refusals(self, versions: Mapping[str, str]) -> dict[str, list[Refusal]]:
        """Those that need a new worker, by file."""
        return by_file(
            self.unsettled, versions, {id for part in self.going_on(versions) for id in part.workers}
        )


async def past_of(
    repository: Repository, terms: str, options: ScanOptions, model: str, within: str = ""
) -> Past:
    read = repository.database.read
    past = Past(
        spending=await stored.spending_of_workers(read, model), unsettled=await unsettled_refusals(read)
    )
    found = await stored.unfinished_scan(read, terms, within)
    if found and (found[1].passes, found[1].full) == (options.passes, options.full):
        past.resumes, past.since = await repository.get(found[0]), found[1].since
        past.begun, past.done = await _begun(repository, found[1])
    elif options.full:
        past.since = await stored.newest_key(read)
    past.finished = await stored.finished_under(read, terms, past.since)
    return past


async def _begun(repository: Repository, start: ScanStart) -> tuple[list[Part], frozenset[str]]:
    """A worker that failed or was refused does not go on: its part is planned afresh."""
    ids = [id for part in start.parts for id in part.workers]
    statuses = {each.session.id: each.status for each in await repository.overviews(only=ids)}
    done = frozenset(await stored.finished_among(repository.database.read, ids))
    parts = [
        part
        for part in start.parts
        if part.workers[0] in statuses
        and not done.issuperset(part.workers)
        and all(statuses.get(id) != "refused" for id in part.workers)
    ]
    return parts, done


async def plan_of(
    workspace: Workspace,
    past: Past,
    briefs: Briefs,
    options: ScanOptions,
    model: str,
    window: int,
    leads: Sequence[Lead] = (),
) -> ScanPlan:
    target, tokens = workspace.target, options.part_tokens or part_tokens(window)
    division, listing = await asyncio.to_thread(lambda: survey(target, briefs.scope, workspace.exports()))
    own_output = _own_output(target, listing)
    source = _source(division, own_output)
    versions = {file.path: file.version for file in source}
    begun, refusals = past.going_on(versions), past.refusals(versions)
    placed = [lead for lead in leads if lead.located and lead.path in versions]
    cutter = _Cutter(target, int(tokens * BYTES_A_TOKEN))
    due = await asyncio.to_thread(lambda: list(_due(source, past, begun, placed, refusals, options.passes)))
    pieces = defaultdict[int, list[Piece]](list)
    for file, first, last, passes in due:
        pieces[passes] += await cutter.pieces(file, first, last)
    packed = (part for passes, group in pieces.items() for part in pack(group, cutter.size, passes))
    fresh = await asyncio.to_thread(riskiest_first, packed, Counter(lead.path for lead in placed))
    parts = [*begun, *fresh]
    has_brief = bool(briefs.saved.text or briefs.draft)
    # A brief that came later would count as a change, and all would be paid for again.
    needs_survey = options.survey and bool(parts) and not (has_brief or past.finished or begun)
    unpaid = [replace(part, passes=len(set(part.workers) - past.done)) for part in begun]
    budget = workspace.settings.new_budget()
    lines = sum(file.lines or 0 for file in source)
    return ScanPlan(
        options,
        model,
        terms_of(briefs, options.focus, model),
        tokens,
        parts,
        len(source),
        lines,
        lines - sum(last - first + 1 for _, first, last, _ in due) - sum(part.lines for part in begun),
        estimate_of(
            [*unpaid, *fresh], model, budget, past.spending, survey=needs_survey, challenge=options.challenge
        ),
        briefs.scope,
        division.set_aside,
        _left_out(division, listing, Scope(briefs.scope), own_output),
        [*_obstacles(target, division, listing, Scope(briefs.scope)), *cutter.obstacles],
        leads,
        len(leads) - len(placed),
        needs_survey,
        past.resumes,
        past.since,
        versions,
        refusals=refusals,
        code_aside=division.code_aside,
    )


def source_today(workspace: Workspace, scope: Sequence[str]) -> list[Content]:
    """The files that a plan would have to cover now, with those that cannot be read."""
    division, listing = survey(workspace.target, scope, workspace.exports())
    unreadable = [file for file in division.in_scope if file.lines is None]
    return [*_source(division, _own_output(workspace.target, listing)), *unreadable]


def _source(division: Division, own_output: Collection[str]) -> list[Content]:
    return [file for file in division.in_scope if file.lines and file.path not in own_output]


def _due(
    source: Sequence[Content],
    past: Past,
    begun: Sequence[Part],
    leads: Sequence[Lead],
    with_refusals: Collection[str],
    passes: int,
) -> Iterable[Due]:
    """A file that was moved is due: the same code can be safe in one place and not in another."""
    going_on = {id for part in begun for id in part.workers}
    reviews = [each.covered for each in past.finished if each.worker not in going_on]
    reviews = [covered for covered in reviews if not covered.refused]
    spans = defaultdict[tuple[str, str], list[Span]](list)
    for span in [
        *(span for covered in reviews for span in covered.spans),
        *(span for part in begun for span in part.spans * passes),
    ]:
        spans[span.path, span.version].append(span)
    checked = {lead.key for covered in reviews for lead in covered.leads if lead.ruling}
    checked_soon = {span.path for part in begun for span in part.spans}
    in_question = {
        *with_refusals,
        *(lead.path for lead in leads if lead_key(lead) not in checked),
    } - checked_soon
    for file in source:
        length, known = file.lines or 0, spans.get((file.path, file.version), ())
        if not known or file.path in in_question:
            yield file, 1, length, passes
        elif sum(span.whole for span in known) < passes:
            for first, last, lacking in reviews_lacking(known, length, passes):
                yield file, first, last, lacking


class _Cutter:
    """Cuts what is larger than a part, at definitions."""

    def __init__(self, target: Target, size: int) -> None:
        self.size, self.obstacles = size, list[Gap]()
        self._target, self._to_outline = target, _OUTLINED_BYTES

    async def pieces(self, content: Content, first: int, last: int) -> list[Piece]:
        path, length, heading = content.path, content.lines or 0, heading_size(content.path)
        size = content.shown_size + LINE_BYTES * (length - content.omitted_lines) + heading
        room = int(self.size / density(path))
        if size <= room and (first, last) == (1, length):
            return [Piece(Span(path, content.version, 1, length, True), size)]
        try:
            file = await asyncio.to_thread(text_file, self._target, path)
        except LocacError:
            file = None
        if file is None or len(file.lines) != length:
            self.obstacles.append(Gap(path, "it changed while the scan was planned"))
            return []
        ends, starts = await asyncio.to_thread(_measured, file)
        if content.size <= self._to_outline:
            self._to_outline -= content.size
            starts |= await _definitions(file)
        pieces = []
        for start, end in cuts(ends, first, last, max(room - heading, 1), starts):
            size = ends[end] - ends[start - 1] + heading
            if size > 2 * self.size:
                self.obstacles.append(
                    Gap(f"{path}:{start}", "this one line is too long for the model's window")
                )
            else:
                pieces.append(Piece(Span(path, content.version, start, end, end - start + 1 == length), size))
        return pieces


def _measured(file: TextFile) -> tuple[list[int], dict[int, int]]:
    lines = file.lines
    sizes = [len(line if line.isascii() else line.encode(errors="replace")) + LINE_BYTES for line in lines]
    for number in file.omitted:
        sizes[number - 1] = 0
    starts = (at + 1 for at in range(1, len(lines)) if not lines[at - 1] and lines[at][:1].strip())
    return list(accumulate(sizes, initial=0)), dict.fromkeys(starts, _AT_THE_MARGIN)


async def _definitions(file: TextFile) -> dict[int, int]:
    from locac_tui.workspace.outlines.outline import outline_of

    outline = await outline_of(file.path, "\n".join(file.lines))
    return {each.first: each.depth for each in reversed(outline.definitions)}


def _own_output(target: Target, listing: Listing) -> list[str]:
    """The files that this command's output goes to. They grow during the scan, so it could never be complete."""
    found = set()
    for own in output_files():
        for file in listing.files:
            if file.inode == own.st_ino:
                with suppress(OSError):
                    if os.path.samestat(own, os.lstat(target.raw(file.path))):
                        found.add(file.path)
    return sorted(found)


def _left_out(
    division: Division, listing: Listing, scope: Scope, own_output: list[str]
) -> dict[str, Sequence[str]]:
    empty = (file.path for file in division.in_scope if file.lines == 0)
    return {
        "Empty files": [path for path in empty if path not in own_output],
        "This command's own output": own_output,
        "Symlinks, not followed": [path for path, _ in listing.links if scope.has(path)],
        "Skipped by the `skip` setting": listing.skipped,
        "Left out by the `exclude` setting, or locac's own": listing.excluded,
        WITHHELD: [path for path in listing.withheld if scope.has(path)],
        "Deleted, and not yet committed": division.deleted,
        "Outside the scope": division.outside,
    }


def _obstacles(target: Target, division: Division, listing: Listing, scope: Scope) -> list[Gap]:
    # Nobody can tell what a closed folder holds, so it is named whatever the scope.
    paths = [path for path in listing.unreadable if scope.has(path) or os.path.isdir(target.raw(path))]
    paths += [file.path for file in division.in_scope if file.lines is None]
    gaps = [Gap(path, _UNREADABLE) for path in sorted(paths)]
    gaps += division.absent
    if listing.truncated:
        gaps.append(
            Gap("the rest of the target", "it has too many files to list. Scan a part of it with --cwd")
        )
    return gaps
