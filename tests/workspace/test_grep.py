import asyncio
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.domain.errors import LocacError
from locac_tui.system.programs import find_program
from locac_tui.workspace.grep import LineMatch, grep
from locac_tui.workspace.patterns import compile_pattern, needles_of
from tests.workspace.trees import make_target

needs_ripgrep = pytest.mark.skipif(not shutil.which("rg"), reason="ripgrep is not installed")
CATASTROPHIC = {"a": "aa\n", "b": "a" * 80 + "!\n", "c": "aa\n"}

texts = st.lists(st.sampled_from([*"abAkKsé\u212aſ .(\n", "\r\n", "ab", "\0"]), max_size=12).map("".join)
atoms = st.sampled_from([*"abkséA .^$", "ab", r"\(", r"\w", r"\b", "[[:upper:]]", "(?<!a)", "(?!b)"])
shapes = st.sampled_from(["{}{}", "(?:{}|{})", "({})?{}", "({})+{}", "(?i:{}){}", "{}({})*"])
patterns = st.recursive(atoms, lambda inner: st.builds(str.format, shapes, inner, inner), max_leaves=5)


@pytest.fixture(params=[pytest.param("ripgrep", marks=needs_ripgrep), "python"])
def engine(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setenv("PATH", "")


@pytest.fixture
def children(monkeypatch):
    started, start = [], asyncio.create_subprocess_exec

    async def record(*arguments, **options):
        started.append(await start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", record)
    return started


async def test_a_search_covers_all_text_and_names_the_rest(tmp_path, engine):
    files = {
        ".ignore": "*\n",
        "-dash": "no\r\neval\r\n",
        "latin": b"\xe9 eval",
        "nul.py": "# \0\neval\n",
        "wide": "eval\n".encode("utf-16"),
        "link": Path("latin"),
        "blob": bytes(range(256)),
        "big": "eval",
        ".env": "eval",
        "node_modules/m": "eval",
    }
    target = make_target(tmp_path, files, exclude=[".env"])
    os.truncate(target.root / "big", 2**31)
    os.mkfifo(target.root / "pipe")
    result = await grep(target, "eval$")
    assert result.matches == [
        LineMatch("-dash", 2, "eval"),
        LineMatch("latin", 1, "é eval"),
        LineMatch("nul.py", 2, "eval"),
        LineMatch("wide", 1, "eval"),
    ]
    assert (result.binary, result.too_large, result.unreadable) == (["blob"], ["big"], ["pipe"])
    assert (result.skipped, result.excluded, result.more) == (["node_modules"], [".env"], False)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems take only UTF-8 names")
async def test_a_name_that_is_not_utf8_works_both_ways(tmp_path, engine):
    target = make_target(tmp_path, {b"caf\xe9/a": "hit"})
    assert (await grep(target, "hit", r"caf\xe9")).matches == [LineMatch(r"caf\xe9/a", 1, "hit")]


async def test_utf16_without_a_mark_is_reported_as_not_searched(tmp_path, engine):
    files = {"a.py": "eval\n".encode("utf-16-le"), "b": "eval\n".encode("utf-16-be")}
    assert (await grep(make_target(tmp_path, files), "eval")).binary == ["a.py", "b"]


async def test_the_target_cannot_supply_the_decoder(tmp_path, monkeypatch):
    planted = dict.fromkeys(["bs4/dammit.py", "typing_extensions.py", "chardet.py"], "raise SystemExit(1)")
    target = make_target(tmp_path, planted)
    monkeypatch.chdir(target.root)
    monkeypatch.setenv("PYTHONPATH", str(target.root))
    assert len((await grep(target, "raise")).matches) == 3


async def test_the_limit_keeps_the_first_matches_and_says_if_there_are_more(tmp_path):
    target = make_target(tmp_path, {"a": "x\nx\n", "b": "x\n"})
    cut, exact = await grep(target, "x", limit=2), await grep(target, "x", limit=3)
    assert (cut.matches, cut.more, exact.more) == (exact.matches[:2], True, False)


async def test_a_long_line_is_cut_around_the_match(tmp_path):
    target = make_target(tmp_path, {"min.js": "x" * 500_000 + "eval(y)" + "z" * 500_000})
    [match] = (await grep(target, r".*eval\(")).matches
    assert re.fullmatch(r"…x{100}eval\(y\)z{193}…", match.text)


@pytest.mark.parametrize(
    "pattern",
    [r"[[:alpha:]_]+[[:digit:]]", r"(?<=a)b", r"(?<n>b)1\z", r"\x{61}[\x{62}]", r"[]a]b", r"(?i).*AB"],
)
def test_the_syntax_of_either_engine_is_understood(pattern):
    regex = compile_pattern(pattern)
    assert regex.search("ab1")
    assert not regex.search("[:b:]")


@pytest.mark.parametrize(
    "pattern",
    ["", "eval(", r"a\r\nb", "[:alpha:]", "[[:<:]]a", r"\p{L}", "[[:nope:]]", "a{99999999999}", "(" * 1999],
)
async def test_a_bad_pattern_is_an_error(tmp_path, pattern):
    with pytest.raises(LocacError, match="pattern"):
        await grep(make_target(tmp_path, {}), pattern)


async def test_a_catastrophic_pattern_stops_at_the_time_limit(tmp_path, engine, children):
    result = await grep(make_target(tmp_path, CATASTROPHIC), "^(a+)+$", timeout_s=0.5)
    assert result.timed_out
    assert all(child.returncode is not None for child in children)


async def test_one_slow_file_does_not_hide_the_others(tmp_path):
    result = await grep(make_target(tmp_path, CATASTROPHIC), "^(a+)+$", timeout_s=120)
    assert ([match.path for match in result.matches], result.too_slow) == (["a", "c"], ["b"])


async def test_cancelling_ends_the_child(tmp_path, children):
    task = asyncio.create_task(grep(make_target(tmp_path, CATASTROPHIC), "^(a+)+$"))
    while not children:
        await asyncio.sleep(0.01)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert children[0].returncode < 0


async def test_nothing_of_the_target_is_run(tmp_path, monkeypatch):
    target = make_target(tmp_path, {"bin/rg": "#!/bin/sh\nexit 1\n", "json.py": "raise SystemExit('hit')"})
    (target.root / "bin/rg").chmod(0o755)
    (tmp_path / "alias").symlink_to(target.root / "bin")
    monkeypatch.chdir(target.root)
    monkeypatch.setenv("PATH", f"bin:{target.root}/bin:{tmp_path}/alias")
    monkeypatch.setenv("PYTHONPATH", str(target.root))
    assert find_program("rg", target.root) is None
    assert [match.path for match in (await grep(target, "hit")).matches] == ["json.py"]


@pytest.mark.parametrize(("status", "found"), [(1, 0), (2, 1)])
async def test_ripgrep_rules_files_out_unless_it_fails(tmp_path, monkeypatch, status, found):
    (tmp_path / "rg").write_text(f"#!/bin/sh\nexit {status}\n")
    (tmp_path / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert len((await grep(make_target(tmp_path, {"a": "hit"}), "hit")).matches) == found


@settings(max_examples=300)
@given(patterns, st.lists(texts, min_size=5, max_size=5))
def test_every_match_holds_one_of_the_needles(pattern, lines):
    regex = compile_pattern(pattern)
    needles = needles_of(regex)
    for line in filter(regex.search, lines):
        assert not needles or any(needle.encode() in line.encode().lower() for needle in needles)


@needs_ripgrep
@settings(max_examples=15)
@given(patterns, st.lists(texts, min_size=8, max_size=8))
def test_both_engines_give_the_same_result(tmp_path_factory, pattern, contents):
    files = {
        f"{number}.{encoding}": text.encode(encoding, "replace")
        for number, text in enumerate(contents)
        for encoding in ("utf-8", "utf-16", "latin-1")
    }
    target = make_target(tmp_path_factory.mktemp("engines"), files)
    with_ripgrep = asyncio.run(grep(target, pattern, limit=20))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        assert asyncio.run(grep(target, pattern, limit=20)) == with_ripgrep
