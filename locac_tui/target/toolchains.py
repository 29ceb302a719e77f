"""The folders of the `toolchains` setting, whose source the model may read. They are no part of the target."""

import os
from collections.abc import Sequence
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.text import clip
from locac_tui.sandbox.etc import SECRET_ENDS
from locac_tui.target.target import Target

PREFIX = "toolchain:"
# The auditor's own settings lie beside a toolchain, so more is kept back here than the target withholds.
_SETTINGS = (
    *("pip.conf", "pip.ini", ".pypirc", "uv.toml", "npmrc", ".npmrc", ".yarnrc", ".yarnrc.yml", "auth.json"),
    *("gemrc", ".gemrc", "**/.bundle/config", "gitconfig", ".gitconfig", ".git-credentials", ".git", ".ssh"),
    *("settings.xml", "settings-security.xml", "gradle.properties", "nuget.config", ".condarc", ".netrc"),
    *("credentials.toml", "credentials.json", ".env", ".env.*", "*.pem"),
    *(f"*{end}" for end in SECRET_ENDS),
)


class Toolchain(Target):
    def __init__(self, root: Path, target: Target) -> None:
        self._target = target
        super().__init__(
            root,
            skip=("__pycache__",),  # the target's list names the very folders that hold dependencies
            never=(*target.never, target.root),  # the target has rules of its own
            encoding=target.encoding,
        )

    def _given_globs(self) -> Sequence[str]:
        # What the auditor admits in the target is not admitted here.
        return [*(glob for glob in self._target.exclude if not glob.startswith("!")), *_SETTINGS]

    def resolve(self, path: str) -> str:
        try:
            return super().resolve(path)
        except LocacError:
            raise LocacError(
                f"{clip(path, 200)} cannot be read in this toolchain: it leads out of it or into the target, may "
                "hold credentials, or is excluded. Go on without it."
            ) from None


def toolchains_of(target: Target, folders: Sequence[Path]) -> dict[str, Target]:
    """By the prefix of their paths. The target has no such name, so neither can pass for the other."""
    named: dict[str, Target] = {}
    for folder in folders:
        name = stem = PREFIX + escape_name(os.fsencode(folder.name))
        number = 1
        while f"{name}/" in named or target.has(name):
            name = f"{stem}-{(number := number + 1)}"
        named[f"{name}/"] = Toolchain(folder, target)
    return named
