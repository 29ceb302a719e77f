"""What each file of the target holds, in brief. A file is read again only when it has changed."""

import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.coverage.shapes import count_entry_points, looks_like_table
from locac_tui.system.decoding import count_lines, decode, with_line_feeds
from locac_tui.system.hidden_code import UNMARKED, has_nuls_between_letters, has_source_name
from locac_tui.target.descriptors import MAX_FILE_BYTES, read_known
from locac_tui.target.files import digest
from locac_tui.target.media import has_media_name, is_only_media
from locac_tui.target.reviewable import Reviewable, reviewable
from locac_tui.target.signatures import ONLY_A_POINTER, is_lfs_pointer
from locac_tui.target.target import Target

# A clock may tick this coarsely, so a younger file could change again and keep its times.
_SETTLED_NS = 2_000_000_000
_DENSE_LINE = 200  # characters, on average
_HEAD = 2_000  # characters
_SCRIPT = re.compile(
    r"\bscript|javascript|foreignobject|<!entity|<\?php|[\s\"'/]on[a-z]{1,30}\s{0,30}=", re.IGNORECASE
)


class Content(Struct, frozen=True):
    path: str
    size: int = 0
    lines: int | None = None  # None if it is binary, too large or closed
    version: str = ""  # `TextFile.version`, the hash that a `Read` holds
    binary: bool = False
    dense: bool = False  # its lines are far longer than a person writes them
    says_generated: bool = False
    runs: bool = False  # it starts as a script does, or is an SVG that may hold one
    misnamed: bool = False  # it is binary, and not the picture or font that its name promises
    shown_size: int = 0  # The bytes of its reviewable text.
    omitted_lines: int = 0  # How many of `lines` no model is shown.
    obstacle: str = ""  # Why it has no lines, where there is more to say than that it cannot be read.
    entry_points: int = 0  # A rough count, which only orders a scan's parts.
    is_table: bool = False  # It is code that only lists data.


class _Known(NamedTuple):
    stamp: tuple[int, ...]
    content: Content
    is_glance: bool


_known: WeakKeyDictionary[Target, dict[str, _Known]] = WeakKeyDictionary()


def contents_of(target: Target, paths: Iterable[str], *, glance: bool = False) -> list[Content]:
    """`paths` are those of regular files, from a walk.

    A `glance` is for files that nobody will review. It masks and measures nothing, and may give no version.
    """
    known = _known.setdefault(target, {})
    found = []
    settled = time.time_ns() - _SETTLED_NS
    for path in paths:
        try:
            status = os.lstat(target.raw(path))
            # Anyone can set a modification time back, but not a change time.
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            kept = known.get(path)
            if kept and kept.stamp == stamp and (glance or not kept.is_glance):
                content = kept.content
            else:
                content = _read(target, path, status, glance)
                if status.st_ctime_ns < settled:
                    known[path] = _Known(stamp, content, glance)
        except OSError:
            content = Content(path)
        found.append(content)
    return found


def _read(target: Target, path: str, status: os.stat_result, glance: bool) -> Content:
    if status.st_size > MAX_FILE_BYTES:
        return Content(path, status.st_size)
    return content_of(target, path, read_known(target.raw(path), status.st_ino), glance=glance)


def content_of(target: Target, path: str, data: bytes, *, glance: bool = False) -> Content:
    if is_lfs_pointer(data):  # reading its three lines says nothing of the file
        return Content(path, len(data), binary=not has_source_name(path), obstacle=ONLY_A_POINTER)
    if has_nuls_between_letters(path, data):
        return Content(path, len(data), obstacle=UNMARKED)
    if glance:
        if stored := decode(data, path, target.encoding):
            return _at_a_glance(path, len(data), stored.text)
    elif found := reviewable(path, data, target.encoding):
        return _measured(_at_a_glance(path, len(data), found.text), found)
    misnamed = has_media_name(path) and not is_only_media(data)
    return Content(path, len(data), binary=True, misnamed=misnamed)


def _at_a_glance(path: str, size: int, text: str) -> Content:
    head = text[:_HEAD].encode(errors="replace").lower()  # Text that is not ASCII is slow to lower.
    is_scripted_image = path.lower().endswith(".svg") and bool(_SCRIPT.search(text))
    return Content(
        path,
        size,
        count_lines(text),
        says_generated=b"generated" in head or b"do not edit" in head,
        runs=text.startswith(("#!", "<?php")) or is_scripted_image,
    )


def _measured(content: Content, found: Reviewable) -> Content:
    text = found.text
    plain = with_line_feeds(text)
    lines = content.lines or 0
    shown_size = content.size
    if found.is_abridged:
        shown_size = len(text.encode(errors="replace")) - len(found.omitted)
    entry_points = 0
    if has_source_name(content.path):
        entry_points = count_entry_points(text)
    return replace(
        content,
        version=digest(plain.removesuffix("\n")),  # as `TextFile.version`, without splitting it
        dense=len(text) > _DENSE_LINE * max(lines, 1),
        shown_size=shown_size,
        omitted_lines=len(found.omitted),
        entry_points=entry_points,
        is_table=not entry_points and looks_like_table(plain, lines),
    )
