import asyncio
import sqlite3
import subprocess
from contextlib import aclosing, closing

import pytest

from locac_tui.config.locations import Locations
from locac_tui.config.settings import Settings
from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Verdict
from locac_tui.findings.wording import history_of
from locac_tui.service.project import Project
from tests.store.test_formats import DUMP
from tests.support.api import call
from tests.support.audits import journal_of, sql_finding, tar_finding, upload_evidence
from tests.support.standing import guard_evidence, status_of

NEAR = {"start_line": 7, "end_line": 7, "quote": "with tarfile.open(name) as archive:", "cwe": "CWE-23"}


def verdict(finding, ruling):
    return call("set_verdict", finding=finding, verdict=ruling, reason="The model says so.")


def commit_all(target):
    for words in ("init -q -b main", "add .", "-c user.name=a -c user.email=a@example.com commit -qm base"):
        subprocess.run(["git", *words.split()], cwd=target, check=True)


async def session_with(audits, *calls):
    live = await audits.new()
    live.results = await audits.calls(live, *calls)
    return live


async def standing(project):
    return {
        flaw.id: (flaw.status, flaw.judged_by, len(flaw.found_by)) for flaw in await project.register.flaws()
    }


async def test_one_label_names_two_flaws_and_one_flaw_has_two_labels(audits):
    one = await session_with(audits, tar_finding())
    two = await session_with(audits, sql_finding(), tar_finding())
    assert {label: flaw.id for label, flaw in (await one.flaws_by_label()).items()} == {"F1": "V1"}
    assert {label: flaw.id for label, flaw in (await two.flaws_by_label()).items()} == {
        "F1": "V2",
        "F2": "V1",
    }
    assert list((await standing(one.project)).items()) == [
        ("V2", ("open", None, 1)),
        ("V1", ("open", None, 2)),
    ]
    assert "The register has it already: V1" in two.results[1].text and "register" not in two.results[0].text


@pytest.mark.parametrize("status", ["refuted", "accepted"])
async def test_a_dismissal_carries_to_an_equal_finding_and_is_a_hint_on_a_near_one(audits, status):
    first = await session_with(audits, tar_finding())
    await first.project.judge(["v1"], status, "Only we upload.")
    equal = await session_with(audits, tar_finding())
    assert "Only we upload." in equal.results[0].text and await equal.exit_code("high") == 0
    assert await standing(first.project) == {"V1": (status, "auditor", 2)}
    near = await session_with(audits, tar_finding(**NEAR))
    assert "Only we upload." in near.results[0].text and await near.exit_code("high") == 3
    assert await standing(first.project) == {"V1": (status, "auditor", 2), "V2": ("open", None, 1)}
    await audits.calls(near, call("update_finding", finding="V2", duplicate_of="V1"))
    assert await status_of(near) == "duplicate" and await near.exit_code("high") == 0


async def test_near_findings_follow_moves_and_one_session_holds_two_apart(audits, target):
    first = await session_with(audits, tar_finding())
    (target / "unpack.py").write_text("# new\n" * 40 + (target / "unpack.py").read_text())
    moved = {**NEAR, "start_line": 47, "end_line": 47}
    await session_with(audits, tar_finding(**moved))
    assert await standing(first.project) == {"V1": ("open", None, 2)}
    await audits.calls(first, tar_finding(start_line=46, end_line=46, quote="name = upload.filename"))
    await session_with(audits, tar_finding(**moved | {"cwe": "CWE-89"}))
    assert list(await standing(first.project)) == ["V1", "V2", "V3"]


async def test_where_branches_disagree_the_flaw_counts(audits):
    root = await session_with(audits, tar_finding(), upload_evidence(), guard_evidence())
    one, two = [await audits.fork(root, root.length - 1) for _ in range(2)]
    await audits.calls(one, verdict("F1", "confirmed"))
    await audits.calls(two, verdict("F1", "refuted"))
    assert await standing(root.project) == {"V1": ("confirmed", "model", 1)}
    await audits.calls(await audits.fork(one, one.length - 1), verdict("F1", "refuted"))
    assert await standing(root.project) == {"V1": ("refuted", "model", 1)}
    await session_with(audits, tar_finding())
    assert await standing(root.project) == {"V1": ("open", None, 2)}


