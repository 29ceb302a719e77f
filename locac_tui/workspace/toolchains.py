"""The folders of the `toolchains` setting, whose source the model may read. They are no part of the target."""

import os
from collections.abc import Sequence
from pathlib import Path

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import escape_name
from locac_tui.domain.text import clip
from locac_tui.sandbox.etc import SECRET_ENDS
from locac_tui.workspace.target import Target

PREFIX = "toolchain:"
# What the sandbox leaves out of /etc, under the names that it has beside a toolchain.
_CREDENTIALS = (
    *("pip.conf", "pip.ini", ".pypirc", "uv.toml", "npmrc", ".npmrc", ".yarnrc", ".yarnrc.yml", "auth.json"),
    *("gemrc", ".gemrc", "**/.bundle/config", "gitconfig", ".gitconfig", ".git-credentials", ".git", ".ssh"),
    *("settings.xml", "settings-security.xml", "gradle.properties", "nuget.config", ".condarc", ".netrc"),
    *("credentials.toml", "credentials.json", ".env", ".env.*", "*.pem"),
    *(f"*{end}" for end in SECRET_ENDS),
)


class Toolchain(Target):
    def __init__(self, root: Path, target: Target) -> None:
        super().__init__(
            root,
            skip=("__pycache__",),  # the target's list names the very folders that hold dependencies
            exclude=(*target.exclude, *_CREDENTIALS),
            never=(*target.never, target.root),  # the target has rules of its own
            encoding=target.encoding,
        )

    def excludes(self, path: str, *, folder: bool) -> bool:
        # Cargo and RubyGems keep tokens in a file of this name, and many libraries have such a folder.
        return (not folder and path.rpartition("/")[2] == "credentials") or super().excludes(
            path, folder=folder
        )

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
