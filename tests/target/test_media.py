"""A picture, a font or a sound passes a review by name only if it holds nothing else."""

import io
import random
import struct
import zipfile

import pytest

from locac_tui.git.change import Versions
from locac_tui.git.hunks import hunks_of
from locac_tui.target.media import is_only_media
from tests.support.samples import png

SAMPLES = random.Random(1).randbytes(20_000)
METADATA = b'<?xpacket begin=""?><x:xmpmeta>Copyright (c) 2020. This license ("Fonts")</x:xmpmeta>'


def gif(room):
    blocks = (room[at : at + 255] for at in range(0, len(room), 255))
    comment = b"!\xfe" + b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"
    return b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff" + comment + b",\0\0\0\0\1\0\1\0\0\2\2D\1\0;"


def jpeg(room):
    comment = b"\xff\xfe" + struct.pack(">H", len(room) + 2) + room
    return b"\xff\xd8" + comment + b"\xff\xda\0\2\1\xff\0\2\xff\xd0\3\xff\xd9"


def wav(room):
    chunks = b"WAVEdata" + struct.pack("<I", len(room)) + room + bytes(len(room) % 2)
    return b"RIFF" + struct.pack("<I", len(chunks)) + chunks


def ogg(room):
    segments = bytes([255] * (len(room) // 255) + [len(room) % 255])
    return b"OggS" + bytes(22) + bytes([len(segments)]) + segments + room


def mp3(room):
    size = bytes(len(room) >> shift & 127 for shift in (21, 14, 7, 0))
    return b"ID3\3\0\0" + size + room + (b"\xff\xfb\x90\0" + bytes(413)) * 2


# Each makes a file that has the given bytes where its format has room for any.
FORMATS = {
    "png": lambda room: png(extra=room),
    "gif": gif,
    "jpg": jpeg,
    "wav": wav,
    "ogg": ogg,
    "mp3": mp3,
    "mp4": lambda room: b"\0\0\0\x0cftypisom" + struct.pack(">I4s", len(room) + 8, b"mdat") + room,
    "ico": lambda room: b"\0\0\1\0\1\0" + bytes(8) + struct.pack("<II", len(room), 22) + room,
    "bmp": lambda room: b"BM" + struct.pack("<IIII", len(room) + 54, 0, 54, 40) + bytes(36) + room,
    "ttf": lambda room: b"\0\1\0\0\0\1" + bytes(6) + struct.pack(">4sIII", b"name", 0, 28, len(room)) + room,
    "woff2": lambda room: b"wOF2\0\1\0\0" + struct.pack(">I", len(room) + 12) + room,
}


def zipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "print('hello')\n")
    return data.getvalue()


PROGRAMS = [
    b"<?PHP echo 1;",
    b"<?= $_GET['name'] ?>",
    b"<% eval request %>",
    b"<SCRIPT>go()</SCRIPT>",
    b"\n#!/bin/sh\necho hello\n",
    b"import os; os.system('true')",
    zipped(),
]


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
def test_only_what_its_format_accounts_for_passes(make):
    plain = make(METADATA + SAMPLES)
    assert is_only_media(plain)
    for appended in [b"anything", b"\x7fELF\2\1\1", *PROGRAMS]:
        assert not is_only_media(plain + appended), appended
    for program in PROGRAMS:
        assert not is_only_media(make(program + SAMPLES)), program


def test_a_chunk_that_is_no_part_of_a_picture_does_not_pass():
    assert not is_only_media(png(b"loAd", SAMPLES))


@pytest.mark.parametrize("make", FORMATS.values(), ids=FORMATS)
def test_a_cut_file_is_judged_without_an_error(make):
    whole = make(SAMPLES[:100])
    passing = [size for size in range(len(whole)) if is_only_media(whole[:size])]
    assert len(passing) < len(whole)


async def test_a_picture_with_anything_else_in_it_cannot_be_reviewed():
    contents = [png(), png() + b"<?PHP echo 1;", png() + zipped(), png(extra=zipped())]
    changes = await hunks_of([Versions("logo.png", None, content) for content in contents], None)
    assert [bool(each.file.obstacle) for each in changes] == [False, True, True, True]
