import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locac_tui.target.diffs import MAX_DIFF_CHARACTERS, MAX_LINE_CHARACTERS, unified_diff

LINES = st.lists(st.sampled_from("aaabbcdefghijk"), min_size=1, max_size=40)


def file(lines):
    return "".join(f"{line}\n" for line in lines).encode()


@given(LINES, LINES)
def test_applying_the_diff_gives_the_new_file(old, new):
    result, at = [], 0
    for line in unified_diff("f", file(old), file(new)).text.split("\n")[2:]:
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            result += old[at : int(hunk[1]) - 1]
            at = int(hunk[1]) - 1
            assert len(result) == int(hunk[2]) - 1
            continue
        if line[0] != "+":
            assert old[at] == line[1:]
            at += 1
        if line[0] != "-":
            result.append(line[1:])
    assert result + old[at:] == new


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"a", b"a", ""),
        (None, b"", "Empty file f added (0 bytes)"),
        (b"\0", b"\0\1", "Binary file f changed (1 to 2 bytes)"),
        (None, b"a", "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n\\ No newline at end of file"),
        (b"caf\xe9\r\n", b"tea\r\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-caf\\xe9\n+tea"),
        (b"a\r\n", b"a\n", "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\r\n+a"),
    ],
)
def test_awkward_files_are_described_truly(old, new, expected):
    assert unified_diff("f", old, new).text == expected


def test_distant_edits_in_a_long_file_stay_small():
    old = list(range(30_000))
    new = ["first", *old[1:-1], "last"]
    assert unified_diff("f", file(old), file(new)).text.count("\n") == 13


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b"a\nb\n" * 20_000, b"b\nb\na\n" * 20_000, "more lines of the diff left out"),
        (b"a" * 10**6, b"b" * 10**6, "characters left out"),
        (b"\n" * 10**6, b"a", "too many lines"),
    ],
    ids=["repetitive", "one long line", "too many lines"],
)
def test_a_huge_diff_is_bounded_and_says_so(old, new, said):
    diff = unified_diff("f", old, new).text
    assert said in diff
    assert len(diff) < MAX_DIFF_CHARACTERS + 2 * MAX_LINE_CHARACTERS


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (b"++ left out \xe2\x80\xa6]\n", (1, 1, False)),
        (b"b\n" * 5_000, (5_000, 1, True)),
        (b"b" * 5_000, (1, 1, True)),
        (b"\0\1", (0, 0, True)),
    ],
    ids=["whole", "many lines", "long line", "binary"],
)
def test_a_diff_counts_all_its_lines_and_says_whether_it_is_partial(new, expected):
    diff = unified_diff("f", b"a\n", new)
    assert (diff.added, diff.removed, diff.partial) == expected


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "gbk"])
def test_text_is_compared_as_text_however_it_is_saved(encoding, end):
    old, new = (f"# 中文{end}{line}{end}".encode(encoding) for line in ("a", "b"))
    assert unified_diff("f", old, new, encoding="gbk").text.endswith("@@ -1,2 +1,2 @@\n # 中文\n-a\n+b")


def test_a_change_of_encoding_alone_is_named():
    assert "from utf-16-le with a byte order mark to utf-8" in unified_diff("f", b"\xff\xfea\0", b"a").text


def test_neither_a_nul_nor_a_carriage_return_hides_added_code():
    assert "\n+run()" in unified_diff("a.py", b"x\n", b"x\n# \0\0\rrun()\n").text


def test_a_new_file_that_is_too_long_to_show_is_still_counted():
    assert unified_diff("f", None, b"\n" * 600_000).added == 600_000
