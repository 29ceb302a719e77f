"""Tells whether a file is a picture, a font or a sound, and nothing else.

It is one if its format accounts for every byte, and if no part of it reads as an archive or as code. A format has room
for comments and raw samples, and an interpreter would find a program in those too.
"""

import re
import struct
from collections.abc import Callable

_NAME = re.compile(r"(?i)\.(png|jpe?g|gif|webp|avif|ico|bmp|woff2?|[to]tf|eot|mp[34]|mpga|ogg|wav)\Z")
_ZIP_RECORDS = (b"PK\x03\x04", b"PK\x01\x02", b"PK\x05\x06")
_AS_TEXT_OR_NOT = bytes(ord("t" if 32 <= byte < 127 or byte in b"\t\r\n" else " ") for byte in range(256))
_TEXT = re.compile(b"t" * 12 + b"t*")
_OPENING_TAG = re.compile(rb"(?i)<\?php|<script[\s>]")
# Compressed data and raw samples are printable by chance, so each of these needs a word or a variable.
_CODE = re.compile(
    rb"""(?x) \b[a-z_]{4,}\(\s*(?: ["'][\w/. -]{2} | [a-z_]{3,}[.(][a-z"'$] ) | \b[a-z_]{4,}\s*\(\s*\$[a-z]+[),\[]
       | \$_[A-Z]{3,}\[ | <[?%][=@]?\s*(?: `[$a-z]{2} | (?:echo|eval|include|require|page)\b )
       | \#!\ ?/[a-z]{3,}/ | \$\([a-z]{2,}\ [\w/-] | [a-z]{2}\ \S{4,80}\ ?\|\ ?(?:ba|z)?sh\b"""
)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_PNG_CHUNKS = frozenset(
    b"IHDR PLTE IDAT IEND tRNS cHRM gAMA iCCP sBIT sRGB cICP mDCV cLLI tEXt zTXt iTXt bKGD hIST pHYs sPLT eXIf tIME "
    b"acTL fcTL fdAT oFFs pCAL sCAL sTER gIFg gIFx dSIG "
    # Image editors and phones write these.
    b"CgBI iDOT caBX caNv cpIp deBG exIf meTa mkBF mkBS mkBT mkTS npLb npOl npTc orNT prVW vpAg zxIf".split()
)
_MP3_KILOBITS = {
    "MPEG-1": (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    "MPEG-2": (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}


def has_media_name(path: str) -> bool:
    return bool(_NAME.search(path))


def is_only_media(data: bytes) -> bool:
    return _is_accounted_for(data) and not _holds_a_program(data)


def _is_accounted_for(data: bytes) -> bool:
    for signature, end_of in _FORMATS:
        if re.match(signature, data, re.DOTALL):
            try:
                end = end_of(data)
            except (ValueError, IndexError, struct.error):
                return False
            return end <= len(data) and not data[end:].strip(b"\0 \r\n")
    return False


def _holds_a_program(data: bytes) -> bool:
    if all(record in data for record in _ZIP_RECORDS) or _OPENING_TAG.search(data):
        return True
    texts = _TEXT.finditer(data.translate(_AS_TEXT_OR_NOT))
    return any(_CODE.search(data[text.start() : text.end()]) for text in texts)


def _number(layout: str, data: bytes, offset: int) -> int:
    return int(struct.unpack_from(layout, data, offset)[0])


def _end_of_parts(data: bytes, header_end: int, parts: list[tuple[int, int]]) -> int:
    """The end of the last part in a table of offsets and sizes. Only padding may lie between the parts."""
    end = header_end
    for offset, size in sorted(parts):
        if len(data[end:offset].strip(b"\0")) > 3:
            raise ValueError("No part accounts for these bytes.")
        end = max(end, offset + size)
    return end


def _end_of_png(data: bytes) -> int:
    end = 8
    kind = b""
    while kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, end)
        if kind not in _PNG_CHUNKS:
            raise ValueError("This chunk is no part of a picture.")
        end += size + 12
    return end


def _end_of_jpeg(data: bytes) -> int:
    end = 0
    while marker := _JPEG_MARKER.search(data, end):
        end = marker.end()
        if marker[0] == b"\xff\xd9":
            if not data.startswith(b"\xff\xd8", end):  # A camera puts a preview after the picture.
                return end
        elif marker[0] != b"\xff\xd8":
            end += _number(">H", data, end)
    raise ValueError("The picture has no end.")


def _end_of_gif(data: bytes) -> int:
    def palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    end = 13 + palette_size(data[10])
    while data[end] != ord(";"):
        if data[end] == ord("!"):
            end += 2
        elif data[end] == ord(","):
            end += 11 + palette_size(data[end + 9])
        else:
            raise ValueError("This block is no part of a picture.")
        while data[end]:
            end += data[end] + 1
        end += 1
    return end + 1


def _end_of_riff(data: bytes) -> int:
    end = 12
    while end < _number("<I", data, 4) + 8:
        end += 8 + _number("<I", data, end + 4)
        end += end % 2
    return end - 1 if end == len(data) + 1 else end  # Some writers leave out the last byte of padding.


def _end_of_boxes(data: bytes) -> int:
    end = 0
    while re.fullmatch(rb"[a-z]{4}", data[end + 4 : end + 8]):
        size = _number(">I", data, end)
        if size == 1:
            size = _number(">Q", data, end + 8)
        if size < 8:
            raise ValueError("A box does not give its size.")
        end += size
    return end


def _end_of_icon(data: bytes) -> int:
    entries = range(6, 6 + 16 * _number("<H", data, 4), 16)
    parts = [(_number("<I", data, entry + 12), _number("<I", data, entry + 8)) for entry in entries]
    return _end_of_parts(data, entries.stop, parts)


def _end_of_font_tables(data: bytes) -> int:
    entries = range(12, 12 + 16 * _number(">H", data, 4), 16)
    parts = [(_number(">I", data, entry + 8), _number(">I", data, entry + 12)) for entry in entries]
    return _end_of_parts(data, entries.stop, parts)


def _end_of_ogg(data: bytes) -> int:
    end = 0
    while data.startswith(b"OggS", end):
        segments = data[end + 26]
        end += 27 + segments + sum(data[end + 27 : end + 27 + segments])
    return end


def _end_of_mp3(data: bytes) -> int:
    end = 0
    if data.startswith(b"ID3"):
        end = 10 + sum(byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=True))
        end = len(data) - len(data[end:].lstrip(b"\0"))
    while size := _size_of_mp3_frame(data[end : end + 3]):
        end += size
    if data.startswith(b"APETAGEX", end):
        end += 32 + _number("<I", data, end + 12)
    if data.startswith(b"TAG", end):
        end += 128
    return min(end, len(data))  # A sound that was cut from a longer one ends within a frame.


