import asyncio
import contextlib
import os
import random
import re
import shutil
import sys
import warnings
from pathlib import Path

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.system.decoding import SEPARATOR, decode, split_lines, with_line_feeds
from locac_tui.system.programs import find_program
from locac_tui.target.grep import LineMatch, grep
from locac_tui.target.patterns import ACROSS_LINES, compile_pattern
from locac_tui.target.searcher import _PROBE, _Ripgrep
from locac_tui.target.sieve import folded, sieve_for
from locac_tui.target.target import Target
from locac_tui.target.walk import walk
from tests.target.trees import make_target

needs_ripgrep = pytest.mark.skipif(not shutil.which("rg"), reason="ripgrep is not installed")
CATASTROPHIC = {"a": "aa\n", "b": "a" * 80 + "!\n", "c": "aa\n"}

LETTERS = [*"aabbAkKsiI1é\u212aſİıα表ソ .(\\{#\t\n\r\f\x1c\x85\u2028", "\r\n", "ab", "ab", "ask"]
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "latin-1", "shift_jis", "gbk", "cp500")
# Many of these mean something else to ripgrep, or nothing.
_ATOMS = r"""
a a b b k s i é A . ^ $ 1 { ſ 表 # ab ask \( \\ \w \W \s \S \d \b \B \A \Z \< \n \f \x61 \141 \u212a \xe9 \N{SPACE}
\1 \. a{,2} a{} (?#a|b) [[:upper:]] [^a] [^\S] [a-k] []a] [^]a] [\s\S] [a&b] [\n] [\b] (?<!a) (?<=a) (?!b) (?=ab)"""
_SHAPES = """
{}|{} (?:{}|{}) ({}|){} ({})?{} ({})+{} {}({})* {}*?{} {}++{} (?>{}){} {}{{2}}{} (?:{}){{1,2}}{}
(?i:{}){} (?-i:{}){} (?a:{}){} (?s:{}){} (?P<n>{}){}(?P=n) (a)?(?(1){}|{}) (?!{}){}"""
ATOMS = [*_ATOMS.split(), " ", "\u212a"]
SHAPES = [*_SHAPES.split(), "(?x:{}\n){}", *["{}{}"] * 6]


def random_patterns(chance, count):
    def part(depth):
        if not depth or chance.random() < 0.2:
            return chance.choice(ATOMS)
        return chance.choice(SHAPES).format(part(depth - 1), part(depth - 1))

    found = []
    while len(found) < count:
        pattern = chance.choice(["", "", "(?i)", "(?i)", "(?x)", "(?ai)"]) + part(chance.randint(1, 3))
        pattern += chance.choice(["", "", ACROSS_LINES])
        with contextlib.suppress(LocacError), warnings.catch_warnings(action="ignore"):
            compile_pattern(pattern)
            found.append(pattern)
    return found


def random_files(chance, count):
    texts = ("".join(chance.choices(LETTERS, k=chance.randint(0, 9))) for _ in range(count))
    return {
        f"{at}.{each}": text.encode(each, "ignore") for at, text in enumerate(texts) for each in ENCODINGS
    }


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
        LineMatch("latin", 1, "é eval", offset=2),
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


async def test_a_search_leaves_out_what_a_full_walk_does(tmp_path, engine):
    names = ["a.py", "a.js", "x.env", "s/b.py", "s/x.env", "s/x.egg-info", "s/node_modules", "t/é.py"]
    root = make_target(tmp_path, dict.fromkeys(names, "hit") | {"l.py": Path("a.py")}).root
    (tmp_path / "store.db").write_text("hit")
    os.link(tmp_path / "store.db", root / "copy.py")
    for rules, glob in [
        ({"skip": ["node_modules"]}, ""),
        ({"skip": ["*-info"], "exclude": ["*.env"]}, "!*.js"),
    ]:
        target = Target(root, never=[tmp_path / "store.db"], **rules)
        found, listed = await grep(target, "hit", glob=glob), walk(target, glob=glob)
        assert list(found.counts) == [file.path for file in listed.files] and "copy.py" in found.excluded
        assert (found.excluded, found.skipped, found.unmatched) == (
            listed.excluded,
            listed.skipped,
            listed.unmatched,
        )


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


