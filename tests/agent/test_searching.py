"""What the model is told by `grep` and `read_file` never hides a match, or code."""

import re
from functools import partial
from unicodedata import normalize

import pytest

from locac_tui.workspace import searching
from tests.support.api import call
from tests.support.audits import write_files


def grep(pattern, **arguments):
    return call("grep", pattern=pattern, **arguments)


def read(path, **arguments):
    return call("read_file", path=path, **arguments)


def first_hit(text):
    return "{}:{}".format(*re.match(r"(\S+).*\n(?: in .*\n)?  (.*)", text).groups())


@pytest.fixture
def ask(audits):
    async def ask(files, *calls, **settings):
        write_files(audits.target, files)
        return [each.text for each in await audits.calls(await audits.new(**settings), *calls)]

    return ask


async def test_a_pattern_whose_meaning_is_plain_matches(ask):
    files = {
        "a.php": "x\r\n$_GET['q'];\r\nrun(argv[1]);\r\n" + normalize("NFD", "café"),
        "b.js": "// a\u2028go()",
    }
    places = {
        r"import os\nimport tarfile": "unpack.py:1: import os ⏎ import tarfile",
        "os\nimport": "unpack.py:1:",
        r"(?s)tarfile\.open.*extractall": "unpack.py:7:",
        r"tarfile\.open[\s\S]*?extractall": "unpack.py:7:",
        r"^x\r?\n\$": "a.php:1:",
        r"tarfile\|zipfile": "unpack.py:2:",
        r"\<extractall\>": "unpack.py:8:",
        r"import[[:space:]]+tar": "unpack.py:2:",
        r"$_GET\[": "a.php:2:",
        "run(argv[1])": "a.php:3:",
        "café": "a.php:4:",
        r"^go\(": "b.js:1: // a<U+2028>go()",
    }
    results = dict(zip(places, await ask(files, *map(grep, places)), strict=True))
    assert {pattern: first_hit(text)[: len(places[pattern])] for pattern, text in results.items()} == places
    assert "taken as `tarfile|zipfile`" in results[r"tarfile\|zipfile"]


async def test_a_pattern_that_may_be_misread_says_what_to_change(ask):
    advice = {
        r"\(tar\|zip\)file": "write `a|b`",
        r"curl.*\| *sh": "literal bar",
        r"[a-z]\+file": "leave out the backslash",
        r"os\r\n": r"Write `\n`",
        "[:digit:]": "[[:digit:]]",
        "\x08os\x08": "backspace",
        "/TARFILE/i": "(?i)",
    }
    for text, expected in zip(await ask({}, *map(grep, advice)), advice.values(), strict=True):
        assert expected in text and "No match" not in text


async def test_only_the_files_that_were_searched_are_counted(ask, audits):
    (audits.target / "link").symlink_to("unpack.py")
    calls = [grep("absent"), grep("a", glob="*.rs"), grep("a", path="blob"), call("list_files", glob="*.rs")]
    whole, no_file, binary, listed = await ask({"blob": bytes(range(256))}, *calls)
    assert whole == "No match in 3 files.\n[Not searched, binary: blob]\n[Symlinks, not followed: link]"
    assert no_file.startswith("Nothing was searched") and binary.startswith("Nothing was searched")
    assert "`*.rs` matches no file" in no_file and "`*.rs` matches no file" in listed


async def test_a_search_that_runs_out_of_time_says_where_it_stopped(ask, monkeypatch):
    monkeypatch.setattr(searching, "grep", partial(searching.grep, timeout_s=2.5))
    [text] = await ask({"s/a": "a!\n", "s/b": "a" * 80 + "!\n", "s/c": "aa\n"}, grep("^(a+)+$", path="s"))
    assert "nothing in the 1 file that it finished" in text and "No match" not in text
    assert "stopped at s/b, with 2 files not searched" in text


async def test_hits_that_are_not_shown_are_counted(ask):
    files = {f"lib/{number}.py": "needle\n" * 121 for number in range(5)} | {"m.js": ("eval" + ";" * 96) * 17}
    many, minified = await ask(files, grep("needle"), grep("eval"))
    assert "200 of 605 matching lines in 5 files" in many
    assert "17 matches on this line, at columns 1, 101, 201," in minified and minified.endswith("1601]")


async def test_code_never_looks_like_part_of_a_comment(ask):
    files = {
        "cr.py": b"import os\r# tidy\ros.system(c)\r",
        "ls.js": "// tidy\u2028eval(c)\n",
        "A.java": r"// tidy \u000a run();",
        "u7.py": "# coding: utf-7\n#+AAo-run()\n",
    }
    found, cr, ls, java, u7 = await ask(files, grep("^os.system"), *map(read, files))
    assert found == "cr.py\n  3: os.system(c)" and "   2\t# tidy\n   3\tos.system(c)\n[A lone carriage" in cr
    assert "   1\t// tidy<U+2028>\n   1\teval(c)" in ls
    assert "can end a comment" in java and "can hold code" in u7


@pytest.mark.parametrize(
    "data", ["密码".encode() + b"\xff", "密码".encode("gbk"), "パス".encode("shift_jis")]
)
async def test_a_guessed_encoding_is_named(ask, data):
    shown, wide, plain = await ask({"a.py": data}, read("a.py"), grep("密码|パス"), grep("absent"))
    assert "(latin-1, a guess)" in shown and "`encoding` setting" in shown
    assert "a guess" in wide and "a.py" in wide and "No match" not in wide
    assert plain == "No match in 4 files."


async def test_lines_after_a_path_are_taken_and_the_result_says_how(ask):
    calls = [read("unpack.py:7-8"), read("unpack.py#L7", start_line=1), grep("import", path="unpack.py:7")]
    ranged, single, found, literal = await ask({"unpack.py:1": "odd"}, *calls, read("unpack.py:1"))
    assert "lines 7-8 of 9" in ranged and "taken as unpack.py with start_line=7 and end_line=8" in ranged
    assert "lines 7-9 of 9" in single and "taken as unpack.py" in single
    assert first_hit(found).startswith("unpack.py:1:") and "all its lines were searched" in found
    assert literal.endswith("\todd")


async def test_needless_arguments_drop_nothing(ask):
    reads = [read("unpack.py", **more) for more in ({}, {"column": 1}, {"end_line": 999, "column": 5})]
    greps = [grep("tarfile", **more) for more in ({}, {"path": "", "glob": ""}, {"glob": "."})]
    texts = await ask({}, *reads, *greps, grep("tarfile", path="unpack.py", glob="*.js"))
    assert len(set(texts[:3])) == len(set(texts[3:])) == 1
    assert "lines 1-9" in texts[0] and first_hit(texts[3]).startswith("unpack.py:2:")
