"""Files that are not UTF-8 with line feeds, through the tools."""

from locac_tui.core.facts import Citation
from locac_tui.findings.citations import locate
from tests.support.api import call
from tests.support.audits import write_files
from tests.target.trees import make_target


async def test_the_encoding_setting_holds_for_reads_searches_and_edits(audits):
    write_files(audits.target, {"a.py": "密码 = 1\n".encode("gbk"), "w.py": "x = 1\n".encode("utf-16")})
    shown, found, edited, wide, long = await audits.calls(
        await audits.new("auto", encoding="gbk"),
        call("read_file", path="a.py"),
        call("grep", pattern="密码"),
        call("edit_file", path="a.py", old="1", new="2"),
        call("edit_file", path="w.py", old="1", new="2"),
        call("write_file", path="long.py", content="x\n" * 5_000),
    )
    assert "(gbk)" in shown.text and found.text == "a.py\n  1: 密码 = 1"
    assert "+密码 = 2" in edited.diff and "+x = 2" in wide.diff and long.summary == "+5000 -0"


def test_citations_that_took_a_lone_return_for_part_of_a_line_still_locate(tmp_path):
    target = make_target(tmp_path, {"short": "a\r# b\rrun(c)\r", "long": "x = 1\r" * 400 + "y = run(code)\r"})
    for path, quote, last in (("short", "a\r# b\rrun(c)", 3), ("long", "run(code)", 401)):
        located = locate(target, Citation(path, 1, 1, quote, copies=1))
        assert (located.state, located.citation.end_line) == ("moved", last)


async def test_a_read_gives_masked_ascii_and_tells_overloads_apart(audits):
    java = "class A {\n void r(int a) {}\n void r(long a) {}\n}\n"
    write_files(audits.target, {"a.php": ("line\n" * 9).encode("utf-16") + b"<?php run($x);", "A.java": java})
    masked, both, one = await audits.calls(
        await audits.new(),
        call("read_file", path="a.php"),
        call("read_file", path="A.java", symbol="A.r"),
        call("read_file", path="A.java", symbol="A.r", start_line=3),
    )
    assert "reads this in line 10: <?php run($x);" in masked.text
    assert "as start_line" in both.text and "long a" in one.text and "int a" not in one.text
