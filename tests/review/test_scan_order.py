"""Money goes where the risk is."""

import pytest

from locac_tui.core.facts import Part, Span
from locac_tui.core.usage import Budget
from locac_tui.coverage.contents import Content
from locac_tui.coverage.scope import divide
from locac_tui.review.estimate import estimate_of
from locac_tui.review.plan import ScanOptions
from tests.support.audits import write_files
from tests.support.scans import SMALL, filler, left, openings, paths, scan, scripted

QUICK = {"survey": False, "challenge": False}


async def plan_for(project, **options):
    return await project.scans.plan(ScanOptions(**options), project.new_session("read-only"))


async def test_routes_come_first_and_tables_last_whatever_their_names(audits, target):
    routes = "".join(f'@app.post("/{n}")\ndef on_{n}():\n    pass\n' for n in range(9))
    write_files(
        target,
        {
            "api/auth_languages.py": "NAMES = {\n" + '    "aa": "Afar",\n' * 250 + "}\n",
            "auth/maths.py": filler("maths"),
            "tests/calls.py": filler("calls", 100) + routes,
            "zoo/main.py": filler("main", 100) + routes,
        },
    )
    plan = await plan_for(await audits.project(context_window=SMALL))
    assert "zoo/main.py" in [span.path for span in plan.parts[0].spans]
    assert plan.parts[-1].name == "api/auth_languages.py"
    assert plan.needs_survey


async def test_a_target_of_one_part_gets_no_survey(audits):
    plan = await plan_for(await audits.project())
    assert len(plan.parts) == 1 and not plan.needs_survey
    assert "a survey drafts the brief" not in plan.estimate.assumptions


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("LICENSE", "licence"),
        ("lib/LICENSE-APACHE-2.0.txt", "licence"),
        ("index.d.ts", "declarations"),
        ("stubs/os.pyi", "declarations"),
        ("openapi/v2-generated.yaml", "generated"),
        ("license.py", None),
        ("license-server", None),
        ("card.ts", None),
        ("openapi.yaml", None),
    ],
)
def test_what_is_set_aside_by_name_comes_back_by_name(path, reason):
    files = [Content(path, 10, 1), Content("main.py", 10, 1)]
    assert [each.reason for each in divide(files).set_aside] == ([reason] if reason else [])
    assert not divide(files, [".", path]).set_aside
    assert not divide([Content(path, 10, 1, runs=True)]).set_aside


async def test_a_dropped_part_is_not_paid_for_and_never_passes_for_read(audits, api, target):
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two", "zip")})
    api.respond = scripted()
    project = await audits.project(context_window=SMALL)
    whole = await plan_for(project, **QUICK)
    [part] = (part for part in whole.parts if part.name == "two/code.py")
    plan = await plan_for(project, dropped=(part,), **QUICK)
    assert (plan.due, plan.reviewed) == (whole.due - part.lines, 0)
    assert plan.estimate.tokens < whole.estimate.tokens

    session = (await scan(audits, dropped=(part,), **QUICK)).session
    assert "two/code.py" not in [path for body in openings(api) for path in paths(body)]
    assert await left(session) == ["two/code.py: dropped from the plan, and not reviewed. Scan again"]
    assert await session.exit_code() == 1 and (await session.coverage()).share < 1
    assert [part.name for part in (await scan(audits, **QUICK)).plan.parts] == ["two/code.py"]
    assert not await left(session)


async def test_the_budget_of_the_plan_is_the_one_that_stops_the_scan(audits, api, target):
    write_files(target, {f"{name}/code.py": filler(name) for name in ("one", "two", "zip")})
    api.respond = scripted()
    await audits.project(context_window=SMALL)
    started = await scan(audits, max_tokens=1_000, jobs=1, **QUICK)
    assert started.plan.estimate.reach == (0, 0)
    assert started.session.last_run.status == "over budget"


def test_a_full_part_is_priced_for_the_measured_shape_of_a_worker():
    part = Part("p", (Span("a", "v", 1, 1, True),), 40_000)
    estimate = estimate_of([part], "local", Budget(10**9), (), survey=False, challenge=False)
    # The worker ends at up to 100,000 tokens, and its replies and its reads of the cache come on top.
    assert 100_000 < estimate.tokens[1] < 170_000
    assert "3 to 6 more requests" in estimate.assumptions[0]
