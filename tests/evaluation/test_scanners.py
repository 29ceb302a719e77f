"""Scanners, bad input, and the forms of a result."""

import hashlib
import io
import json
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.evaluation.corpora import (
    FIX,
    FLAW,
    PERFECT_SCANNER,
    corpus,
    local_pair,
    records,
    sarif,
    source,
)
from tests.support.audits import SAMPLE, write_files


def packed(path, files):
    if path.suffix == ".whl":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for name, text in files.items():
                member = tarfile.TarInfo(name)
                if text.startswith("->"):
                    member.type, member.linkname, text = tarfile.SYMTYPE, text[2:], ""
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_each_bad_case_is_named_and_counted_and_the_rest_go_on(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("locac_tui.evaluation.archives.MAX_BYTES", 50_000)
    flawed = {"package/run.py": source(100, FLAW)}

    def archived(name, files, **changes):
        sha256 = packed(tmp_path / name, files)
        return local_pair(tmp_path, f"_{name}", vulnerable={"archive": name, "sha256": sha256} | changes)

    def label(**changes):
        return [{"path": "run.py", "start_line": 1, "end_line": 1} | changes]

    (outside := tmp_path / "outside").mkdir()
    (tmp_path / "junk.tgz").write_text("junk")
    release = {"version": "1.0", "sha256": "0" * 64}
    bad = {
        "wrong hash": archived("hash.tgz", flawed, sha256="0" * 64),
        "escapes its folder: ../../up": archived("up.tgz", flawed | {"../../up": "x"}),
        f"escapes its folder: {outside}/x": archived("root.whl", {f"{outside}/x": "x"}),
        "more than the limit": archived("bomb.whl", {"run.py": " " * 60_000}),
        "no sound zip or tar": local_pair(tmp_path, "junk", fixed={"archive": "junk.tgz"}),
        "There is no folder": local_pair(tmp_path, "gone", fixed={"folder": "nowhere"}),
        "past the last line, 240": local_pair(tmp_path, "long", locations=label(end_line=241)),
        "names no file": local_pair(tmp_path, "hidden", locations=label(path="dist/bundle.js")),
        "ends before it starts": local_pair(tmp_path, "back", locations=label(start_line=2)),
        '`cwe` must be like "CWE-78"': local_pair(tmp_path, "cwe", cwe="78"),
        "Did you mean `exclude`?": local_pair(tmp_path, "typo", exclud=[]),
        "Did you mean `fixed_lines_by_diff`?": local_pair(tmp_path, "inner", locations=label(fixed_lines=[])),
        "Did you mean `run.py`?": local_pair(tmp_path, "deep", locations=label(path="src/run.py")),
        "fixed release: It has the same files": local_pair(tmp_path, "same", fixed={"folder": "same/old"}),
        "plain `package` name": local_pair(tmp_path, "flag", ecosystem="PyPI", package="-e.", fixed=release),
        "Expected `object`": None,
    }
    linked = archived("link.tgz", flawed | {"package/out": f"->{outside}", "package/out/x": "x"})
    file = corpus(tmp_path, *bad.values(), linked, linked)
    ended = cli("eval", "--cases", file, "--scanner", PERFECT_SCANNER, "--json")
    cases, summary = records(ended)
    *failed, good, twin = cases.values()
    for words, case in zip([*bad, "same id"], [*failed, twin], strict=True):
        assert (case["outcome"], case["false_alarm"]) == ("incomplete", None)
        assert words in case["reason"] and words in ended.err
    assert (ended.code, good["outcome"], summary["recall"]["of"]) == (1, "found", 18)
    assert list(outside.iterdir()) == []
    planned = cli("eval", "--cases", file, "--dry-run")
    assert planned.code == 1 and [words for words in bad if words not in planned.out] == []


def test_a_label_may_start_with_a_dot_and_may_name_a_zips_top_folder_or_not(cli, tmp_path):
    for side, code in (("old", FLAW), ("new", FIX)):
        packed(tmp_path / f"{side}.whl", {"top/run.py": source(100, code)})
    sides = {"vulnerable": {"archive": "old.whl"}, "fixed": {"archive": "new.whl"}}
    for path in ("run.py", "top/run.py"):
        label = {"path": f"./{path}", "start_line": 100, "end_line": 100}
        file = corpus(tmp_path, {"id": "zip", "locations": [label], **sides})
        case = records(cli("eval", "--cases", file, "--scanner", sarif(100, path=path), "--json"))[0]["zip"]
        assert (case["outcome"], case["weak_control"]) == ("found", True)


def test_the_output_never_replaces_an_input(cli, tmp_path):
    file = corpus(tmp_path, local_pair(tmp_path, "shell"))
    (link := tmp_path / "link.jsonl").symlink_to(file)
    before = file.read_bytes()
    for arguments in (
        ["--cases", file, "--dry-run", "-o", link],
        ["--cases", file, "--dry-run", "-o", tmp_path / "shell/old/score.md"],
        ["compare", file, file, "-o", file],
        ["show", file, "-o", file],
    ):
        ended = cli("eval", *arguments)
        assert ended.code == 1 and "which this command reads" in ended.err
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("scanner", "words"),
    [
        ("echo no rules >&2; exit 2", "status 2, and its stdout is empty"),
        ("echo Scanning…", "not valid JSON"),
        (f"{sarif()}; exit 2", "status 2, and so failed"),
        (f"{sarif(100)}; kill -9 $$", "status 137"),
        (sarif(100, invocations=[{"executionSuccessful": False}]), "says that it failed"),
        (sarif(100, path="elsewhere.py"), "names a file of the release"),
        ("""echo '{"runs": []}'""", "no run with `results`"),
        ("""echo '{"runs": [{}]}'""", "no run with `results`"),
        ("./no-such-scanner", "did not start"),
        ("sleep 60", "did not end within 1 s"),
    ],
)
def test_a_scanner_that_fails_is_named(cli, tmp_path, scanner, words):
    file = corpus(tmp_path, local_pair(tmp_path, "shell"))
    timeout = 1 if "sleep" in scanner else 60
    ended = cli("eval", "--cases", file, "--scanner", scanner, "--scanner-timeout", timeout, "--json")
    case = records(ended)[0]["shell"]
    assert (ended.code, case["outcome"]) == (1, "incomplete") and words in case["reason"]


