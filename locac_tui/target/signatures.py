"""Tells a git-lfs pointer by its content."""

import re

ONLY_A_POINTER = "only its git-lfs pointer is on disk"

_LFS_POINTER = re.compile(rb"version https://(git-lfs|hawser)\S+\s+(ext-\S+ \S+\s+)*oid \S+\s+size \d+\s*")
_MAX_POINTER_BYTES = 1_024


def is_lfs_pointer(content: bytes) -> bool:
    return len(content) <= _MAX_POINTER_BYTES and bool(_LFS_POINTER.fullmatch(content))
