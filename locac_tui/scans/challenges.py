"""Second opinions on what a scan's workers found. A verdict marks a flaw, and never removes it."""

import asyncio
from collections.abc import Callable, Sequence

from locac_tui.core.choices import is_worse
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw
from locac_tui.core.profiles import SCAN_CHALLENGE, VERIFYING_CHALLENGE
from locac_tui.core.session import Run
from locac_tui.core.updates import Notice, Update
from locac_tui.core.usage import Budget
from locac_tui.findings.related import related_groups
from locac_tui.scans.sessions import Sessions
from locac_tui.sessions.challenge import SecondOpinion, ask_second_opinion, outcome_note
from locac_tui.sessions.runner import Runner
from locac_tui.sessions.session import runner_of
from locac_tui.store import scans as stored
from locac_tui.store.errors import StoreError

_FAILURES_IN_A_ROW = 3


async def to_challenge(runner: Runner, flaws: Sequence[Flaw], *, verify: bool = False) -> list[Flaw]:
    """A challenge that was refused, or gave no verdict, is not asked for again.

    With `verify`, a flaw is also due if its second opinion could only read.
    """
    read = runner.resources.repository.database.read
    if verify:
        asked = await stored.challenged_with_tests(read)
        due = await _worth_a_challenge(runner, flaws)
    else:
        asked = await stored.challenged_in_vain(read)
        due = await unchallenged(runner, flaws)
    return [flaw for flaw in due if flaw.finding.fingerprint not in asked]


async def unchallenged(runner: Runner, flaws: Sequence[Flaw]) -> list[Flaw]:
    return [flaw for flaw in await _worth_a_challenge(runner, flaws) if not flaw.has_second_opinion]


async def _worth_a_challenge(runner: Runner, flaws: Sequence[Flaw]) -> list[Flaw]:
    """Those of medium severity or above that a worker found, and that no person has judged."""
    read = runner.resources.repository.database.read
    workers = await stored.workers_among(read, {each.session for flaw in flaws for each in flaw.sightings})
    return [
        flaw
        for flaw in flaws
        if flaw.counts
        and not is_worse("medium", flaw.finding.severity)
        and not (flaw.judged_by_a_person or flaw.is_gone)
        and any(each.session in workers for each in flaw.sightings)
    ]


async def challenge_all(
    runner: Runner,
    sessions: Sessions,
    flaws: Sequence[Flaw],
    jobs: int,
    budget: Budget,
    ended: Callable[[Run], None],
    *,
    verify: bool = False,
) -> None:
    """`ended` is called for each flaw. A fault that would hit any request, such as a bad key, is raised."""
    profile = VERIFYING_CHALLENGE if verify else SCAN_CHALLENGE
    waiting = iter(related_groups(flaws))
    failures = 0
    telling = asyncio.Lock()  # one worker may have found several, and a session has one writer

    def relay(update: Update) -> None:
        if isinstance(update, Notice) and update.level == "warning":
            runner.journal.emit(update)

    async def take_turns() -> None:
        nonlocal failures
        for group in waiting:
            if runner.stopper.requested or budget.is_spent or failures >= _FAILURES_IN_A_ROW:
                return
            opinion = await ask_second_opinion(runner, profile, group, budget, relay, strict=True)
            failures = failures + 1 if opinion.run.status == "failed" else 0
            for label in opinion.flaws:
                if opinion.last_word_on(label):
                    async with telling:
                        await _tell_finders(runner, sessions, opinion, label)
                ended(opinion.run)

    for outcome in await asyncio.gather(*(take_turns() for _ in range(jobs)), return_exceptions=True):
        if outcome:
            raise outcome


async def _tell_finders(runner: Runner, sessions: Sessions, opinion: SecondOpinion, label: str) -> None:
    """The verdict goes to each worker that made this very claim. One that cited other lines still stands."""
    flaw = opinion.flaws[label]
    repository = runner.resources.repository
    finders = [each for each in flaw.found_by if flaw.finding.fingerprint in each.fingerprints]
    # If only the auditor's own sessions made this claim, the workers' near ones are marked in its place.
    workers = await stored.workers_among(repository.database.read, {each.session for each in flaw.found_by})
    for sighting in [each for each in finders if each.session in workers] or flaw.found_by:
        if sighting.session not in workers or not (info := await repository.get(sighting.session)):
            continue
        session = await sessions.open(info)
        try:
            await session.files.tell(await outcome_note(runner_of(session), opinion, label, sighting.label))
        except StoreError:
            raise
        except LocacError as error:
            runner.journal.emit(
                Notice(f"The challenge of {flaw.id} could not be recorded. {error}", "warning")
            )
        finally:
            await sessions.leave(session)
