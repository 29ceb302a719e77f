"""What a command finds in place of the target's `.git`.

The real one holds every file that was ever committed, and perhaps a token. The stand-in holds only the id of HEAD,
which builds ask for.
"""

import hashlib
import re
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

from locac_tui.core.errors import LocacError
from locac_tui.system.folders import make_private

_WHY = (
    "git cannot read this target's history in the sandbox, since it may hold secrets. This says nothing about the "
    "history: read that with the `history` and `diff` tools, and `read_file` with `revision`."
)
_RUNS_GIT = re.compile(r"(?<![\w.-])git\s")
_GIT_FAILED = re.compile("not a git repository|index file corrupt", re.IGNORECASE)
_SHA256_LENGTH = 64


def git_note(command: str, output: str) -> str:
    """What to say below the output, or "". The command counts too, since it may have discarded git's error."""
    if _RUNS_GIT.search(command) or _GIT_FAILED.search(output):
        return _WHY
    return ""


def git_stand_in(folder: Path, head: str) -> Path | None:
    """A repository under `folder` whose HEAD has this id. None if it cannot be written."""
    place = folder / f"git-{head}"
    with suppress(OSError, LocacError):  # Another process may have been quicker.
        if not place.exists():
            make_private(folder)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch, "git")
                for name, content in _files(head).items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).write_bytes(content)
                draft.rename(place)
    return place if place.exists() else None


def _files(head: str) -> dict[str, bytes]:
    algorithm = "sha256" if len(head) == _SHA256_LENGTH else "sha1"
    empty_tree = hashlib.new(algorithm, b"tree 0\0").hexdigest()
    person = "locac <> 0 +0000"
    text = f"tree {empty_tree}\nauthor {person}\ncommitter {person}\n\n{_WHY}\n".encode()
    commit = b"commit %d\0%s" % (len(text), text)
    commit_id = hashlib.new(algorithm, commit).hexdigest()
    config = f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {algorithm}\n"
    return {
        "HEAD": f"{head}\n".encode(),
        "config": config.encode(),
        f"objects/{commit_id[:2]}/{commit_id[2:]}": zlib.compress(commit),
        f"refs/replace/{head}": f"{commit_id}\n".encode(),
        # With no index, `git clean` would take every file for untracked. With one that it cannot read, it stops.
        "index": _WHY.encode(),
    }
