"""A copy of the part of `/etc` that toolchains need. The rest can hold passwords, tokens and keys.

One mount of a copy costs each command far less than a mount for each file.
"""

import glob
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.sandbox.process import HOSTS
from locac_tui.system.folders import make_private

ESSENTIAL = ("alternatives", "ld.so.cache", "passwd", "group", "localtime")
# Settings for package registries (pip.conf, npmrc, gemrc, gitconfig, Maven's settings.xml) must never be added.
_WANTED = (
    *ESSENTIAL,
    *("ld-musl-*.path", "timezone", "os-release", "debian_version", "services", "protocols", "mime.types"),
    *("ssl/openssl.cnf", "ssl/certs/ca-certificates.crt", "ssl/certs/java/cacerts", "fonts"),
    *("pki/tls/openssl.cnf", "pki/tls/certs/ca-bundle.crt", "pki/java/cacerts", "crypto-policies/back-ends"),
    *("java", "java*-openjdk", "maven/m2.conf", "maven/logging"),
    *("php.d", "php/conf.d", "php/*/cli/conf.d", "php/*/mods-available"),
    *("R/Renviron", "R/ldpaths", "R/Makeconf", "mono/config", "dotnet/install_location*", "ocamlfind.conf"),
)
SECRET_ENDS = (".password", ".key", ".jks", ".p12", ".keystore")


class EtcCopy:
    """It is kept in `folder` under a name that tells its content, so that processes can share it."""

    def __init__(self, folder: Path, source: Path = Path("/etc")) -> None:
        self._folder = folder
        self._source = source
        self._latest: tuple[list[int], Path] | None = None

    def current(self) -> Path | None:
        """None if it cannot be written. Installing a package renews it."""
        with suppress(OSError, LocacError):
            watched = (self._source, self._source / "alternatives")
            times = [path.stat().st_mtime_ns for path in watched if path.exists()]
            if not (self._latest and self._latest[0] == times and self._latest[1].exists()):
                self._latest = (times, self._renew())
            return self._latest[1] if self._latest[1].exists() else None
        return None

    def _renew(self) -> Path:
        names = (name for pattern in _WANTED for name in glob.glob(pattern, root_dir=self._source))
        found = dict(self._public(sorted(names), follow=True))
        versions = [(name, info.st_ino, info.st_ctime_ns) for name, info in found.items()]
        copy = self._folder / f"etc-{hashlib.sha256(ascii(versions).encode()).hexdigest()[:16]}"
        if copy.exists():
            return copy
        make_private(self._folder)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            (draft := Path(scratch, "etc")).mkdir()
            (draft / "hosts").write_bytes(HOSTS)
            for name, info in found.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._source / name, draft / name, follow_symlinks=stat.S_ISREG(info.st_mode))
            with suppress(OSError):  # another process was quicker
                draft.rename(copy)
        for older in set(self._folder.glob("etc-*")) - {copy}:
            shutil.rmtree(older, ignore_errors=True)
        return copy

    def _public(self, names: Iterable[str], *, follow: bool) -> Iterator[tuple[str, os.stat_result]]:
        """Files and links. What other users cannot read is taken as secret, even if locac runs as its owner."""
        for name in names:
            with suppress(OSError):
                info = os.stat(self._source / name, follow_symlinks=follow)
                if name.endswith(SECRET_ENDS) or not info.st_mode & stat.S_IROTH:
                    continue
                if stat.S_ISDIR(info.st_mode):
                    inner = sorted(f"{name}/{each}" for each in os.listdir(self._source / name))
                    yield from self._public(inner, follow=False)
                elif stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode):
                    yield name, info
