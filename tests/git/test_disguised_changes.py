"""Changes that could pass a review unseen."""

import struct
import zlib

import pytest

from locac_tui.coverage.scope import survey
from locac_tui.git.change import Versions, compare_with
from locac_tui.git.change_text import OTHER_VERSION, warnings_of
from locac_tui.git.hunks import hunks_of, review_of
from locac_tui.git.objects import Unavailable
from locac_tui.git.pieces import pieces
from locac_tui.git.repository import open_repository
from locac_tui.system.decoding import decode
from locac_tui.target.grep import grep
from locac_tui.target.target import Target
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.samples import png

PNG = png()
PHP = b'<?php system($_GET["c"]); ?>'
PADDED = ("a real line\n" * 9).encode("utf-16") + PHP
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n"


async def given(path, content):
    return pieces(await hunks_of([Versions(path, None, content)], None), 9_000)[0].text


async def review_in(root):
    return await review_of(compare_with(Target(root), "main"), "main", None)


async def test_a_false_mark_hides_nothing_from_a_review_or_a_search(tmp_path):
    files = {"a.php": b"\xff\xfe" + PHP, "b.sh": b"\xff\xfe\necho hidden\n#\0\n", "padded.php": PADDED}
    for path, content in files.items():
        assert ("echo hidden" if path == "b.sh" else PHP.decode()) in await given(path, content)
    found = await grep(Target(write_files(tmp_path, files)), "system|echo")
    assert ([each.path for each in found.matches], found.binary) == (["a.php", "b.sh"], ["padded.php"])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_real_utf16_still_reads(encoding):
    for text in ("", "你好你好你好", "密碼錯誤\n", "ありがとうございます", "안녕하세요\n", "ਸਤਿਨਾਮਵਾਹਿਗੁਰੂ\n"):
        assert decode(f"\ufeff{text}".encode(encoding), "a")[:2] == (text, encoding)


async def test_a_hunk_warns_of_what_a_reader_would_miss():
    text = await given("a.py", "# coding: utf-7\nx = 'a\u202e'\ny = 'é'\nz\u200b = 1\n".encode())
    assert "declares the encoding utf-7" in text and "such as U+202E, are in lines 2, 4" in text
    assert "[" not in await given("a.py", "# coding: utf-8\ny = 'é'\n".encode())


async def test_only_a_real_picture_passes_by_name(tmp_path):
    start_branch(tmp_path, {"old.png": PNG + b"\nold", "lib.so": b"\x7fELF\0\1\2\3"})
    git(tmp_path, "mv", "old.png", "native.so")
    git(tmp_path, "mv", "lib.so", "moved.so")
    files = {"real.png": PNG, "run.png": PNG, "php.png": PNG + PHP, "js.png": b"/*\0\1\2*/run()"}
    write_files(tmp_path, {**files, "lfs.jar": POINTER, "lfs.js": POINTER})
    (tmp_path / "run.png").chmod(0o755)
    commit(tmp_path)
    passing = {each.path for each in (await review_in(tmp_path)).files if not each.obstacle}
    assert passing == {"real.png", "moved.so"}
    division, _ = survey(Target(tmp_path, skip=[".git"]))
    reasons = {each.path: each.reason for each in division.set_aside}
    assert [reasons[path] for path in ("real.png", "js.png", "lfs.jar")] == ["image", "binary", "binary"]
    assert [(each.path, each.lines) for each in division.in_scope] == [("lfs.js", None)]


async def test_what_git_holds_and_the_disk_does_not_is_named(tmp_path):
    first = dict.fromkeys(["committed", "staged", "edited", "mode", "dropped"], "safe\n")
    start_branch(tmp_path, {**first, ".gitignore": ".mypy_cache/\n"})
    commit(tmp_path, {"committed": "bad\n", "edited": "bad\n"})
    write_files(tmp_path, {"staged": "bad\n", "new": "bad\n", "intended": "x\n"})
    (tmp_path / "mode").chmod(0o755)
    git(tmp_path, "add", "staged", "new", "mode")
    git(tmp_path, "add", "--intent-to-add", "intended")
    git(tmp_path, "rm", "--cached", "dropped")
    (tmp_path / "new").unlink()
    caches = dict.fromkeys([".pytest_cache/x.py", "__pycache__/x.pyc", ".mypy_cache/x"], "")
    write_files(tmp_path, {**first, "edited": "other\n", **caches})
    review = await review_in(tmp_path)
    assert {each.path: each.obstacle or each.remark for each in review.files} == {
        "committed": "a change to it is committed, but is not on disk",
        **dict.fromkeys(["staged", "new", "dropped"], "a change to it is staged, but is not on disk"),
        "edited": OTHER_VERSION,
        "intended": "",
        "mode": "it is now executable",
    }
    assert warnings_of(review)[1].endswith("staged: edited.")
    assert review.passed_over == (".pytest_cache", "__pycache__")


def test_a_delta_that_promises_too_much_is_not_applied(tmp_path):
    # The delta copies all 65,536 bytes of its base 2,048 times. Another delta takes one byte of the result.
    ids = [bytes([number]) * 20 for number in (1, 2, 3)]
    entries = [
        b"\xb0\x80\x20" + zlib.compress(bytes(65_536)),
        b"\xf7\x80\x01" + ids[0] + zlib.compress(b"\x80\x80\x04\x80\x80\x80\x40" + b"\x80" * 2_048),
        b"\x77" + ids[1] + zlib.compress(b"\x80\x80\x80\x40\x01\x90\x01"),
    ]
    data = b"PACK\0\0\0\2\0\0\0\3"
    index = struct.pack(">256I", *(min(first_byte, 3) for first_byte in range(256)))  # of version 1
    for id, entry in zip(ids, entries, strict=True):
        index += struct.pack(">I", len(data)) + id
        data += entry
    checksum = bytes(20)
    start_branch(tmp_path)
    write_files(tmp_path / ".git/objects/pack", {"a.pack": data + checksum, "a.idx": index + checksum * 2})
    with open_repository(Target(tmp_path)) as repository, pytest.raises(Unavailable, match="over the limit"):
        repository.objects.blob(ids[2].hex())
