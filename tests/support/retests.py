"""A scripted model for re-tests."""

import re

from locac_tui.review.plan import ScanOptions
from tests.support.api import call, reply
from tests.support.scans import opening, turn


def flaw_in(body):
    """The id of the flaw that a re-test's worker was given."""
    return re.search(r"^(V\d+) \(", opening(body), re.MULTILINE)[1]


def outcome(said, path, quote, *, is_new_place=False, reason="It was read again."):
    """One reply, which cites the quote as evidence and records the outcome."""
    cited = {"path": path, "quote": quote}
    evidence = call("add_evidence", finding="F1", note="It settles it.", against=said == "fixed", **cited)
    place = cited if is_new_place else {}
    return reply(evidence, call("record_retest", outcome=said, reason=reason, **place))


def retesting(**turns):
    """Each keyword is a flaw's id, with its worker's replies."""

    def respond(body):
        replies = turns.get(flaw_in(body), ())
        return replies[turn(body)] if turn(body) < len(replies) else "That is all."

    return respond


async def planned(audits, **options):
    session = await audits.new()
    return await session.project.scans.plan_retest(ScanOptions(**options), session)


async def due(audits, **options):
    return [part.name for part in (await planned(audits, **options)).parts]


async def retest(audits, **options):
    """Re-test to the end, as a front end does. Returns the session."""
    plan = await planned(audits, **options)
    session = await (audits.open(plan.resumes) if plan.resumes else audits.new())
    await (await session.project.scans.start(plan, session)).wait()
    await session.close()
    return session
