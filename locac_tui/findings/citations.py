"""Checks that quoted code is really in the file, since the model can misquote."""

import difflib
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, groupby, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation
from locac_tui.core.quotes import squeeze
from locac_tui.core.text import clip, listing, plural
from locac_tui.findings.wording import Located, Places
from locac_tui.target.files import TextFile, read_text
from locac_tui.target.target import Target

MAX_LINES = 200
MAX_QUOTE_CHARS = 16_000
MIN_QUOTE_CHARS = 7  # not counting blanks; a whole line may be shorter
LONG_LINE_CHARS = 1_000  # of lines longer than this on average, only the quoted part is kept
_SHOWN_LINES = 20
_REWRITE_LIKENESS = 0.6

_GUTTER = re.compile(r"^[-+]? *\d+(?:\t|\r?$)", re.MULTILINE)  # of a read, or of a diff
_WORD = re.compile(r"\w+")


def read_at(target: Target, path: str, revision: str = "") -> tuple[TextFile, str]:
    """The file as a revision has it, and that commit's id; or today's file and ""."""
    if not revision.strip():
        return read_text(target, path), ""
    from locac_tui.git.revisions import read_revision

    return read_revision(target, path, revision)


def check(
    target: Target, path: str, start_line: int, end_line: int, quote: str, revision: str = ""
) -> Citation:
    """The citation of the lines that `quote` covers: within the range, or else at its only place in the file."""
    if not _WORD.search(quote):
        raise LocacError("The quote is blank or holds no word. Copy the lines that show the point.")
    if len(quote) > MAX_QUOTE_CHARS:
        raise LocacError(f"A quote can have at most {MAX_QUOTE_CHARS:,} characters. Quote the key lines.")
    file, commit = read_at(target, path, revision)
    source = _source_of(file)
    if file.stored_text and not source.holds(quote) and source.stored.holds(quote):
        source = source.stored
    return replace(_checked(source, start_line, end_line, quote), revision=commit)


def _comparable(text: str) -> str:
    """Neither white space matters, nor whether an accented letter is one character or two."""
    return squeeze(unicodedata.normalize("NFC", text))


def _needles(quote: str) -> list[str]:
    """The quote as it is looked for: as given, and without the line numbers that were copied with it."""
    forms = [quote]
    if re.search(r"(?m)^[-+]? *\d+\t", quote):
        forms.append(_GUTTER.sub("", quote))
    return [needle for needle in map(_comparable, forms) if _WORD.search(needle)]


def _checked(source: "_Source", start_line: int, end_line: int, quote: str) -> Citation:
    file = source.file
    needles = _needles(quote)
    problem = _range_problem(file, start_line, end_line)
    is_short = any(len(needle.replace(" ", "")) < MIN_QUOTE_CHARS for needle in needles)
    if not problem and (span := _span_within(source, needles, start_line, end_line, is_short=is_short)):
        return source.citation(span)
    if is_short and problem:
        raise LocacError(problem)
    if is_short:
        raise LocacError(
            f"The quote is too short to prove anything. Copy a whole line, or at least {MIN_QUOTE_CHARS} "
            f"characters of one. {_show(file, start_line, end_line)}"
        )

    spans = _spans_anywhere(source, needles)
    if not spans:
        advice = problem or _show(file, start_line, end_line)
        raise LocacError(
            f"The quote is not in {file.path}. Copy the code exactly, leaving nothing out. {advice}"
        )
    if len(spans) == 1 and spans[0].last - spans[0].first < MAX_LINES:
        return source.citation(spans[0])
    spans.sort(key=lambda span: (abs(span.first - start_line), span.first, span.last))
    places = [_lines(span.first, span.last) for span in spans]
    problem = problem or f"The quote is not within {_lines(start_line, end_line)} of {file.path}."
    raise LocacError(f"{problem} The text is at {listing(places, 5)}. Give the range that you mean.")


def _span_within(
    source: "_Source", needles: list[str], start_line: int, end_line: int, *, is_short: bool
) -> "_Span | None":
    """A match of whole lines is preferred, and a short quote can have no other."""
    for needle in needles:
        spans = list(islice(source.find(needle, start_line, end_line), MAX_LINES))
        for span in spans:
            if source.is_whole(span):
                return span
        if spans and not is_short:
            return spans[0]
    return None


def _spans_anywhere(source: "_Source", needles: list[str]) -> list["_Span"]:
    """Matches that cover the same lines count as one."""
    by_lines = {(span.first, span.last): span for needle in needles for span in source.find(needle)}
    return list(by_lines.values())


def cite(target: Target, path: str, start_line: int, end_line: int) -> Citation:
    """Cite the lines, trimmed of blank ends and cut to the size limit of a quote."""
    file = read_text(target, path)
    if problem := _range_problem(file, start_line, end_line):
        raise LocacError(problem)
    text = "\n".join(file.lines[start_line - 1 : end_line]).strip()
    if not text:
        raise LocacError(f"{file.path} is blank at {_lines(start_line, end_line)}. Cite lines of code.")
    if len(text) > MAX_QUOTE_CHARS:
        text = text[:MAX_QUOTE_CHARS].rsplit("\n", 1)[0]
    source = _source_of(file)
    return source.citation(next(source.find(_comparable(text), start_line, end_line)))


