import os
from pathlib import Path

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.target.files import read_text
from locac_tui.target.globs import Glob
from locac_tui.target.walk import walk
from locac_tui.workspace.guards import unseen_paths
from tests.target.trees import make_target

NAMES = ["a.py", "b.js", "node_modules/m/i.js", "src/c.py", "src/deep/d.py", "src/deep/e1.ts"]


def paths(listing):
    return [file.path for file in listing.files]


def test_a_walk_names_what_it_leaves_out_and_heeds_no_ignore_file(tmp_path):
    files = {
        ".gitignore": "*\n",
        ".git/HEAD": "",
        "a/node_modules/x": "",
        "a/b": "123",
        ".env": "",
        "up": Path(".."),
    }
    target = make_target(tmp_path, files, exclude=[".env"])
    os.mkfifo(target.root / "pipe")
    listing = walk(target)
    assert [(file.path, file.size) for file in listing.files] == [(".gitignore", 2), ("a/b", 3)]
    assert listing.skipped == [".git", "a/node_modules"]
    assert (listing.excluded, listing.links, listing.unreadable) == ([".env"], [("up", "..")], ["pipe"])
    assert paths(walk(target, "a/node_modules")) == ["a/node_modules/x"]


@pytest.mark.parametrize(
    ("path", "glob", "expected"),
    [
        (".", "*.py", ["a.py", "src/c.py", "src/deep/d.py"]),
        (".", "./*.py", ["a.py"]),
        (".", "src/*.py", ["src/c.py"]),
        (".", "src/**/*.py", ["src/c.py", "src/deep/d.py"]),
        (".", "deep/", ["src/deep/d.py", "src/deep/e1.ts"]),
        (".", "*.{js,t{s,sx}}", ["b.js", "src/deep/e1.ts"]),
        (".", "[^a-c].??", ["src/deep/d.py"]),
        (".", "!*.py", ["b.js", "src/deep/e1.ts"]),
        (".", "node_modules/**", ["node_modules/m/i.js"]),
        (".", "[", []),
        ("src", "deep/*.py", ["src/deep/d.py"]),
        ("src", "src/*.py", ["src/c.py"]),
        ("src/c.py", "*.py", ["src/c.py"]),
    ],
)
def test_globs(tmp_path, path, glob, expected):
    assert paths(walk(make_target(tmp_path, dict.fromkeys(NAMES, "")), path, glob)) == expected


@pytest.mark.parametrize("name", [r"caf\xe9", "{1..3}", "{{name}}", "@(a|b)", "~", "-a"])
def test_other_shell_syntax_is_literal_in_a_glob(name):
    assert Glob(name).matches(f".hidden/{name}")


def test_no_glob_takes_for_ever(tmp_path):
    target = make_target(tmp_path, {"a/" * 40 + "a" * 200: ""})
    assert paths(walk(target, glob="*a" * 40 + "b")) == []
    assert paths(walk(target, glob="**/a/" * 30 + "b/*")) == []
    assert paths(walk(target, glob="{a," * 40)) == paths(walk(target, glob="{" * 60 + "b")) == []
    with pytest.raises(LocacError, match="fewer braces"):
        walk(target, glob="{a,}" * 100)


def test_a_listed_name_can_be_read_whatever_its_bytes(tmp_path):
    target = make_target(tmp_path, {"line\nbreak": "1", r"looks\x41": "2"})
    assert [read_text(target, path).lines for path in paths(walk(target))] == [["1"], ["2"]]


def test_a_walk_says_when_it_stops_at_its_cap(tmp_path, monkeypatch):
    monkeypatch.setattr("locac_tui.target.walk.MAX_ENTRIES", 2)
    listing = walk(make_target(tmp_path, dict.fromkeys("abc", "")))
    assert (paths(listing), listing.truncated) == (["a", "b"], True)


@pytest.mark.parametrize("exclude", [[], ["*.dat", "secrets/"]])
def test_guarded_paths_are_found_inside_skipped_folders(tmp_path, exclude):
    files = dict.fromkeys([".git/HEAD", "node_modules/m/.git", "node_modules/m/k.dat", "secrets/a"], "")
    target = make_target(tmp_path, files, exclude=exclude)
    hidden, git = unseen_paths(target)
    assert hidden == ([target.root / "node_modules/m/k.dat", target.root / "secrets"] if exclude else [])
    assert git == [target.root / ".git", target.root / "node_modules/m/.git"]
