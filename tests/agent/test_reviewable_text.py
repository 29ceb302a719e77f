"""A notebook and a line of encoded data look the same to a scan, a review, the tools and a citation."""

import base64
import json
import re
import unicodedata

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation
from locac_tui.coverage.contents import contents_of
from locac_tui.findings import citations
from locac_tui.findings.citations import check, cite, locate, locate_all
from locac_tui.git.change import Versions
from locac_tui.git.hunks import hunks_of
from locac_tui.git.pieces import pieces
from locac_tui.target.files import read_text
from locac_tui.target.grep import grep
from locac_tui.workspace.edits import plan_edit, plan_write
from tests.support.api import call
from tests.support.audits import write_files
from tests.support.repositories import start_branch
from tests.support.samples import code_cell, noise, notebook, plot, printed, prose_cell, with_source_map
from tests.support.scans import SMALL, opening, openings, report, scan, scripted
from tests.target.trees import make_target

CALL = '    os.system("ls " + folder)'
CODE = f"import os\n\ndef show(folder):\n{CALL}\n"
CELLS = (prose_cell("# Notes\n"), code_cell("x = 1", [plot(300_000)]), code_cell(CODE, [printed(3_000)]))
NOTEBOOK = notebook(*CELLS)
STORED_LINE = next(line for line in NOTEBOOK.split("\n") if "os.system" in line)
LINE = NOTEBOOK.split("\n").index(STORED_LINE) + 1
SAVED = {
    "as Jupyter does": NOTEBOOK,
    "with CRLF and a mark": "\ufeff" + NOTEBOOK.replace("\n", "\r\n"),
    "on one line": notebook(*CELLS, indent=None),
    "with strings": notebook(*({**cell, "source": "".join(cell["source"])} for cell in CELLS)),
    "with split lines": notebook(*({**cell, "source": list("".join(cell["source"]))} for cell in CELLS)),
    "with escapes": NOTEBOOK.replace("system", "\\u0073ystem"),
}
DATA = noise(3_000)


async def change_of(path, old, new):
    [change] = await hunks_of([Versions(path, old and old.encode(), new.encode())], None)
    return change.file, "\n".join(piece.text for piece in pieces([change], 9_000))


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
async def test_a_notebook_is_its_code_however_it_is_saved(tmp_path, saved):
    target = make_target(tmp_path, {"a.ipynb": saved})
    file = read_text(target, "a.ipynb")
    shown = [line for number, line in enumerate(file.lines, 1) if number not in file.omitted]
    assert shown == ["x = 1", "# %%", *CODE.splitlines()]
    number = file.lines.index(CALL) + 1
    assert [(hit.line, hit.text) for hit in (await grep(target, r'system\("ls')).matches] == [(number, CALL)]
    assert check(target, "a.ipynb", number, number, CALL) == Citation(
        "a.ipynb", number, number, CALL, copies=1
    )
    assert f"+{number:>4}\t{CALL}" in (await change_of("a.ipynb", None, saved))[1]
    [content] = contents_of(target, ["a.ipynb"])
    assert (content.lines, content.version) == (len(file.lines), file.version)

    edited = json.loads(plan_edit(target, "a.ipynb", f"):\n{CALL}", '):\n    print("é\\n")\n    pass').after)
    expected = json.loads(saved.encode())
    expected["cells"][2]["source"] = edited["cells"][2]["source"]
    assert edited == expected
    assert "".join(edited["cells"][2]["source"]) == CODE.replace(CALL, '    print("é\\n")\n    pass')


async def test_the_tools_give_a_notebook_the_line_numbers_of_its_file(audits):
    start_branch(audits.target, {"a.ipynb": NOTEBOOK})
    read, old, outline, hit, in_output, raw = await audits.calls(
        await audits.new(),
        call("read_file", path="a.ipynb"),
        call("read_file", path="a.ipynb", revision="HEAD"),
        call("outline", path="a.ipynb"),
        call("grep", pattern=r'system\("ls'),
        call("grep", pattern="row 2999"),
        call("read_file", path="a.ipynb", start_line=LINE, end_line=LINE, raw=True),
    )
    assert f"\n{LINE}\t{CALL}\n" in read.text and len(read.text) < 300
    assert old.text.split("\n")[1:] == read.text.split("\n")[1:]
    assert [(each.start_line, each.end_line) for each in read.facts] == [(1, NOTEBOOK.count("\n"))]
    assert f"{LINE - 1}-{LINE} function show" in outline.text
    assert f"in show ({LINE - 1}-{LINE})\n  {LINE}: {CALL}" in hit.text
    assert "No match in the code" in in_output.text and "with `raw`: a.ipynb" in in_output.text
    assert STORED_LINE in raw.text and not raw.facts


