"""The `exclude` setting as it is now. Unlike the others, a change to it holds while locac is open."""

import os

from locac_tui.config.locations import settings_file
from locac_tui.config.settings import Settings
from locac_tui.config.settings_file import parse_settings, read_settings_text
from locac_tui.core.errors import LocacError


class ExcludeSetting:
    def __init__(self, settings: Settings) -> None:
        self._path = settings_file()
        self._stamp = self._stamp_now()
        self._globs = settings.exclude
        self._not_from_file = () if settings.sources.get("exclude") == "file" else settings.exclude
        self._fault = ""

    def globs(self) -> tuple[str, ...]:
        """While the settings are invalid, these are the last valid ones."""
        stamp = self._stamp_now()
        if stamp != self._stamp:
            try:
                values = parse_settings(read_settings_text(self._path), self._path)
                self._globs = (*values.get("exclude", ()), *self._not_from_file)
                self._fault = ""
            except LocacError as error:
                self._fault = str(error)
            self._stamp = stamp
        return self._globs

    def require_valid(self) -> None:
        """Call it before anything is sent, since invalid settings may be an attempt to exclude just that."""
        self.globs()
        if self._fault:
            raise LocacError(
                "The auditor's settings are no longer valid, so `exclude` is unknown and nothing is read. "
                "Tell them that `locac config` names the fault."
            )

    def _stamp_now(self) -> tuple[int, ...]:
        try:
            status = os.stat(self._path)
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
