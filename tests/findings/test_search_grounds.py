"""A model's refutation on a search rests on what the search matched, and on what it did not."""

import os

import pytest

from locac_tui.findings.wording import why_it_counts
from tests.findings.test_what_counts import (
    APP,
    WEB,
    audit,
    edit,
    exported,
    finding,
    flaw,
    lower,
    review,
    status,
    verdict,
)
from tests.support.api import call
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch

CALLER = "from app import ping\n\n\ndef status(request):\n    return ping(request.host)\n"


@pytest.fixture
def target(tmp_path):
    return write_files(tmp_path / "net", {"app.py": APP, "web.py": WEB})


def search(pattern=r"\bping\(", **more):
    return call(
        "add_evidence", finding="V1", note="Each caller checks it.", against=True, pattern=pattern, **more
    )


async def refuted_on(audits, searching):
    live = await audit(audits, finding(), searching)
    await audits.calls(live, verdict("refuted"))
    assert await live.exit_code("high") == 0
    return live


@pytest.fixture
async def live(audits):
    return await refuted_on(audits, search())


async def test_it_lapses_with_a_function_that_the_search_matched(live, target):
    edit(target, "web.py", "    check(request.host)\n", "")
    assert await live.exit_code("high") == 3
    assert "route in web.py has changed" in why_it_counts(await flaw(live))


@pytest.mark.parametrize(
    ("path", "text"),
    [("api/status.py", CALLER), ("web.py", f"{WEB}\n\n{CALLER}")],
    ids=["in a new file", "beside the old caller"],
)
async def test_it_lapses_while_the_search_matches_another_function(live, locac, target, path, text):
    write_files(target, {path: text})
    assert await live.exit_code("high") == 3
    assert f"the search that it rests on now also matches status in {path}" in why_it_counts(await flaw(live))
    assert locac("findings", "--fail-on", "high").returncode == 3

    write_files(target, {"api/status.py": "", "web.py": WEB})
    assert await status(live) == "refuted"


async def test_a_search_that_found_nothing_lapses_with_its_first_match(audits, target):
    live = await audit(audits, finding(), search("(?i)UNSAFE_MODE|debug"), lower())
    assert (await flaw(live)).finding.severity == "low"
    write_files(target, {"settings.py": "DEBUG = True\n"})
    assert (await flaw(live)).finding.severity == "critical"


async def test_comments_layout_moves_reports_and_ignored_files_let_nothing_lapse(live, target):
    git(target, "init", "--quiet")
    edit(target, "web.py", "ping(request.host)", "ping(\n        request.host\n    )")
    os.rename(target / "web.py", target / "routes.py")
    others = {
        "notes.py": "# Call ping(host) with care.\nVERSION = 2\n",
        "report.md": await exported(live, "md"),
        ".gitignore": "scratch.py\n",
        "scratch.py": CALLER,
    }
    write_files(target, others)
    assert await status(live) == "refuted"


async def test_only_the_files_that_the_search_reached_matter(audits, target):
    live = await refuted_on(audits, search(glob="web*"))
    write_files(target, {"status.py": CALLER})
    assert await status(live) == "refuted"
    write_files(target, {"web_status.py": CALLER})
    assert await status(live) == "open"


async def test_the_review_of_a_change_that_adds_a_caller_fails(audits, target):
    start_branch(target)
    await refuted_on(audits, search())
    write_files(target, {"status.py": CALLER})
    commit(target)
    assert await (await review(audits)).exit_code("high") == 3