async def test_the_auditors_word_outranks_the_models_until_they_reopen(audits):
    live = await session_with(audits, tar_finding())
    register = live.project.register
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    await audits.calls(live, verdict("V1", "refuted"))
    assert await standing(live.project) == {"V1": ("confirmed", "auditor", 1)}
    assert await live.exit_code("high") == 3
    await live.project.judge(["V1"], "accepted", "It is internal.")
    await live.project.judge(["V1"], "open", "It is public now.")
    await audits.run(live, "Done.")
    assert not (await register.flaw("V1")).judged_by_a_person and await live.exit_code("high") == 3
    history = [each.text for each in history_of(await register.flaw("V1"))]
    assert [text.split()[0] for text in history] == ["Found,", "Confirmed", "Refuted", "Accepted", "Reopened"]


async def test_vanished_is_not_fixed_and_a_fixed_flaw_reopens_when_its_lines_return(audits, target):
    live = await session_with(audits, tar_finding())
    flawed = (file := target / "unpack.py").read_text()
    file.write_text(flawed.replace("extractall(folder)", 'extractall(folder, filter="data")'))
    assert await standing(live.project) == {"V1": ("open", None, 1)}
    await live.project.judge(["V1"], "fixed", "It has a filter.")
    await audits.run(live, "Done.")
    assert (
        await standing(live.project) == {"V1": ("fixed", "auditor", 1)} and await live.exit_code("low") == 0
    )
    file.write_text(flawed)
    await audits.run(live, "Done.")
    assert (await live.project.register.flaw("V1")).reopened and await live.exit_code("low") == 3


async def test_tools_take_the_id_of_a_flaw_that_another_session_found(audits):
    first = await session_with(audits, tar_finding())
    listed, added = (
        await session_with(audits, call("findings", project=True), upload_evidence("V1"))
    ).results
    assert "V1 high" in listed.text and "Evidence for V1 is kept" in added.text
    flaw = await first.project.register.flaw("V1")
    assert (len(flaw.found_by), len(flaw.evidence)) == (1, 1)
    [unknown] = (await session_with(audits, upload_evidence("V9"))).results
    assert unknown.failed and "There is no flaw V9" in unknown.text


async def test_historia_shows_status_judge_and_staleness(audits, target):
    first = await session_with(audits, tar_finding())
    await first.project.judge(["V1"], "confirmed", "I ran it.")
    (target / "unpack.py").write_text("pass\n")
    for result in (await session_with(audits, call("historia", query="member"), call("historia"))).results:
        assert "V1 is confirmed [judged by the auditor; changed]" in result.text


async def test_merging_and_splitting_keep_the_ids(audits):
    live = await session_with(audits, tar_finding(), sql_finding())
    await session_with(audits, tar_finding(**NEAR))
    register = live.project.register
    joined = await live.project.merge(["V2"], "V1")
    assert (joined.finding.severity, len(joined.found_by)) == ("critical", 3)
    assert (await register.flaw("V2")).duplicate_of == "V1"
    with pytest.raises(LocacError, match="merged into V1"):
        await live.project.judge(["V2"], "refuted", "No.")
    assert [each.id for each in await live.project.split("V1")] == ["V1", "V2"]
    assert [each.id for each in await live.project.split("V1")] == ["V1", "V3"]
    assert {found for *_, found in (await standing(live.project)).values()} == {1}
    for refused, cause in (
        (live.project.split("V1"), "no group"),
        (live.project.merge(["V1"], "v1"), "with itself"),
        (live.project.merge(["V1"], "V4"), "no flaw V4"),
        (live.project.judge(["V1", "F1"], "fixed", "Yes."), "such as V12"),
        (live.project.judge(["V1"], "duplicate", "Yes."), "no status"),
        (live.project.judge(["V1"], "refuted", " "), "needs a reason"),
    ):
        with pytest.raises(LocacError, match=cause):
            await refused


async def test_a_merge_into_a_dismissed_flaw_silences_nothing(audits):
    live = await session_with(audits, tar_finding(), sql_finding())
    await live.project.judge(["V1"], "refuted", "Only we upload.")
    joined = await live.project.merge(["V2"], "V1")
    assert (joined.status, joined.unheeded.opinion.ruling) == ("open", "refuted")


