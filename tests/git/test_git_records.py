"""What git's records say that the target holds, and what a checkout did to it."""

import os
import subprocess
import sys

import pytest

from locac_tui.coverage.scope import survey
from locac_tui.git.change import compare_with
from locac_tui.git.conventions import as_stored
from locac_tui.git.repository import current_branch, is_ancestor
from locac_tui.git.tracked import tracked_paths
from locac_tui.target.patches import REGULAR, Blob, FilePatch, git_patch
from locac_tui.target.target import Target
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch


@pytest.fixture
def root(tmp_path):
    return tmp_path / "repository"


def changed(root, base="HEAD"):
    return {each.path: each.obstacle or each.change.kind for each in compare_with(Target(root), base).files}


def divided(root, *scope):
    return survey(Target(root, skip=[".git", "node_modules"]), scope)[0]


def in_scope(division):
    return {each.path for each in division.in_scope}


def absent(division):
    return [gap.what for gap in division.absent]


def clone(root, *options):
    git(root.parent, "clone", "-q", *options, f"file://{root}", "clone")
    return root.parent / "clone"


def test_what_git_ignores_is_set_aside_unless_it_is_committed(root):
    start_branch(root, {".gitignore": "dist/\n*.local\n", "dist/kept.js": "k\n", "dist/unstaged.js": "u\n"})
    git(root, "rm", "--cached", "dist/unstaged.js")
    write_files(root, {"dist/out.js": "o\n", ":odd.local": "l\n", "new.py": "n\n"})
    division = divided(root)
    assert in_scope(division) == {".gitignore", "dist/kept.js", "dist/unstaged.js", "new.py"}
    assert {each.path: each.reason for each in division.set_aside} == {
        "dist/out.js": "ignored",
        ":odd.local": "ignored",
    }
    assert [(each.path, each.lines) for each in divided(root, "dist/out.js").in_scope] == [("dist/out.js", 1)]


def test_a_repository_has_no_say_in_a_folder_of_which_it_tracks_nothing(root):
    start_branch(root, {".gitignore": "downloads/\n"})
    assert in_scope(divided(write_files(root / "downloads", {"a.py": "a\n"}))) == {"a.py"}


@pytest.mark.parametrize("where", ["exclude", "global", "named", "marked", "branch"])
def test_every_source_of_ignore_rules_holds(root, home, where):
    rule = "notes/\n"
    start_branch(root, {".gitignore": f"\ufeff{rule}" if where == "marked" else ""})
    if where == "exclude":
        write_files(root, {".git/info/exclude": rule})
    elif where == "global":
        write_files(home, {".config/git/ignore": rule})
    elif where == "named":
        write_files(home, {".gitconfig": "[core]\nexcludesFile = ~/mine\n", "mine": rule})
    elif where == "branch":
        commit(root, {".gitignore": rule})
    write_files(root, {"notes/private.txt": "p\n", "src/notes": "n\n"})
    assert changed(root, "main").keys() - {".gitignore"} == {"src/notes"}
    assert in_scope(divided(root)) == {".gitignore", "src/notes"}


def test_a_branch_that_drops_a_rule_exposes_nothing(root):
    start_branch(root, {".gitignore": "notes.txt\n"})
    commit(root, {".gitignore": "!notes.txt\n"})
    assert changed(write_files(root, {"notes.txt": "p\n"}), "main") == {".gitignore": "modified"}


