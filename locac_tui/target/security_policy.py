"""Finds the target's security policy."""

import os
import posixpath
import re
from collections.abc import Container
from contextlib import suppress

from locac_tui.core.errors import LocacError
from locac_tui.target.files import TextFile, text_file
from locac_tui.target.target import Target

_FOLDERS = ("", ".github", ".gitlab", "docs", "doc")
_NAME = re.compile(r"security(\.(md|markdown|rst|txt|adoc))?", re.IGNORECASE | re.ASCII)


def security_policy(target: Target, distrusted: Container[str] = ()) -> TextFile | None:
    """The first that can be read in the usual places, other than the `distrusted` paths."""
    for folder in _FOLDERS:
        for name in _names_in(target, folder):
            path = posixpath.join(folder, name)
            with suppress(LocacError):  # It may be excluded, a folder, or a link that leads out.
                resolved = target.resolve(path)
                if path in distrusted or resolved in distrusted:
                    continue
                file = text_file(target, resolved)
                if file and any(line.strip() for line in file.lines):
                    return file
    return None


def _names_in(target: Target, folder: str) -> list[str]:
    try:
        return sorted(filter(_NAME.fullmatch, os.listdir(target.root / folder)))
    except OSError:
        return []
