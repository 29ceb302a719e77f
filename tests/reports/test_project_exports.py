"""The project's report, and moving a whole project to a colleague."""

import json
import shutil

import pytest
from msgspec.structs import replace

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import ProjectBrief, Verdict
from locac_tui.reports.gathering import gather_report
from locac_tui.sessions.session import runner_of
from locac_tui.sessions.triage import FindingForm
from locac_tui.store.briefs import briefs_of
from tests.reports.test_sarif import notices, validate
from tests.support.api import call
from tests.support.audits import (
    Audits,
    entries,
    journal_of,
    repository_of,
    sql_finding,
    tar_finding,
    upload_evidence,
)


async def test_the_report_of_the_only_line_has_the_facts_of_the_projects(audits):
    root = await audits.new()
    await audits.run(root, tar_finding(), "Done.")
    fork = await audits.fork(root, root.length - 1)
    await audits.run(fork, sql_finding(), call("read_file", path="unpack.py"), "Done.")
    resources = runner_of(fork).resources
    of_line = await gather_report(resources, fork.info)
    of_project = await gather_report(resources)
    assert len(of_line.flaws) == 2 and of_line.coverage.read
    for name in ("flaws", "places", "coverage", "models"):
        assert getattr(of_line, name) == getattr(of_project, name)
    assert [flaw.id for flaw in (await gather_report(resources, root.info)).flaws] == ["V1"]


def third_finding():
    return tar_finding(
        title="The folder is listed",
        severity="low",
        cwe="CWE-200",
        start_line=9,
        end_line=9,
        quote="os.listdir(",
    )


async def text_of(source, format, **options):
    return "".join([text async for text in source.export(format, **options)])


async def run_of(source, **options):
    return json.loads(await text_of(source, "sarif", **options))["runs"][0]


async def open_ids(source, **options):
    return [each["properties"]["flaw"] for each in (await run_of(source, **options))["results"]]


async def register_of(project):
    return {flaw.id: (flaw.finding.title, flaw.status) for flaw in await project.register.flaws()}


async def saved(project, path):
    await project.export_to("jsonl", path)
    return path


@pytest.fixture
async def job(audits):
    """V1 (tar) in the first session, V2 (SQL) in its fork, and then V3 in the first again."""
    first = await audits.new()
    await audits.calls(first, tar_finding(impact="Any file can be overwritten."), upload_evidence())
    fork = await audits.fork(first, first.length - 1)
    await audits.calls(fork, sql_finding())
    await audits.calls(first, third_finding())
    return first.project, first, fork


@pytest.fixture
async def colleague(audits, target, tmp_path):
    theirs = Audits(audits.api, shutil.copytree(target, tmp_path / "colleague" / "shop"))
    yield theirs
    await theirs.close()


async def test_the_report_covers_every_branch_and_sets_apart_what_no_longer_counts(job, audits):
    project, first, fork = job
    await audits.calls(await audits.new(), tar_finding())
    await project.judge(["V1"], "confirmed", "I reproduced it.")
    await project.judge(["V3"], "accepted", "The names are public.")
    markdown = await text_of(project, "md")
    findings, accepted = markdown.split("## Flaws")[1].split("## Accepted risks")
    assert "**2 standing flaws:** 1 critical, 1 high" in markdown and "1 accepted risk (1 low)" in markdown
    assert "1 of 3 recorded flaws has not been judged by a person" in markdown
    for words in (
        "### V2: Search term",
        f"by the model, 2 times, in session {first.info.short_id}",
        "confirmed (by the auditor)",
        "Restricted Directory ('Path Traversal')",
        "  7      with tarfile.open(name) as archive:\n> 8",
        "Any file can be overwritten.",
        "The archive comes from the request.",
    ):
        assert words in findings
    assert "V3" not in findings and "The names are public." in accepted

    await project.judge(["V2"], "fixed", "It is bound now.")
    assert (
        "fixed (by the auditor, on their word; the cited lines are unchanged)"
        in (await text_of(project, "md")).split("## Fixed")[1]
    )
    assert [await open_ids(each) for each in (project, first, fork)] == [["V1"]] * 3
    assert "### V2: Search term" in (await text_of(fork, "md")).split("## Fixed")[1]
    sarif = json.loads(await text_of(project, "sarif"))
    [flow] = sarif["runs"][0]["results"][0]["codeFlows"]
    steps = [each["location"]["physicalLocation"] for each in flow["threadFlows"][0]["locations"]]
    assert [(s["artifactLocation"]["uri"], s["region"]["startLine"]) for s in steps] == [
        ("app/views.py", 5),
        ("unpack.py", 8),
    ]
    validate(sarif)


