import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color

from locac_tui.core.facts import Citation, Finding
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import text_block
from locac_tui.core.opinions import NO_VERDICT, Standing
from locac_tui.core.state import Case
from locac_tui.core.text import visible
from locac_tui.ui.findings.preview import case_lines
from locac_tui.ui.render.blocks import MAX_PIECE_CHARS, MAX_PIECE_LINES, MarkdownSplitter, split_markdown
from locac_tui.ui.render.code import code_runs, diff_runs
from locac_tui.ui.render.rows import text_of, wrap
from locac_tui.ui.render.safe import ControlFilter, one_line_content, plain_content
from locac_tui.ui.transcript.entries import entry_parts
from locac_tui.ui.transcript.parts import markdown_parts, rows_of
from locac_tui.ui.transcript.tail import Draft
from tests.support.records import entry_of

FRAGMENTS = [
    *["\n", "\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "word", "Q", "Q Q", "漢字", "e\u0301", "🙂"],
    *["```", "```py\n", "\n```\n", "~~~", "`", "*", "**", "_", "__", "~~", "\\", "# ", "> ", "- ", "1. "],
    *["|", "| a | b |\n|---|--:|\n", "---", "===", "[", "]", "(", ")", "![Q](Q)", "[Q]: /Q 'Q'", "<Q>"],
    *["\x1b[2J", "\x00", "\x9b", "\r", "\u202e", "\u2028", "\x0c", "&#27;", "<http://a/%1b>", "[/x]"],
]
documents = st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join)


def rows(source, width=62):
    return [row for part in markdown_parts(split_markdown(source)) for row in rows_of(part, width)]


def drawn(source, width=62):
    return [row.text[2:].rstrip() for row in rows(source, width)]


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> and Vec<String>",
        "&#27; &amp; <http://example.com/%1b>",
        "[/x] [a=b, [@click=app.quit]x[/]",
        "__init__.py, __del__ and _private_ in snake_case_name",
        "a*b*c, src/*/*.py, **/*.py and f(*args, **kwargs)",
        r"..\..\boot.ini and ^\.\./",
        "[ref]: http://example.com 'title'",
        "![alt](http://example.com/a.png) handlers[name](arg)",
        "+ added",
    ],
)
def test_what_might_be_code_is_shown_as_written(text):
    assert drawn(text) == [text]


def test_markdown_is_laid_out():
    source = (
        "## Title\n\nSome **bold** `code` and [a link](https://example.com).\n\n"
        "- one\n  - nested\n- two\n\n3. third\n\n> quoted\n\n```python\nx = 1\n\ny = 2\n```\n\n"
        "| a | n |\n|---|--:|\n| left | 100 |\n"
    )
    assert drawn(source) == [
        *["Title", "", "Some bold code and a link (https://example.com).", ""],
        *["• one", "  • nested", "• two", "", "3. third", "", "▎ quoted", ""],
        *["│ x = 1", "│", "│ y = 2", "", "a       n", "────  ───", "left  100"],
    ]


def test_a_fence_inside_a_list_item_stays_in_it():
    source = "1. Run:\n\n   ```sh\n   ls\n\n   id\n   ```\n2. Done"
    assert drawn(source) == ["1. Run:", "", "   │ ls", "   │", "   │ id", "2. Done"]


@pytest.mark.parametrize(
    "source",
    ["| a |\n|---|\n| b | surplus |", "> " * 40 + "surplus", "- " * 40 + "surplus", "```surplus\n```"],
)
def test_what_the_parser_would_drop_is_kept(source):
    assert "surplus" in "".join(drawn(source, 200))


def test_a_table_too_wide_for_columns_becomes_records():
    source = "| first | second | third |\n|-|-|-|\n| aaaaaaaaaa | bbbbbbbbbb | cccccccccc |"
    assert drawn(source, 22) == ["first: aaaaaaaaaa", "second: bbbbbbbbbb", "third: cccccccccc"]


@pytest.mark.parametrize(
    "source",
    [
        "```py\n" + "Q = 1\n" * 2_000 + "```",
        "Q" * 1_000_000,
        "- Q\n" * 5_000,
        "| Q |\n|-|\n" + "| Q |\n" * 900,
    ],
    ids=["fence", "line", "list", "table"],
)
def test_a_huge_block_is_cut_into_bounded_pieces_that_lose_nothing(source):
    blocks = split_markdown(source)
    assert all(len(b.text) <= MAX_PIECE_CHARS and b.text.count("\n") < MAX_PIECE_LINES for b in blocks)
    assert sum(block.text.count("Q") for block in blocks) == source.count("Q")


@settings(max_examples=400)
@given(documents, st.integers(12, 70))
def test_any_markdown_is_safe_fits_and_keeps_its_words(source, width):
    texts = [row.text for row in rows(source, width)]
    for text in texts:
        assert visible(text) == text and "\t" not in text and "\n" not in text
        assert cell_len(text) <= width
    assert "".join(texts).count("Q") >= source.count("Q")


