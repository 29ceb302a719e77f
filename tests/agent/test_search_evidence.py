import re

import pytest

from tests.sessions.moves import bash, write
from tests.sessions.test_own_commands import exported
from tests.support.api import call
from tests.support.audits import tar_finding, write_files

CONFIRM = call("set_verdict", finding="F1", verdict="confirmed", reason="Nothing checks the names.")


def search(pattern, **more):
    return call("add_evidence", finding="F1", note="Searched.", pattern=pattern, **more)


async def test_an_absence_is_kept_with_its_gaps_reported_and_marked_when_imported(audits, target, tmp_path):
    write_files(target, {"node_modules/x.py": "commonpath", "secret.py": "commonpath"})
    live = await audits.new(exclude=("secret.py",))
    _, kept, early = await audits.calls(live, tar_finding(), search("commonpath", glob="*.py"), CONFIRM)
    assert kept.summary == "for: no match in 2 files searched" and early.text == "V1 is confirmed."
    for format in ("md", "sarif"):
        report = (await exported(live, format)).replace("\\", "")
        assert "commonpath" in report and "in files like *.py" in report
        assert (
            "locac ran this search: no match in 2 files searched. Not searched: 1 skipped (node_modules"
            in report
        )
    assert "1 excluded" in kept.text and "secret" not in kept.text

    (tmp_path / "s.jsonl").write_text(await exported(live, "jsonl"))
    await live.close()
    await live.project.delete(live.info)
    await live.project.import_file(tmp_path / "s.jsonl")
    live = await audits.open(await live.project.latest())
    assert "locac did not run this search" in await exported(live, "md")
    assert "cannot be confirmed" in (await audits.calls(live, CONFIRM))[0].text


@pytest.mark.parametrize(
    ("given", "said", "supports"),
    [
        (search(r"unpack\("), "app/views.py:5: return unpack(", True),
        (search("extractall"), "only the claim's own lines", False),
        (search("planted"), "mine.py:1 (written by the agent)", False),
        (search("commonpath", glob="*.go"), "No file was searched", False),
        (search("commonpath", glob="*.txt"), "1 too large (huge.txt)", False),
        (search(r"\<commonpath\>", glob="*.py"), "may have been misread", False),
    ],
)
async def test_which_searches_support_a_confirmation(audits, target, given, said, supports):
    write_files(target, {"small.txt": "a\n"})
    with open(target / "huge.txt", "w") as file:
        file.truncate(2**31)
    live = await audits.new("auto")
    *_, result = await audits.calls(
        live, tar_finding(), *[write("mine.py", "planted()\n")] * ("mine" in said), given
    )
    assert said in result.text
    [verdict] = await audits.calls(live, CONFIRM)
    assert verdict.failed != supports


async def test_an_absence_that_the_agent_made_is_marked_and_supports_nothing(audits):
    live, mark = await audits.new("auto"), "after the agent had changed app/views.py"
    absent = search(r"return unpack\(")
    *_, kept, other_folder, other_glob = await audits.calls(
        live,
        tar_finding(),
        call("read_file", path="app/views.py"),
        write("app/views.py", "pass\n"),
        absent,
        search("commonpath", path="unpack.py", against=True),
        search("commonpath", glob="unpack.*", against=True),
    )
    assert mark in kept.summary and mark in kept.text and "It settles nothing" in kept.text
    assert "had changed" not in other_folder.text + other_glob.text
    _, verdict, again = await audits.calls(live, call("undo"), CONFIRM, absent)
    assert "cannot be confirmed" in verdict.text
    assert "1 matching line" in again.text and "had changed" not in again.text
    for format in ("md", "sarif", "html"):
        assert mark in re.sub(r"[\\`]|<!-- -->", "", await exported(live, format))


async def test_a_file_that_the_agent_deleted_marks_the_search(audits, needs_sandbox):
    live = await audits.new("auto")
    *_, kept = await audits.calls(live, tar_finding(), bash("rm -r app"), search("upload", glob="*.py"))
    assert "after the agent had changed app/views.py" in kept.text
