"""Code is due again when a definition that it mentions has changed, for the plan and for the gaps alike."""

import pytest

from locac_tui.review import mentions
from locac_tui.review.plan import ScanOptions
from locac_tui.review.plan_notes import notes_on
from tests.support.api import refusal
from tests.support.audits import write_files
from tests.support.scans import SMALL, begin, filler, left, opening, openings, paths, scan, scripted

QUICK = {"survey": False, "challenge": False}
GUARD = (
    'HOSTS = [\n    "a",\n]\n\n\ndef is_owner(user):\n    return user.owns\n\n\n'
    "class StaffOnly:\n    def before(self, user):\n        return user.staff\n"
)
WEAK = GUARD.replace("user.owns", "True")


@pytest.fixture
async def project(audits, api, target):
    write_files(
        target,
        {
            "guard/rules.py": GUARD,
            "orders/code.py": filler("orders") + "is_owner(user)\n",
            "staff/code.py": "class Page(StaffOnly):\n    is_owner_of = 1\n",
            "fetch/code.py": "fetch(HOSTS)\n",
        },
    )
    api.respond = scripted()
    return await audits.project(context_window=SMALL)


async def plan_for(project):
    return await project.scans.plan(ScanOptions(**QUICK), project.new_session("read-only"))


async def due(project):
    return {span.path.split("/")[0] for part in (await plan_for(project)).parts for span in part.spans}


async def test_each_kind_of_change_makes_due_what_mentions_it(audits, project, target):
    session = (await scan(audits, **QUICK)).session
    for text, expected in (
        (WEAK, {"guard", "orders"}),
        (GUARD.replace("is_owner", "may_edit"), {"guard", "orders"}),
        (GUARD.replace("user.staff", "True"), {"guard", "staff"}),
        (GUARD.replace('"a"', '"*"'), {"guard", "fetch"}),
        (GUARD.replace("user.owns", "user.owns  # Only they may."), {"guard"}),
        ("", {"orders", "staff", "fetch"}),
        (None, {"orders", "staff", "fetch"}),
        (GUARD, set()),
    ):
        if text is None:
            (target / "guard/rules.py").unlink()
        else:
            write_files(target, {"guard/rules.py": text})
        assert await due(project) == expected
        gaps = " ".join(await left(session))
        assert {name for name in ("guard", "orders", "staff", "fetch") if f"{name}/" in gaps} == expected


async def test_a_caller_stays_due_when_only_the_guard_was_reviewed_again(audits, api, project, target):
    await scan(audits, **QUICK)
    write_files(target, {"guard/rules.py": WEAK + filler("rules")})
    api.respond = scripted({"orders/code.py": [refusal("cyber", "No.")]})
    await scan(audits, **QUICK)
    assert await due(project) == {"orders"}

    api.respond = scripted()
    stopped = await begin(audits, **QUICK)
    stopped.stop("stopped at once")
    await stopped.wait()
    await stopped.session.close()
    assert await due(project) == {"orders"}

    session = (await scan(audits, **QUICK)).session
    last = openings(api)[-1]
    assert paths(last) == ["orders/code.py"] and "is_owner" in opening(last).partition("Their names")[2]
    assert not await due(project) and not await left(session)

    # The first review of the caller saw this guard, so it holds again.
    write_files(target, {"guard/rules.py": GUARD})
    assert not await due(project)


async def test_the_plan_says_what_a_common_name_left_out(audits, project, target, monkeypatch):
    monkeypatch.setattr(mentions, "MAX_MENTIONING_FILES", 1)
    await scan(audits, **QUICK)
    write_files(target, {"guard/rules.py": WEAK})
    plan = await plan_for(project)
    assert await due(project) == {"guard"}
    assert plan.too_common == {"is_owner": ["orders/code.py"]}
    assert "Left out: is_owner (1 file)" in " ".join(notes_on(plan))


async def test_a_narrower_scope_is_no_change(audits, project):
    await scan(audits, **QUICK)
    await project.set_brief(scope=["!guard"])
    assert not await due(project)
