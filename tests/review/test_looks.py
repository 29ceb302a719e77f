"""A scan reads and walks no more than it must, and never takes a changed file for reviewed."""

import pytest

from locac_tui.coverage import contents
from locac_tui.coverage.scope import survey
from locac_tui.review.plan import ScanOptions
from locac_tui.target.files import read_text
from tests.support.audits import write_files
from tests.support.scans import scan, scripted
from tests.target.trees import make_target

QUICK = {"survey": False, "challenge": False}


def test_a_file_that_was_only_glanced_at_is_read_in_full_once_it_is_in_scope(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_SETTLED_NS", -(10**10))  # The glance is then kept.
    files = {"main.py": "run()\n", "de.po": 'msgid "a"\n', "LICENSE": "#!/bin/sh\nrun\n"}
    target = make_target(tmp_path, files)

    def versions_in_scope(*globs):
        division, _ = survey(target, globs)
        return {file.path: file.version for file in division.in_scope}

    versions = {path: read_text(target, path).version for path in files}
    assert versions_in_scope() == {path: versions[path] for path in ("LICENSE", "main.py")}
    assert versions_in_scope(".", "de.po") == versions


@pytest.mark.parametrize("has_work", [False, True])
async def test_a_scan_looks_again_unless_its_plan_is_fresh_and_has_no_work(audits, api, target, has_work):
    api.respond = scripted()
    if not has_work:
        await scan(audits, **QUICK)
    project = await audits.project()
    session = project.new_session("read-only")
    plan = await project.scans.plan(ScanOptions(**QUICK), session)
    assert bool(plan.parts) == has_work

    write_files(target, {"late.py": "run()\n"})
    running = await project.scans.start(plan, session)
    if has_work:
        running.trust_plan()
    await running.wait()
    gaps = await session.gaps(recent=running.last_look)
    assert "late.py" in gaps[0].why and gaps == await session.gaps()
    assert await session.exit_code(gaps=gaps) == 1