def locate(target: Target, citation: Citation, context: int = 3) -> Located:
    """Where the cited lines stand now, with the code around them."""
    return locate_all(target, [citation], context)[citation]


def locate_all(target: Target, citations: Iterable[Citation], context: int = 3) -> Places:
    """As `locate`, reading each file once. The order of the citations is kept."""
    places = {each: _as_recorded(each) if each.revision else Located(each, "stale", []) for each in citations}
    if len(places) > 1:
        target = target.for_batch()
    file_of = attrgetter("path", "revision")
    for (path, revision), same_file in groupby(sorted(places, key=file_of), file_of):
        if not revision and target.hides(path):
            places |= {each: Located(each, "stale", [], excluded=True) for each in same_file}
            continue
        with suppress(LocacError):
            file, _ = read_at(target, path, revision)
            found = {each: _located(file, each, context) for each in same_file}
            places |= {each: now for each, now in found.items() if not revision or now.state == "current"}
    return places


def _as_recorded(citation: Citation) -> Located:
    """A commit never changes, so a citation of one cannot go stale, even where the commit is gone."""
    return Located(citation, "current", list(enumerate(citation.quote.split("\n"), citation.start_line)))


def _located(file: TextFile, citation: Citation, context: int) -> Located:
    if _stands_as_quoted(file, citation):  # Nearly all do, and then the file need not be squeezed.
        return Located(citation, "current", _lines_around(file, citation, context))
    source = _source_of(file)
    span = _find_again(source, citation)
    # A quote of what the reviewable text leaves out is shown among the lines that it was copied from.
    if span is None and source.file.stored_text and (span := _find_again(source.stored, citation)):
        source = source.stored
    now = replace(citation, start_line=span.first, end_line=span.last) if span else citation
    lines = _lines_around(source.file, now, context)
    if span is None:
        return Located(now, "stale", lines)
    return Located(now, "current" if now == citation else "moved", lines)


def _stands_as_quoted(file: TextFile, citation: Citation) -> bool:
    if not 1 <= citation.start_line <= citation.end_line <= len(file.lines):
        return False
    lines = file.lines[citation.start_line - 1 : citation.end_line]
    return bool(lines[0].strip() and lines[-1].strip()) and "\n".join(lines) == citation.quote


def _lines_around(file: TextFile, citation: Citation, context: int) -> list[tuple[int, str]]:
    first = max(citation.start_line - context, 1)
    last = min(citation.end_line + context, first + MAX_LINES + 2 * context, len(file.lines))
    return [(number, _clip_near(file.lines[number - 1], citation.quote)) for number in range(first, last + 1)]


class _Span(NamedTuple):
    start: int  # offsets in the squeezed text
    end: int
    first: int  # line numbers
    last: int


