"""The list of a re-test's proposals."""

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.reports.retest_words import whose
from locac_tui.ui.retest.proposals import ProposalsScreen
from tests.review.test_retest import FIXED, GUARDED, STILL_THERE, UNPACK, VIEWS, audit
from tests.support.app import on_screen
from tests.support.repositories import commit, start_branch
from tests.support.retests import outcome, retest, retesting


async def test_a_late_proposal_is_shown_and_a_key_never_overturns_a_refutation(audits, api, target):
    start_branch(target, {"unpack.py": UNPACK})
    project = await audit(audits)
    await project.judge(["V1"], "refuted", "Only staff upload.")
    commit(target, {"unpack.py": GUARDED})
    api.respond = retesting(V1=STILL_THERE)
    await retest(audits)

    async with on_screen(await audits.new()) as ui:
        await ui.enter("/retest", "still there · was refuted", "It was called refuted")
        await ui.press("a")
        await ui.toast("does not judge that afresh")
        assert not (await project.register.flaw("V1")).is_signed

        api.respond = retesting(V1=FIXED)
        await retest(audits, focus="V1")
        await ui.see("proposed as fixed")
        await ui.press("a")
        await ui.gone("proposed as fixed")
    assert (await project.register.flaw("V1")).verdict.accepts_model


async def test_a_key_typed_before_the_next_proposal_was_shown_does_not_accept_it(audits, api, target):
    start_branch(target, {"unpack.py": UNPACK})
    project = await audit(audits)
    views = VIEWS.replace("    return", "    check()\n    return")
    commit(target, {"unpack.py": GUARDED, "app/views.py": views})
    api.respond = retesting(V1=FIXED, V2=[outcome("fixed", "app/views.py", views.strip())])
    await retest(audits)

    async with on_screen(await audits.new()) as ui:
        await ui.enter("/retest", "proposed as fixed")
        ui.burst("a", "a")
        await ui.toast("accepted nothing")
        assert sum(flaw.counts for flaw in await project.register.flaws()) == 1
        await ui.press("a")
        await ui.gone("proposed as fixed")


async def test_a_fix_is_taken_in_the_findings_only_on_the_code_that_was_judged(audits, api, target):
    start_branch(target, {"unpack.py": UNPACK})
    project = await audit(audits)
    commit(target, {"unpack.py": GUARDED})
    api.respond = retesting(V1=FIXED)
    await retest(audits)
    live = await audits.new()

    (target / "unpack.py").write_text(GUARDED.replace("refuse_dots", "refuse_links"))
    with pytest.raises(LocacError, match="not as it was judged"):
        await live.triage.uphold(["V1"])

    (target / "unpack.py").write_text(GUARDED)
    await live.triage.uphold(["V1"])
    flaw = await project.register.flaw("V1")
    assert (flaw.status, whose(flaw.last_retest)) == ("fixed", "by a model, accepted by the auditor")

    (target / "unpack.py").write_text(UNPACK)
    with pytest.raises(LocacError, match="not as it was judged"):
        await live.triage.uphold(["V1"])
    async with on_screen(live) as ui:
        await ui.enter("/retest", "1 flaw is due")
        await ui.press("escape")
        await ui.see("reopened")


async def test_a_flaw_that_is_still_there_is_asked_for_its_new_place(audits, target):
    start_branch(target, {"unpack.py": UNPACK})
    project = await audit(audits)
    commit(target, {"unpack.py": "", "jobs.py": "def run(tar, into):\n    tar.extract_to(into)\n"})

    live = await audits.new()
    async with on_screen(live) as ui:
        ui.app.push_screen(ProposalsScreen(live.project, live.triage))
        await ui.see("V1", "not re-tested")
        await ui.press("down", "s")
        await ui.see("Where is V1 now?")
        await ui.enter("jobs.py:", "such as app/files.py")
        await ui.enter("2", "V1 is still there. Why?")
        await ui.enter("Moved.")
        await ui.see("Still there (by the auditor): Moved.")
    flaw = await project.register.flaw("V1")
    assert (flaw.finding.citation.place, flaw.is_gone, flaw.status) == ("jobs.py:2", False, "confirmed")


async def test_an_unfinished_retest_is_called_one_and_retry_goes_on_with_it(audits, api, target):
    start_branch(target, {"unpack.py": UNPACK})
    await audit(audits)
    commit(target, {"unpack.py": GUARDED})
    api.respond = retesting()
    ended = await retest(audits)
    sent = len(api.requests)
    async with on_screen(await audits.open(ended.info)) as ui:
        await ui.see("its re-test left gaps")
        await ui.enter("/retry", "1 flaw is due for a re-test", "Check 1: V1")
    assert len(api.requests) == sent
