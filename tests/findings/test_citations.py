import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, Finding
from locac_tui.core.grouping import Known, near_flaws, same_claim
from locac_tui.findings.citations import MAX_QUOTE_CHARS, check, cite, locate
from tests.target.trees import make_target

SINK = "    tar.extractall(path)"
CODE = f"import tarfile\n\ndef one(tar, path):\n{SINK}\n    return path\n\ndef two(tar, path):\n{SINK}\n"


@pytest.fixture
def target(tmp_path):
    return make_target(tmp_path, {"a.py": CODE, "long.py": "value = 1\n" * 300})


def finding(citation, cwe="CWE-22"):
    return Finding("F1", "title", "high", citation, "description", cwe)


@pytest.mark.parametrize(
    "quote", [SINK, "extractall( path )", f"   4\t{SINK}", "\ntar.extractall(\r\n\tpath)\n"]
)
def test_any_true_quote_of_a_line_gives_the_same_citation(target, quote):
    assert check(target, "./a.py", 1, 6, quote) == Citation("a.py", 4, 4, SINK, 0, copies=2)


def test_a_quote_may_span_blank_lines_with_their_gutter(target):
    cited = check(target, "a.py", 1, 8, "   5\t    return path\n   6\n   7\tdef two(")
    assert (cited.place, cited.quote) == ("a.py:5-7", "    return path\n\ndef two(tar, path):")


def test_identical_lines_are_told_apart(target):
    first, second = (check(target, "a.py", line, line, SINK) for line in (4, 8))
    assert (first.occurrence, second.occurrence) == (0, 1)
    assert not same_claim_as(finding(first), finding(second))


@pytest.mark.parametrize(
    ("start", "end", "quote", "message"),
    [
        (4, 4, "tar.extractall(dest)", r"not in a\.py(?s:.*)4\t    tar\.extractall\(path\)"),
        (3, 5, "def one(tar, path):\n...\nreturn path", "not in"),
        (5, 5, "returnpath", "not in"),
        (4, 4, SINK.upper(), "not in"),
        (7, 7, SINK, "The text is at line 8, line 4"),
        (40, 41, SINK, "only 8 lines.*at line 8, line 4"),
        (0, 0, SINK, "No `start_line`.*at line 4, line 8"),
        (5, 3, SINK, "reversed"),
        (0, 4, SINK, "counted from 1"),
        (4, 4, " \n", "blank"),
        (4, 4, "path", "too short"),
        (4, 4, "   4\t", "too short"),
    ],
)
def test_a_quote_that_does_not_hold_says_what_to_change(target, start, end, quote, message):
    with pytest.raises(LocacError, match=message):
        check(target, "a.py", start, end, quote)


@pytest.mark.parametrize(("start", "end"), [(4, 4), (2, 3), (40, 41), (0, 0)])
def test_a_quote_that_occurs_once_is_taken_where_it_is(target, start, end):
    assert check(target, "a.py", start, end, f"{SINK}\nreturn path").place == "a.py:4-5"


def test_a_range_has_a_limit(target):
    with pytest.raises(LocacError, match="at most 200 lines"):
        cite(target, "long.py", 1, 201)


def test_cite_agrees_with_check_and_refuses_blank_lines(target):
    assert cite(target, "a.py", 2, 4) == check(target, "a.py", 1, 5, f"def one(tar, path):\n{SINK}")
    with pytest.raises(LocacError, match="blank"):
        cite(target, "a.py", 2, 2)


def test_a_minified_line_is_cited_by_its_quoted_part(tmp_path):
    line = "var a = 1; " * 50_000 + "eval( user )" + ";b()" * 100_000
    target = make_target(tmp_path, {"min.js": line})
    cited, whole = check(target, "min.js", 1, 1, "eval(user)"), cite(target, "min.js", 1, 1)
    assert (cited.quote, len(whole.quote) <= MAX_QUOTE_CHARS) == ("eval( user )", True)
    make_target(tmp_path, {"min.js": "\n" + line})
    located = locate(target, cited, context=0)
    [(number, text)] = located.lines
    assert (located.state, number, cited.quote in text, len(text) < 1100) == ("moved", 2, True, True)