class _Source:
    """A file with its white space squeezed out, and a map back to its line numbers."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self._sizes = [0, *accumulate(len(line) + 1 for line in file.lines)]
        self._starts: list[int] = []
        self._ends: list[int] = []
        pieces = []
        offset = 0
        after_word = False
        for piece in map(_comparable, file.lines):
            if piece:
                if after_word and _WORD.match(piece[0]):
                    pieces.append(" ")
                    offset += 1
                after_word = bool(_WORD.match(piece[-1]))
                pieces.append(piece)
            self._starts.append(offset)
            offset += len(piece)
            self._ends.append(offset)
        self._text = "".join(pieces)
        self._twins: dict[str, list[_Span]] = {}

    @cached_property
    def stored(self) -> "_Source":
        """The same file with nothing left out."""
        return _Source(self.file.as_stored())

    def holds(self, quote: str) -> bool:
        return any(needle in self._text for needle in _needles(quote))

    def find(self, needle: str, first: int = 1, last: int = 0) -> Iterator[_Span]:
        if not needle or not self._text:
            return
        position = self._starts[first - 1]
        end = self._ends[last - 1]
        while (start := self._text.find(needle, position, end)) >= 0:
            stop = start + len(needle)
            span = _Span(start, stop, bisect_right(self._starts, start), bisect_right(self._starts, stop - 1))
            yield span
            position = min(stop, self._ends[span.first - 1])

    def is_whole(self, span: _Span) -> bool:
        return (span.start, span.end) == (self._starts[span.first - 1], self._ends[span.last - 1])

    def twins(self, needle: str) -> list[_Span]:
        """Every span that has exactly this text, in order. Many findings may quote the same, so they are kept."""
        if needle not in self._twins:
            spans = self.find(needle)
            self._twins[needle] = [span for span in spans if self.is_whole(span) or self._is_long(span)]
        return self._twins[needle]

    def citation(self, span: _Span) -> Citation:
        quote = "\n".join(self.file.lines[span.first - 1 : span.last])
        start = self._starts[span.first - 1]
        end = self._ends[span.last - 1]
        if self._is_long(span):
            quote = unicodedata.normalize("NFC", quote)  # The span's offsets count in this form.
            before, through = (at - start - self._text.count(" ", start, at) for at in (span.start, span.end))
            quote = quote[_offset_after(quote, before) : _offset_after(quote, through)].strip()
            if len(quote) > MAX_QUOTE_CHARS:  # padded with blanks
                quote = " ".join(quote.split())
            start = span.start
            end = span.end
        twins = self.twins(self._text[start:end])
        earlier = bisect_left(twins, start, key=attrgetter("start"))
        return Citation(
            self.file.path,
            span.first,
            span.last,
            quote,
            earlier,
            copies=len(twins),
            outside=self.file.outside,
        )

    def _is_long(self, span: _Span) -> bool:
        size = self._sizes[span.last] - self._sizes[span.first - 1] - 1
        return size > min(MAX_QUOTE_CHARS, LONG_LINE_CHARS * (span.last - span.first + 1))


_last_source: list[_Source] = []


def _source_of(file: TextFile) -> _Source:
    """The last one is kept, since findings come several to a file, and a large file is slow to squeeze."""
    source = next((each for each in _last_source if each.file == file), None) or _Source(file)
    _last_source[:] = [source]
    return source


def _offset_after(text: str, count: int) -> int:
    """The offset that has `count` characters other than blanks before it."""
    for token in re.finditer(r"\S+", text):
        if count <= len(token[0]):
            return token.start() + count
        count -= len(token[0])
    return len(text)


def _find_again(source: _Source, citation: Citation) -> _Span | None:
    needle = _comparable(citation.quote)
    twins = source.twins(needle)
    if not twins and source.file.lone_returns:
        twins = list(source.find(needle))  # 0.1.0 took such lines for one long one, and kept only part of it
    at = bisect_left(twins, citation.start_line, key=attrgetter("first"))
    if at < len(twins) and twins[at].first == citation.start_line:
        return twins[at]
    if not 0 <= citation.occurrence < len(twins):
        return None  # only the earlier copies remain
    if len(twins) < citation.copies:
        return None  # a copy is gone, and it may be this one
    span = twins[citation.occurrence]
    # After the cited lines are fixed, the next copy below takes over their occurrence number.
    if span.first > citation.end_line + 1 and _rewritten(source.file.lines, citation, span):
        return None
    return span


def _rewritten(lines: list[str], citation: Citation, span: _Span) -> bool:
    """Whether the old place holds a new version of the quote, and not just more code of the same kind."""
    quoted = _WORD.findall(citation.quote)[:500]
    height = max(citation.end_line - citation.start_line + 1, 1)

    def likeness(first: int) -> float:
        words = _WORD.findall("\n".join(lines[first - 1 : first - 1 + height])[:MAX_QUOTE_CHARS])[:500]
        return difflib.SequenceMatcher(None, quoted, words, autojunk=False).ratio()

    # A fix often brings a guard or an import, which pushes the lines down a little.
    nearby = range(max(citation.start_line, 1), min(citation.start_line + 4, span.first - height + 1))
    best = max(map(likeness, nearby), default=0)
    return best >= _REWRITE_LIKENESS and best > max(likeness(span.first - height), likeness(span.last + 1))


def _range_problem(file: TextFile, start: int, end: int) -> str:
    if start == end == 0:
        return "No `start_line` and `end_line` were given."
    if start < 1:
        return f"Lines are counted from 1, so start_line cannot be {start}."
    if end < start:
        return f"The range is reversed: end_line ({end}) must be at least start_line ({start})."
    if end > len(file.lines):
        return f"{file.path} has only {plural(len(file.lines), 'line')}, so the range cannot end at {end}."
    if end - start >= MAX_LINES:
        return f"A citation can cover at most {MAX_LINES} lines. Narrow it to those that show the point."
    return ""


def _lines(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


def _show(file: TextFile, start: int, end: int) -> str:
    last = min(end, start + _SHOWN_LINES - 1)
    shown = (f"{number:>4}\t{clip(file.lines[number - 1], 200)}" for number in range(start, last + 1))
    return f"At {_lines(start, last)} the file says:\n" + "\n".join(shown)


def _clip_near(line: str, quote: str) -> str:
    """Cut a very long line to the part near the quote."""
    if len(line) <= LONG_LINE_CHARS:
        return line
    start = max(line.find(quote.partition("\n")[0]) - LONG_LINE_CHARS // 5, 0)
    return ("…" if start else "") + clip(line[start:], LONG_LINE_CHARS)


def vouch_for_import(target: Target, citation: Citation) -> Citation:
    """Mark whether an imported quote is in the target. Its place is kept, so a move stays visible."""
    with suppress(LocacError):  # a file cannot move code out of the target, or into it
        citation = replace(citation, outside=read_text(target, citation.path).outside)
    located = locate(target, citation, 0)
    now = located.citation
    try:
        check(target, now.path, now.start_line, now.end_line, now.quote, now.revision)
    except LocacError:
        return replace(citation, checked=False)
    return replace(citation, checked=located.state != "stale")