async def test_a_scan_is_given_the_code_alone(audits, api):
    write_files(audits.target, {"a.ipynb": NOTEBOOK, "b.js": with_source_map("run(input);\n" * 200)})
    api.respond = scripted()
    await audits.project(context_window=SMALL)
    done = await scan(audits)
    [given] = map(opening, openings(api))
    assert f"\n{LINE}\t{CALL}\n" in given and "characters of source map #" in given
    assert "row 1" not in given and not re.search(r"\w{100}", given)
    assert "incomplete" not in (await report(done.session)).lower()


@pytest.mark.parametrize(
    "saved",
    [
        NOTEBOOK[:-9],
        "[" * 100_000,
        '{"cells": [{"cell_type": "code", "source": "run()", "source": ""}]}',
        '{"cells": [{"cell_type": "code", "source": [1]}]}',
        '{"cells": [{"cell_type": "code", "source": null}]}',
        '{"cells": {}, "worksheets": []}',
    ],
    ids=["cut", "deep", "repeated key", "number", "null", "other"],
)
def test_what_is_not_surely_a_notebook_is_plain_text(tmp_path, saved):
    file = read_text(make_target(tmp_path, {"a.ipynb": saved}), "a.ipynb")
    assert not file.is_notebook and file.lines[-1] == saved.splitlines()[-1]


async def test_a_review_of_a_notebook_compares_only_its_code():
    old = notebook(code_cell("a = 1\n"), code_cell(CODE))
    rerun = notebook(code_cell("a = 1\n", [plot(9_000)]), code_cell(CODE, [printed(50)]))
    file, text = await change_of("a.ipynb", old, rerun)
    assert not file.edits and "only the code cells are compared" in text
    changed = notebook(code_cell("a = 2\n"), code_cell("b = 3\n", [printed(50)]), code_cell(CODE))
    file, text = await change_of("a.ipynb", old, changed)
    rows = re.findall(r"(?m)^([-+]) *(\d+)\t(.*)", text)
    assert [mark + line for mark, _, line in rows] == ["-a = 1", "+a = 2", "+# %%", "+b = 3"]
    assert (file.added, file.removed) == (3, 1)
    assert "b = 3" in changed.split("\n")[int(rows[-1][1]) - 1]


def test_an_edit_changes_only_its_own_lines_of_a_notebook_and_never_breaks_it(tmp_path):
    target = make_target(tmp_path, {"a.ipynb": NOTEBOOK})
    assert plan_edit(target, "a.ipynb", '"ls "', '"dir "').after.decode() == NOTEBOOK.replace('"ls ', '"dir ')
    assert plan_edit(target, "a.ipynb", "# Notes", "# Plan").after.decode() == NOTEBOOK.replace(
        "# Notes", "# Plan"
    )
    with pytest.raises(LocacError, match="one cell at a time"):
        plan_edit(target, "a.ipynb", "x = 1\n# %%\nimport os", "")
    with pytest.raises(LocacError, match="no longer be a notebook"):
        plan_edit(target, "a.ipynb", "# Notes", '"')
    with pytest.raises(LocacError, match="no longer be a notebook"):
        plan_write(target, "a.ipynb", CODE)


def test_a_quote_of_the_stored_text_is_taken_and_stays_current(tmp_path):
    """Release 0.2.0 stored such quotes, and `read_file` with `raw` gives them."""
    target = make_target(tmp_path, {"a.ipynb": NOTEBOOK, "a.py": f'KEY = "{DATA[:600]}"\n'})
    for path, number, quote in [("a.ipynb", LINE, STORED_LINE), ("a.py", 1, f'KEY = "{DATA[:600]}"')]:
        citation = Citation(path, number, number, quote, copies=1)
        assert check(target, path, number, number, quote) == citation
        assert locate(target, citation).state == "current"


