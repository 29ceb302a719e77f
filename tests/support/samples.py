"""Small files of the kinds whose reviewable text differs from their bytes, or that have none."""

import base64
import json
import random
import struct
import zlib


def noise(size, seed=0):
    """Base64 of that many random bytes."""
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def code_cell(code, outputs=()):
    return {
        "cell_type": "code",
        "execution_count": 1,
        "metadata": {},
        "outputs": list(outputs),
        "source": code.splitlines(keepends=True),
    }


def prose_cell(text):
    return {"cell_type": "markdown", "metadata": {}, "source": text.splitlines(keepends=True)}


def plot(size):
    return {"output_type": "display_data", "metadata": {}, "data": {"image/png": noise(size)}}


def printed(lines):
    return {"output_type": "stream", "name": "stdout", "text": [f"row {number}\n" for number in range(lines)]}


def notebook(*cells, indent=1):
    """With an indent of 1 it is as Jupyter saves it."""
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=indent) + "\n"


def with_source_map(code):
    source_map = json.dumps({"version": 3, "sourcesContent": [code], "mappings": "AAAA;" * len(code)})
    encoded = base64.b64encode(source_map.encode()).decode()
    return f"{code}//# sourceMappingURL=data:application/json;charset=utf-8;base64,{encoded}\n"


def png(extra_kind=b"tEXt", extra=b"Software\0An editor (version 2)"):
    """A picture of one dot, with one more chunk."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)),
        (extra_kind, extra),
        (b"IDAT", zlib.compress(b"\0\0")),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks
    )
