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
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from locac_tui.domain.errors import LocacError
from locac_tui.domain.paths import unescape_name
from locac_tui.system.decoding import (
    GUESS,
    SEPARATOR,
    decode,
    looks_binary,
    mark_separators,
    split_lines,
    with_line_feeds,
)
from locac_tui.workspace.descriptors import read_known
from locac_tui.workspace.patterns import compile_pattern, needles_of, seeks_beyond_ascii, spans_lines

MAX_LINE_CHARS = 300
MAX_FILE_SECONDS = 3.0
MAX_COLUMNS = 20
COUNTING_SECONDS = 2.0  # how long it goes on past the limit, only to count
_BATCH_BYTES = 100_000  # of file names, well within every system's limit on arguments
_RIPGREP_FLAGS = (
    "--no-config --no-ignore --no-messages --no-mmap --text --encoding=none --ignore-case "
    "--files-with-matches --null"
)

_File = tuple[str, int]  # path and inode
_Hit = tuple[int, str, re.Match[str]]  # a line's number, the text that was searched, and its first match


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
    search, done = _Search(regex, job), 0
    if search.across:
        _emit("across")
    for batch in _batches(search.root, job["files"]):
        kept = {path for path, _ in _filter_with_ripgrep(job["ripgrep"], search.needles, search.root, batch)}
        for path, inode in batch:
            if path in kept:
                if time.monotonic() > search.count_until:
                    _emit("done", done)
                    return
                search.look_in(path, inode, done)
            done += 1
        _emit("done", done)


def _emit(*event: object) -> None:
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


class _Search:
    def __init__(self, regex: re.Pattern[str], job: dict[str, Any]) -> None:
        self.root, self.needles, self.across = (
            unescape_name(job["root"]),
            needles_of(regex),
            spans_lines(regex),
        )
        self.count_until = float("inf")
        self._regex = re.compile(regex.pattern, re.MULTILINE) if self.across else regex
        self._room: int = job["limit"]
        self._encoding: str | None = job["encoding"]

    def look_in(self, path: str, inode: int, done: int) -> None:
        """Search one file. `done` is how many came before it."""
        try:
            decoded = decode(read_known(self.root + unescape_name(path), inode), path, self._encoding)
        except OSError:
            _emit("unreadable", path)
            return
        if decoded is None:
            _emit("binary", path)
            return
        found = 0
        if not self.needles or _contains_any(decoded.text, self.needles):
            _emit("done", done)
            if decoded.encoding == GUESS and seeks_beyond_ascii(self._regex):
                _emit("guessed", path)
            found = self._report_matches(path, decoded.text)
        # Code that is full of NULs may be UTF-16 without a byte order mark, so finding nothing proves nothing.
        if not found and looks_binary(decoded):
            _emit("binary", path)

    def _report_matches(self, path: str, text: str) -> int:
        shown: list[tuple[int, str, int, list[int]]] = []
        count = 0
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, MAX_FILE_SECONDS)
            for number, searched, match in self._across_lines(text) if self.across else self._by_line(text):
                count += 1
                if len(shown) < self._room:
                    shown.append((number, *self._describe(searched, match)))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            _emit("too_slow", path)
        if count:
            _emit("found", count)
        for row in shown:
            _emit("match", path, *row)
        if count > self._room:
            self.count_until = min(self.count_until, time.monotonic() + COUNTING_SECONDS)
        self._room -= len(shown)
        return count

    def _by_line(self, text: str) -> Iterator[_Hit]:
        search, needles = self._regex.search, self.needles
        # A separator starts a line in some languages, so `^` and `$` must hold there too.
        parted = re.search(r"(?<!\[)\^|\$", self._regex.pattern) and SEPARATOR.search(text)
        for number, line in enumerate(split_lines(text), 1):
            if needles and len(line) > MAX_LINE_CHARS and not _contains_any(line, needles):
                continue
            match = search(line)
            if not match and parted and SEPARATOR.search(line):
                match = re.search(self._regex.pattern, SEPARATOR.sub("\n", line), re.MULTILINE)
            if match:
                yield number, line, match

    def _across_lines(self, text: str) -> Iterator[_Hit]:
        """Each line on which a match starts."""
        text, number, position = with_line_feeds(text), 1, 0
        while (match := self._regex.search(text, position)) and match.start() < len(text):
            number += text.count("\n", position, match.start())
            yield number, text, match
            number, position = number + 1, text.find("\n", match.start()) + 1 or len(text)

    def _describe(self, text: str, match: re.Match[str]) -> tuple[str, int, list[int]]:
        """The text to show and, if its line is cut, how many matches start on it and their first columns."""
        start = text.rfind("\n", 0, match.start()) + 1
        first_end, end = (_line_end(text, at) for at in (match.start(), max(match.end() - 1, match.start())))
        shown = mark_separators(_excerpt(text[start:end], match.start() - start)).replace("\n", " ⏎ ")
        if first_end - start <= MAX_LINE_CHARS:
            return shown, 0, []
        later = (each.start() for each in self._regex.finditer(text, match.end()) if each[0])
        starts = [match.start(), *takewhile(lambda at: at < first_end, later)]
        return shown, len(starts), [at - start + 1 for at in starts[:MAX_COLUMNS]]


def _line_end(text: str, position: int) -> int:
    return end if (end := text.find("\n", position)) >= 0 else len(text)


def _contains_any(text: str, needles: list[str]) -> bool:
    lowered = text.lower()
    return any(needle in lowered for needle in needles)


def _excerpt(line: str, position: int) -> str:
    start = max(0, min(position - MAX_LINE_CHARS // 3, len(line) - MAX_LINE_CHARS))
    end = start + MAX_LINE_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
