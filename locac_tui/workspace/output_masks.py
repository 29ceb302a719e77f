"""A command reads files as they are stored. So its output loses each value that the tools mask in them."""

import os
import threading
from contextlib import suppress

from locac_tui.core.errors import LocacError
from locac_tui.core.known_secrets import KnownSecrets
from locac_tui.target.credential_values import mask_output, masked_values, may_mask
from locac_tui.target.credentials import content_of
from locac_tui.target.reviewable import reviewable
from locac_tui.target.target import Target
from locac_tui.target.walk import walk


class OutputMask:
    """It forgets no value, since a command may have moved one to a file that is not masked."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known = KnownSecrets()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._lock = threading.Lock()

    def learn(self) -> None:
        """Call it before each command. A file is read again only when it has changed."""
        with self._lock, suppress(LocacError):  # If the target cannot be listed, no command runs.
            for file in walk(self._target, names_only=True).files:
                if may_mask(file.path):
                    with suppress(OSError):
                        self._learn_file(file.path)

    def masked(self, output: str) -> str:
        with self._lock:
            return mask_output(output, self._known)

    def _learn_file(self, path: str) -> None:
        raw = self._target.raw(path)
        status = os.lstat(raw)
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
        if self._stamps.get(path) == stamp:
            return
        self._stamps[path] = stamp
        found = reviewable(path, content_of(raw), self._target.encoding)
        if found and found.credentials:
            for secret, lead in masked_values(found.stored.text, found.credentials):
                self._known.add(secret, lead)