def test_a_submodule_is_absent_until_it_is_checked_out_and_then_has_its_own_rules(root, tmp_path):
    start_branch(tmp_path / "library", {"lib.py": "l\n", ".gitignore": "*.out\n"})
    start_branch(root, {"a.py": "a\n", ".gitignore": "lib.py\n"})
    git(root, "submodule", "add", "-q", tmp_path / "library", "src/lib")
    commit(root)
    copy = clone(root)
    assert absent(divided(copy)) == absent(divided(copy, "*.py")) == ["src/lib"]
    assert absent(divided(copy, "!src/lib")) == absent(divided(copy, "a.py")) == []
    assert changed(copy) == {}
    git(copy, "submodule", "update", "--init")
    division = divided(write_files(copy, {"src/lib/a.out": "o\n"}))
    assert absent(division) == [] and "src/lib/lib.py" in in_scope(division) & tracked_paths(Target(copy))
    assert [each.path for each in division.set_aside] == ["src/lib/a.out"]
    assert changed(copy) == {}
    assert "uncommitted edits" in changed(write_files(copy, {"src/lib/lib.py": "edited\n"}))["src/lib"]


@pytest.mark.parametrize("form", ["--no-sparse-index", "--sparse-index"])
def test_a_sparse_checkout_deletes_nothing(root, form):
    start_branch(root, {"in/a.py": "a\n", "out/b.py": "b\n", "out/c.py": "c\n", "gone.py": "g\n"})
    commit(root, {"out/c.py": "changed\n"})
    git(root, "sparse-checkout", "set", "--cone", form, "in")
    (root / "gone.py").unlink()
    assert changed(root, "main") == {"gone.py": "deleted", "out/c.py": "it is not checked out"}
    division = divided(root)
    assert (absent(division), division.deleted) == (["out"], ["gone.py"])
    assert absent(divided(root, "in")) == []


def test_records_that_cannot_be_read_are_a_gap(root):
    start_branch(root, {"a.py": "a\n"})
    [gap] = divided(write_files(root, {".git/index": "junk" * 20})).absent
    assert "cannot be read" in gap.why


def test_committed_code_that_is_set_aside_is_counted(root):
    start_branch(
        root, dict.fromkeys(["a.py", "vendor/b.go", "src/thirdparty/c.py", "node_modules/d.js"], "x\n")
    )
    write_files(root, {"node_modules/untracked.js": "x\n"})
    assert divided(root).code_aside == 3


@pytest.mark.parametrize("option", ["--split-index", "--index-version=4"])
def test_every_form_of_the_index_is_read(root, option):
    long = "d" * 200 + "/a.py"
    start_branch(root, {long: "a\n", "z.py": "z\n", ".gitignore": "*.log\n"})
    git(root, "update-index", option)
    git(write_files(root, {"staged.log": "s\n"}), "add", "-f", "staged.log")
    assert changed(root) == {"staged.log": "added"}
    assert tracked_paths(Target(root)) == {long, "z.py", ".gitignore", "staged.log"}
    assert tracked_paths(Target(root.parent)) is None


@pytest.mark.parametrize(
    ("attributes", "setting"),
    [
        ("working-tree-encoding=UTF-16LE-BOM", "core.autocrlf=false"),
        ("text working-tree-encoding=UTF-16LE-BOM", "core.autocrlf=true"),
        ("working-tree-encoding=ISO-8859-1", "core.symlinks=false"),
        ("ident", "core.autocrlf=true"),
        ("text eol=crlf", "core.symlinks=false"),
    ],
)
def test_a_checkouts_conventions_make_no_change_going_in_or_coming_out(root, attributes, setting):
    start_branch(root, {"a.txt": "$Id$\né\nold\n"})
    (root / "link").symlink_to("a.txt")
    git(root, "add", "link")
    git(write_files(root, {".gitattributes": f"a.txt {attributes}\n"}), "add", ".gitattributes")
    git(root, "commit", "-m", "Add conventions")
    copy = clone(root, "-c", setting)
    old = (copy / "a.txt").read_bytes()
    assert old != (root / "a.txt").read_bytes() and changed(copy) == {}

    encoding = "utf-16-le" if "UTF-16" in attributes else "ascii"
    new = old.replace("old".encode(encoding), "new".encode(encoding))
    [versions] = compare_with(Target(write_files(copy, {"a.txt": new})), "HEAD").files
    assert versions.new == new and versions.old.splitlines() == old.splitlines()
    files = as_stored(Target(copy), [FilePatch(b"a.txt", Blob(REGULAR, old), Blob(REGULAR, new))])
    git(root, "apply", "--cached", input="".join(git_patch(files)))
    assert git(root, "show", ":a.txt") == "$Id$\né\nnew"


