import errno
import os
from pathlib import Path

import pytest

from locac_tui.core.errors import LocacError
from locac_tui.target.target import Target
from locac_tui.workspace.edits import apply, plan_edit, plan_write
from tests.target.trees import make_target


def test_planning_changes_nothing_and_applying_makes_the_folders(tmp_path):
    target = make_target(tmp_path, {})
    edit = plan_write(target, "new/deep/a.py", "é\n")
    assert (edit.before, os.listdir(target.root)) == (None, [])
    apply(target, edit)
    assert (target.root / "new/deep/a.py").read_bytes() == "é\n".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_encoding_line_ends_and_mode_are_kept(tmp_path, encoding):
    target = make_target(tmp_path, {"a": "é\r\nold\r\nend".encode(encoding)})
    file = target.root / "a"
    file.chmod(0o751)
    apply(target, plan_edit(target, "a", "old\nend", "ü\nnew\nend"))
    assert file.read_bytes() == "é\r\nü\r\nnew\r\nend".encode(encoding)
    assert file.stat().st_mode & 0o777 == 0o751
    assert plan_write(target, "a", "à\nb\n").after == "à\r\nb\r\n".encode(encoding)


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [
        ("b", "b\nx", b"a\r\nb\nx\nc\r\nd"),
        ("c", "c\nx", b"a\r\nb\nc\r\nx\r\nd"),
        ("d", "d\nx", b"a\r\nb\nc\r\nd\r\nx"),
        ("a\nb\nc\n", "x\na\nb\nC\n", b"x\r\na\r\nb\nC\r\nd"),
        ("\nb", "", b"a\nc\r\nd"),
        ("c\r\nd", "c\r\ne", b"a\r\nb\nc\r\ne"),
    ],
)
def test_mixed_line_ends_stay_as_they_were(tmp_path, old, new, after):
    assert plan_edit(make_target(tmp_path, {"a": b"a\r\nb\nc\r\nd"}), "a", old, new).after == after


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("x", "y", "2 places in a, at lines 1, 3"),
        ("oo", "y", "2 places"),
        ("absent", "y", "not found"),
        ("    ooo", "y", "other indentation"),
        ("", "y", "empty"),
        ("ooo", "ooo", "the same"),
        ("ooo", "€", "latin-1, which has no €"),
    ],
)
def test_an_edit_that_cannot_be_made_says_why(tmp_path, old, new, message):
    with pytest.raises(LocacError, match=message):
        plan_edit(make_target(tmp_path, {"a": b"x\n\tooo\nx\xe9\n"}), "a", old, new)


@pytest.mark.parametrize(
    "path", [".git/config", "a/.GIT/x", "new/.git", "alias/config", ".git/hooks/x", "b/data/x", "c/data/x"]
)
def test_nothing_is_written_in_git(tmp_path, path):
    files = {
        ".git/hooks": Path("../b"),
        "alias": Path(".git"),
        "b/.git": Path("data"),
        "b/data/HEAD": "",
        "c/.git": "gitdir: data\n",
        "c/data/HEAD": "",
    }
    target = make_target(tmp_path, files)
    with pytest.raises(LocacError, match=r"\.git folder|is withheld"):
        plan_write(target, path, "x")
    assert plan_write(target, "c/.gitignore", "x").after == b"x"


@pytest.mark.parametrize("name", ["old", "new"])
def test_a_file_that_changed_since_the_plan_is_left_alone(tmp_path, name):
    target = make_target(tmp_path, {"old": "1"})
    edit = plan_write(target, name, "2")
    (target.root / name).write_text("by hand")
    with pytest.raises(LocacError, match="changed in the meantime"):
        apply(target, edit)
    assert (target.root / name).read_text() == "by hand"
    assert set(os.listdir(target.root)) == {"old", name}


def test_a_folder_swapped_for_a_symlink_after_the_last_check_is_not_followed(tmp_path, monkeypatch):
    target = make_target(tmp_path, {})
    edit = plan_write(target, "src/a", "x")
    (tmp_path / "outside").mkdir()
    (target.root / "src").symlink_to(tmp_path / "outside")
    monkeypatch.setattr(Target, "resolve", lambda _, path: path)
    with pytest.raises(LocacError):
        apply(target, edit)
    assert os.listdir(tmp_path / "outside") == []


def test_a_full_disk_leaves_the_file_whole(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    target = make_target(tmp_path, {"a": "1"})
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(LocacError, match="No space left"):
        apply(target, plan_write(target, "a", "2"))
    assert [(file.name, file.read_text()) for file in target.root.iterdir()] == [("a", "1")]


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\rb\rc\r", "a\nb", "a\nx\nb", b"a\rx\rb\rc\r"),
        (b"a\rb\rc\r", "c", "c\nd", b"a\rb\rc\rd\r"),
        (b"a\rb\r\nc\n", "a\nb\nc", "A\nb\nC", b"A\rb\r\nC\n"),
        (b"a\rb\n", "a", "a\nx", b"a\nx\rb\n"),
        (b"a\rb\n", "a\nb\n", "a\n\nb\n", b"a\r\rb\n"),
    ],
)
def test_lone_carriage_returns_are_kept(tmp_path, before, old, new, after):
    assert plan_edit(make_target(tmp_path, {"a": before}), "a", old, new).after == after


def test_an_edit_keeps_the_named_encoding_or_refuses(tmp_path):
    root = make_target(tmp_path, {"a": "中文 x\n".encode("gbk"), "stray": b"\xc3\xa9 x \xff\n"}).root
    assert plan_edit(Target(root, encoding="gbk"), "a", "中文", "密码").after == "密码 x\n".encode("gbk")
    with pytest.raises(LocacError, match="would not survive"):
        plan_edit(Target(root, encoding="utf-8"), "stray", "x", "y")