async def test_a_deleted_flaws_id_is_not_given_again(audits):
    kept = await session_with(audits, tar_finding())
    gone = await session_with(audits, tar_finding(), sql_finding())
    assert [flaw.id for flaw in await kept.project.flaws_lost_with(gone.info)] == ["V2"]
    await gone.close()
    await kept.project.delete(gone.info)
    await audits.calls(kept, sql_finding())
    assert sorted(await standing(kept.project)) == ["V1", "V3"]


async def test_two_terminals_triage_at_once(audits, target):
    (target / "many.py").write_text("".join(f"run({number})\n" for number in range(20)))
    claims = [
        tar_finding(path="many.py", start_line=at + 1, end_line=at + 1, quote=f"run({at})")
        for at in range(20)
    ]
    one = (await session_with(audits, *claims)).project
    other = await audits.project(model="claude-opus-5-6")
    await asyncio.gather(
        *((one, other)[at % 2].judge([f"V{at}"], "confirmed", f"Why {at}") for at in range(1, 21))
    )
    for project in (one, other):
        reasons = [flaw.verdict.reason for flaw in await project.register.flaws()]
        assert reasons == [f"Why {at}" for at in range(1, 21)]
    assert len(await one.sessions()) == len(await one.overviews()) == 1


async def test_a_store_of_the_first_release_gets_its_register(audits, target):
    database = Locations.find(str(target)).database
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(DUMP.read_text())
    [flaw] = await (await audits.project()).register.flaws()
    assert (flaw.id, flaw.finding.title, flaw.status, flaw.judged_by) == (
        "V1",
        "Zip slip",
        "confirmed",
        "auditor",
    )
    assert len(flaw.evidence) == 2 and [each.session for each in flaw.found_by] == ["root"]


async def test_the_same_text_on_a_new_line_inherits_no_dismissal(audits, target):
    first = await session_with(audits, tar_finding())
    await first.project.judge(["V1"], "refuted", "Only we upload.")
    (file := target / "unpack.py").write_text("archive.extractall(folder)\n" + file.read_text())
    for live in (await audits.new(), first):
        await audits.calls(live, tar_finding(title="The new line", start_line=1, end_line=1))
        assert await live.exit_code("high") == 3
    flaw = await first.project.register.flaw("V2")
    assert (flaw.status, flaw.finding.title) == ("open", "The new line")


async def test_a_group_keeps_its_first_text_and_shows_each_other_claim(audits, target):
    live = await session_with(audits, tar_finding())
    register = live.project.register
    await live.project.judge(["V1"], "confirmed", "I ran it.")
    other = await audits.new("auto")
    await audits.calls(
        other, tar_finding(title="Any file opens", severity="critical", description="Why.", **NEAR)
    )
    finding = (flaw := await register.flaw("V1")).finding
    assert (finding.citation.start_line, finding.severity, len(flaw.other_claims)) == (8, "critical", 1)
    for format in ("md", "sarif"):
        report = "".join([text async for text in live.project.export(format)])
        assert "Tar member escapes" in report and "Also reported as: Any file opens" in report
    edit = call("edit_file", path="unpack.py", old="tarfile.open(name)", new="tarfile.open(safe(name))")
    await audits.calls(other, edit)
    fixed = Verdict("F1", "fixed", "It is tested.", known_by="test")
    await journal_of(other).append(log.note("verdict", "fixed", facts=[fixed]))
    finding = (flaw := await register.flaw("V1")).finding
    assert (flaw.status, flaw.judged_by, finding.severity) == ("confirmed", "auditor", "high")


async def test_a_session_cannot_pass_the_gate_by_dismissing_a_flaw_that_it_took_over(audits):
    first = await session_with(audits, tar_finding())
    second = await session_with(audits, guard_evidence("V1"), verdict("V1", "refuted"))
    assert await second.exit_code("high") == 3 and await standing(first.project) == {"V1": ("open", None, 1)}
    assert [flaw.id for flaw in await first.project.flaws_lost_with(first.info)] == ["V1"]
    assert await first.project.flaws_lost_with(second.info) == []


