"""The structure in what the model is shown: outlines, symbols, grouped matches and overviews."""

import re

import pytest

from locac_tui.agent.tools import overview
from tests.support.api import call
from tests.support.audits import write_files

SHOP = """\
import os

class Cart:
    def run(self):
        os.system(a)
        os.system(b)

class Till:
    @staticmethod
    def run():
        pass
os.system(c)
"""


@pytest.fixture
def ask(audits):
    async def ask(files, *calls, **settings):
        write_files(audits.target, files)
        return await audits.calls(await audits.new(**settings), *calls)

    return ask


def spans(result):
    return [(read.start_line, read.end_line) for read in result.facts]


@pytest.mark.parametrize("data", [SHOP.encode(), SHOP.replace("\n", "\r\n").encode("utf-16")])
async def test_matches_are_grouped_under_their_file_and_function(ask, data):
    search = {"pattern": "system", "path": "s"}
    plain, around, files, outline = results = await ask(
        {"s/shop.py": data, "s/notes.md": "a\nsystem\n"},
        call("grep", **search),
        call("grep", **search, context=3, glob="*.py"),
        call("grep", **search, files_only=True),
        call("outline", path="s/shop.py"),
    )
    assert plain.text.split("\n") == [
        "s/notes.md (no outline)",
        "  2: system",
        "s/shop.py",
        " in Cart.run (4-6)",
        "  5:         os.system(a)",
        "  6:         os.system(b)",
        " in no known definition",
        "  12: os.system(c)",
    ]
    assert " ".join(re.findall(r"(?m)^  (\d+.)", around.text)) == "2- 3- 4- 5: 6: 7- 8- 9- 10- 11- 12:"
    assert files.text == "s/notes.md (1)\ns/shop.py (3)"
    assert outline.text == (
        "s/shop.py: 12 lines, 4 definitions\n3-6 class Cart\n 4-6 method run\n8-11 class Till\n 9-11 method run"
    )
    assert not any(each.facts for each in results)


async def test_a_symbol_is_read_or_its_candidates_are_listed(ask):
    def read(symbol, path="shop.py", **more):
        return call("read_file", path=path, symbol=symbol, **more)

    method, filled, further, chosen, prose, twice, typo, unknown, outline = await ask(
        {"shop.py": SHOP, "a.md": "one\ntwo\n"},
        *(read("Till.run"), read("Till.run", start_line=1, end_line=2), read("Cart", start_line=5)),
        *(read("run", start_line=9), read("f", "a.md"), read("run"), read("Cart.rum"), read("zzz")),
        call("outline", path="a.md"),
    )
    assert [spans(each) for each in (method, filled, further, chosen)] == [
        [(9, 11)],
        [(9, 11)],
        [(5, 6)],
        [(9, 11)],
    ]
    assert spans(prose) == [(1, 2)] and "no outline" in prose.text and "no outline" in outline.text
    for result in (twice, typo, unknown):
        assert result.failed and not result.facts
        assert "method Cart.run (4-6)" in result.text and "method Till.run (9-11)" in result.text
    assert "class Cart" in unknown.text and "class Cart" not in typo.text


async def test_in_a_small_window_each_result_says_how_to_get_the_rest(ask):
    files = {
        "long.py": "".join(f"def f{n}(): needle\n" for n in range(900)),
        "wide": f"{'x' * 290}\n" * 40 + "pin",
    }
    files |= {f"d{n}/a.txt": "needle" for n in range(260)}
    outline, hits, names, wide, listed = results = await ask(
        files,
        call("outline", path="long.py"),
        call("grep", pattern="needle", path="long.py", context=2),
        call("grep", pattern="needle", files_only=True),
        call("grep", pattern="pin", context=25),
        call("list_files"),
        context_window=16_000,
    )
    assert not any("left out" in each.text for each in results)
    assert f"Shown: {hits.text.count(' in f')} of 900 matching lines" in hits.text
    assert f"Shown: {names.text.count('(1)')} of 1,160 matching lines in 261 files" in names.text
    assert "41: pin" in wide.text
    assert (
        f"[{261 - listed.text.count('/  1 file')} more folders" in listed.text
        and "4 more files in ." in listed.text
    )
    line = int(re.search(r"add `:(\d+)`", outline.text)[1])
    [rest] = await ask({}, call("outline", path=f"long.py:{line}"))
    assert f"function f{line - 2}\n[" in outline.text and rest.text.split("\n")[1].endswith(f"f{line - 1}")


async def test_a_large_folder_gives_an_overview(ask, monkeypatch):
    files = {f"p/src/api/{n}.go": "a\n" * 30 for n in range(100)} | {
        f"p/src/web/{n}.ts": "a\r" * 10 for n in range(100)
    }
    files |= {"p/README.md": "", "p/src/web/logo.png": b"\x89PNG\0\0\0\1\n" * 99}
    listings = [
        call("list_files", path="p", **more)
        for more in ({}, {"depth": 1}, {"depth": 3}, {"glob": "*.go,*.ts"})
    ]
    whole, top, deep, globbed = await ask(files, *listings)
    assert whole.text.split("\n")[:4] == [
        "In all: 202 files, 4,000 lines (Go 75%, TypeScript 25%)",
        "p/src/api/  100 files, 3,000 lines (Go 100%)",
        "p/src/web/  101 files, 1,000 lines (TypeScript 100%)",
        "p/README.md  0 B",
    ]
    assert "p/src/  201 files" in top.text and "api" not in top.text
    assert (deep.text.count(" B"), globbed.text.count(" B")) == (202, 200)
    monkeypatch.setattr(overview, "MAX_COUNTED_BYTES", 1_000)
    [estimated] = await ask({}, listings[0])
    assert "p/src/api/  100 files, about 3K lines (Go 100%)" in estimated.text.replace("3.0K", "3K")