def test_a_python_scanner_does_not_import_the_release(cli, tmp_path):
    file = corpus(tmp_path, local_pair(tmp_path, "shell"))
    (tmp_path / "shell/old/colorsys.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert (
        cli("eval", "--cases", file, "--scanner", f"{sys.executable} -c 'import colorsys' && {sarif()}").code
        == 0
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not (shutil.which("pip") or shutil.which("pip3")), reason="pip is not on PATH")
def test_pip_fetches_a_wheel_once_and_never_builds_a_source_archive(cli, tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    for name, value in {"NO_INDEX": "1", "FIND_LINKS": str(index), "CONFIG_FILE": "/dev/null"}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    about = {
        "WHEEL": "Wheel-Version: 1.0\n",
        "METADATA": "Metadata-Version: 2.1\nName: shell\nVersion: 1.0\n",
    }
    files = {f"shell-1.0.dist-info/{name}": text for name, text in about.items()}
    wheel = packed(index / "shell-1.0-py3-none-any.whl", files | {"run.py": source(100, FLAW)})
    backend = {
        "shell-2.0/pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="own"\nbackend-path=["."]\n',
        "shell-2.0/own.py": f"open({str(tmp_path / 'ran')!r}, 'w')",
        "shell-2.0/run.py": source(120, FIX),
    }
    sdist = packed(index / "shell-2.0.tar.gz", backend)
    common = {"ecosystem": "PyPI", "package": "shell"}
    file = corpus(
        tmp_path,
        local_pair(tmp_path, "wheel", **common, vulnerable={"version": "1.0", "sha256": wheel}),
        local_pair(tmp_path, "sdist", **common, fixed={"version": "2.0", "sha256": sdist}),
    )
    cases, _ = records(cli("eval", "--cases", file, "--scanner", PERFECT_SCANNER, "--json"))
    assert (
        cases["wheel"]["outcome"] == "found" and "pip could not fetch shell 2.0" in cases["sdist"]["reason"]
    )
    assert not (tmp_path / "ran").exists()
    shutil.rmtree(index)
    assert cli("eval", "--cases", file, "--scanner", PERFECT_SCANNER, "--only", "wheel").code == 0


def test_a_result_is_a_table_and_markdown_and_can_be_compared(cli, tmp_path):
    pairs = [local_pair(tmp_path, f"case-{number}") for number in range(5)]
    odd = local_pair(tmp_path, "odd", negative_control="weak", disclosed="2025") | {"id": "<b>|\x1b"}
    file = corpus(tmp_path, *pairs, odd)
    file.write_text(file.read_text(), "utf-16")
    good, silent, report = (tmp_path / name for name in ("good.jsonl", "silent.jsonl", "good.md"))
    table = cli("eval", "--cases", file, "--scanner", PERFECT_SCANNER, "-o", good).out
    rows = [" ".join(line.split()) for line in table.splitlines()]
    assert "Recall 6 of 6 100% 61% to 100%" in rows and "False alarms 0 of 5 0% 0% to 43%" in rows
    assert "2025 1 of 1 100% 21% to 100%" in rows and "<b>|<U+001B> found weak control 0" in rows
    assert cli("eval", "show", good, "-o", report).out == table
    assert "| &lt;b>\\|<U+001B> | found |" in report.read_text()

    silent.write_text(
        cli("eval", "--cases", file, "--scanner", sarif(), "--json").out, "utf-8-sig", newline="\r\n"
    )
    assert (
        "B in 6. B has more than noise would explain (p = 0.031)" in cli("eval", "compare", silent, good).out
    )
    cli("eval", "--cases", file, "--scanner", sarif(), "--only", "case-0", "--runs", 2, "-o", silent)
    out = cli("eval", "compare", good, silent).out
    assert "2 missed" in out and "may be only noise (p = 1.000)" in out and "on one side: 5 cases" in out
    assert out.count("not tested") == 5 and re.search(r"A is \S+good.jsonl, of 20\S+ \S+ UTC: the", out)
    assert records(cli("eval", "compare", good, silent, "--json"))[1]["found"]["is_noise"]


def test_the_manuals_example_is_a_corpus(cli, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/contributing/evaluation.md").read_text()
    (file := tmp_path / "cases.json").write_text(manual.split("```json\n")[1].split("```")[0])
    for name in ("before", "after"):
        write_files(tmp_path / name, SAMPLE | {f"{name}.py": ""})
    ended = cli("eval", "--cases", file, "--scanner", sarif(8, path="unpack.py"), "--json")
    case = records(ended)[0]["shop-upload"]
    assert (case["outcome"], case["right_cwe"], case["false_alarm"]) == ("found", False, True)


def test_bad_usage_is_refused_before_any_work(cli, tmp_path, home):
    (broken := tmp_path / "broken.json").write_text('{"pairs": [\n{}\n')
    (empty := tmp_path / "empty.json").write_text(json.dumps({"pairs": []}))
    for arguments, words in [
        (["--cases", broken], "is no corpus"),
        (["--cases", empty], "is no corpus"),
        (["--cases", tmp_path], "Cannot read"),
        (["--only", "guarddog"], "Did you mean `guarddog-CVE-2022-23531`?"),
        (["--runs", "0"], "--runs"),
        (["--jobs", "0"], "--jobs must be"),
        (["--scanner", ""], "--scanner"),
        (["--scanner", "x", "--scan"], "calls no model"),
        (["--db", "x"], "--db"),
        (["-o", tmp_path / "no/such.md"], "Cannot write"),
        (["--format", "sarif"], "jsonl or md"),
        (["the", "parser"], "Usage: locac eval"),
        (["compare", broken, broken], "is no whole result"),
    ]:
        ended = cli("eval", *arguments)
        assert (ended.code, ended.out) == (1, "") and words in ended.err
    assert not (home / ".locac").exists()
