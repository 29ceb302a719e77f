"""From a scanner's file to the runs in it, whatever its encoding."""

import json
import os
import stat
from pathlib import Path
from typing import Any

from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import spell
from locac_tui.domain.text import one_line, visible

MAX_FILE_BYTES = 100_000_000
MAX_JSON_VALUES = 10_000_000
MAX_RESULTS = 100_000
MAX_RUNS = 1_000

_BULKY = {"codeFlows", "contextRegion", "fixes", "graphs", "relatedLocations", "stacks"}
_SNIPPET_CHARS = 200
_SMALLER = "Scan fewer folders or rules at a time."
_AS_SARIF = "Have the scanner write SARIF 2.1.0, as `semgrep --sarif` and `bandit -f sarif` do."


def read_runs(path: Path) -> list[dict[str, Any]]:
    """Each has a list of objects under `results`. Nothing else about its shape is promised."""
    name = visible(spell(path.name or str(path)))
    log = _parse(_decode(_read(path, name), name), name)
    if not isinstance(log, dict) or not isinstance(log.get("runs"), list):
        raise LocacError(f"{name} is JSON but not SARIF: it has no list of `runs`. {_AS_SARIF}")
    version = one_line(str(log.get("version") or "2.1.0"), 20)
    if not version.startswith("2.1"):
        raise LocacError(f"{name} is SARIF version {visible(version)}, which locac cannot read. {_AS_SARIF}")
    runs: list[dict[str, Any]] = log["runs"]
    if len(runs) > MAX_RUNS:
        raise LocacError(f"{name} has {len(runs):,} runs, and the limit is {MAX_RUNS:,}. Split the file.")
    for number, run in enumerate(runs):
        if problem := _problem(run):
            raise LocacError(f"In {name}, `runs[{number}]{problem}. Correct it, or run the scanner again.")
        run["results"] = run.get("results") or []
    if (count := sum(len(run["results"]) for run in runs)) > MAX_RESULTS:
        raise LocacError(f"{name} has {count:,} results, and the limit is {MAX_RESULTS:,}. {_SMALLER}")
    return runs


def _problem(run: object) -> str:
    if not isinstance(run, dict):
        return "` must be an object"
    if run.get("results") is None:
        return _why_no_results(run)
    if not isinstance(run["results"], list):
        return ".results` must be a list"
    for number, result in enumerate(run["results"]):
        if not isinstance(result, dict):
            return f".results[{number}]` must be an object"
        if not isinstance(result.get("locations") or [], list):
            return f".results[{number}].locations` must be a list"
    return ""


def _why_no_results(run: dict[str, Any]) -> str:
    """Empty if the run seems to have found nothing, for which some scanners write no list."""
    match run:
        case {"externalPropertyFileReferences": {"results": _}}:
            return "` keeps its results in another file, but they must be inline"
        case {"invocations": [{"executionSuccessful": False}, *_]}:
            return "` has no results because that scan failed"
    return ""


def _read(path: Path, name: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise LocacError(f"{name} is not a regular file. Save the scanner's SARIF to one, and name that.")
        if status.st_size > MAX_FILE_BYTES:
            raise LocacError(f"{name} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB. {_SMALLER}")
        with path.open("rb") as file:
            return file.read(status.st_size)
    except (OSError, ValueError) as error:
        shown = visible(one_line(str(path)))
        raise LocacError(
            f"Cannot read {shown}: {reason_of(error)}. Give the path of a SARIF file."
        ) from error


def _decode(data: bytes, name: str) -> str:
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise LocacError(f"{name} is compressed. Unpack it, and name the SARIF file inside.")
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        # One damaged byte must not garble the rest of a UTF-8 file.
        unicode = encoding != "utf-8" or not data.decode(errors="ignore").isascii()
        return data.decode(encoding if unicode else "cp1252", "replace")


def _parse(text: str, name: str) -> object:
    text = text.lstrip("\ufeff").rstrip("\x00\x1a")
    if not text or text.isspace():
        raise LocacError(f"{name} is empty. Check that the scan finished, and run it again.")
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise LocacError(f"{name} holds more than {MAX_JSON_VALUES:,} JSON values. {_SMALLER}")
    try:
        return json.loads(text, object_hook=_lighten, strict=False)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        cut = error.pos >= len(text.rstrip()) or cause.startswith("Unterminated")
        advice = (
            "It seems to be cut short: run the scanner again."
            if cut
            else "It must hold one SARIF log and nothing else: have the scanner write the file itself."
        )
        raise LocacError(
            f"{name} is not valid JSON at line {error.lineno}, column {error.colno} ({cause}). {advice}"
        ) from None
    except (RecursionError, ValueError):
        raise LocacError(f"{name} nests too deeply or holds an absurd number. {_AS_SARIF}") from None


def _lighten(value: dict[str, Any]) -> dict[str, Any]:
    """Drops what leads do not use. As a Python call, it also lets other threads run during the parse."""
    for key in _BULKY.intersection(value):
        del value[key]
    if type(snippet := value.get("snippet")) is dict and type(text := snippet.get("text")) is str:
        value["snippet"] = text.partition("\n")[0].strip()[:_SNIPPET_CHARS]
    return value