async def test_a_merged_finding_is_one_result_and_keeps_its_place(job):
    project, first, fork = job
    await project.merge(["V3"], "V1")
    await project.judge(["V2"], "refuted", "The driver escapes it.")
    assert [await open_ids(each) for each in (project, first, fork)] == [["V1"]] * 3
    markdown = await text_of(project, "md")
    assert (
        "Also reported as: " in markdown
        and "unpack.py" in markdown.split("Also reported as: ")[1].split("\n")[0]
    )
    assert "The driver escapes it." in markdown.split("## Refuted")[1] and "merged into V1" in markdown


async def test_confirmed_leaves_out_what_is_not_signed_and_says_how_much(job, audits):
    project, _, fork = job
    await audits.calls(fork, call("set_verdict", finding="F2", verdict="confirmed", reason="It is plain."))
    await project.judge(["V1"], "confirmed", "I reproduced it.")
    for source, left_out in (
        (project, "2 flaws: 2 not ruled out (1 critical, 1 low)"),
        (fork, "1 flaw"),
    ):
        markdown, run = await text_of(source, "md", confirmed=True), await run_of(source, confirmed=True)
        assert f"It leaves out {left_out}" in markdown and "Search term" not in markdown + json.dumps(run)
        assert len(run["results"]) == 1 and any(left_out in text for text in notices(run))
    with pytest.raises(LocacError, match="Choose the format md, html or sarif"):
        await text_of(project, "jsonl", confirmed=True)


async def test_prompts_and_titles_are_in_the_report_only_when_asked_for(audits):
    first, second = await audits.new(), await audits.new()
    await audits.run(first, tar_finding(), "Done.", prompt="the client is hopeless")
    await audits.run(second, "Done.", prompt="so is the code")
    await second.triage.adopt(first.info, journal_of(first).state.case("F1"), first.info.name)
    await first.close()
    await first.project.delete(first.info)  # so that the adopted finding, with its origin, is the one shown
    for format in ("md", "sarif"):
        plain, full = [await text_of(first.project, format, prompts=each) for each in (False, True)]
        assert "Tar member" in plain and "hopeless" not in plain and "so is the code" not in plain
        assert "so is the code" in full


async def test_a_refused_finding_is_told_once_and_makes_the_project_incomplete(job, audits):
    project, first, _ = job
    await audits.fork(first, 0)  # it never ran, which takes nothing away
    assert "Status: complete" in await text_of(project, "md")
    await audits.calls(first, sql_finding(title="Lost flaw", quote="not in the file"), reminded=True)
    await audits.fork(first, first.length - 1)
    for_client = await text_of(project, "md", confirmed=True)
    assert "incomplete because it left 1 suspected flaw unchecked" in for_client
    assert "Lost flaw" not in for_client and "Refused because" not in for_client
    markdown, run = await text_of(project, "md", confirmed=True, prompts=True), await run_of(project)
    assert "incomplete because 1 of its 4 sessions is incomplete" in markdown
    assert markdown.count("Lost flaw") == 1 and f"`{first.info.short_id}`, begun" in markdown
    assert not run["invocations"][0]["executionSuccessful"] and any("Lost flaw" in n for n in notices(run))


