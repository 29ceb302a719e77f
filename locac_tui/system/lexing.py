"""Splits code into styled runs, within limits. Pygments is imported when the first lexer is needed."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Run = tuple[str, str]  # text, and its style
StyleOf = Callable[[tuple[str, ...]], str]  # takes the type of a token

MAX_LEXED_CHARS = 100_000  # the rest of a longer text is left plain
MAX_LEXED_LINE = 1_000  # longer lines are minified or data, and stay plain
LEXING_SECONDS = 0.25
_COMPILING = (
    threading.Lock()
)  # Pygments builds a lexer's tables on its class, which two threads would muddle.

# Extensions that several languages claim, or that are another language's name.
_USUAL_LANGUAGE = {
    "h": "c",
    "m": "objective-c",
    "pl": "perl",
    "inc": "php",
    "txt": "text",
    "s": "gas",
    "ipynb": "python",
}


def lexed(lines: Sequence[str], style_of: StyleOf, *, language: str = "", path: str = "") -> list[list[Run]]:
    """The runs of each line. With no known language or file name it is left plain."""
    name = _lexer_name(language.lower(), path.rpartition("/")[2].lower())
    rows: list[list[Run]] = [[]]
    for text, style in _lex(name, lines, style_of) if name else ():
        for number, piece in enumerate(text.split("\n")):
            if number:
                rows.append([])
            if piece:
                rows[-1].append((piece, style))
    # A lexer may stop early, and a few rewrite their input: trust only the lines that came back whole.
    return [
        rows[n] if name and n < len(rows) and "".join(text for text, _ in rows[n]) == line else [(line, "")]
        for n, line in enumerate(lines)
    ]


def load_lexer(path: str) -> None:
    """Compile the lexer for a file ahead of its first use, which would otherwise take some 25 ms longer."""
    if name := _lexer_name("", path.rpartition("/")[2].lower()):
        _lexer(name)


def is_language(name: str) -> bool:
    return name.lower() in _known()[0]


def _lex(name: str, lines: Sequence[str], style_of: StyleOf) -> list[Run]:
    lexer = _lexer(name)
    text = "\n".join(line if len(line) <= MAX_LEXED_LINE else "" for line in lines)[:MAX_LEXED_CHARS]
    runs: list[Run] = []
    deadline = time.thread_time() + LEXING_SECONDS
    # Colour is not worth a crash: whatever a lexer raises, the remaining lines are plain.
    with suppress(Exception), _watchdog():
        for count, (_, token, value) in enumerate(lexer.get_tokens_unprocessed(text + "\n")):
            style = style_of(token)
            if runs and runs[-1][1] == style and len(runs[-1][0]) < MAX_LEXED_LINE:
                runs[-1] = (runs[-1][0] + value, style)
            else:
                runs.append((value, style))
            if count % 64 == 63 and time.thread_time() > deadline:
                break
    return runs


@contextmanager
def _watchdog() -> Iterator[None]:
    """Interrupt a lexer's regular expression that backtracks without end, which only a signal can do."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    armed = True

    def expire(_signal: int, _frame: FrameType | None) -> None:
        if armed:
            raise TimeoutError

    # The handler stays installed: by default a late signal would end the process.
    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, LEXING_SECONDS * 1.5)
    try:
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _lexer_name(language: str, file_name: str) -> str:
    if not language and not file_name:
        return ""
    names, patterns = _known()
    if language in names:
        return language
    if "." not in file_name:
        return patterns.get(file_name, "")
    extension = file_name.rpartition(".")[2]
    by_extension = extension if extension in names else patterns.get(f"*.{extension}", "")
    return patterns.get(file_name) or _USUAL_LANGUAGE.get(extension) or by_extension


@cache
def _known() -> tuple[frozenset[str], dict[str, str]]:
    """Return the lexer names and file patterns, since Pygments' look-ups scan plugins on a miss."""
    from pygments.lexers import get_all_lexers

    names: set[str] = set()
    patterns: dict[str, str] = {}
    for _, aliases, globs, _ in get_all_lexers(plugins=False):
        names.update(aliases)
        for glob in globs if aliases else ():
            patterns.setdefault(glob.lower(), aliases[0])
    return frozenset(names), patterns


@cache
def _lexer(name: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    with _COMPILING:
        return get_lexer_by_name(name, startinline=True)  # a PHP excerpt seldom begins with its opening tag
