"""Reading a repository's history, with git itself as the judge."""

import asyncio
import hashlib
import os
import re
import shutil
import subprocess
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Review
from locac_tui.git.change import Versions, compare_with
from locac_tui.git.change_text import Reviewed
from locac_tui.git.commits import commit_log
from locac_tui.git.head import head_commit
from locac_tui.git.hunks import hunks_of
from locac_tui.git.pieces import MIN_PIECE_CHARS, pieces
from locac_tui.git.repository import open_repository
from locac_tui.git.revisions import read_revision
from locac_tui.target.target import Target
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.samples import png

SECRET = "".join(f"key_{number} = 'hunter{number}'\n" for number in range(8))
PNG = png()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "repository"


def changed(root, base="main", **rules):
    found = compare_with(Target(root, **rules), base)
    return {each.path: each.old_path or each.change.kind for each in found.files}


async def text_of(root, **rules):
    hunks = await hunks_of(compare_with(Target(root, **rules), "main").files, None)
    return "\n".join(piece.text for piece in pieces(hunks, 50_000))


def test_the_change_runs_from_the_merge_base_to_the_working_tree(root):
    base = start_branch(root, {"a.py": "a\n", "gone.py": "g\n", "old.py": SECRET, "same.py": "s\n"})
    git(root, "checkout", "-q", "main")
    commit(root, {"later_on_main.py": "m\n"})
    git(root, "checkout", "-q", "work")
    git(root, "mv", "old.py", "new.py")
    head = commit(root, {"new.py": SECRET + "more\n"})
    git(root, "gc", "-q")
    write_files(root, {"a.py": "b\n", "d/untracked.py": "u\n"})
    (root / "gone.py").unlink()
    found = compare_with(Target(root), "main")
    assert (found.base, found.head, found.uncommitted) == (base, head, True)
    assert changed(root) == {
        "a.py": "modified",
        "d/untracked.py": "added",
        "gone.py": "deleted",
        "new.py": "old.py",
    }


@pytest.mark.parametrize(
    "init",
    [
        [],
        ["--object-format=sha256"],
        ["--ref-format=reftable"],
        ["--ref-format=reftable", "--object-format=sha256"],
    ],
    ids=" ".join,
)
def test_revisions_resolve_as_in_git_with_any_storage_and_in_a_linked_worktree(root, tmp_path, init):
    if subprocess.run(["git", "init", "-q", *init, tmp_path / "probe"], capture_output=True).returncode:
        pytest.skip("this git is too old for reftables")
    base = start_branch(root, {"a": "1\n"}, *init)
    git(root, "tag", "-a", "-m", "A release", "v1")
    many = "".join(f"create refs/heads/topic/{number:04}-{'x' * 30} {base}\n" for number in range(300))
    git(root, "update-ref", "--stdin", input=many)
    second = commit(root, {"a": "2\n"})
    git(root, "gc", "-q")
    git(root, "branch", "-D", f"topic/0007-{'x' * 30}")
    git(root, "worktree", "add", "-q", "-b", "linked", linked := tmp_path / "linked")
    commit(linked, {"a": "3\n"})
    names = ["HEAD", "@~2", "v1", "work^", "linked^^0", second[:7], second, f"topic/0299-{'x' * 30}"]
    with open_repository(Target(linked)) as repository:
        assert [repository.resolve(name).id for name in names] == git(
            linked, "rev-parse", *(f"{name}^0" for name in names)
        ).split()
        with pytest.raises(LocacError, match="no revision"):
            repository.resolve(f"topic/0007-{'x' * 30}")
    assert (head_commit(root), changed(linked)) == (second, {"a": "modified"})


def test_forged_dates_tags_and_replacements_cannot_move_the_base(root):
    first = start_branch(root, {"guard.py": "weak\n"})
    fixed = commit(root, {"guard.py": "strong\n"})
    git(root, "branch", "-f", "main", git(root, "commit-tree", "-p", fixed, "-m", "Go on", "HEAD^{tree}"))
    undone = commit(
        root, {"guard.py": "weak\n"}, env={**os.environ, "GIT_COMMITTER_DATE": "2001-01-01T00:00:00Z"}
    )
    git(
        root, "reset", "-q", git(root, "commit-tree", "-p", undone, "-p", first, "-m", "Merge", "HEAD^{tree}")
    )
    git(root, "replace", fixed, first)
    assert compare_with(Target(root), "main").base == fixed
    git(root, "tag", "main", "HEAD")
    with pytest.raises(LocacError, match=r"ambiguous\. Give one of refs/heads/main, refs/tags/main"):
        changed(root)
    assert changed(root, "refs/heads/main") == {"guard.py": "modified"}


