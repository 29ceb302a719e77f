"""The recent state, and the hits of a topic, give each fact once and leave none out in silence."""

import os
import shutil
import time

from msgspec.structs import replace

from locac_tui.sessions.triage import FindingForm
from locac_tui.ui.historia import rows_that_fit
from tests.support.api import call, http_error
from tests.support.audits import tar_finding, write_files
from tests.support.repositories import commit, start_branch


def titled(answer):
    return {section.title: section for section in answer.sections}


async def test_forks_that_repeat_a_prompt_and_a_flaw_give_one_hit_for_each(audits):
    root = await audits.new()
    await audits.run(root, "Ready.")
    for _ in range(3):
        fork = await audits.fork(root, root.length - 1)
        await audits.run(fork, tar_finding(), "Done.", prompt="check each member")
    answer = await root.look_back("member")
    assert sorted(hit.passage.field for hit in answer.sections[0].hits) == ["answers", "requests"]
    assert "of a fork of" not in answer.text and not answer.has_more


async def test_it_tells_what_changed_and_what_failed(audits, target):
    start_branch(target)
    live = await audits.new()
    await audits.run(live, call("read_file", path="missing.py"), http_error(400, message="out of order"))
    assert titled(await live.look_back(""))["Changed"].remarks == []
    commit(target, {"release.py": "new\n"})
    os.utime(target / "release.py", (time.time() + 5,) * 2)
    answer = await live.look_back("")
    moved, written = titled(answer)["Changed"].remarks
    assert moved.startswith("HEAD has moved") and written == "1 file written since: release.py"
    assert answer.text.count("out of order") == 1
    [failure] = titled(answer)["Failed"].hits
    assert "missing.py" in failure.passage.text


async def test_every_flaw_is_shown_or_counted_for_the_model_and_on_screen(audits, target):
    write_files(target, {f"f{number}.py": f"run_{number}(request)\n" for number in range(15)})
    live = await audits.new()
    places = [{"path": f"f{number}.py", "quote": f"run_{number}(request)"} for number in range(15)]
    await audits.calls(live, *(tar_finding(start_line=1, end_line=1, **place) for place in places))
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    answer = await live.look_back("")
    unjudged = titled(answer)["Unjudged"]
    assert (len(unjudged.hits), unjudged.left_out) == (12, 2)
    assert "And 2 more." in answer.text and "still counting: V1" in answer.text
    rows = rows_that_fit(answer.sections, 14)
    *shown, more = [row for row in rows if row.section == "Unjudged"][1:]
    assert len(rows) == 14 and more.remark == f"and {14 - len(shown)} more"


async def test_a_deleted_file_is_named_unless_it_was_gone_before(audits, target):
    start_branch(target, {"old/early.py": "1\n", "lib/late.py": "2\n"})
    (target / "old/early.py").unlink()
    os.utime(target / "old", (0, 0))
    write_files(target, {"untracked.py": "3\n"})
    live = await audits.new()
    await audits.run(live, call("read_file", path="untracked.py"), "Done.")
    shutil.rmtree(target / "lib")
    (target / "untracked.py").unlink()
    os.utime(target, (time.time() + 60,) * 2)
    remarks = titled(await live.look_back(""))["Changed"].remarks
    assert remarks == ["2 files deleted since: lib/late.py, untracked.py"]


async def test_a_flaw_has_the_title_that_the_register_has(audits):
    live = await audits.new()
    await audits.run(live, tar_finding(), "Done.")
    finding = (await live.project.register.flaw("V1")).finding
    await live.triage.save(replace(FindingForm.of(finding), title="Archives overwrite files"), finding)
    for query in ("", "member", "V1"):
        text = (await live.look_back(query)).text
        assert "Archives overwrite files" in text and finding.title not in text
