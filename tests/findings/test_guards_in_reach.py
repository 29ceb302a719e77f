"""A dismissal lapses when its guard no longer stands before the flaw, though the guard's own lines are unchanged."""

from tests.findings.test_what_counts import (  # noqa: F401
    GUARD,
    SINK,
    audit,
    edit,
    evidence,
    finding,
    status,
    target,
    verdict,
)
from tests.support.audits import write_files


async def test_a_models_refutation_lapses_when_the_call_to_its_guard_goes(audits, target):  # noqa: F811
    write_files(target, {"checks.py": f"def check(host):\n{GUARD}"})
    edit(target, "app.py", GUARD, "    check(host)\n")
    live = await audit(audits, finding(), evidence("checks.py"), verdict("refuted"))
    assert await status(live) == "refuted"
    edit(target, "app.py", "    check(host)\n", "")
    assert await status(live) == "open"


async def test_a_dismissal_in_an_inner_function_rests_on_the_outer_one(audits, target):  # noqa: F811
    edit(target, "app.py", SINK, f"    def work():\n    {SINK}    return work()\n")
    live = await audit(audits, finding())
    await live.triage.judge("V1", "refuted", "The host is checked.")
    assert await status(live) == "refuted"
    edit(target, "app.py", GUARD, "")
    assert await status(live) == "open"