async def test_the_target_cannot_hide_a_change(root):
    start_branch(
        root,
        {
            ".gitignore": "build/\n*.log\n",
            "assumed.py": "a\n",
            "sparse.py": "s\n",
            "run.sh": "# note\ncheck\n",
        },
    )
    commit(root, {".gitattributes": "* -diff binary\n", "node_modules/x.js": "x\n", "build/in.py": "i\n"})
    git(root, "update-index", "--assume-unchanged", "assumed.py")
    git(root, "update-index", "--skip-worktree", "sparse.py")
    edits = {"assumed.py": "b\n", "sparse.py": "t\n", "run.sh": "# note\rcheck\n", ".gitignore": "*\n"}
    new = {"new.py": "n\n", "staged.log": "l\n", "own/.gitignore": "*\n", "own/x.py": "x\n"}
    write_files(
        root,
        {
            **edits,
            **new,
            "build/out.o": "o",
            "a.log": "",
            "node_modules/y.js": "",
            ".git/info/exclude": "*.py\n!new.py\n!x.py\nstaged.log\n",
        },
    )
    git(root, "add", "-f", "staged.log")
    found = compare_with(Target(root, skip=[".git", "node_modules"]), "main")
    assert {each.path for each in found.files} == {
        *edits,
        *new,
        ".gitattributes",
        "node_modules/x.js",
        "build/in.py",
    }
    assert found.passed_over == ["a.log", "build/out.o", "node_modules/y.js"]
    assert "+   1\t# note<lone CR>" in await text_of(root)


async def test_a_crlf_or_lfs_checkout_is_no_change(root):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(b'big').hexdigest()}\nsize 3\n"
    start_branch(root, {"a.txt": "1\n2\n3\n", "b.txt": "1\n2\n", "c.sh": "1\n", "model.bin": pointer})
    commit(root, {"c.sh": "1\r\n"})
    write_files(root, {"a.txt": "1\r\ntwo\r\n3\r\n", "b.txt": "1\r\n2\r\n", "model.bin": "big"})
    assert (await text_of(root)).split("\n") == [
        *("=== a.txt (modified; +1 -1)", "@@", "    1\t1", "-   2\t2", "+   2\ttwo", "    3\t3"),
        "=== c.sh (modified; only its line ends changed)",
    ]


async def test_what_has_no_lines_is_named_and_only_media_passes_for_reviewed(root, tmp_path):
    start_branch(other := tmp_path / "other", {"x": "x\n"})
    start_branch(root, {"run.sh": "x\n", "Makefile": "all:\n", "pipe": "p\n"})
    (root / "run.sh").chmod(0o755)
    (root / "link").symlink_to(other / "x")
    git(root, "submodule", "add", "-q", other, "vendored")
    commit(root, dict.fromkeys(["logo.png", "lib.so", "Makefile"], PNG))
    (root / "pipe").unlink()
    os.mkfifo(root / "pipe")
    files = {
        each.file.path: each.file for each in await hunks_of(compare_with(Target(root), "main").files, None)
    }
    assert {path for path, file in files.items() if file.obstacle} == {
        "Makefile",
        "lib.so",
        "pipe",
        "vendored",
    }
    assert (files["run.sh"].remark, files["logo.png"].remark) == ("it is now executable", "binary")
    assert f"+   1\t{other / 'x'}" in await text_of(root)
    assert head_commit(root / "vendored") == compare_with(Target(root / "vendored"), "HEAD").head


def test_a_subfolder_sees_nothing_outside_it(root):
    start_branch(root, {"api/a.py": "a\n", "outside.py": SECRET, ".gitignore": "api/*.log\n"})
    commit(root, {"outside.py": SECRET + "x\n"}, "Only outside")
    git(root, "mv", "outside.py", "api/moved.py")
    commit(root, {"api/a.py": "b\n", "web/b.py": "b\n"}, "Both")
    target = Target(write_files(root / "api", {"debug.log": ""}))
    assert changed(root / "api") == {"a.py": "modified", "moved.py": "added"}
    log = [(each.subject, paths) for each, paths in commit_log(target, ".", 9).commits]
    assert log == [("Both", ["a.py", "moved.py"]), ("Begin", ["a.py"])]
    assert read_revision(target, "a.py", "main")[0].lines == ["a"]
    with pytest.raises(LocacError, match="leads outside"):
        read_revision(target, "../outside.py", "main")


async def test_exclude_holds_for_every_revision_and_across_a_rename(root):
    start_branch(root, {"keys/old.pem": "hunter\n", "settings.py": SECRET, "a.py": "a\n"})
    shutil.rmtree(root / "keys")
    commit(root, message="Drop the key")
    (root / "settings.py").unlink()
    commit(root, {"private/settings.py": SECRET + "x = 1\n", "a.py": "b\n"})
    rules = {"exclude": ["keys/", "private/"]}
    assert not re.search("hunter|settings|pem", await text_of(root, **rules))
    target = Target(root, **rules)
    assert compare_with(target, "main").excluded == 3
    for path in ("keys/old.pem", "KEYS/../keys/old.pem", "settings.py"):
        with pytest.raises(LocacError, match="excluded"):
            read_revision(target, path, "main")
    assert not re.search("Drop|pem|private", str(commit_log(target, ".", 9)))