@settings(max_examples=300)
@given(documents, st.integers(1, 9))
def test_a_streamed_reply_is_drawn_as_the_stored_one(source, size):
    draft = Draft()
    for at in range(0, len(source), size):
        draft.add("text", source[at : at + size])
        draft.parts()
    assert draft.parts() == entry_parts(entry_of("reply", [text_block(source)]), expanded=False)


@given(st.text("ab 漢\n", max_size=80), st.integers(2, 20))
def test_wrapping_can_be_undone(text, width):
    wrapped = wrap([(text, "bold")], width)
    assert "".join(row.text + row.glue for row in wrapped) == text + "\n"
    assert all(cell_len(row.text) <= width for row in wrapped)


def test_plain_text_is_never_markup_or_control():
    assert plain_content("[/x]\t\x1b[2J\u202e", "bold").plain == "[/x]    <U+001B>[2J<U+202E>"
    assert one_line_content("one\ntwo " * 9, limit=8).plain == "one two…"


def test_the_filter_removes_controls_without_changing_the_width():
    segments = [Segment("a\x1b]52;c;x\x07\u202eb\u00a0漢")]
    [filtered] = ControlFilter().apply(segments, Color(0, 0, 0))
    assert visible(filtered.text) == filtered.text and filtered.text.endswith("b\u00a0漢")
    assert filtered.cell_length == segments[0].cell_length


@pytest.mark.parametrize("hint", [{"language": "Python"}, {"path": "src/a.py"}])
def test_code_is_highlighted_by_language_or_file_name(hint):
    lines = code_runs("\nimport os\n\treturn '\x1b'", **hint)
    assert list(map(text_of, lines)) == ["", "import os", "    return '<U+001B>'"]
    assert all(any(style for _, style in runs) for runs in lines[1:])


def test_an_unknown_language_is_not_guessed():
    assert code_runs("import os", language="no-such", path="notes.no-such") == [[("import os", "")]]


def test_a_lexer_that_backtracks_without_end_is_abandoned(monkeypatch):
    from pygments.lexer import RegexLexer
    from pygments.token import Keyword

    endless = type("Endless", (RegexLexer,), {"tokens": {"root": [(r"(a+)+b", Keyword)]}})
    monkeypatch.setattr("locac_tui.system.lexing._lexer", lambda name: endless())
    assert list(map(text_of, code_runs("a" * 80, language="c"))) == ["a" * 80]


def test_a_diff_keeps_its_signs():
    lines = diff_runs("@@ -1 +1 @@\n-old\n+new")
    assert list(map(text_of, lines)) == ["@@ -1 +1 @@", "-old", "+new"]
    assert len({style for [(_, style)] in lines}) == 3


def test_the_parsers_are_not_imported_until_needed():
    script = (
        "import sys, locac_tui.ui.transcript.view;"
        "print([name for name in sys.modules if name.startswith(('markdown_it', 'pygments'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


LONG_BLOCKS = {
    "table": "| a | b |\n|---|---|\n" + "| Q | two |\r\n" * 3_000,
    "paragraph": "Q word " * 6_000,
    "lines": "Q word\n" * 6_000,
    "list": "- Q item\n  more\n" * 3_000,
    "code": "```py\n" + "Q = 1\n\n" * 6_000 + "Q" * 30_000 + "\r\n```",
}


@pytest.mark.parametrize("name", LONG_BLOCKS)
@pytest.mark.parametrize("size", [997, 4_000])
def test_a_long_block_settles_as_it_streams_and_loses_nothing(name, size):
    source = f"Before.\n\n{LONG_BLOCKS[name]}\n\n**After.**"
    splitter, settled = MarkdownSplitter(), []
    for at in range(0, len(source), size):
        settled += splitter.feed(source[at : at + size])
        assert sum(len(block.text) for block in splitter.unsettled()) < 25_000
    blocks = settled + splitter.unsettled()
    assert blocks == split_markdown(source) and blocks[-1] == ("markdown", "**After.**", False, "")
    assert sum(block.text.count("Q") for block in blocks) == source.count("Q")


def test_a_findings_description_and_fix_are_markdown_with_inert_links():
    inert = "![x](http://a/b.png) <b>html</b> [@click=app.quit]y"
    finding = Finding(
        "F1", "t", "high", Citation("a.py", 1, 1, "x"), f"**Impact:** all. {inert}", fix="Use `safe`."
    )
    flaw = Flaw(1, finding, Standing(NO_VERDICT), ())
    lines = case_lines(flaw, Case(finding, 1, (), ()), {}, 100)
    styles = {text: style.strip() for line in lines for text, style in line}
    assert styles["Impact:"] == "bold" and styles["safe"] == "$text-primary"
    assert f"Impact: all. {inert}" in map(text_of, lines)