def test_a_patch_keeps_the_stored_mode_where_the_disk_has_none(root):
    start_branch(root, {"a.py": "a\r\n"})
    git(root, "config", "core.fileMode", "false")
    git(root, "config", "core.autocrlf", "true")
    (root / "a.py").chmod(0o755)
    assert changed(root) == {}
    [file] = as_stored(Target(root), [FilePatch(b"a.py", Blob("100755", b"a\r\n"), Blob("100755", b"b\r\n"))])
    assert (file.old, file.new) == (Blob(REGULAR, b"a\r\n"), Blob(REGULAR, b"b\r\n"))


def test_code_inside_an_id_is_a_change(root):
    start_branch(root, {".gitattributes": "* ident\n", "a.py": "x = '$Id$'\n"})
    assert changed(write_files(root, {"a.py": "x = '$Id: ';run();'$'\n"})) == {"a.py": "modified"}


def test_no_filter_runs_when_files_are_converted(root, tmp_path):
    start_branch(root, {".gitattributes": "* ident filter=x\n", "a.py": "a\n"})
    marker = tmp_path / "ran"
    for name in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor"):
        git(root, "config", name, f"touch {marker}")
    assert changed(write_files(root, {"a.py": "b\n"})) == {"a.py": "modified"}
    as_stored(Target(root), [FilePatch(b"a.py", Blob(REGULAR, b"a\n"), Blob(REGULAR, b"b\n"))])
    divided(write_files(root, {"new.py": "n\n"}))
    assert not marker.exists()
    git(root, "add", "a.py")
    assert marker.exists()


def test_a_shallow_clone_that_may_lack_the_base_says_so(root):
    first = start_branch(root, {"a": "0\n"})
    for number in range(4):
        commit(root, {"a": f"{number}1\n"})
    git(root, "branch", "-f", "main")
    last = commit(root, {"b": "b\n"})
    merge = git(root, "commit-tree", "-p", "main", "-p", first, "-m", "Merge", "main^{tree}")
    git(root, "branch", "-f", "main", merge)
    git(root, "reset", git(root, "commit-tree", "-p", last, "-p", first, "-m", "Merge", "HEAD^{tree}"))
    shallow = Target(clone(root, "--depth=2", "--no-single-branch"))
    assert compare_with(shallow, "origin/main").base_in_doubt
    assert not compare_with(shallow, "HEAD").base_in_doubt
    assert not compare_with(Target(root), "main").base_in_doubt
    assert (is_ancestor(shallow, first), is_ancestor(shallow, merge)) == (True, None)


def test_the_branch_and_its_history(root):
    base = start_branch(root, {"a": "1\n"})
    later = commit(root, {"a": "2\n"})
    target = Target(root)
    assert (current_branch(target), is_ancestor(target, base), is_ancestor(target, later)) == (
        "work",
        True,
        True,
    )
    git(root, "checkout", "--detach", base)
    assert (current_branch(target), is_ancestor(target, later), is_ancestor(target, "f" * 40)) == (
        "",
        False,
        None,
    )
    assert (current_branch(Target(root.parent)), is_ancestor(Target(root.parent), base)) == ("", None)


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="only /proc shows where a pipe leads")
def test_output_is_followed_through_a_pipeline(tmp_path):
    code = "from locac_tui.system.own_output import output_files; print(*(f.st_ino for f in output_files()))"
    line = f"(while [ ! -e log ]; do sleep 0.01; done; '{sys.executable}' -c '{code}') 2>&1 | cat | tee log"
    subprocess.run(
        line, shell=True, cwd=tmp_path, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    assert (tmp_path / "log").read_text().split() == [str((tmp_path / "log").stat().st_ino)]