def _size_of_mp3_frame(header: bytes) -> int:
    if len(header) < 3 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return 0
    version = header[1] >> 3 & 3
    rate = (44_100, 48_000, 32_000)[header[2] >> 2 & 3] // (4, 4, 2, 1)[version]
    padding = header[2] >> 1 & 1
    if version == 3:
        return 144_000 * _MP3_KILOBITS["MPEG-1"][header[2] >> 4] // rate + padding
    return 72_000 * _MP3_KILOBITS["MPEG-2"][header[2] >> 4] // rate + padding


# How each format starts, and where its own lengths say that it ends.
_FORMATS: tuple[tuple[bytes, Callable[[bytes], int]], ...] = (
    (rb"\x89PNG\r\n\x1a\n", _end_of_png),
    (rb"\xff\xd8\xff", _end_of_jpeg),
    (rb"GIF8[79]a", _end_of_gif),
    (rb"RIFF....(?:WEBP|WAVE)", _end_of_riff),
    (rb"....ftyp", _end_of_boxes),
    (rb"\0\0\x01\0[^\0]\0", _end_of_icon),
    (rb"BM.{12}[\x0c-\x7c]\0\0\0", lambda data: _number("<I", data, 2)),
    (rb"wOF[F2]", lambda data: _number(">I", data, 8)),
    (rb".{8}[\0-\x02]\0[\x01\x02]\0.{22}LP", lambda data: _number("<I", data, 0)),
    (rb"\0\x01\0\0|OTTO|true\0", _end_of_font_tables),
    (rb"OggS", _end_of_ogg),
    (rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", _end_of_mp3),
)
