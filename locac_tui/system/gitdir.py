"""In a worktree or a submodule, `.git` is a file that names the real folder."""

import os

MAX_POINTER_BYTES = 4_096


def parse_gitdir(content: bytes) -> list[str]:
    """The folder as git reads it, then as more lenient tools do. Empty if the file names none."""
    if not content.startswith(b"gitdir:"):
        return []
    name = os.fsdecode(content[:MAX_POINTER_BYTES].partition(b"\0")[0]).removeprefix("gitdir:")
    return [name.removeprefix(" ").rstrip("\r\n"), name.partition("\n")[0].strip()]