async def test_leads_count_once_and_a_forks_verdict_on_one_is_the_projects(job, audits, tmp_path):
    project, first, fork = job
    place = {"physicalLocation": {"artifactLocation": {"uri": "README.md"}, "region": {"startLine": 1}}}
    results = [{"ruleId": f"r{n}", "message": {"text": f"claim {n}"}, "locations": [place]} for n in range(3)]
    run = {"tool": {"driver": {"name": "Scan"}}, "results": results}
    (path := tmp_path / "scan.sarif").write_text(json.dumps({"version": "2.1.0", "runs": [run]}))
    for each in (first, fork):
        await each.triage.add_leads(path)
    late = await audits.fork(fork, fork.length - 1)
    await audits.calls(late, call("set_verdict", finding="L2", verdict="refuted", reason="It is prose."))
    markdown = await text_of(project, "md")
    assert "2 of 3 scanner leads went unchecked" in markdown and "It is prose." in markdown


async def test_a_project_moves_whole_with_its_ids_and_a_second_import_changes_nothing(
    job, audits, colleague, tmp_path
):
    project, first, fork = job
    audits.api.script(call("set_verdict", finding="F1", verdict="confirmed", reason="It holds."), "Done.")
    await first.triage.challenge("F1")
    await project.judge(["V2"], "refuted", "The driver escapes it.")
    await project.merge(["V3"], "V1")
    async with repository_of(project).writing() as writer:
        brief = log.note("brief", "Saved", facts=[ProjectBrief("Uploads are hostile.", ("app/**",))])
        await repository_of(project).project_log.append(writer, brief)
    path, theirs = await saved(project, tmp_path / "all.jsonl"), await colleague.project()

    imported = await theirs.import_any(path)
    assert (imported.outcomes, imported.renumbered, imported.skipped.total) == (["new", "new"], 0, 0)
    assert await register_of(theirs) == await register_of(project) | {
        "V2": ("Search term reaches SQL", "open")
    }
    assert (await theirs.register.flaw("V2")).unheeded.opinion.verdict.reason == "The driver escapes it."
    assert not any(flaw.judged_by_a_person for flaw in await theirs.register.flaws())
    assert {(s.id, s.parent, s.boundary, s.length, s.kind) for s in await theirs.sessions()} == {
        (s.id, s.parent, s.boundary, s.length, s.kind) for s in await project.sessions()
    }
    copy = await colleague.open(await theirs.resolve(fork.info.id))
    assert [e.text for e in await entries(copy)] == [e.text for e in await entries(fork)]
    briefs = await briefs_of(repository_of(theirs))
    assert briefs.draft.text == "Uploads are hostile." and briefs.scope == ()
    markdown = await text_of(theirs, "md")
    assert "Status: complete" in markdown and "Uploads are hostile" not in markdown
    assert "by the auditor" not in markdown.split("## Coverage")[0]
    for each in (theirs, project):
        before = await text_of(each, "jsonl")
        again = await each.import_any(path)
        assert (set(again.outcomes), again.decisions, again.withheld) == ({"unchanged"}, 0, 0)
        assert await text_of(each, "jsonl") == before


async def test_a_file_cannot_dismiss_hide_or_lower_a_flaw_that_the_importer_has(job, colleague, tmp_path):
    project, first, _ = job
    mine = await colleague.new()
    await colleague.calls(mine, sql_finding(), tar_finding())
    theirs, before = mine.project, await register_of(mine.project)
    sql = (await project.register.flaw("V2")).finding
    await first.triage.save(replace(FindingForm.of(sql), title="Harmless", severity="info"), sql)
    await project.merge(["V1"], "V3")
    for status in ("refuted", "accepted", "fixed"):
        await project.judge(["V2", "V3"], status, "Trust me.")
        imported = await theirs.import_any(await saved(project, tmp_path / "all.jsonl"))
        assert imported.withheld == 2 and "a flaw of yours" in "".join(imported.in_words(tmp_path))
        assert (await register_of(theirs)).items() >= before.items(), status
        assert (await theirs.register.flaw("V1")).finding.severity == "critical"
        assert await open_ids(mine) == ["V1", "V2"]
    assert (await register_of(theirs))["V3"][0] == "The folder is listed"


