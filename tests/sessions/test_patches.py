"""A session's changes as a patch, applied by the real git."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.core.errors import LocacError
from locac_tui.core.updates import Decision
from locac_tui.target.patches import EXECUTABLE, REGULAR, SYMLINK, Blob, FilePatch, git_patch
from tests.support.api import call
from tests.support.audits import write_files

EDIT = call("edit_file", path="unpack.py", old="extractall(folder)", new='extractall(folder, filter="data")')


def git(folder, *arguments, patch=""):
    done = subprocess.run(["git", *arguments], cwd=folder, input=patch.encode(), capture_output=True)
    assert done.returncode == 0, (done.stderr, patch)


def tree(root):
    found = {}
    for path in root.rglob("*"):
        name = os.fsencode(path.relative_to(root))
        if path.is_symlink():
            found[name] = Blob(SYMLINK, os.fsencode(os.readlink(path)))
        elif path.is_file():
            found[name] = Blob(EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR, path.read_bytes())
    return found


async def patch_of(live):
    return "".join([text async for text in live.export("patch")])


PIECES = [
    b"a\n",
    b"b\n",
    b"\n",
    b"c\r\n",
    b"\r",
    b"end",
    b"-- x\n",
    b"\\ y\n",
    b"\xef\xbb\xbf",
    b" \t\n",
    b"\x0c",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)
BLOBS = st.one_of(
    st.builds(Blob, st.sampled_from([REGULAR, EXECUTABLE]), TEXT),
    st.builds(Blob, st.just(REGULAR), st.binary(max_size=200) | st.just(b"moved\n")),
    st.builds(Blob, st.just(SYMLINK), st.sampled_from([b"gone", b"no where"])),
)
NAMES = [b"a", b"a/b", b"d/e f ", b'q"\\', b"t\tn\n", b"\xe9", "é/ü".encode(), b"-x", b"dev/null", b"b/a"]
TREES = st.dictionaries(st.sampled_from(NAMES), BLOBS).filter(lambda t: not {b"a", b"a/b"} <= t.keys())


@settings(max_examples=60)
@given(TREES, TREES)
def test_git_applies_any_change(old, new):
    files = [FilePatch(path, old.get(path), new.get(path)) for path in sorted(old.keys() | new.keys())]
    with tempfile.TemporaryDirectory() as folder:
        for name, blob in old.items():
            (path := Path(folder, os.fsdecode(name))).parent.mkdir(exist_ok=True)
            if blob.mode == SYMLINK:
                path.symlink_to(os.fsdecode(blob.content))
            else:
                path.write_bytes(blob.content)
                path.chmod(int(blob.mode[-3:], 8))
        if patch := "".join(git_patch(files)):
            git(folder, "apply", patch=patch)
        assert tree(Path(folder)) == new and "\x1b" not in patch


async def test_a_patch_rebuilds_the_sessions_files(audits, target, tmp_path, needs_sandbox, locac):
    write_files(target, {"dos.txt": b"a\r\nb", "mine.txt": "old\n", "plain": "file\n"})
    original = shutil.copytree(target, tmp_path / "original")
    live = await audits.new("auto")
    command = (
        r"mv app/views.py app/routes.py; rm README.md plain; mkdir plain empty; printf '\0\1' > 'plain/a b'; "
        r"printf 'a\r\nc' > dos.txt; chmod +x unpack.py; ln -s unpack.py link; touch $'odd\n\xe9'"
    )
    await audits.calls(live, EDIT, call("bash", command=command))
    wanted = tree(target)
    (target / "mine.txt").write_text("the auditor's own edit\n")
    await audits.calls(live, call("write_file", path="x", content="x"), call("undo"))
    assert "rename from app/views.py" in await patch_of(live)
    assert locac("export", live.info.id, "-o", tmp_path / "fix.patch").returncode == 0
    git(original, "apply", tmp_path / "fix.patch")
    assert tree(original) == wanted


@pytest.mark.parametrize("applied_in", ["", "shop"])
async def test_a_subfolders_patch_applies_from_the_root_and_from_there(audits, target, applied_in):
    git(target.parent, "init", "-q")
    live, before = await audits.new("auto"), tree(target)
    await audits.calls(live, EDIT)
    patch, after = await patch_of(live), tree(target)
    git(target.parent / applied_in, "apply", "-R", patch=patch)
    assert tree(target) == before != after


async def test_a_fork_has_the_changes_up_to_its_step_and_a_rollback_leaves_none(audits, tmp_path):
    live = await audits.new("auto")
    await audits.calls(live, EDIT)
    fork = await audits.fork(live, live.length - 1)
    await audits.calls(live, call("write_file", path="new.py", content="x\n"))
    assert [(each.path, each.kind) for each in await live.changes.diffs()] == [
        ("new.py", "added"),
        ("unpack.py", "modified"),
    ]
    assert [each.path for each in await fork.changes.diffs()] == ["unpack.py"]
    await live.files.roll_back((await live.files.rollback_points())[-1])
    with pytest.raises(LocacError, match="There are no changes"):
        await live.export_to("patch", tmp_path / "none.patch")
    assert not (tmp_path / "none.patch").exists()


async def test_a_patch_says_what_it_lacks(audits, target, tmp_path):
    write_files(target, {"node_modules/x.js": "old\n"})
    live = await audits.new("auto")

    async def allow(approval):
        return Decision(True)

    live.permissions.approver = allow
    await audits.calls(live, call("edit_file", path="node_modules/x.js", old="old", new="new"))
    with pytest.raises(LocacError, match=r"changes to node_modules/x\.js"):
        await patch_of(live)
    await audits.calls(live, EDIT)
    assert "node_modules/x.js" in await live.export_to("patch", tmp_path / "x.patch")
    assert (tmp_path / "x.patch").read_text().startswith("# Left out")
    git(target, "apply", "-R", tmp_path / "x.patch")
