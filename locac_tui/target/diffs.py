"""Unified diffs of untrusted files, bounded in size and time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from locac_tui.core.snapshots import Diff
from locac_tui.core.text import plural
from locac_tui.system.decoding import GUESS, Decoded, decode

CONTEXT_LINES = 3
MAX_FILE_LINES = 500_000
MAX_DIFF_LINES = 2_000
MAX_DIFF_CHARACTERS = 200_000
MAX_LINE_CHARACTERS = 2_000
# difflib takes cubic time at worst, so it gets only short stretches, and only so many.
MAX_STRETCH_LINES = 100
MAX_MATCHING_STEPS = 3_000_000


class _Edit(NamedTuple):
    """The old lines from `old_start` to `old_end` became the new ones from `new_start` to `new_end`."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified_diff(path: str, old: bytes | None, new: bytes | None, *, encoding: str | None = None) -> Diff:
    """`None` stands for a missing file. The text is empty if nothing changed, and says what it leaves out."""
    if old == new:
        return Diff("")
    before = old or b""
    after = new or b""
    if before == after:
        return Diff(f"Empty file {path} {_summary(old, new)}")
    was = decode(before, path, encoding)
    now = decode(after, path, encoding)
    if was is None or now is None:
        return Diff(f"Binary file {path} {_summary(old, new)}", partial=True)
    header = []
    if recoded := recoding(before, after, was, now):
        header.append(f"Encoding of {path} changed {recoded}")
    header.append("--- /dev/null" if old is None else f"--- a/{path}")
    header.append("+++ /dev/null" if new is None else f"+++ b/{path}")
    before, after = _without_shared_returns(_comparable(before, was), _comparable(after, now))
    removed = _count_lines(before)
    added = _count_lines(after)
    if max(removed, added) > MAX_FILE_LINES:
        text = f"File {path} {_summary(old, new)}; it has too many lines to compare"
        if removed and added:
            return Diff(text, partial=True)
        return Diff(text, added, removed, partial=True)
    return _render(header, list(hunks(before.splitlines(keepends=True), after.splitlines(keepends=True))))


