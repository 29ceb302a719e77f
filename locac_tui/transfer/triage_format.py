"""The triage file's text: TOML, with one table for each person's decision on each flaw.

Git cannot merge two additions at one place. So tables are sorted by a digest, under sixteen headings that are always
there. Each begins with a line of its own, and has no long run of lines in common with another. So where two do meet,
keeping both, as `merge=union` does, is right.
"""

import json
import re
import tomllib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, cast, get_args
from urllib.parse import quote, unquote

from locac_tui.core.choices import SEVERITIES
from locac_tui.core.clock import stamp
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Anchor, AnchorKind, Filed, Verdict
from locac_tui.core.flaw import STATUSES
from locac_tui.core.opinions import CLEARING
from locac_tui.core.text import one_line, valid_unicode
from locac_tui.system.decoding import unicode_text, with_line_feeds

MAX_BYTES = 16 * 2**20

_HEAD = """\
# People's decisions on the flaws that locac found. They count under `--triage FILE`.
# To add yours: locac export --all --format triage -o FILE. To take one back, delete its table.
# The numbered headings keep additions apart, so that git can merge them.
"""
_KEYS = frozenset({"flaw", "status", "name", "reason", "given", "cites", "rests_on"})
_ID = re.compile(r"T[0-9A-F]{12}")
_FLAW = re.compile(rf"({'|'.join(SEVERITIES)})(?: (CWE-[0-9]{{1,9}}))?: (.*)", re.DOTALL)
_GIVEN = re.compile(r"(\S+)(?: at ([0-9a-f]{7,64}))?")
_MARKER = re.compile(r"^(?:<{7}|={7}|>{7}|\|{7})(?: |$)", re.MULTILINE)
_KINDS = get_args(AnchorKind)
_NOTHING = "-"


def triage_text(decisions: Iterable[Filed]) -> str:
    tables: dict[str, list[str]] = {digit: [] for digit in "0123456789ABCDEF"}
    for filed in sorted(decisions, key=lambda each: each.key):
        tables[filed.key[1]].append(_table(filed))
    return _HEAD + "".join(f"\n# {digit}\n{''.join(under)}" for digit, under in tables.items())


def _table(filed: Filed) -> str:
    verdict = filed.verdict
    rating = f"{verdict.severity} {filed.cwe}".strip()
    given = filed.time
    if verdict.commit:
        given += f" at {verdict.commit}"
    cites = filed.fingerprint
    if filed.cited:
        cites += f" {_anchor_text(filed.cited)}"
    anchors = ", ".join(_string(_anchor_text(each)) for each in verdict.rests_on)
    return (
        f"\n[{filed.key}]\n"
        f"flaw = {_string(f'{rating}: {filed.title}')}\n"
        f"status = {_string(verdict.ruling)}\n"
        f"given = {_string(given)}\n"
        f"name = {_string(verdict.judge)}\n"
        f"reason = {_string(verdict.reason)}\n"
        f"cites = {_string(cites)}\n"
        f"rests_on = [{anchors}]  # {filed.key}\n"
    )


def _string(text: str) -> str:
    """`tomllib` reads a literal string several times faster than one with escapes."""
    text = valid_unicode(text)
    if text.isprintable() and "'" not in text:
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _anchor_text(anchor: Anchor) -> str:
    """It leaves out the file's version, which differs between checkouts and would vouch for the code unseen."""
    place = ":".join(
        quote(each, safe="/<>", errors="surrogatepass") for each in (anchor.path, anchor.function)
    )
    if anchor.namesakes:
        place += f":{anchor.namesakes}"
    words = [place, anchor.kind, anchor.code or _NOTHING]
    if anchor.kind != "function":
        words += [anchor.lines or _NOTHING, str(anchor.length), str(anchor.times)]
    if anchor.above:
        words += [anchor.above, str(anchor.above_length)]
    return " ".join(words)


class _Mistake(Exception):
    def __init__(self, key: str, problem: str) -> None:
        self.key = key  # It is "" if the table as a whole is at fault.
        self.problem = problem


