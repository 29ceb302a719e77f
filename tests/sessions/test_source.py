"""What the code viewer reads and writes, through the service."""

import json
import os

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import HandReview
from locac_tui.core.hand_reviews import standing_reviews
from locac_tui.core.places import written_at, written_places
from locac_tui.sessions.source import Place, numbered
from locac_tui.sessions.triage import FindingForm
from tests.support.api import call
from tests.support.audits import SAMPLE, Audits, entries, sql_finding, tar_finding, write_files


async def by_hand(project):
    return {file.path: file.by_hand for file in (await project.coverage()).files if file.by_hand}


async def exported(subject, format):
    return "".join([text async for text in subject.export(format)])


async def test_it_reads_only_what_the_file_tools_may(audits, target, tmp_path):
    write_files(target, {"keys/a.pem": "upload secret\n", "logo.bin": bytes(range(256)) * 4})
    (tmp_path / "outside.txt").write_text("upload outside\n")
    os.symlink(tmp_path / "outside.txt", target / "out.txt")
    os.symlink("keys/a.pem", target / "alias.txt")
    os.mkfifo(target / "pipe")
    with open(target / "huge.txt", "wb") as huge:
        huge.truncate(20_000_001)
    source = (await audits.project(exclude=["keys/"])).source
    refusals = {
        "keys/a.pem": "excluded",
        "alias.txt": "excluded",
        "out.txt": "outside the target",
        "../outside.txt": "outside the target",
        "logo.bin": "binary file .* another program",
        "huge.txt": "over the limit",
        "pipe": "FIFO",
        "unpak.py": "Did you mean unpack.py",
    }
    for path, why in refusals.items():
        with pytest.raises(LocacError, match=why):
            await source.read(path)
    assert "keys/a.pem" not in await source.files()
    assert await source.places([["keys/a.pem:1"], ["a.pem:1"], ["alias.txt:1"], ["out.txt:1"]]) == []
    found = await source.mentions("upload")
    assert [(each.path, each.line) for each in found.matches] == [
        ("app/views.py", 4),
        ("unpack.py", 5),
        ("unpack.py", 6),
    ]
    assert found.excluded == ["keys"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_saved_on_windows_has_the_same_lines(audits, target, encoding):
    write_files(target, {"copy.py": SAMPLE["unpack.py"].rstrip().replace("\n", "\r\n").encode(encoding)})
    source = (await audits.project()).source
    assert (await source.read("copy.py")).lines == (await source.read("unpack.py")).lines


async def test_places_are_found_in_prose(audits, target):
    write_files(target, {"my docs/a b.py": "x\n", "pages/[id]/(x).tsx": "x\n", "lib/views.py": "x\n"})
    text = (
        "At 12:30 see `unpack.py:7-8`, (my docs/a b.py:1) and **pages/[id]/(x).tsx#L1**. "
        f"Not http://host:80 or gone.py:3, but views.py:9:4. Also {target}/README.md:1."
    )
    places = await (await audits.project()).source.places(each.readings for each in written_places(text))
    assert list(map(str, places)) == [
        "unpack.py:7-8",
        "my docs/a b.py:1",
        "pages/[id]/(x).tsx:1",
        "app/views.py:9",
        "lib/views.py:9",
        "README.md:1",
    ]
    assert written_at(text, text.index("12:30")) is None
    assert "unpack.py:7-8" in written_at(text, text.index("pack.py")).readings


async def test_marks_follow_the_code_and_lapse_with_it(audits, target):
    live = await audits.new()
    await audits.calls(live, call("read_file", path="unpack.py", start_line=5, end_line=8), tar_finding())
    source = live.project.source

    async def marks(path="unpack.py"):
        found = await source.marks(await source.read(path))
        read = [number for number, state in enumerate(found.read, 1) if state]
        return [(each.flaw.id, each.first) for each in found.flaws], [each.id for each in found.gone], read

    assert await marks() == ([("V1", 8)], [], [5, 6, 7, 8])
    write_files(target, {"copy.py": SAMPLE["unpack.py"], "unpack.py": "# new\n" + SAMPLE["unpack.py"]})
    assert await marks() == ([("V1", 9)], [], [])
    assert await marks("copy.py") == ([], [], [])
    write_files(target, {"unpack.py": "pass\n"})
    assert await marks() == ([], [], [])  # Its function is now in copy.py alone.
    (target / "unpack.py").unlink()
    assert await marks("copy.py") == ([("V1", 8)], [], [5, 6, 7, 8])
    write_files(target, {"copy.py": "pass\n", "unpack.py": "pass\n"})
    assert await marks() == ([], ["V1"], [])


async def test_a_review_by_hand_is_counted_apart_lapses_and_is_taken_back(audits, target):
    live = await audits.new()
    await audits.run(live, "Nothing.")
    project, source = live.project, live.project.source
    await source.set_reviewed(seen := await source.read("unpack.py"), True)
    assert (await by_hand(project), (await project.coverage()).read) == ({"unpack.py": "reviewed"}, 0)
    for subject in (project, live):
        assert "marked 1 file as reviewed by hand, with 9 lines (47%)" in await exported(subject, "md")
    coverage = json.loads(await exported(project, "sarif"))["runs"][0]["properties"]["coverage"]
    assert (coverage["linesRead"], coverage["reviewedByHand"]["paths"]) == (0, ["unpack.py"])

    write_files(target, {"unpack.py": "import os\n"})
    assert await by_hand(project) == {"unpack.py": "lapsed"}
    report = await exported(project, "md")
    assert "Reviewed by hand before it changed" in report and "marked 1 file" not in report
    with pytest.raises(LocacError, match="has changed since you opened it"):
        await source.set_reviewed(seen, True)

    (target / "unpack.py").unlink()
    write_files(target, {"moved.py": SAMPLE["unpack.py"]})
    assert await by_hand(project) == {"moved.py": "reviewed"}
    await source.set_reviewed(await source.read("moved.py"), False)
    assert await by_hand(project) == {}


async def test_a_review_by_hand_travels_as_imported(audits, api, tmp_path):
    live = await audits.new()
    await audits.run(live, "Nothing.")
    source = live.project.source
    for path, reviewed in (("unpack.py", True), ("README.md", True), ("README.md", False)):
        await source.set_reviewed(await source.read(path), reviewed)
    await live.project.export_to("jsonl", file := tmp_path / "project.jsonl")
    colleague = Audits(api, write_files(tmp_path / "theirs", SAMPLE))
    try:
        theirs = await colleague.project()
        await theirs.import_any(file)
        assert await by_hand(theirs) == {"unpack.py": "imported"}
        report = await exported(theirs, "md")
        assert "says an imported file" in report and "the auditor marked" not in report
    finally:
        await colleague.close()
    own = HandReview("a.py", "1")
    assert standing_reviews([own, HandReview("a.py", "1", taken_back=True, imported=True)]) == [own]


async def test_a_finding_before_any_prompt_is_stored_and_the_session_goes_on(audits, api, tmp_path):
    live = await audits.new()
    await live.triage.save(FindingForm("Unchecked members", place="unpack.py:7-8"))
    live = await audits.reopen(live)
    assert [flaw.finding.citation.place for flaw in await live.project.register.flaws()] == ["unpack.py:7-8"]
    assert "Unchecked members" in await exported(live, "md")
    assert "no session has had a run" in await exported(live.project, "md")
    await live.export_to("jsonl", file := tmp_path / "session.jsonl")
    await live.close()
    assert (await live.project.import_file(file)).outcome == "unchanged"
    assert (await audits.run(await audits.open(live.info), "Seen.")).status == "finished"
    assert "Unchecked members" in json.dumps(api.requests[-1])


async def test_lines_become_evidence_on_a_flaw_of_any_session(audits):
    first = await audits.new()
    await audits.calls(first, tar_finding(), sql_finding())
    await first.triage.attach_lines("V1", "app/views.py:5", "It comes from the request.")
    second = await audits.new()
    with pytest.raises(LocacError, match="needs a note"):
        await second.triage.attach_lines("V1", "unpack.py:6", " ")
    assert not second.saved
    await second.triage.attach_lines("V1", "unpack.py:6", "Only a name.", against=True)
    await second.triage.attach_lines("V1", "unpack.py:7", "It is opened.")
    told = [entry.text for entry in await entries(second)]
    assert "Evidence 1, against" in told[-2] and "Evidence 2, for" in told[-1]
    flaw = await first.project.register.flaw("V1")
    assert [(each.citation.place, each.against, each.author) for each in flaw.evidence] == [
        ("app/views.py:5", False, "auditor"),
        ("unpack.py:6", True, "auditor"),
        ("unpack.py:7", False, "auditor"),
    ]
    assert (len(flaw.found_by), len(await first.project.register.flaws())) == (1, 2)


async def test_too_much_for_a_question_is_refused(audits, target):
    write_files(target, {"big.js": "x" * 60_000})
    with pytest.raises(LocacError, match="At most 50,000 characters"):
        numbered(await (await audits.project()).source.read("big.js"), Place("big.js", 1, 1))


async def test_a_second_finding_on_the_same_lines_is_told_what_keeps_them_apart(audits):
    triage = (await audits.new()).triage
    await triage.save(FindingForm("One", place="unpack.py:8"))
    with pytest.raises(LocacError, match="another CWE or other lines keep them apart"):
        await triage.save(FindingForm("Two", place="unpack.py:8"))
    assert await triage.save(FindingForm("Two", cwe="22", place="unpack.py:8")) != "V1"
