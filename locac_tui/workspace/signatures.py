"""Tells a picture, a font, a sound or a git-lfs pointer by its content."""

import re

_MEDIA = re.compile(r"(?i)\.(png|jpe?g|gif|webp|avif|ico|bmp|woff2?|[to]tf|eot|mp[34]|mpga|ogg|wav)\Z")
_EOT_MAGIC = slice(34, 36)
_LFS_POINTER = re.compile(rb"version https://(git-lfs|hawser)\S+\s+(ext-\S+ \S+\s+)*oid \S+\s+size \d+\s*")
_MAX_POINTER_BYTES = 1_024


def has_media_name(path: str) -> bool:
    return bool(_MEDIA.search(path))


def is_media(content: bytes) -> bool:
    """Whether it starts as a picture, a font or a sound does. PHP would run its code from anywhere in one."""
    import puremagic

    if not content or b"<?php" in content:
        return False
    try:
        matches = puremagic.magic_string(content)
    except puremagic.PureError:
        matches = []
    # puremagic does not know this old font format, whose header starts with the file's size.
    is_eot = content[_EOT_MAGIC] == b"LP" and int.from_bytes(content[:4], "little") == len(content)
    return is_eot or any(each.offset >= 0 and has_media_name(each.extension) for each in matches)


def is_lfs_pointer(content: bytes) -> bool:
    return len(content) <= _MAX_POINTER_BYTES and bool(_LFS_POINTER.fullmatch(content))