def decisions_in(data: bytes, name: str) -> tuple[Filed, ...]:
    """Raises with the line of the first mistake."""
    if len(data) > MAX_BYTES:
        raise LocacError(f"{name} has over {MAX_BYTES // 2**20} MiB, the most for a triage file.")
    try:
        text = with_line_feeds(unicode_text(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LocacError(f"{name}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if marker := _MARKER.search(text):
            line = text.count("\n", 0, marker.start()) + 1
            raise LocacError(
                f"{name}, line {line}: a merge marker. Keep both sides' tables, and delete it."
            ) from None
        raise LocacError(f"{name} is not valid TOML: {one_line(str(error), 200)}.") from None

    decisions = []
    for id, table in tables.items():
        try:
            decisions.append(_decision(id, table))
        except _Mistake as mistake:
            raise LocacError(f"{name}, line {_line_of(text, id, mistake.key)}: {mistake.problem}.") from None
    return tuple(decisions)


def _line_of(text: str, *keys: str) -> int:
    position = 0
    for key in filter(None, keys):
        pattern = re.compile(rf"""^[ \t\[]*(?:\w+\.)?["']?{re.escape(key)}["']?[ \t]*[\]=.]""", re.MULTILINE)
        if found := pattern.search(text, position):
            position = found.start()
    return text.count("\n", 0, position) + 1


def _decision(id: str, table: Any) -> Filed:
    if not (_ID.fullmatch(id) and isinstance(table, dict)):
        raise _Mistake("", f"unknown key `{one_line(id, 40)}`. A decision is a table such as [T0123456789AB]")
    for key in table.keys() - _KEYS:
        raise _Mistake(key, f"unknown key `{one_line(key, 40)}`. The keys are {', '.join(sorted(_KEYS))}")
    judge = _text(table, "name")
    status: Any = _text(table, "status")
    if status not in STATUSES:
        raise _Mistake("status", f"`status` must be one of {', '.join(STATUSES)}")
    flaw = _FLAW.fullmatch(_text(table, "flaw"))
    if flaw is None:
        raise _Mistake("flaw", "`flaw` must read like 'high CWE-22: its title'")
    time, commit = _given(_text(table, "given"))
    fingerprint, _, cited = _text(table, "cites").partition(" ")

    anchors = table.get("rests_on")
    if not isinstance(anchors, list):
        raise _Mistake("", "this decision has no list `rests_on`")
    if cited and status in CLEARING and not anchors:
        raise _Mistake("rests_on", "`rests_on` is empty, so this decision could never lapse")
    verdict = Verdict(
        id,
        status,
        _text(table, "reason"),
        author="auditor",
        known_by="word" if status == "fixed" else "",
        severity=cast(Any, flaw[1]),
        rests_on=tuple([_anchor(each, "rests_on") for each in anchors]),
        commit=commit,
        judge=judge,
    )
    anchor = _anchor(cited, "cites") if cited else None
    return Filed(id, flaw[3], flaw[2] or "", fingerprint, anchor, time, verdict)


def _text(table: dict[str, Any], key: str) -> str:
    if key not in table:
        raise _Mistake("", f"this decision has no `{key}`")
    value = table[key]
    if not isinstance(value, str) or not value.strip():
        raise _Mistake(key, f"`{key}` must be text, and not blank")
    return value.strip()


def _given(text: str) -> tuple[str, str]:
    """The time and the commit."""
    try:
        if given := _GIVEN.fullmatch(text):
            moment = datetime.fromisoformat(given[1])
            return stamp(moment.replace(tzinfo=moment.tzinfo or UTC)), given[2] or ""
    except (ValueError, OverflowError):
        pass
    raise _Mistake("given", "`given` must read like '2026-01-31T09:00:00Z at COMMIT'")


def _anchor(text: Any, key: str) -> Anchor:
    try:
        place, kind, code, *rest = text.split(" ")
        path, function, *others = (unquote(each, errors="surrogatepass") for each in place.split(":"))
        [namesakes] = map(int, others or ["0"])
        code = code.removeprefix(_NOTHING)
        if kind == "function" and not rest:
            return Anchor(path, function, code, namesakes=namesakes)
        lines, length, times, *guard = rest
        above, above_length = guard or ("", "0")
        if kind in _KINDS:
            lines = lines.removeprefix(_NOTHING)
            return Anchor(
                path,
                function,
                code,
                "",
                kind,
                lines,
                int(length),
                int(times),
                above,
                int(above_length),
                namesakes,
            )
    except (ValueError, AttributeError):
        pass
    raise _Mistake(key, f"`{key}` is not as locac wrote it. Delete this table, and export the decision again")