@pytest.mark.parametrize(
    ("before", "data", "kind"),
    [
        ("run('", DATA, "base64"),
        ("run('data:image/png;base64,", DATA[:200], "base64"),
        ("run('", base64.b64decode(DATA).hex(), "hex"),
    ],
    ids=["base64", "data URI", "hex"],
)
async def test_encoded_data_gives_way_to_a_marker_and_the_code_around_it_stays(tmp_path, before, data, kind):
    text = f"first\n{before}{data}'); after(1)\n"
    target = make_target(tmp_path, {"a.js": text})
    line = read_text(target, "a.js").lines[1]
    assert re.fullmatch(rf"{re.escape(before)}<{len(data):,} characters of {kind} #\w+>'\); after\(1\)", line)
    assert [hit.text for hit in (await grep(target, "after")).matches] == [line]
    assert (await grep(target, re.escape(data[50:70]))).in_left_out == ["a.js"]
    assert check(target, "a.js", 2, 2, line).quote == line
    file, shown = await change_of("a.js", text.replace(data[80:90], "0" * 10), text)
    assert file.added == 1 and f"+   2\t{line}" in shown and "Encoded data is left out of line 2" in shown
    assert plan_edit(target, "a.js", line, f"{line};").after.decode() == text.replace("(1)", "(1);")
    assert plan_write(target, "a.js", f"first\n{line}\n").after.decode() == text


async def test_read_file_gives_the_data_behind_a_marker(audits):
    write_files(audits.target, {"a.py": f"run('{DATA}')\n"})
    marked, raw = await audits.calls(
        await audits.new(), call("read_file", path="a.py"), call("read_file", path="a.py", raw=True, column=1)
    )
    assert DATA[:20] not in marked.text and "`raw` gives the data" in marked.text
    assert DATA in raw.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_marker_shows_the_start_of_data_that_is_text(tmp_path, encoding):
    script = "\n" * 900 + "import os; os.remove('a')\n" + "# and so on\n" * 50
    encoded = base64.b64encode(script.encode(encoding)).decode()
    [line] = read_text(make_target(tmp_path, {"a.py": f"exec(b64decode('{encoded}'))"}), "a.py").lines
    assert "which decode to: import os; os.remove('a')" in line


@pytest.mark.parametrize("line", ["/" * 900 + "usr/bin/python3", "+".join(["part1"] * 300), "-" * 900])
def test_code_in_the_alphabet_of_base64_stays(tmp_path, line):
    assert read_text(make_target(tmp_path, {"a.sh": line}), "a.sh").lines == [line]


async def test_a_marker_matches_no_search_with_ripgrep_or_without(tmp_path, monkeypatch):
    target = make_target(tmp_path, {"a.py": f"run('{DATA}')\n"})
    assert not (await grep(target, "characters of")).total
    monkeypatch.setenv("PATH", "")
    assert not (await grep(target, "characters of")).total


@pytest.mark.parametrize(("stored", "quoted"), [("NFD", "NFC"), ("NFC", "NFD")])
async def test_an_accent_may_be_one_character_or_two(tmp_path, stored, quoted):
    line = unicodedata.normalize(stored, "open('café/résumé')")
    quote = unicodedata.normalize(quoted, line)
    target = make_target(tmp_path, {"a.py": f"{line}\n", "long.js": f"{line[5:]};" * 200 + f"{line};end()"})
    citation = check(target, "a.py", 1, 1, quote)
    assert citation.quote == line and locate(target, citation).state == "current"
    assert check(target, "long.js", 1, 1, quote).quote == unicodedata.normalize("NFC", line)
    assert (await grep(target, quote[6:-2], "a.py")).total == 1
    assert plan_edit(target, "a.py", quote, f"safe_{quote}").after.decode() == f"safe_{line}\n"


def test_identical_quotes_are_looked_for_once(tmp_path, monkeypatch):
    target = make_target(tmp_path, {"a.py": "\n" * 50 + "run(command)\n" * 50})
    cited = [Citation("a.py", at + 1, at + 1, "run(command)", at, copies=50) for at in range(50)]
    searches = []
    find = citations._Source.find
    monkeypatch.setattr(citations._Source, "find", lambda *given: searches.append(given) or find(*given))
    assert {each.state for each in locate_all(target, cited).values()} == {"moved"}
    assert len(searches) == 1
    assert cite(target, "a.py", 100, 100) == Citation("a.py", 100, 100, "run(command)", 49, copies=50)