def _without_shared_returns(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    """Carriage returns are shown only where they could be the difference."""
    if all(side.count(b"\r\n") == side.count(b"\n") == side.count(b"\r") for side in (before, after)):
        return before.replace(b"\r\n", b"\n"), after.replace(b"\r\n", b"\n")
    if b"\n" not in before and b"\n" not in after:
        return before.replace(b"\r", b"\n"), after.replace(b"\r", b"\n")
    return before, after


def recoding(before: bytes, after: bytes, was: Decoded, now: Decoded) -> str:
    """From which encoding to which a file changed, or "" if it did not."""
    is_plain = before.isascii() or after.isascii()  # which every encoding without a mark writes alike
    recoded = before and after and (was.bom != now.bom or (was.encoding != now.encoding and not is_plain))
    return f"from {_stored_as(was)} to {_stored_as(now)}" if recoded else ""


def _stored_as(decoded: Decoded) -> str:
    name = "an unknown one" if decoded.encoding == GUESS else decoded.encoding
    return f"{name} with a byte order mark" if decoded.bom else name


def _comparable(data: bytes, decoded: Decoded) -> bytes:
    """The text as UTF-8. Bytes whose meaning is not known stay as they are, and are shown escaped."""
    return data[len(decoded.bom) :] if decoded.encoding in (GUESS, "utf-8") else decoded.text.encode()


def _count_lines(content: bytes) -> int:
    ends = content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")
    return ends + (content[-1:] not in (b"", b"\n", b"\r"))


def _summary(old: bytes | None, new: bytes | None) -> str:
    if old is None:
        return f"added ({plural(len(new or b''), 'byte')})"
    if new is None:
        return f"deleted ({plural(len(old), 'byte')})"
    return f"changed ({len(old):,} to {plural(len(new), 'byte')})"


def _trim_equal_ends(old: list[bytes], new: list[bytes], edit: _Edit) -> _Edit:
    """`edit` without the equal lines at its ends."""
    old_start, old_end, new_start, new_end = edit
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start += 1
        new_start += 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end -= 1
        new_end -= 1
    return _Edit(old_start, old_end, new_start, new_end)


def _anchors(old: list[bytes], new: list[bytes], edit: _Edit) -> list[tuple[int, int]]:
    """The longest ordered chain of lines that occur once on each side, as in a patience diff."""
    old_range = range(edit.old_start, edit.old_end)
    new_range = range(edit.new_start, edit.new_end)
    in_old = Counter(old[i] for i in old_range)
    in_new = Counter(new[j] for j in new_range)
    position = {new[j]: j for j in new_range if in_new[new[j]] == 1 == in_old[new[j]]}
    source = {position[old[i]]: i for i in old_range if old[i] in position}
    tails: list[int] = []
    previous: dict[int, int] = {}
    for j in source:
        length = bisect_left(tails, j)
        previous[j] = tails[length - 1] if length else -1
        tails[length : length + 1] = [j]
    chain = []
    j = tails[-1] if tails else -1
    while j >= 0:
        chain.append((source[j], j))
        j = previous[j]
    return chain[::-1]


def line_edits(old: list[bytes], new: list[bytes]) -> Iterator[_Edit]:
    whole = _trim_equal_ends(old, new, _Edit(0, len(old), 0, len(new)))
    steps_left = MAX_MATCHING_STEPS
    old_next = whole.old_start
    new_next = whole.new_start
    for old_anchor, new_anchor in [*_anchors(old, new, whole), (whole.old_end, whole.new_end)]:
        gap = _trim_equal_ends(old, new, _Edit(old_next, old_anchor, new_next, new_anchor))
        old_next = old_anchor + 1
        new_next = new_anchor + 1
        removed = old[gap.old_start : gap.old_end]
        added = new[gap.new_start : gap.new_end]
        longest = max(len(removed), len(added))
        if removed and added and longest <= MAX_STRETCH_LINES and steps_left > 0:
            steps_left -= longest**3 + 100
            for tag, i, i_end, j, j_end in SequenceMatcher(None, removed, added, False).get_opcodes():
                if tag != "equal":
                    yield _Edit(
                        gap.old_start + i, gap.old_start + i_end, gap.new_start + j, gap.new_start + j_end
                    )
        elif longest:
            yield gap


def hunks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each line of the diff, as its marker and its bytes."""
    groups: list[list[_Edit]] = []
    for edit in line_edits(old, new):
        if groups and edit.old_start - groups[-1][-1].old_end <= 2 * CONTEXT_LINES:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    for group in groups:
        first = group[0]
        last = group[-1]
        lead = min(CONTEXT_LINES, first.old_start)
        trail = min(CONTEXT_LINES, len(old) - last.old_end)
        old_span = _format_range(first.old_start - lead, last.old_end + trail)
        yield f"@@ -{old_span} +{_format_range(first.new_start - lead, last.new_end + trail)} @@", b"\n"
        at = first.old_start - lead
        for edit in group:
            yield from ((" ", line) for line in old[at : edit.old_start])
            yield from (("-", line) for line in old[edit.old_start : edit.old_end])
            yield from (("+", line) for line in new[edit.new_start : edit.new_end])
            at = edit.old_end
        yield from ((" ", line) for line in old[at : at + trail])


def _format_range(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _render(header: list[str], lines: list[tuple[str, bytes]]) -> Diff:
    shown = [*header]
    size = 0
    cut = False
    for count, (marker, line) in enumerate(lines):
        if count >= MAX_DIFF_LINES or size >= MAX_DIFF_CHARACTERS:
            shown.append(f"[… {plural(len(lines) - count, 'more line')} of the diff left out …]")
            cut = True
            break
        text = line.removesuffix(b"\n").decode("utf-8", "backslashreplace")
        if (extra := len(text) - MAX_LINE_CHARACTERS) > 0:
            text = f"{text[:MAX_LINE_CHARACTERS]}[… {plural(extra, 'character')} left out …]"
            cut = True
        size += len(text) + 2
        shown.append(marker + text)
        if not line.endswith((b"\n", b"\r")):
            shown.append("\\ No newline at end of file")
    markers = Counter(marker for marker, _ in lines)
    return Diff("\n".join(shown), markers["+"], markers["-"], cut)
