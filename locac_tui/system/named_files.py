"""Reads a file that the user named, such as a brief, a cover or a triage file."""

import os

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import clip


class NoSuchFile(LocacError):
    pass


def read_named(name: str, most_bytes: int, noun: str) -> bytes:
    """It reads one byte past the limit, so that the caller can tell a file that is too large."""
    try:
        with open(os.path.expanduser(name), "rb") as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        kind = NoSuchFile if isinstance(error, FileNotFoundError) else LocacError
        raise kind(f"Cannot read the {noun} {clip(name, 200)}: {reason_of(error)}.") from None


def is_plain_text(text: str) -> bool:
    """A PDF or an RTF file can decode as UTF-8, and is still no text that a person wrote."""
    return "\0" not in text and not text.startswith(("%PDF-", "{\\rtf"))
