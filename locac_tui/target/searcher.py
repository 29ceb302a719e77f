"""The child process of `grep`. It reads and writes a line of JSON at a time.

It is sent the job, then folders as the walk finds them, and last the files to search. Python's engine decides every
match. ripgrep only rules out, much faster, the files that cannot hold one, so it cannot change a result.
"""

import contextlib
import errno
import json
import os
import re
import resource
import signal
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from itertools import takewhile
from queue import SimpleQueue
from typing import Any

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import unescape_name
from locac_tui.system.decoding import GUESS, SEPARATOR, mark_separators, split_lines, with_line_feeds
from locac_tui.system.hidden_code import looks_binary, masked_ascii
from locac_tui.target.descriptors import MAX_FILE_BYTES, open_folder, read_known
from locac_tui.target.notebooks import is_notebook_name
from locac_tui.target.patterns import compile_pattern
from locac_tui.target.reviewable import Reviewable, reviewable
from locac_tui.target.sieve import folded, seeks_beyond_ascii, sieve_for

MAX_LINE_CHARS = 300
MAX_FILE_SECONDS = 3.0
MAX_COLUMNS = 20
COUNTING_SECONDS = 2.0  # how long it goes on past the limit, only to count
_RUNS_AT_ONCE = 2  # one run of ripgrep starts up while the other ends
_RIPGREP_FLAGS = (
    "--no-config --no-ignore --hidden --no-messages --no-mmap --encoding=none --max-depth=1 "
    f"--max-filesize={MAX_FILE_BYTES} --files-without-match --null"
)
_PROBE = os.path.join(os.path.dirname(__file__), "probe")  # it holds an empty file, and one with a NUL

_Hit = tuple[int, str, re.Match[str]]  # a line's number, the text that was searched, and its first match
_Row = tuple[int, str, int, int, list[int]]  # a line's number, and what `_describe` says of it


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    with contextlib.suppress(ValueError, OSError):  # so that it ends even if locac is killed first
        resource.setrlimit(resource.RLIMIT_CPU, (job["seconds"], job["seconds"]))
    signal.signal(signal.SIGVTALRM, _raise_timeout)
    try:
        regex = compile_pattern(job["pattern"])
    except LocacError as error:
        _emit("error", str(error))
        return
    search = _Search(regex, job)
    if search.sieve.spans_lines:
        _emit("across")
    ripgrep = _Ripgrep(job["ripgrep"], search.sieve.for_ripgrep, search.root)
    while "folders" in (message := json.loads(sys.stdin.buffer.readline())):
        ripgrep.add(message["folders"])
    for done, path in enumerate(message["paths"]):
        if not ripgrep.rules_out(path, done):
            if time.monotonic() > search.count_until:
                _emit("done", done)
                return
            search.look_in(path, done)
    _emit("done", len(message["paths"]))


def _emit(*event: object) -> None:
    print(json.dumps(event), flush=True)


def _raise_timeout(*_: object) -> None:
    raise TimeoutError


