"""Reading the register, and the auditor's decisions about its flaws."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple, cast

from msgspec.structs import replace

from locac_tui.domain import log
from locac_tui.domain.choices import is_worse
from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import (
    Citation,
    Fact,
    Finding,
    FlawEdit,
    FlawMerge,
    FlawSplit,
    FlawVerdict,
    Ruling,
    Verdict,
)
from locac_tui.domain.register import (
    STATUSES,
    Flaw,
    Sighting,
    after_import,
    flaw_id,
    flaw_number,
    worst_first,
)
from locac_tui.domain.standing import Deriving
from locac_tui.domain.state import AuditState, counts, standing_verdict
from locac_tui.domain.text import listing, one_line
from locac_tui.domain.wording import Places
from locac_tui.findings.citations import locate_all
from locac_tui.findings.fixes import fix_holds, is_gone, with_state_of_files
from locac_tui.store import sightings as stored
from locac_tui.store.history import History
from locac_tui.store.repository import Repository
from locac_tui.workspace.target import Target

MAX_REASON = 8_000


class _Kept(NamedTuple):
    """All the flaws as they were last derived, so that the next time only those that changed are."""

    mark: stored.Mark
    decided: int  # the facts of the project's log
    flaws: dict[int, Flaw]


class Register:
    """Each call sees what other sessions and terminals have written."""

    def __init__(self, repository: Repository, target: Target) -> None:
        self._repository, self._target, self._read = repository, target, repository.database.read
        self._kept: _Kept | None = None

    async def flaws(self, *, in_full: bool = False) -> list[Flaw]:
        """Worst first, with those that no longer count last. Evidence and history come only `in_full`."""
        if in_full or not await self._exists():
            return worst_first(list((await self._derive(None, in_full=in_full)).values()))
        kept, mark = self._kept, await stored.mark_of(self._read)
        decided = len(await self._repository.project_log.facts())
        due = await self._changed_since(kept) if kept else None
        flaws = kept.flaws | await self._derive(due) if kept and due is not None else await self._derive(None)
        self._kept = _Kept(mark, decided, flaws)
        return worst_first(list(flaws.values()))

    async def flaw(self, id: str, *, in_full: bool = True) -> Flaw:
        if flaw := (await self._derive([number := flaw_number(id)], in_full=in_full)).get(number):
            return flaw
        raise LocacError(f"There is no flaw {flaw_id(number)}. `locac findings` lists them.")

    async def version(self) -> tuple[int, ...]:
        """It changes with the register, whoever writes, and costs little to ask for."""
        [row] = await self._read("SELECT ifnull(max(fact), 0), (SELECT count(*) FROM sightings) FROM remarks")
        return (*row, len(await self._repository.project_log.facts()))

    async def of_history(self, history: History) -> dict[str, Flaw]:
        """The flaw of each of a session's findings, by label. For a merged one, that is the flaw that it joined."""
        numbers = await stored.flaws_of(self._read, history) if await self._exists() else {}
        flaws = await self._derive(set(numbers.values())) if numbers else {}
        return {label: _group_of(flaws, number) for label, number in numbers.items() if number in flaws}

    async def places(self, citations: Iterable[Citation], context: int = 3) -> Places:
        """Where each citation stands today. `stale` means that the flaw's code has changed."""
        return await asyncio.to_thread(locate_all, self._target, list(citations), context)

    async def known_as(self, finding: Finding, history: History) -> Flaw | None:
        """The flaw that a finding will join once it is stored, if it is a known one."""
        await self._follow_moves(finding.citation.path)
        number = await stored.flaw_for(self._read, history, finding)
        flaws = await self._derive([number]) if number else {}
        return _group_of(flaws, number) if number in flaws else None

    async def sequels(self, history: History, state: AuditState) -> list[Fact]:
        """The facts that would bring a session's findings up to date with the register and with the files."""
        facts: list[Fact] = []
        for label, flaw in (await self.of_history(history)).items():
            own = next(
                (each for each in flaw.sightings if each.label == label and _is_in(each, history)), None
            )
            if own is None or label not in state.findings:
                continue
            finding, verdicts = state.findings[label], state.verdicts.get(label, [])
            if flaw.edit and flaw.edit.severity != finding.severity:
                why = f"They rated {flaw.id} so."
                rated = replace(finding, severity=flaw.edit.severity, imported=own.versions[0].imported)
                facts.append(replace(rated, revised_by="auditor", revised_because=why))
            elif finding.imported and not (flaw.edit or own.versions[0].imported):
                facts += _restored(finding, state.earlier.get(label, []))
            standing = standing_verdict(verdicts)
            # A copy stands for the whole flaw, so a dismissal that no longer settles that does not settle it.
            word = None if own.is_copy and flaw.case.counts and not counts(own.word) else own.word
            due = word or await self._reopening(standing, finding.citation, flaw)
            if not due and standing and standing.imported and own.disregarded and not counts(standing):
                due = Verdict(label, "open", "An imported file cannot dismiss a finding that was made here.")
            if due and (standing is None or (standing.ruling, standing.reason) != (due.ruling, due.reason)):
                due = replace(due, finding=label, carried=flaw.id)
                facts += [due] if standing_verdict([*verdicts, due]) is due else []
        return facts

    async def judge(self, ids: Sequence[str], status: str, reason: str) -> list[Flaw]:
        """The auditor's word on each of the flaws, all or none. Returns them as they stood before."""
        if (status := status.strip().lower()) not in STATUSES:
            raise LocacError(f"`{one_line(status, 40)}` is no status. Give one of {', '.join(STATUSES)}.")
        if not (reason := reason.strip()) or len(reason) > MAX_REASON:
            raise LocacError(
                f"A verdict needs a reason, of at most {MAX_REASON:,} characters. Say what settles it."
            )
        flaws, notes = await self._standing_alone(ids), []
        for flaw in flaws:
            verdict = Verdict(flaw.id, cast(Ruling, status), reason, "auditor")
            if status == "fixed":
                cited = [each.versions[-1].citation for each in flaw.sightings]
                verdict = await asyncio.to_thread(
                    with_state_of_files, self._target, replace(verdict, known_by="word"), cited
                )
            notes.append(
                log.note(
                    "verdict",
                    f"{flaw.id} is {status}: {reason}",
                    facts=[FlawVerdict(flaw.fingerprints, verdict)],
                )
            )
        await self._append(*notes)
        return flaws

    async def edit(self, edited: Finding) -> None:
        """The auditor's title, severity and words for the flaw whose id is the finding's label."""
        [flaw] = await self._standing_alone([edited.label])
        fact = FlawEdit(
            flaw.fingerprints, edited.title, edited.severity, edited.description, edited.impact, edited.fix
        )
        await self._append(log.note("finding", f"{flaw.id} was edited", facts=[fact]))

    async def merge(self, ids: Sequence[str], into: str) -> Flaw:
        """Returns the joined flaw."""
        if flaw_number(into) in map(flaw_number, ids):
            raise LocacError(
                f"{flaw_id(flaw_number(into))} cannot be merged with itself. Give two different ids."
            )
        *others, kept = await self._standing_alone([*ids, into])
        merges = [FlawMerge(_first_fingerprints(each), _first_fingerprints(kept)) for each in others]
        await self._append(
            log.note("merge", f"{listing([each.id for each in others])} joined {kept.id}", facts=merges)
        )
        return await self.flaw(kept.id)

    async def split(self, id: str) -> list[str]:
        """Undo a flaw's merges; if it has none, give its differing findings their own ids. Returns the parts."""
        flaw = await self.flaw(id, in_full=False)
        is_merged = flaw.merged
        parted = [each for each in flaw.sightings if is_merged or each.flaw != flaw.number]
        if not parted and len({each.versions[0].fingerprint for each in flaw.sightings}) == 1:
            raise LocacError(f"{flaw.id} is no group: all its findings have the same quote and weakness.")
        fact = FlawSplit(tuple(each.versions[0].fingerprint for each in parted or flaw.sightings))
        async with self._repository.writing() as writer:
            numbers = [each.flaw for each in parted] or await stored.part_by_fingerprint(
                writer.run, flaw.number
            )
            await self._repository.project_log.append(
                writer, log.note("split", f"{flaw.id} was split", facts=[fact])
            )
        return list(dict.fromkeys([flaw.duplicate_of if is_merged else flaw.id, *map(flaw_id, numbers)]))

    async def going_with(self, history: History) -> list[Flaw]:
        """The flaws that deleting this session would remove, dismiss or lower."""
        family = await self._repository.family(history.stretches[-1].session)
        # A scan that was killed has not taken over what its workers found.
        known = await self.flaws() if len(family) > 1 else (await self.of_history(history)).values()
        flaws = {flaw.number: flaw for flaw in known}
        after = await self._derive(flaws, without=family) if flaws else {}

        def is_kept(flaw: Flaw) -> bool:
            if (left := after.get(flaw.number)) is None:
                return False
            is_lower = is_worse(flaw.case.finding.severity, left.case.finding.severity)
            return not flaw.case.counts or (left.case.counts and not is_lower)

        return worst_first([flaw for flaw in flaws.values() if not is_kept(flaw)])

    async def _changed_since(self, kept: _Kept) -> set[int] | None:
        """The flaws whose standing may have changed, or None if that can be any."""
        decided = [each.fact for each in (await self._repository.project_log.facts())[kept.decided :]]
        is_regrouped = any(isinstance(each, FlawMerge | FlawSplit) for each in decided)
        if is_regrouped or await stored.mark_of(self._read, kept.mark.last_fact) != kept.mark:
            return None
        judged = {
            f for each in decided if isinstance(each, FlawVerdict | FlawEdit) for f in each.fingerprints
        }
        # A fix depends on the files, and a duplicate on its original.
        dependent = {
            number
            for number, flaw in kept.flaws.items()
            if any(each.ruling in ("fixed", "duplicate") for each in flaw.case.verdicts)
            or (judged and not judged.isdisjoint(flaw.fingerprints))
        }
        return dependent | await stored.flaws_spoken_of(self._read, kept.mark.last_fact)

    async def _standing_alone(self, ids: Sequence[str]) -> list[Flaw]:
        numbers = list(dict.fromkeys(map(flaw_number, ids)))
        flaws = await self._derive(numbers)
        for number in numbers:
            if number not in flaws:
                raise LocacError(f"There is no flaw {flaw_id(number)}. `locac findings` lists them.")
            if (group := _group_of(flaws, number)).number != number:
                raise LocacError(
                    f"{flaw_id(number)} was merged into {group.id}. Use that id, or split them first."
                )
        return [flaws[number] for number in numbers]

    async def _append(self, *notes: log.Entry) -> None:
        async with self._repository.writing() as writer:
            await self._repository.project_log.append(writer, *notes)

    async def _exists(self) -> bool:
        """A store of an older format that is open only for reading has no register yet."""
        return bool(await self._read("SELECT 1 FROM sqlite_master WHERE name = 'sightings'"))

    async def _derive(
        self, wanted: Collection[int] | None, *, in_full: bool = False, without: Collection[str] = ()
    ) -> dict[int, Flaw]:
        """Some flaws or all, with those on which their standing depends. `without` leaves sessions out."""
        if not await self._exists():
            raise LocacError(
                "This store has no register yet. Run `locac findings` once where it can be written."
            )
        decisions = await self._repository.project_log.decisions()
        merged = [f for merge in decisions.merges for f in (*merge.fingerprints, *merge.into)]
        merged_into = decisions.merged_into(
            await stored.flaws_by_fingerprint(self._read, merged) if merged else {}
        )
        found: list[Sighting] = (
            await stored.read_sightings(self._read, None, in_full=in_full) if wanted is None else []
        )
        read = set[int]()
        while wanted:
            ends = {merged_into.get(number, number) for number in wanted}
            due = (ends | {number for number, end in merged_into.items() if end in ends}) - read
            more = await stored.read_sightings(self._read, due, in_full=in_full)
            found, read = found + more, read | due
            wanted = {remark.original for each in more for remark in each.remarks if remark.original} - read
        if without:
            found = [each.without(without) for each in found if each.session not in without]
        gone = cache(partial(is_gone, self._target))
        ancestry = await stored.ancestry_of(self._read, found)
        deriving = Deriving(decisions, merged_into, ancestry, partial(fix_holds, self._target), gone, in_full)
        return await asyncio.to_thread(deriving.flaws, found)

    async def _follow_moves(self, path: str) -> None:
        """Bring the lines of a file's findings up to date, since nearness is judged by them."""
        known = await stored.places_in(self._read, path)
        places = await self.places((cited for _, _, cited in known), 0) if known else {}
        moved = [
            (places[cited].citation, number)
            for number, line, cited in known
            if places[cited].state != "stale" and places[cited].citation.start_line != line
        ]
        if moved:
            async with self._repository.writing() as writer:
                for now, number in moved:
                    await writer.run(
                        "UPDATE sightings SET start_line = ?, end_line = ? WHERE id = ?",
                        (now.start_line, now.end_line, number),
                    )

    async def _reopening(self, standing: Verdict | None, citation: Citation, flaw: Flaw) -> Verdict | None:
        if standing is None or standing.ruling == "open":
            return None
        if standing.ruling == "fixed" and not await asyncio.to_thread(
            fix_holds, self._target, standing, citation
        ):
            return Verdict(standing.finding, "open", "The flawed code is back.", standing.author)
        # A scan's session carries the verdicts of its workers too.
        if standing.carried and (standing.author == "auditor" or standing.ruling != flaw.status):
            return Verdict(
                standing.finding, "open", "The register no longer holds that verdict.", standing.author
            )
        return None


def _restored(imported: Finding, earlier: list[Finding]) -> list[Finding]:
    why = "An imported file cannot rewrite a finding that was made here."
    own = [each for each in earlier if not each.imported][-1:]
    return [replace(after_import(each, imported), revised_by="model", revised_because=why) for each in own]


def _group_of(flaws: dict[int, Flaw], number: int) -> Flaw:
    flaw = flaws[number]
    return flaws[flaw_number(flaw.duplicate_of)] if flaw.merged else flaw


def _first_fingerprints(flaw: Flaw) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(each.versions[0].fingerprint for each in flaw.sightings if each.flaw == flaw.number)
    )


def _is_in(sighting: Sighting, history: History) -> bool:
    return any(
        each.session == sighting.session and each.first <= sighting.seq <= each.last
        for each in history.stretches
    )
