"""A result as a file: a JSON object a line for each case and run, then one with the summary."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.text import one_line
from locac_tui.evaluation.corpus import read_small_file
from locac_tui.evaluation.scoring import Result
from locac_tui.evaluation.summary import summary_of
from locac_tui.system.atomic import atomic_replace, create_file
from locac_tui.system.decoding import split_lines
from locac_tui.system.folders import make_private
from locac_tui.transfer.records import json_line


class Setup(Struct, frozen=True, omit_defaults=True):
    """What was measured."""

    locac: str
    model: str = ""
    effort: str | None = None
    passes: int = 0  # of a scan; 0 for one session
    challenge: bool = False
    scanner: str = ""
    provider: str = ""
    server: str = ""  # its host and port


class Scored(NamedTuple):
    setup: Setup
    results: Sequence[Result]
    finished: str  # the time


def as_jsonl(scored: Scored) -> str:
    last = {"summary": summary_of(scored.results), "setup": scored.setup, "finished": scored.finished}
    return "".join(json_line(msgspec.to_builtins(each)) for each in (*scored.results, last))


class _Last(Struct):
    setup: Setup
    finished: str = ""


def load_result(path: Path) -> Scored:
    lines = [line for line in split_lines(read_small_file(path)) if line.strip()]
    advice = "Name a file that `locac eval` saved, or the output of `locac eval --json`."
    if len(lines) < 2:
        raise LocacError(f"{path} holds no result. {advice}")
    try:
        results = [msgspec.json.decode(line, type=Result) for line in lines[:-1]]
        last = msgspec.json.decode(lines[-1], type=_Last)
        return Scored(last.setup, results, last.finished)
    except (msgspec.DecodeError, RecursionError) as error:
        raise LocacError(f"{path} is no whole result: {one_line(str(error))}. {advice}") from None


def write_file(path: Path, data: bytes) -> None:
    make_private(path.parent)
    try:
        with atomic_replace(Path(os.path.realpath(path))) as draft, create_file(draft) as file:
            file.write(data)
    except OSError as error:
        raise LocacError(f"Cannot write {path}: {reason_of(error)}.") from None
