"""Reads the refs of one reftable file.

Git reads them only from version 2.45 on, and a repository may have been made by a later git than the one installed.
"""

from collections.abc import Iterator

_REF_BLOCK = b"r"
_DELETED, _ID, _PEELED_TAG, _SYMBOLIC = range(4)
_MAX_NAME_BYTES = 4_096


def refs_in(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each name with its value as a loose ref holds it, or b"" if it is deleted. Raises ValueError or IndexError."""
    if table[:5] not in (b"REFT\1", b"REFT\2"):
        raise ValueError("it is no reftable")
    id_size = 32 if table[4] == 2 and table[24:28] == b"s256" else 20
    start = 0  # The first block's length counts the file's header.
    at = 24 if table[4] == 1 else 28
    while table[at : at + 1] == _REF_BLOCK:
        end = start + int.from_bytes(table[at + 1 : at + 4])
        if not at + 4 < end <= len(table):
            raise ValueError("a block is cut short")
        restarts = int.from_bytes(table[end - 2 : end])
        yield from _records(table[at + 4 : max(end - 2 - 3 * restarts, 0)], id_size)
        is_padded = table[end : end + 1] == b"\0"
        start = at = max(start + int.from_bytes(table[5:8]), end) if is_padded else end


def _records(block: bytes, id_size: int) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    name = b""

    def number() -> int:
        nonlocal at
        value = -1
        for _ in range(10):
            value = (value + 1) << 7 | block[at] & 0x7F
            at = at + 1
            if block[at - 1] < 0x80:
                return value
        raise ValueError("a number is too long")

    def take(size: int) -> bytes:
        nonlocal at
        at += size
        return block[at - size : at]

    while at < len(block):
        shared = number()
        (size, kind) = divmod(number(), 8)
        name = name[:shared] + take(size)
        number()  # when it was updated
        if len(name) > _MAX_NAME_BYTES or kind > _SYMBOLIC:
            raise ValueError("a record is not valid")
        if kind == _SYMBOLIC:
            yield name, b"ref: " + take(number())
        else:
            yield name, take(id_size * kind)[:id_size].hex().encode()  # it has as many ids as its kind says
