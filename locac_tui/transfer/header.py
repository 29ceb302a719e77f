"""Reads a file's format and session from its first lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.paths import escape_name
from locac_tui.core.profiles import AUDIT, PROFILES
from locac_tui.core.session import START, TITLE_LENGTH, SessionInfo
from locac_tui.core.text import one_line
from locac_tui.transfer.blocks import clean_blocks, text_in
from locac_tui.transfer.records import CHILD_RECORD, FORMAT, Record, is_project_record
from locac_tui.transfer.source import SourceLine
from locac_tui.transfer.validation import count_in, derived_id, id_in, model_in, time_in

MAX_PREAMBLE = 1_000  # lines in which a header or a message must come

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BEFORE_MESSAGES = ("session", "event", "inbox", "run_status", "model_change", CHILD_RECORD)
_MAX_ORIGIN = 500


class Opening(Struct, frozen=True):
    lines: list[SourceLine]  # up to the first message
    header: Record
    first: Record  # the first message or compaction, if there is one

    @property
    def from_sir_bone(self) -> bool:
        return not self.header and "seq" not in self.first

    @property
    def start(self) -> int:
        """Return the first seq printed, which is above 0 for `--json` of a continued session."""
        damaged = 0
        for line in self.lines:
            seq = count_in(line.record.get("seq")) if "kind" in line.record else None
            if line.type in ("message", "event"):
                return 0 if seq is None else max(0, seq + (line.type == "event") - damaged)
            damaged += not line.record or line.is_stray_message
        return 0


def read_opening(lines: Iterator[SourceLine], name: str) -> Opening:
    seen: list[SourceLine] = []
    header: Record = {}
    for line in islice(lines, MAX_PREAMBLE):
        if line.type == "session" and not header:
            check_format(header := line.record, name)
        if line.type in ("message", "compaction"):
            return Opening([*seen, line], header, line.record)
        if not line.record or line.is_stray_message or line.type in _BEFORE_MESSAGES:
            seen.append(line)
    if not header:
        raise no_session(name, seen)
    return Opening(seen, header, {})


def check_format(header: Record, name: str) -> None:
    given = header.get("format", FORMAT)
    if given in (FORMAT, str(FORMAT)):
        return
    if is_project_record(header):
        raise LocacError(f"{name} holds a whole project. Give it, alone in its file, to `locac import`.")
    if isinstance(given, int | float) and given > FORMAT:
        raise LocacError(
            f"{name} was written by a newer locac (format {one_line(str(given), 20)}; this one reads {FORMAT}). "
            "Upgrade locac to import it."
        )
    raise LocacError(f"{name} names a `format` that locac does not know. It reads format {FORMAT}.")


def no_session(name: str, lines: list[SourceLine]) -> LocacError:
    damaged = next((f" (line {line.number}: {line.problem})" for line in lines if not line.record), "")
    return LocacError(
        f"{name} is not a session: no message was found in it{damaged}. locac imports its own JSONL exports "
        "and Sir Bone's session files, with one JSON object on each line."
    )


def session_in(header: Record, session: str, *, target: str, model: str, origin: str) -> SessionInfo:
    """The session that a header describes, moved to this target."""
    parent = id_in(header.get("parent"))
    parent = None if parent == session else parent
    boundary = count_in(header.get("boundary")) if parent else None
    created_at = time_in(header.get("created_at"))
    if (theirs := text_in(header.get("target"))) and theirs != target:
        origin += f", made in {theirs}"
    return SessionInfo(
        session,
        one_line(text_in(header.get("title")), TITLE_LENGTH * 3),
        model_in(header.get("model")) or model,
        target,
        created_at,
        time_in(header.get("updated_at")) or created_at,
        parent,
        START if boundary is None else boundary,
        kind if parent and (kind := text_in(header.get("kind"))) in PROFILES else AUDIT.kind,
        one_line(text_in(header.get("origin")) or origin, _MAX_ORIGIN),
    )


def id_of(opening: Opening, path: Path) -> str:
    """The header's id; else the file's stem, if that is a UUID; else one derived from the first message."""
    if given := id_in(opening.header.get("id")):
        return given
    if _UUID.fullmatch(path.stem):
        return path.stem.lower()
    first = opening.first
    content = first["content"] if isinstance(first.get("content"), str | list) else []
    blocks = clean_blocks(content, reply=False, remark=lambda _: None)
    return derived_id("file", text_in(first.get("time") or first.get("ts")), json.dumps(blocks))


def origin_of(opening: Opening, path: Path) -> str:
    return f"imported from {'Sir Bone’s ' if opening.from_sir_bone else ''}{escape_name(path.name)}"
