"""What a re-test does otherwise than a scan: how a worker comes to its answer, and the digest."""

from collections import Counter

from msgspec.structs import replace

from locac_tui.core import log, retest_prompts
from locac_tui.core.closing import closing_of
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Covered, Evidence, Part, ScanOutcome, ScanStart, Verdict
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry, ReplyEntry
from locac_tui.core.refusals import refusal_line
from locac_tui.core.session import Run
from locac_tui.core.stopper import Stopped
from locac_tui.core.text import clip, fence, listing, one_line, plural
from locac_tui.core.updates import Notice
from locac_tui.findings.last_checks import last_check, last_check_in_words, outcome_in_words
from locac_tui.findings.masking import masked
from locac_tui.findings.retests import retest_verdict
from locac_tui.review.due import Progress
from locac_tui.review.plan import DIGEST, ScanPlan
from locac_tui.review.source import RETEST
from locac_tui.review.sources.flaws import LABEL
from locac_tui.scans.unjudged import was_asked
from locac_tui.scans.workers import Workers
from locac_tui.sessions.runner import Runner
from locac_tui.store.errors import StoreError
from locac_tui.store.journal import Journal

_ASKED = "closing"  # the topic of the note that asks for the outcome
_TESTED = "kept test"
_LISTED_FLAWS = 100
_LISTED_GAPS = 30


class RetestWorkers(Workers):
    """A worker is done when its flaw has an outcome, so it needs no closing line."""

    runs_kept_tests = False

    async def _get_answer(self, runner: Runner) -> Run:
        journal = runner.journal
        if _outcome_in(journal) and not journal.state.open_refusals:
            return Run("finished")
        if self.runs_kept_tests and await _passes_kept_test(runner):
            return Run("finished")
        run = await self._converse(runner)
        if run.status != "finished" or _outcome_in(journal) or await was_asked(journal, _ASKED):
            return run
        headline = "The worker is asked, once, for its outcome"
        await journal.append(log.note(_ASKED, headline, retest_prompts.NO_OUTCOME))
        return await self._converse(runner)

    async def _close(self, journal: Journal, part: Part) -> Covered:
        covered = Covered(
            self._start.terms,
            spans=(),
            tokens=part.tokens,
            refused=tuple(map(refusal_line, journal.state.open_refusals)),
            reviewed=None,
            part=part.name,
            note=closing_of(await journal.history.latest(ReplyEntry)).note,
        )
        headline = "The flaw does not count as re-tested."
        if verdict := _outcome_in(journal):
            covered = replace(covered, spans=part.spans, reviewed=True)
            headline = f"The flaw is re-tested: {outcome_in_words(verdict)}."
        await journal.append(log.note("covered", headline, headline, [covered], warning=not verdict))
        return covered


class VerifyingRetestWorkers(RetestWorkers):
    runs_kept_tests = True


def workers_for(plan: ScanPlan) -> type[Workers]:
    if plan.kind is not RETEST:
        return Workers
    return VerifyingRetestWorkers if plan.options.verify else RetestWorkers


async def _passes_kept_test(runner: Runner) -> bool:
    """Only a pass settles the flaw. A failure may be the test's own, so the worker is shown it, and reads on."""
    from locac_tui.findings.kept_tests import kept_test_of, run_kept_test

    journal = runner.journal
    resources = runner.resources
    flaw = await resources.register.flaw(journal.state.findings[LABEL].flaw)
    test = kept_test_of(flaw)
    if test is None or await was_asked(journal, _TESTED):
        return False
    try:
        ran = await run_kept_test(resources.workspace, test, runner.stopper)
    except Stopped:
        return False  # The conversation then ends at once, as a stopped run.
    except StoreError:
        raise
    except LocacError as error:
        journal.emit(
            Notice(f"The kept test of {flaw.id} could not run, so a worker reads it. {error}", "warning")
        )
        return False
    if ran.exit_status != 0:
        text = f"{retest_prompts.FAILED_TEST}\n{fence('output', ran.output)}"
        await journal.append(log.note(_TESTED, "The kept test does not pass", text))
        return False
    reason = "The test that failed on the flaw passes on today's code."
    verdict = await retest_verdict(resources.register.code, flaw, LABEL, "fixed", reason, by_test=True)
    evidence = Evidence(LABEL, reason, against=True, run=ran)
    await journal.append(log.note(_TESTED, "The kept test passes", reason, [evidence, verdict]))
    return True


def _outcome_in(journal: Journal) -> Verdict | None:
    given = [each for each in journal.state.verdicts.get(LABEL, ()) if each.retest]
    return given[-1] if given else None


async def retest_digest(runner: Runner, plan: ScanPlan, progress: Progress, *, finished: bool) -> Entry:
    """It also tells of what earlier runs in this session did, since a restart goes on here."""
    starts = [start for _, start in await runner.journal.history.facts(ScanStart)]
    workers = {id for start in starts if start.source == RETEST.name for id in start.workers}
    flaws = [flaw for flaw in await runner.resources.register.flaws() if not flaw.merged]
    retested = [flaw for flaw in flaws if flaw.last_retest and last_check(flaw).session in workers]
    new = [flaw for flaw in flaws if flaw.found_by[0].session in workers]

    outcomes = Counter(outcome_in_words(flaw.last_retest) for flaw in retested if flaw.last_retest)
    tally = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
    counting = plural(sum(flaw.counts for flaw in flaws), "flaw counts", "flaws count")
    job = "Re-test incomplete" if progress.gaps else "Re-test"
    if not tally:
        tally = "no flaw has an outcome" if plan.parts else "no flaw is due"
    headline = f"{job}: {tally}. {counting}."

    rows = [headline, listing([_retested_row(flaw) for flaw in masked(retested)], _LISTED_FLAWS, "\n")]
    rows += [f"New: {_flaw_row(flaw)}" for flaw in masked(new[:_LISTED_FLAWS])]
    gaps = [f"Not re-tested: {clip(gap.what, 200)}: {clip(gap.why, 400)}" for gap in progress.gaps]
    rows.append(listing(gaps, _LISTED_GAPS, "\n"))
    rows += [f"{heading}: {listing([*ids], _LISTED_GAPS)}." for heading, ids in plan.not_reviewed.items()]
    if outcomes["proposed as fixed"]:
        rows.append(
            "A proposed fix counts until you accept it: in /retest, or `locac findings set ID fixed WHY`."
        )
    text = fence("re-test", "\n".join(filter(None, rows)))
    return log.note(
        DIGEST,
        headline,
        f"{retest_prompts.DIGEST}\n{text}",
        [ScanOutcome(finished)],
        open=True,
        warning=bool(progress.gaps),
    )


def _flaw_row(flaw: Flaw) -> str:
    finding = flaw.finding
    return f"{flaw.id} {finding.severity} {finding.citation.place}: {one_line(finding.title)}"


def _retested_row(flaw: Flaw) -> str:
    assert flaw.last_retest is not None
    return f"{_flaw_row(flaw)} [{last_check_in_words(flaw)}]\n  {one_line(flaw.last_retest.reason, 400)}"
