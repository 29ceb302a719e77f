import os
import re

import pytest

from locac_tui.agent.tools.tool import MAX_OUTPUT
from tests.support.api import call
from tests.support.audits import write_files


def read(path, **arguments):
    return call("read_file", path=path, **arguments)


def spans(result):
    return [(read.path, read.start_line, read.end_line) for read in result.facts]


async def test_only_whole_lines_that_were_shown_count_as_read(audits):
    write_files(audits.target, {"min.js": f"a\n{'x' * 100_000}\nb\n"})
    calls = [read("unpack.py", start_line=5, end_line=99), call("grep", pattern="extractall")]
    ranged, hit, cut, part = await audits.calls(
        await audits.new(), *calls, read("min.js"), read("min.js", start_line=2, column=2_001)
    )
    assert spans(ranged) == [("unpack.py", 5, 9)] and "   8\t        archive.extractall" in ranged.text
    assert "\n  8: " in hit.text and not hit.facts
    assert spans(cut) == [("min.js", 1, 1), ("min.js", 3, 3)]
    assert "go on with start_line=2, column=2001" in cut.text
    assert not part.facts and len(part.text) <= MAX_OUTPUT and "Go on with column=" in part.text


async def test_following_the_hints_reads_a_long_file_exactly_once(audits):
    lines = [f"line {number} " + "y" * (number % 90) for number in range(1, 2_501)]
    write_files(audits.target, {"long.py": "\n".join(lines)})
    live, start, seen = await audits.new(), 1, []
    while start:
        [result] = await audits.calls(live, read("long.py", start_line=start))
        assert len(result.text) <= MAX_OUTPUT
        seen += re.findall(r"\t(.*)", result.text)
        assert spans(result) == [("long.py", start, len(seen))]
        start = (hint := re.search(r"start_line=(\d+)", result.text)) and int(hint[1])
    assert seen == lines


async def test_long_listings_and_searches_say_how_to_get_the_rest(audits):
    write_files(audits.target, {f"lib/f{number}.py": "needle " * 40 for number in range(620)})
    for result in await audits.calls(
        await audits.new(), call("list_files", depth=2), call("grep", pattern="needle")
    ):
        assert len(result.text) <= MAX_OUTPUT and "Narrow" in result.text and "left out" not in result.text


async def test_a_very_deep_file_can_be_read_in_the_smallest_window(audits):
    path = "/".join(["d" * 200] * 18) + "/a.py"
    write_files(audits.target, {path: "first\n"})
    [result] = await audits.calls(await audits.new(context_window=8_000), read(path))
    assert spans(result) == [(path, 1, 1)]


async def test_what_cannot_be_read_is_an_error_that_names_the_cause(audits, tmp_path):
    write_files(audits.target, {"logo.png": b"\x89PNG\0\0\0\1" * 99, "min.js": "x" * 3_000})
    os.mkfifo(audits.target / "pipe")
    (tmp_path / "outside").write_text("not the target's")
    (audits.target / "link").symlink_to(tmp_path / "outside")
    causes = {
        read("logo.png"): "binary",
        read("pipe"): "FIFO",
        read("app"): "folder",
        read("link"): "outside",
        read("../outside"): "outside",
        read("unpak.py"): "unpack.py",
        read("unpack.py", start_line=10): "only 9 lines",
        read("unpack.py", start_line=5, end_line=4): "reversed",
        read("min.js", column=9_999): "only 3,000 characters",
        call("grep", pattern="("): "pattern",
        call("list_files", path="/"): "outside",
    }
    *errors, search = await audits.calls(await audits.new(), *causes, call("grep", pattern="target's"))
    for result, cause in zip(errors, causes.values(), strict=True):
        assert result.failed and cause in result.text and not result.facts
    assert search.text.startswith("No match")


async def test_names_and_bytes_that_are_not_utf_8_leave_the_session_sendable(audits):
    try:
        write_files(audits.target, {os.fsdecode(b"caf\xe9.py"): b"nom = 'Andr\xe9'\n"})
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    live = await audits.new()
    listed, found = await audits.calls(live, call("list_files", glob="caf*"), call("grep", pattern="nom"))
    name = listed.text.split("  ")[0]
    [result] = await audits.calls(await audits.reopen(live), read(name))
    assert "André" in result.text and found.text.startswith(f"{name}\n  1:")


async def test_an_excluded_file_reaches_the_model_by_no_reading_tool(audits):
    write_files(audits.target, {"app/prod.env": "KEY=hunter2\n", "vault/acme.txt": "hunter2\n"})
    (audits.target / "harmless.txt").symlink_to("app/prod.env")
    calls = [call("list_files"), call("grep", pattern="hunter|KEY"), call("grep", pattern=".", glob="*.env")]
    for path in ("app/prod.env", "app/../app/prod.env", "harmless.txt", "vault", "app/prod.en"):
        calls += [
            read(path),
            read(path, column=1),
            call("grep", pattern=".", path=path),
            call("list_files", path=path),
            call("outline", path=path),
        ]
    listed, *results = await audits.calls(await audits.new(exclude=("*.env", "vault/")), *calls)
    assert all(result.failed for result in results[2:])
    assert b"hunter2" not in audits.api.raw[-1] and b"acme" not in audits.api.raw[-1]
    assert "Excluded by the auditor: 2 paths" in listed.text