async def test_a_file_that_goes_on_with_my_session_dismisses_and_lowers_nothing(audits, target, tmp_path):
    mine = await session_with(audits, tar_finding(), sql_finding())
    await mine.export_to("jsonl", file := tmp_path / "session.jsonl")
    await mine.close()
    async with aclosing(
        await Project.open(Locations.find(str(target), str(tmp_path / "db")), Settings())
    ) as other:
        theirs = await other.open_session((await other.import_file(file)).session, "read-only")
        lower = call("update_finding", finding="F2", severity="info", title="Spacing", reason="It is bound.")
        await audits.calls(theirs, guard_evidence(), verdict("F1", "refuted"), guard_evidence("F2"), lower)
        await theirs.export_to("jsonl", file)
    again = await audits.open((await mine.project.import_file(file)).session)
    sql, tar = await mine.project.register.flaws()
    assert (sql.finding.severity, tar.status, tar.unheeded.opinion.verdict.imported) == (
        "critical",
        "open",
        True,
    )
    assert sql.finding.title == "Search term reaches SQL"
    await audits.run(again, "Done.")
    assert [(flaw.finding.severity, flaw.status) for flaw in await again.flaws()] == [
        ("critical", "open"),
        ("high", "open"),
    ]
    length = again.length
    await again.catch_up_with_register()
    assert again.length == length


async def test_a_dismissal_does_not_cover_a_worse_claim_on_the_same_line(audits):
    nit, injection = tar_finding(severity="low", cwe="CWE-20"), tar_finding(severity="critical", cwe="CWE-78")
    rounds = (
        [injection, call("update_finding", finding="F1", cwe="CWE-20")],
        [tar_finding(severity="critical", cwe="CWE-20")],
        [nit, call("update_finding", finding="F1", severity="critical")],
    )
    first = await session_with(audits, nit)
    await first.project.judge(["V1"], "refuted", "It is a nit.")
    for calls in rounds:
        assert await (await session_with(audits, *calls)).exit_code("high") == 3
    await audits.calls(first, *rounds[1])
    assert await first.exit_code("high") == 3


async def test_a_dismissal_from_before_a_change_lapses_until_it_is_given_again(audits, target):
    first = await session_with(audits, tar_finding())
    commit_all(target)
    await first.project.judge(["V1"], "refuted", "The name is checked.")
    (file := target / "unpack.py").write_text(file.read_text().replace("upload.filename", "upload.path"))
    for code in (3, 0):
        live = await audits.new()
        audits.api.script(tar_finding(), "Done.")
        await live.review(await live.change_since("main"), "review it")
        await live.wait()
        assert await live.exit_code("high") == code
        await first.project.judge(["V1"], "refuted", "It still is.")


async def test_a_finding_with_no_cwe_does_not_join_two_weaknesses(audits):
    first = await session_with(audits, tar_finding(title="A nit", severity="low", **NEAR | {"cwe": ""}))
    for cwe in ("CWE-78", "CWE-89"):
        await session_with(audits, tar_finding(title=cwe, cwe=cwe))
    assert [flaw.finding.title for flaw in await first.project.register.flaws()] == ["CWE-78", "CWE-89"]


async def test_a_dismissal_lapses_for_good_once_evidence_lies_in_a_change(audits, target):
    first = await session_with(audits, tar_finding())
    commit_all(target)
    await first.project.judge(["V1"], "refuted", "The caller checks it.")
    await asyncio.sleep(0.02)  # A file's time advances in steps.
    (file := target / "app/views.py").write_text(file.read_text().replace("/srv/uploads", "/"))
    live = await audits.new()
    audits.api.script(tar_finding(), upload_evidence(), "Done.")
    await live.review(await live.change_since("main"), "review it")
    await live.wait()
    assert await live.exit_code("high") == 3
    assert await (await session_with(audits, tar_finding())).exit_code("high") == 3


async def test_a_flaw_in_an_excluded_file_is_not_called_gone(audits):
    await session_with(audits, tar_finding())
    project = await audits.project(exclude=("unpack.py",))
    report = "".join([text async for text in project.export("md")])
    assert "locac may not read this file" in report and "no longer has" not in report