@pytest.mark.parametrize(
    ("line", "changed", "state", "now"),
    [
        (4, CODE, "current", 4),
        (4, CODE.replace("    ", "\t"), "current", 4),
        (4, "\n" + CODE, "moved", 5),
        (4, "# licence\n" * 50 + CODE, "moved", 54),
        (8, "\n\n" + CODE, "moved", 10),
        (8, CODE.replace(SINK, "    pass", 1), "current", 8),
        (4, CODE.replace("all(path)", "all(path, filter='data')", 1), "stale", 4),
        (4, "import os\n" + CODE.replace("extractall(", "safe_extractall(", 1), "stale", 4),
        (8, CODE.removesuffix(f"{SINK}\n"), "stale", 8),
        (4, CODE.replace(SINK, f"#{SINK}"), "stale", 4),
        (4, "", "stale", 4),
    ],
    ids=range(11),
)
def test_a_citation_follows_its_own_lines_or_is_stale(target, line, changed, state, now):
    cited = cite(target, "a.py", line, line)
    (target.root / "a.py").write_text(changed)
    located = locate(target, cited)
    assert (located.state, located.citation.start_line) == (state, now)
    assert finding(located.citation).fingerprint == finding(cited).fingerprint


def test_a_line_among_others_like_it_still_moves(tmp_path):
    code = "".join(f"cursor.execute(query, {name})\n" for name in "abcdefgh")
    cited = cite(make_target(tmp_path, {"a.py": code}), "a.py", 6, 6)
    assert locate(make_target(tmp_path, {"a.py": "\n\n\n" + code}), cited).citation.start_line == 9


def test_locate_shows_the_code_around_and_never_raises(target):
    assert [number for number, _ in locate(target, cite(target, "a.py", 7, 7), 2).lines] == [5, 6, 7, 8]
    for path, start, end in (("gone.py", 1, 1), ("../a.py", 1, 1), ("a.py", 99, 0), ("a.py", -5, -9)):
        located = locate(target, Citation(path, start, end, "", -1))
        assert (located.state, located.lines) == ("stale", [])


@given(st.lists(st.text("ab( \t", max_size=4), min_size=1, max_size=8), st.data())
def test_any_citation_follows_a_shift(tmp_path_factory, lines, data):
    start = data.draw(st.integers(1, len(lines)))
    end = data.draw(st.integers(start, len(lines)))
    assume("".join(lines[start - 1 : end]).strip())
    folder, text = tmp_path_factory.mktemp("shift"), "\n".join(lines) + "\n"
    cited = cite(make_target(folder, {"a": text}), "a", start, end)
    assert cited.quote == "\n".join(lines[cited.start_line - 1 : cited.end_line])
    located = locate(make_target(folder, {"a": "# new\n" * 20 + text}), cited)
    assert (located.state, located.citation.start_line) == ("moved", cited.start_line + 20)


def test_a_wider_quote_of_one_place_is_the_same_flaw(target):
    narrow, wide = cite(target, "a.py", 4, 4), cite(target, "a.py", 3, 5)
    assert near_flaws(finding(narrow), [known(finding(wide))]) == [1]
    assert near_flaws(finding(narrow), [known(finding(wide, "CWE-400"))]) == []
    assert not same_claim_as(finding(cite(target, "a.py", 3, 4)), finding(cite(target, "a.py", 4, 5)))


def test_a_citation_does_not_pass_to_its_twin_when_a_copy_is_removed(target):
    first = check(target, "a.py", 4, 4, SINK)
    (target.root / "a.py").write_text(f"import tarfile\n\n\n\n\n\n\n\n\ndef two(tar, path):\n{SINK}\n")
    assert (first.copies, locate(target, first).state) == (2, "stale")


def known(recorded):
    return Known(1, 1, recorded.fingerprint, recorded.cwe, recorded.citation)


def same_claim_as(one, other):
    return same_claim(one, [known(other)]) is not None
