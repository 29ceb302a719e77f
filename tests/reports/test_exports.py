import json
import os
from pathlib import Path

import pytest
from jsonschema import Draft4Validator

from locac_tui.core.errors import LocacError
from locac_tui.core.usage import Usage
from tests.support.api import call, reply
from tests.support.audits import tar_finding, upload_evidence, write_files

SCANNER = "guarddog/scanners/package_scanner.py"


@pytest.fixture
def samples():
    folder = Path(os.environ.get("LOCAC_TEST_DATA", ""))
    if not (folder / "bandit-guarddog-0.1.4.sarif").is_file():
        pytest.skip("LOCAC_TEST_DATA does not name a folder with Bandit's file and the SARIF schema")
    return folder


@pytest.fixture
async def export(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    return lambda path: live.export_to("md", path)


async def test_a_failed_export_leaves_the_old_file_and_no_other(export, tmp_path, monkeypatch):
    async def half(*_):
        yield "half"
        raise OSError(28, "No space left on device")

    (folder := tmp_path / "out").mkdir()
    (folder / "report.md").write_text("old")
    monkeypatch.setattr("locac_tui.reports.exports.exported", half)
    with pytest.raises(LocacError, match=r"(?i)no space"):
        await export(folder / "report.md")
    assert [each.read_text() for each in folder.iterdir()] == ["old"]


async def test_an_export_refuses_the_store_and_what_is_no_file(export, audits, tmp_path):
    database = (await audits.project()).locations.database
    (tmp_path / "link.md").symlink_to(database)
    for path in (database, Path(f"{database}-wal"), tmp_path / "link.md"):
        with pytest.raises(LocacError, match="locac's store"):
            await export(path)
    for path in (tmp_path, tmp_path / "missing" / "report.md", tmp_path / ("x" * 300)):
        with pytest.raises(LocacError, match=r"is a folder|Cannot write"):
            await export(path)


async def test_nothing_that_the_target_planted_is_written_through(export, target, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "report.md").write_text("precious")
    (target / "report.md").symlink_to(outside / "report.md")
    (target / "reports").symlink_to(outside)
    os.mkfifo(target / "pipe.md")
    for name in ("report.md", "pipe.md"):
        await export(target / name)
        assert (target / name).read_text().startswith("# Security audit")
    with pytest.raises(LocacError, match="symlink in the target"):
        await export(target / "reports" / "report.md")
    assert (outside / "report.md").read_text() == "precious"


async def test_a_private_report_stays_private(export, tmp_path):
    (path := tmp_path / "report.md").touch(0o600)
    await export(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("finished", [True, False])
async def test_an_audit_of_guarddog_comes_out_right_in_both_reports(
    audits, guarddog, samples, tmp_path, finished
):
    lines = (guarddog / SCANNER).read_text().split("\n")

    def at(line):
        return {"path": SCANNER, "start_line": line, "end_line": line, "quote": lines[line - 1]}

    def verdict(label, ruling):
        return call("set_verdict", finding=label, verdict=ruling, reason=f"It is {ruling} by the code.")

    audits.target = guarddog
    live = await audits.new(max_tokens=100_000)
    assert (await live.triage.add_leads(samples / "bandit-guarddog-0.1.4.sarif")).startswith(
        "6 leads from Bandit"
    )
    work = reply(
        call("read_file", path=SCANNER),
        call("add_evidence", finding="L2", note="The archive is the user's.", **at(44)),
        verdict("L2", "confirmed"),
        verdict("L1", "refuted"),
        tar_finding(title="A download is unpacked unchecked", **at(158)),
        usage=Usage(1_000 if finished else 100_000, 0, 0, 100),
    )
    run = await audits.run(live, work, *["Done."] * finished)
    assert run.status == ("finished" if finished else "over budget")
    support = call("add_evidence", finding="F2", note="It comes from the network.", **at(153))
    audits.api.script(reply(support, verdict("F2", "confirmed")), "It holds.")
    await live.triage.challenge("F2")
    for format in ("md", "sarif"):
        await live.export_to(format, tmp_path / f"report.{format}")

    markdown, sarif = (
        (tmp_path / "report.md").read_text(),
        json.loads((tmp_path / "report.sarif").read_text()),
    )
    assert ("Status: complete" if finished else "Status: INCOMPLETE") in markdown
    for words in (
        "**2 flaws:**",
        "(2 confirmed)",
        f"{SCANNER}:158",
        "4 of 6 scanner leads went unchecked",
    ):
        assert words in markdown
    assert "shutil.unpack_archive(zippath, unzippedpath)" in markdown and "refuted by the code" in markdown
    Draft4Validator(json.loads((samples / "sarif-schema-2.1.0.json").read_text())).validate(sarif)
    [results], [[invocation]] = ([each[key] for each in sarif["runs"]] for key in ("results", "invocations"))
    assert sorted(each["locations"][0]["physicalLocation"]["region"]["startLine"] for each in results) == [
        47,
        158,
    ]
    assert invocation["executionSuccessful"] == finished
    assert ("incomplete" in json.dumps(invocation).lower()) != finished


async def both_reports(live):
    return ["".join([text async for text in live.export(format)]) for format in ("md", "sarif")]


async def test_reports_name_the_audited_commit_and_what_has_changed_since(audits, target):
    audited, later = "a1" * 20, "b2" * 20
    write_files(target, {".git/HEAD": audited})
    live = await audits.new()
    await audits.calls(live, call("read_file", path="unpack.py"), call("read_file", path="README.md"))
    assert all(audited in text and "after being read" not in text for text in await both_reports(live))
    write_files(target, {".git/HEAD": later, "unpack.py": "other = 'code'\n"})
    markdown, sarif = await both_reports(live)
    assert f"**Commit:** `{audited}`" in markdown and f"has since moved to `{later}`" in markdown
    assert "changed since they were read:\n\n- `unpack.py`\n\n" in markdown
    properties = json.loads(sarif)["runs"][0]["properties"]
    assert (properties["commit"], properties["coverage"]["changedSinceRead"]["paths"]) == (
        audited,
        ["unpack.py"],
    )
    assert f"has moved from {audited} to {later}" in sarif
    await audits.calls(live, call("read_file", path="unpack.py"))
    markdown, sarif = await both_reports(live)
    assert f"Earlier runs began at `{audited}`" in markdown and "after being read" not in markdown + sarif


async def test_reports_say_when_a_challenge_is_overruled(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding(), upload_evidence())
    refute = call("set_verdict", finding="F1", verdict="refuted", reason="It is guarded.")
    audits.api.script(reply(upload_evidence(against=True), refute), "Done.")
    await live.triage.challenge("V1")
    assert not any("a challenge found it" in text for text in await both_reports(live))
    await live.project.judge(["V1"], "confirmed", "It is not.")
    assert all("a challenge found it refuted" in text for text in await both_reports(live))


@pytest.mark.parametrize("seq", [2, 3], ids=["a reply", "a result"])
async def test_reports_say_that_an_imported_file_was_damaged(audits, tmp_path, seq):
    live, path = await audits.new(), tmp_path / "audit.jsonl"
    await audits.calls(live, tar_finding())
    assert not any("lacked" in text for text in await both_reports(live))
    await live.export_to("jsonl", path)
    await live.close()
    await live.project.delete(live.info)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    torn = (
        "{torn" if (each["type"], each.get("seq")) == ("message", seq) else json.dumps(each)
        for each in records
    )
    path.write_text("\n".join(torn))
    imported = await audits.open((await live.project.import_file(path)).session)
    assert all(f"file lacked 1 step ({seq})" in text for text in await both_reports(imported))
