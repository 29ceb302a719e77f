"""Makes anchors of code: of a function, of cited lines, and of the lines that a fix added or removed."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from locac_tui.core.facts import WHOLE_FILE, Anchor, Citation, Site
from locac_tui.findings.cited_files import CitedFile
from locac_tui.target.bare_code import BareFile, Function, loose
from locac_tui.target.files import digest
from locac_tui.target.outlines.outline import outlines_of

_KEPT_LINES = 60  # of a function, on each side of the cited lines
_KEPT_CHARS = 12_000
_MAX_FIX_LINES = 100  # in one function; a larger fix rests on the function as a whole


def site_in(file: CitedFile, citation: Citation) -> Site | None:
    """The file must have been parsed, and have the cited lines where the citation says."""
    if file.text is None or file.bare is None or citation.revision:
        return None
    function = file.bare.around(citation.start_line, citation.end_line)
    whole = function_anchor(citation.path, file.version, function)
    cited = function.text_of(citation.start_line, citation.end_line)
    anchor = _lines_anchor(whole, function, "cited", cited) if cited else whole

    numbers = function.numbers or [citation.start_line]
    first = max(numbers[0], citation.start_line - _KEPT_LINES)
    last = min(numbers[-1], citation.end_line + _KEPT_LINES)
    text = "\n".join(file.text.lines[first - 1 : last])
    if len(text) > _KEPT_CHARS:
        return Site(anchor, citation.quote, citation.start_line)
    return Site(anchor, text, first)


def function_anchor(path: str, version: str, function: Function) -> Anchor:
    return Anchor(path, function.name, function.code, version, namesakes=function.namesakes)


def around(anchor: Anchor) -> Anchor:
    """The anchor of the whole function that holds these lines."""
    return Anchor(anchor.path, anchor.function, anchor.code, anchor.version, namesakes=anchor.namesakes)


def anchor_of_quote(citation: Citation) -> Anchor:
    """For a citation that came with no record of its function."""
    text = loose(citation.quote)
    return Anchor(
        citation.path,
        WHOLE_FILE,
        "",
        kind="cited",
        lines=digest(text),
        length=len(text),
        times=citation.copies,
    )


def absence_of(cited: Anchor) -> Anchor:
    """It holds for as long as cited lines, which are gone, do not come back."""
    return replace(cited, kind="removed", code="", version="", times=max(cited.times - 1, 0))


def absence_beside_twins(absence: Anchor, file: BareFile) -> Anchor:
    """For lines whose function is gone, while other functions have the same. It holds until there are more."""
    times = len(file.whole.find(absence.lines, absence.length))
    return replace(absence, function=WHOLE_FILE, times=times)


def never_holding(path: str) -> Anchor:
    return Anchor(path, WHOLE_FILE, "")


def fix_anchors(path: str, version: str, old_lines: Iterable[str], now: Function) -> list[Anchor]:
    """The lines by which a function differs from what it was. Both are bare, as `Function.lines` gives them."""
    before = Counter(old_lines)
    after = Counter(now.lines.values())
    added = after - before
    removed = before - after
    whole = function_anchor(path, version, now)
    if len(added) + len(removed) > _MAX_FIX_LINES:
        return [whole]
    anchors = [_lines_anchor(whole, now, "added", line) for line in added]
    return anchors + [_lines_anchor(whole, now, "removed", line) for line in removed]


def in_order_with(anchors: Iterable[Anchor], cited: Anchor, function: Function) -> list[Anchor]:
    """A guard that a fix put above the cited lines guards nothing once it is below them."""
    cited_at = function.find(cited.lines, cited.length)
    ordered = []
    for anchor in anchors:
        is_beside = anchor.kind == "added" and (anchor.path, anchor.function) == (cited.path, cited.function)
        added_at = function.find(anchor.lines, anchor.length) if is_beside else []
        if added_at and cited_at and added_at[0].start < cited_at[0].start:
            anchor = replace(anchor, above=cited.lines, above_length=cited.length)
        ordered.append(anchor)
    return ordered


def fix_anchors_in_file(path: str, version: str, old: BareFile, new: BareFile) -> list[Anchor]:
    anchors = []
    for function in new.functions():
        earlier = old.named(function.name)
        if any(each.code == function.code for each in earlier):
            continue
        old_lines = earlier[0].lines.values() if earlier else ()
        # A fix that only reorders or indents lines adds and removes none.
        anchors += fix_anchors(path, version, old_lines, function) or [
            function_anchor(path, version, function)
        ]
    return anchors


async def bare_file(path: str, lines: list[str]) -> BareFile:
    [outline] = await outlines_of([(path, "\n".join(lines))], bare=True)
    return BareFile(lines, outline)


def _lines_anchor(
    whole: Anchor, function: Function, kind: Literal["cited", "added", "removed"], text: str
) -> Anchor:
    times = len(function.find(digest(text), len(text)))
    return replace(whole, kind=kind, lines=digest(text), length=len(text), times=times)