def test_each_dead_end_names_the_way_out(root, tmp_path):
    def refused(folder, base, words):
        with pytest.raises(LocacError, match=words):
            changed(folder, base)

    refused(tmp_path, "main", "no git repository.*Work in a clone")
    start_branch(root, {"a": "1\n"})
    commit(root, {"a": "2\n"})
    for base in ("nope", "HEAD~9", "../../config", "a\0b", "f" * 40):
        refused(root, base, "no revision.*git fetch")
    for base in ("main..work", "main...work"):
        refused(root, base, "is a range. Give only `main`.*check out `work` first")
    git(
        tmp_path,
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        f"file://{root}",
        shallow := tmp_path / "shallow",
    )
    refused(shallow, "main", "Did you mean origin/main")
    refused(shallow, "origin/main", "no commit in common.*--unshallow")
    refused(shallow, "HEAD~1", "--unshallow")
    assert commit_log(Target(shallow), ".", 9).shallow
    git(tmp_path, "clone", "-q", "--shared", root, borrowing := tmp_path / "borrowing")
    assert changed(borrowing, "origin/main") == {"a": "modified"}
    blob = git(root, "rev-parse", "main:a")
    (stored := root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "partial clone" in compare_with(Target(root), "main").files[0].obstacle
    for damage in (b"junk", zlib.compress(b"blob 2\x002\n")):
        stored.write_bytes(damage)
        refused(root, "main", "cannot be read.*Clone it afresh")


@pytest.mark.parametrize("how", ["pointer", "symlink", "commondir"])
def test_a_dot_git_that_names_another_repository_is_not_followed(root, tmp_path, how):
    start_branch(root, {"private.py": SECRET})
    (hostile := tmp_path / "hostile").mkdir()
    if how == "symlink":
        (hostile / ".git").symlink_to(root / ".git")
    elif how == "pointer":
        write_files(hostile, {".git": f"gitdir: {root}/.git\n"})
    else:
        write_files(
            hostile / ".git",
            {"HEAD": "ref: refs/heads/main\n", "commondir": f"{root}/.git", "gitdir": f"{hostile}/.git"},
        )
    with pytest.raises(LocacError, match="does not name it"):
        changed(hostile)


async def test_a_hunk_reaches_to_the_ends_of_its_function():
    body = "".join(f"        step({number})\n" for number in range(20))
    old = f"import os\n\n\nclass A:\n    def run(self):\n{body}\n    def other(self):\n        pass\n"
    hunks = await hunks_of(
        [Versions("a.py", old.encode(), old.replace("        step(9)\n", "").encode())], None
    )
    lines = pieces(hunks, 9_000)[0].text.split("\n")
    assert (lines[1:3], lines[-1]) == (
        ["@@ in A.run", "    5\t    def run(self):"],
        "   24\t        step(19)",
    )
    assert "-  15\t        step(9)" in lines


LINES = st.lists(st.sampled_from(["a", "b", "", "c" * 300, "d" * 999, "é" * 2_600, "=== x"]), max_size=25)


@settings(max_examples=40)
@given(st.lists(st.tuples(LINES, LINES), min_size=1, max_size=3), st.integers(MIN_PIECE_CHARS, 9_000))
def test_pieces_fit_and_together_rebuild_the_change(pairs, size):
    files = [
        Versions(f"{at}.txt", *("".join(f"{line}\n" for line in side).encode() for side in pair))
        for at, pair in enumerate(pairs)
    ]
    hunks = asyncio.run(hunks_of(files, None))
    parts = pieces(hunks, size)
    assert all(len(part.text) <= size for part in parts)
    rows = {}
    for row in "\n".join(part.text for part in parts).split("\n"):
        if row.startswith("=== "):
            own = rows.setdefault(row.split()[1], [])
        elif row[1:5] == "   …":  # a long line goes on
            own[-1][2] += row[6:]
        elif row[0] in "+-":
            own.append([row[0], int(row[1:5]), row[6:]])
    for file, (old, new) in zip(files, pairs, strict=True):
        removed = {
            number for mark, number, text in rows[file.path] if mark == "-" and old[number - 1] == text
        }
        rebuilt = [line for number, line in enumerate(old, 1) if number not in removed]
        for _, number, text in (row for row in rows[file.path] if row[0] == "+"):
            rebuilt.insert(number - 1, text)
        assert rebuilt == new
    review = Review("main", "a" * 40, "b" * 40, tuple(each.file for each in hunks))
    for count in range(len(parts) + 1):
        shown = [each for part in parts[:count] for each in part.shown]
        assert bool(Reviewed(review, shown).gaps) == bool(pieces(hunks, size, shown)) == (count < len(parts))