class _Ripgrep:
    """Goes through folders in the background, and collects the files that have neither a match nor a NUL.

    A file with a NUL is UTF-16, or must be reported as binary. To look for one in the pattern would double the time,
    but ripgrep leaves such a file out of its list by itself, if it found that file in a folder.
    """

    def __init__(self, program: str | None, pattern: str, root: bytes) -> None:
        self._command = (
            [program, *_RIPGREP_FLAGS.split(), f"--regexp={pattern}"] if program and pattern else []
        )
        self._root = root
        self._waiting: set[str] = set()
        self._ruled_out: set[str] = set()
        self._batches: SimpleQueue[list[str]] = SimpleQueue()
        self._answers: SimpleQueue[tuple[list[str], list[str]]] = SimpleQueue()

    def add(self, folders: list[str]) -> None:
        if self._command and folders:
            if threading.active_count() <= _RUNS_AT_ONCE:
                threading.Thread(target=self._work, daemon=True).start()
            self._waiting.update(folders)
            self._batches.put(folders)

    def rules_out(self, path: str, done: int) -> bool:
        """`done` is how many files came before it, which is worth telling before a wait."""
        while path not in self._ruled_out and (path.rpartition("/")[0] or ".") in self._waiting:
            _emit("done", done)
            folders, paths = self._answers.get()
            self._waiting.difference_update(folders)
            self._ruled_out.update(paths)
        # Names come back unescaped, so one with a backslash could be taken for another.
        return path in self._ruled_out and "\\" not in path

    def _work(self) -> None:
        while True:
            folders = self._batches.get()
            paths = []
            with contextlib.suppress(OSError):
                paths = self._run(folders)
            self._answers.put((folders, paths))

    def _run(self, folders: list[str]) -> list[str]:
        names = [b"." if folder == "." else b"./" + unescape_name(folder) for folder in folders]
        command = [*map(os.fsencode, [*self._command, _PROBE]), *names]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=self._root, env={})
        listed = "\0" + done.stdout.decode(errors="surrogateescape")
        # The probe shows that this ripgrep ran, and that it treats a NUL as expected.
        if f"\0{_PROBE}/empty\0" not in listed or f"\0{_PROBE}/nul\0" in listed:
            return []
        paths = listed.replace("\0./", "\0").split("\0")[:-1]
        if ".ipynb\0" not in listed.lower():
            return paths
        # ripgrep saw a notebook's JSON, whose escapes can hide a match in its code.
        return [path for path in paths if not is_notebook_name(path)]


