"""The child process of `grep`. It reads one job as JSON and writes one event on each line.

Python's engine decides every match. ripgrep only rules out, much faster, the files that cannot hold one,
so its presence and its version cannot change a result.
"""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import unescape_name
from locac_tui.system.decoding import decode, looks_binary, split_lines
from locac_tui.workspace.descriptors import read_known
from locac_tui.workspace.patterns import compile_pattern, needles_of

MAX_LINE_CHARS = 300
MAX_FILE_SECONDS = 3.0
_BATCH_BYTES = 100_000  # of file names, well within every system's limit on arguments
_RIPGREP_FLAGS = (
    "--no-config --no-ignore --no-messages --no-mmap --text --encoding=none --ignore-case "
    "--files-with-matches --null"
)

_File = tuple[str, int]  # path and inode


def main() -> None:
    job = json.loads(sys.stdin.buffer.read())
    with contextlib.suppress(ValueError, OSError):  # so that it ends even if locac is killed first
        resource.setrlimit(resource.RLIMIT_CPU, (job["seconds"], job["seconds"]))
    signal.signal(signal.SIGVTALRM, _raise_timeout)
    try:
        regex = compile_pattern(job["pattern"])
    except LocacError as error:
        _emit("error", str(error))
        return
    needles, root, room = needles_of(regex), unescape_name(job["root"]), job["limit"]
    for batch in _batches(root, job["files"]):
        for path, inode in _filter_with_ripgrep(job["ripgrep"], needles, root, batch):
            for number, text in _search_file(root, path, inode, regex, needles, room + 1):
                if room == 0:
                    _emit("more")
                    return
                _emit("match", path, number, text)
                room -= 1


def _emit(*event: str | int) -> None:
    print(json.dumps(event), flush=True)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


def _batches(root: bytes, files: list[_File]) -> Iterator[list[_File]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        size += len(root) + len(file[0].encode()) + 9
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _filter_with_ripgrep(
    ripgrep: str | None, needles: list[str], root: bytes, batch: list[_File]
) -> list[_File]:
    """The files that may match. One with a NUL is kept, since it is UTF-16 or must be reported as binary."""
    if not ripgrep or not needles:
        return batch
    escaped = ("".join(f"\\x{ord(char):02x}" for char in needle) for needle in [*needles, "\0"])
    names = [root + unescape_name(path) for path, _ in batch]
    options = [ripgrep, *_RIPGREP_FLAGS.split(), f"--regexp=(?-u:{'|'.join(escaped)})", "--"]
    try:
        done = subprocess.run(
            [*map(os.fsencode, options), *names], stdin=subprocess.DEVNULL, capture_output=True, env={}
        )
    except OSError:
        return batch
    if done.returncode not in (0, 1) or done.stderr:
        return batch
    found = set(done.stdout.split(b"\0"))
    return [file for file, name in zip(batch, names, strict=True) if name in found]


def _search_file(
    root: bytes, path: str, inode: int, regex: re.Pattern[str], needles: list[str], limit: int
) -> list[tuple[int, str]]:
    try:
        decoded = decode(read_known(root + unescape_name(path), inode), path)
    except OSError:
        _emit("unreadable", path)
        return []
    if decoded is None:
        _emit("binary", path)
        return []
    found = []
    if not needles or _contains_any(decoded.text, needles):
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, MAX_FILE_SECONDS)
            for number, line in enumerate(split_lines(decoded.text), 1):
                if needles and len(line) > MAX_LINE_CHARS and not _contains_any(line, needles):
                    continue
                if match := regex.search(line):
                    found.append((number, _excerpt(line, match.start())))
                    if len(found) == limit:
                        break
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            _emit("too_slow", path)
    # Code that is full of NULs may be UTF-16 without a byte order mark, so finding nothing proves nothing.
    if not found and looks_binary(decoded):
        _emit("binary", path)
    return found


def _contains_any(text: str, needles: list[str]) -> bool:
    lowered = text.lower()
    return any(needle in lowered for needle in needles)


def _excerpt(line: str, position: int) -> str:
    start = max(0, min(position - MAX_LINE_CHARS // 3, len(line) - MAX_LINE_CHARS))
    end = start + MAX_LINE_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