@pytest.mark.parametrize(
    ("listed", "found"),
    [("PROBE/empty ./a", 0), ("PROBE/empty", 1), ("./a", 1), ("PROBE/empty PROBE/nul ./a", 1), ("", 1)],
)
async def test_ripgrep_is_believed_only_if_it_gets_the_probe_right(tmp_path, monkeypatch, listed, found):
    (tmp_path / "rg").write_text(f"#!/bin/sh\nprintf '%s\\0' {listed.replace('PROBE', repr(_PROBE))}\n")
    (tmp_path / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert len((await grep(make_target(tmp_path, {"a": "hit"}), "hit")).matches) == found


async def test_ripgrep_is_given_no_folder_that_holds_an_excluded_file(tmp_path, monkeypatch):
    (tmp_path / "rg").write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {tmp_path}/given\n')
    (tmp_path / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    target = make_target(tmp_path, dict.fromkeys(["a/.env", "a/x", "b/x"], "hit"), exclude=[".env"])
    assert list((await grep(target, "hit")).counts) == ["a/x", "b/x"]
    assert re.findall(r"(?m)^\..*", (tmp_path / "given").read_text()) == ["./b"]


@pytest.mark.skipif(sys.platform == "darwin", reason="its file systems take only UTF-8 names")
async def test_a_file_is_not_ruled_out_for_one_that_spells_its_name(tmp_path):
    target = make_target(tmp_path, {b"caf\xe9": "hit", rb"caf\xe9": "miss"})
    assert (await grep(target, "hit")).total == 1


@pytest.mark.parametrize(
    ("pattern", "needles", "spans_lines"),
    [
        (r"(?i)passw(or)?d\s*=", ["passw"], False),
        (r'(?i)(api_?key|secret|token)\s*=\s*"', ["api", "secret", "token"], False),
        (r"os\.system\([^\n]*", ["os.system("], False),
        (r"a[\x00-\x7f]|\w+", [], False),
        (r"try:\n +pass", ["try:"], True),
        (r"begin[\d\D]*end", ["begin"], True),
        ("(?x) ev al  # no more\n", ["eval"], False),
    ],
)
def test_a_pattern_is_read_for_what_a_match_must_hold(pattern, needles, spans_lines):
    assert sieve_for(compile_pattern(pattern))[:2] == (needles, spans_lines)


@needs_ripgrep
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("encoding", [None, "shift_jis", "cp500"])
def test_no_sieve_holds_back_a_file_that_matches(tmp_path, encoding, seed=1, count=70):
    chance = random.Random(f"{seed}{encoding}")
    files = random_files(chance, 30)
    target = make_target(tmp_path, files)
    decoded = {name: decode(data, name, encoding) for name, data in files.items()}
    texts = {name: with_line_feeds(each.text) for name, each in decoded.items() if each}
    matched = ruled_out = 0
    for pattern in [
        "(?i)k",
        "(?i)as",
        r"[ab]\s+\w\n{0}",
        r"a(\W|\n\n)+.",
        r"a[^\S\f\x1c]",
        *random_patterns(chance, count),
    ]:
        regex = re.compile(compile_pattern(pattern).pattern, re.MULTILINE)
        sieve = sieve_for(regex, encoding)
        ripgrep = _Ripgrep(shutil.which("rg"), sieve.for_ripgrep, target.prefix)
        gone = set(ripgrep._run(["."]) if sieve.for_ripgrep else ()) & files.keys()
        ruled_out += len(gone)
        assert not any(b"\0" in files[name] for name in gone)
        for name, text in texts.items():
            lines = [text] if sieve.spans_lines and text else split_lines(text)
            parted = [] if sieve.spans_lines else [SEPARATOR.sub("\n", line) for line in lines]
            if any(map(regex.search, lines + parted)):
                matched += 1
                assert name not in gone, (pattern, files[name])
                assert not sieve.needles or any(each in folded(text) for each in sieve.needles), (
                    pattern,
                    text,
                )
    assert min(matched, ruled_out) > 10 * count


@needs_ripgrep
@pytest.mark.parametrize("encoding", [None, "gbk"])
async def test_both_engines_give_the_same_result(tmp_path, encoding, seed=1, count=3):
    chance = random.Random(f"{seed}{encoding}")
    target = Target(make_target(tmp_path, random_files(chance, 25)).root, encoding=encoding)
    for pattern in [r"(?i)^\s*[ab]\w?$", "é|表", *random_patterns(chance, count)]:
        with_ripgrep = await grep(target, pattern, context=1)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PATH", "")
            assert await grep(target, pattern, context=1) == with_ripgrep, pattern