class _Search:
    def __init__(self, regex: re.Pattern[str], job: dict[str, Any]) -> None:
        self.root = unescape_name(job["root"])
        self.sieve = sieve_for(regex, job["encoding"])
        self.count_until = float("inf")
        self._regex = re.compile(regex.pattern, re.MULTILINE) if self.sieve.spans_lines else regex
        self._room: int = job["limit"]
        self._store = set(map(tuple, job["store"]))
        self._context: int = job["context"]
        self._files_only: bool = job["files_only"]
        self._encoding: str | None = job["encoding"]

    def look_in(self, path: str, done: int) -> None:
        """Search one file. `done` is how many came before it."""
        try:
            file = reviewable(path, self._read(path), self._encoding)
        except OSError as error:
            _emit("too_large" if error.errno == errno.EFBIG else "unreadable", path)
            return
        if file is None:
            _emit("binary", path)
            return
        try:
            if file.is_abridged and not self._check_left_out(path, file):
                return
        except TimeoutError:
            _emit("too_slow", path)
            return
        found = 0
        text = with_line_feeds(file.text)
        encoding = file.stored.encoding
        needles = self.sieve.needles
        lowered = folded(text) if needles else ""
        if not needles or any(needle in lowered for needle in needles):
            _emit("done", done)
            if encoding == GUESS and seeks_beyond_ascii(self._regex):
                _emit("guessed", path)
            found = self._report_matches(path, text, lowered)
        # Code that is full of NULs may be UTF-16 without a byte order mark, so finding nothing proves nothing.
        masked = masked_ascii(text, encoding)
        if (not found and looks_binary(text, encoding)) or (masked and self._regex.search(masked)):
            _emit("binary", path)

    def _check_left_out(self, path: str, file: Reviewable) -> bool:
        """Name the file if what is left out of it matches, and return whether its reviewable text is to be searched.

        A marker's own words make no file match, since ripgrep does not see them and must not change a result.
        """
        if file.cells is None and not self._matches(file.stored.text):
            return False
        if self._matches(file.left_out):
            _emit("in_left_out", path)
        return True

    def _matches(self, text: str) -> bool:
        text = with_line_feeds(text)
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_FILE_SECONDS)
        hit = next(self._hits(text, folded(text)), None)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return hit is not None

    def _hits(self, text: str, lowered: str) -> Iterator[_Hit]:
        if self.sieve.spans_lines:
            return self._across_lines(text)
        return self._by_line(text, lowered)

    def _read(self, path: str) -> bytes:
        """The walk saw only its name, and it may have been replaced since."""
        *folders, name = unescape_name(path).split(b"/")
        with open_folder(self.root, folders) as folder:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if not stat.S_ISREG(status.st_mode) or (status.st_dev, status.st_ino) in self._store:
                raise OSError(errno.EINVAL, "It is no file of the target")
            if status.st_size > MAX_FILE_BYTES:
                raise OSError(errno.EFBIG, "It is too large")
            return read_known(name, status.st_ino, folder)

    def _report_matches(self, path: str, text: str, lowered: str) -> int:
        shown: list[_Row] = []
        count = 0
        room = 0 if self._files_only else self._room
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, MAX_FILE_SECONDS)
            for number, searched, match in self._hits(text, lowered):
                count += 1
                if len(shown) < room:
                    shown.append((number, *self._describe(searched, match)))
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            _emit("too_slow", path)
        if count:
            _emit("found", path, count)
        lines = split_lines(text) if self._context and shown else []
        for row in shown:
            at = row[0] - 1
            around = lines[max(at - self._context, 0) : at], lines[at + 1 : at + 1 + self._context]
            _emit(
                "match",
                path,
                *row,
                *([mark_separators(_excerpt(line, 0)) for line in side] for side in around),
            )
        wanted = min(count, 1) if self._files_only else count
        if wanted > self._room:
            self.count_until = min(self.count_until, time.monotonic() + COUNTING_SECONDS)
        self._room = max(self._room - wanted, 0)
        return count

    def _by_line(self, text: str, lowered: str) -> Iterator[_Hit]:
        search = self._regex.search
        needles = self.sieve.needles
        # A separator starts a line in some languages, so `^` and `$` must hold there too.
        parted = re.search(r"(?<!\[)\^|\$", self._regex.pattern)
        for number, line in (
            _lines_with(needles, text, lowered) if needles else enumerate(split_lines(text), 1)
        ):
            match = search(line)
            if not match and parted and not line.isprintable() and SEPARATOR.search(line):
                match = re.search(self._regex.pattern, SEPARATOR.sub("\n", line), re.MULTILINE)
            if match:
                yield number, line, match

    def _across_lines(self, text: str) -> Iterator[_Hit]:
        """Each line on which a match starts."""
        number = 1
        position = 0
        while (match := self._regex.search(text, position)) and match.start() < len(text):
            number += text.count("\n", position, match.start())
            yield number, text, match
            number += 1
            position = text.find("\n", match.start()) + 1 or len(text)

    def _describe(self, text: str, match: re.Match[str]) -> tuple[str, int, int, list[int]]:
        """The text to show, where it matches and, if its line is cut, its count of matches and their first columns."""
        start = text.rfind("\n", 0, match.start()) + 1
        first_end, end = (_line_end(text, at) for at in (match.start(), max(match.end() - 1, match.start())))
        shown = mark_separators(_excerpt(text[start:end], match.start() - start)).replace("\n", " ⏎ ")
        skipped = _excerpt_start(end - start, match.start() - start)
        offset = bool(skipped) + len(mark_separators(text[start + skipped : match.start()]))
        if first_end - start <= MAX_LINE_CHARS:
            return shown, offset, 0, []
        later = (each.start() for each in self._regex.finditer(text, match.end()) if each[0])
        starts = [match.start(), *takewhile(lambda at: at < first_end, later)]
        return shown, offset, len(starts), [at - start + 1 for at in starts[:MAX_COLUMNS]]


def _line_end(text: str, position: int) -> int:
    return end if (end := text.find("\n", position)) >= 0 else len(text)


def _lines_with(needles: list[str], text: str, lowered: str) -> Iterator[tuple[int, str]]:
    """Each line that holds a needle, after its number."""
    ends = set()
    for needle in needles:
        end = 0
        while (at := lowered.find(needle, end)) >= 0:
            ends.add(end := _line_end(text, at))
    number = 1
    position = 0
    for end in sorted(ends):
        number += text.count("\n", position, end)
        position = end
        yield number, text[text.rfind("\n", 0, end) + 1 : end]


def _excerpt_start(length: int, position: int) -> int:
    return max(0, min(position - MAX_LINE_CHARS // 3, length - MAX_LINE_CHARS))


def _excerpt(line: str, position: int) -> str:
    start = _excerpt_start(len(line), position)
    end = start + MAX_LINE_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
