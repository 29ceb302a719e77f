"""Second opinions on what a scan's workers found. A verdict marks a flaw, and never removes it."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw
from locac_tui.core.profiles import SCAN_CHALLENGE
from locac_tui.core.session import Run
from locac_tui.core.state import AuditState
from locac_tui.core.text import one_line
from locac_tui.core.updates import Notice, Update
from locac_tui.core.usage import Budget
from locac_tui.scans.sessions import Sessions
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.triage import Triage, outcome_note
from locac_tui.store import scans as stored
from locac_tui.store.errors import StoreError

_LABEL = "F1"
_FAILURES_IN_A_ROW = 3


async def to_challenge(runner: Runner, flaws: Sequence[Flaw]) -> list[Flaw]:
    """A challenge that was refused, or gave no verdict, is not asked for again."""
    asked = await stored.challenged_in_vain(runner.resources.repository.database.read)
    return [flaw for flaw in await unchallenged(runner, flaws) if flaw.finding.fingerprint not in asked]


async def unchallenged(runner: Runner, flaws: Sequence[Flaw]) -> list[Flaw]:
    """Those of medium severity or above that a worker found, and that nobody has looked at again."""
    read = runner.resources.repository.database.read
    workers = await stored.workers_among(read, {each.session for flaw in flaws for each in flaw.sightings})
    return [
        flaw
        for flaw in flaws
        if flaw.counts
        and not is_worse("medium", flaw.finding.severity)
        and not (flaw.has_second_opinion or flaw.judged_by_a_person or flaw.is_gone)
        and any(each.session in workers for each in flaw.sightings)
    ]


async def challenge_all(
    runner: Runner,
    sessions: Sessions,
    flaws: Sequence[Flaw],
    jobs: int,
    budget: Budget,
    ended: Callable[[Run], None],
) -> None:
    """A fault that would hit any request, such as a bad key, is raised."""
    waiting = iter(flaws)
    failures = 0
    telling = asyncio.Lock()  # one worker may have found several, and a session has one writer

    def relay(update: Update) -> None:
        if isinstance(update, Notice) and update.level == "warning":
            runner.journal.emit(update)

    async def take_turns() -> None:
        nonlocal failures
        for flaw in waiting:
            if runner.stopper.requested or budget.is_spent or failures >= _FAILURES_IN_A_ROW:
                return
            title = f"challenge of {flaw.id}: {one_line(flaw.finding.title, 60)}"
            opening = await Triage(runner).claim_of(flaw, _LABEL)
            state, run = await runner.child(SCAN_CHALLENGE, title, opening, budget, relay, strict=True)
            failures = failures + 1 if run.status == "failed" else 0
            if run.status == "finished" and state.verdicts.get(_LABEL):
                async with telling:
                    await _tell_finders(runner, sessions, flaw, state, run)
            ended(run)

    for outcome in await asyncio.gather(*(take_turns() for _ in range(jobs)), return_exceptions=True):
        if outcome:
            raise outcome


async def _tell_finders(runner: Runner, sessions: Sessions, flaw: Flaw, state: AuditState, run: Run) -> None:
    """The verdict goes to each worker that made this very claim. One that cited other lines still stands."""
    repository = runner.resources.repository
    finders = [each for each in flaw.found_by if flaw.finding.fingerprint in each.fingerprints]
    # If only the auditor's own sessions made this claim, the workers' near ones are marked in its place.
    workers = await stored.workers_among(repository.database.read, {each.session for each in flaw.found_by})
    for sighting in [each for each in finders if each.session in workers] or flaw.found_by:
        if sighting.session not in workers or not (info := await repository.get(sighting.session)):
            continue
        label = sighting.label
        session = await sessions.open(info)
        theirs = AuditState(
            evidence={label: [replace(each, finding=label) for each in state.evidence.get(_LABEL, ())]},
            verdicts={label: [replace(each, finding=label) for each in state.verdicts[_LABEL]]},
        )
        try:
            first = len(session.expected_state.evidence.get(label, ())) + 1
            await session.files.tell(outcome_note(theirs, replace(flaw.finding, label=label), run, first))
        except StoreError:
            raise
        except LocacError as error:
            runner.journal.emit(
                Notice(f"The challenge of {flaw.id} could not be recorded. {error}", "warning")
            )
        finally:
            await sessions.leave(session)