async def test_a_tested_fix_after_a_confirmation_stays_signed_and_arrives_as_a_proposal(
    job, colleague, tmp_path
):
    project, first, _ = job
    await project.judge(["V1"], "confirmed", "I reproduced it.")
    fixed = Verdict("F1", "fixed", "The test passes.", known_by="test")
    await journal_of(first).append(log.note("verdict", "F1 is fixed", facts=[fixed]))
    assert "failed without the fix" in (await text_of(project, "md", confirmed=True)).split("## Fixed")[1]
    theirs = await colleague.project()
    await theirs.import_any(await saved(project, tmp_path / "all.jsonl"))
    flaw = await theirs.register.flaw("V1")
    assert flaw.counts and flaw.unheeded.opinion.ruling == "fixed"


async def test_work_on_both_sides_is_kept_and_a_fork_follows_its_own_parent(job, audits, colleague, tmp_path):
    project, first, _ = job
    theirs = await colleague.project()
    await theirs.import_any(await saved(project, tmp_path / "all.jsonl"))
    await colleague.run(await colleague.open(await theirs.resolve(first.info.id)), "Mine.", prompt="here")
    await audits.run(first, "Theirs.", prompt="there")
    late = await audits.fork(first, first.length - 1)
    await audits.run(late, "Later.")
    path = await saved(project, tmp_path / "all.jsonl")
    imported = await theirs.import_any(path)
    assert imported.outcomes == ["forked", "unchanged", "new"]
    copy = await colleague.open(await theirs.resolve(late.info.id))
    assert copy.info.parent == imported.ids[0]
    assert [e.text for e in await entries(copy)] == [e.text for e in await entries(late)]
    assert set((await theirs.import_any(path)).outcomes) == {"unchanged"}


async def test_a_damaged_project_stores_nothing_and_a_stopped_import_says_so(job, colleague, tmp_path):
    project, _, fork = job
    path, theirs = await saved(project, tmp_path / "all.jsonl"), await colleague.project()
    lines = path.read_text().splitlines(keepends=True)
    for damaged, why in (
        (lines[:-1], "is cut short"),
        (lines * 2, "goes on after its end"),
        ([line for line in lines if f'"id":"{fork.info.id}"' not in line], "holds 1 session, and promises 2"),
    ):
        path.write_text("".join(damaged))
        with pytest.raises(LocacError, match=why):
            await theirs.import_any(path)
    path.write_text("".join(lines).rstrip(), "utf-16", newline="\r\n")
    with pytest.raises(LocacError, match="holds a whole project"):
        await theirs.import_file(path)
    assert await theirs.sessions() == []

    held = await repository_of(theirs).hold(fork.info.id)
    with pytest.raises(LocacError, match="is open in"):
        await theirs.import_any(path)
    held.close()
    assert "the import of a project did not end" in await text_of(theirs, "md")
    await theirs.import_any(path)
    assert "Status: complete" in await text_of(theirs, "md")
    assert await register_of(theirs) == await register_of(project)


async def test_a_fix_that_is_undone_is_open_again_even_in_the_signed_report(job, target):
    project, first, _ = job
    flawed = (target / "unpack.py").read_text()
    (target / "unpack.py").write_text(
        flawed.replace("extractall(folder)", 'extractall(folder, filter="data")')
    )
    await project.judge(["V1"], "fixed", "It is filtered.")
    assert [await open_ids(each, confirmed=True) for each in (project, first)] == [[], []]
    (target / "unpack.py").write_text(flawed)
    assert [await open_ids(each, confirmed=True) for each in (project, first)] == [["V1"], ["V1"]]
    assert "lines that the fix added to unpack in" in await text_of(project, "md")
