"""Reads a scanner's SARIF file. Scanners bend the schema, so a value of the wrong type counts as absent."""

import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from locac_tui.domain.choices import SEVERITIES, Severity
from locac_tui.domain.errors import LocacError, reason_of
from locac_tui.domain.paths import escape_name
from locac_tui.domain.text import one_line, valid_unicode, visible
from locac_tui.findings.sarif_paths import Written, is_absolute
from locac_tui.system.decoding import to_text
from locac_tui.system.untyped import dig, list_at, text_at

MAX_FILE_BYTES = 100_000_000
MAX_JSON_VALUES = 10_000_000
MAX_RESULTS = 100_000
MAX_RUNS = 1_000

_BULKY = {"codeFlows", "contextRegion", "fixes", "graphs", "relatedLocations", "stacks"}
_SNIPPET_CHARS = 200
_SMALLER = "Scan fewer folders or rules at a time."
_AS_SARIF = "Have the scanner write SARIF 2.1.0, as `semgrep --sarif` and `bandit -f sarif` do."
MAX_MESSAGE_CHARS = 1_000
MAX_NAME_CHARS = 200
MAX_URI_CHARS = 4_096
_MAX_TAGS = 100
_MAX_BASES = 8

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "info"}
_WORDS: dict[str, Severity] = {"moderate": "medium", **{severity: severity for severity in SEVERITIES}}
_SCORES: tuple[tuple[float, Severity], ...] = (
    (9, "critical"),
    (7, "high"),
    (4, "medium"),
    (0.1, "low"),
    (0, "info"),
)
_CWE = re.compile(r"\bcwe[-_:/ ]?0*([1-9][0-9]{0,4})\b", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([0-9]{1,3})\}")
_LINK = re.compile(r"\\([\[\]])|\[((?:\\.|[^\\\[\]]){0,200})\]\([0-9]{1,9}\)")


def read_runs(path: Path) -> list[dict[str, Any]]:
    """The file's runs. Each has a list of objects under `results`; nothing else is checked."""
    name = visible(escape_name(path.name or str(path)))
    log = _parse(_read(path, name), name)
    if not isinstance(log, dict) or not isinstance(log.get("runs"), list):
        raise LocacError(f"{name} is JSON but not SARIF: it has no list of `runs`. {_AS_SARIF}")
    version = one_line(str(log.get("version") or "2.1.0"), 20)
    if not version.startswith("2.1"):
        raise LocacError(f"{name} is SARIF version {visible(version)}, which locac cannot read. {_AS_SARIF}")
    runs: list[dict[str, Any]] = log["runs"]
    if len(runs) > MAX_RUNS:
        raise LocacError(f"{name} has {len(runs):,} runs, and the limit is {MAX_RUNS:,}. Split the file.")
    for number, run in enumerate(runs):
        if problem := _shape_problem(run):
            raise LocacError(f"In {name}, `runs[{number}]{problem}. Correct it, or run the scanner again.")
        run["results"] = run.get("results") or []
    if (count := sum(len(run["results"]) for run in runs)) > MAX_RESULTS:
        raise LocacError(f"{name} has {count:,} results, and the limit is {MAX_RESULTS:,}. {_SMALLER}")
    return runs


def _shape_problem(run: object) -> str:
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
    """Explain a missing result list, or return "" if the scan just found nothing."""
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


def _parse(data: bytes, name: str) -> object:
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise LocacError(f"{name} is compressed. Unpack it, and name the SARIF file inside.")
    text = to_text(data, (json.detect_encoding(data), "cp1252")).text.lstrip("\ufeff").rstrip("\x00\x1a")
    if not text or text.isspace():
        raise LocacError(f"{name} is empty. Check that the scan finished, and run it again.")
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise LocacError(f"{name} holds more than {MAX_JSON_VALUES:,} JSON values. {_SMALLER}")
    try:
        return json.loads(text, object_hook=_drop_unused, strict=False)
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


def _drop_unused(value: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys that leads do not use. Being Python, it also lets other threads run mid-parse."""
    for key in _BULKY.intersection(value):
        del value[key]
    if type(snippet := value.get("snippet")) is dict and type(text := snippet.get("text")) is str:
        value["snippet"] = text.partition("\n")[0].strip()[:_SNIPPET_CHARS]
    return value


class ScanResult(Struct, frozen=True):
    rule: str
    message: str
    severity: Severity
    cwe: str
    place: Written
    start_line: int
    end_line: int
    snippet: str  # how its first line began when the scanner saw it


class ScanRun:
    def __init__(self, run: dict[str, Any]) -> None:
        self._run = run
        self._driver = dig(run, "tool", "driver")
        self.scanner = _short_name(dig(self._driver, "name")) or "unknown scanner"
        extensions = list_at(run, "tool", "extensions")
        self._extensions = {text_at(extension, "name"): extension for extension in extensions}
        self._rules = {
            text_at(rule, "id"): (rule, component)
            for component in reversed([self._driver, *extensions])
            for rule in list_at(component, "rules")
            if text_at(rule, "id")
        }
        self._cwes: dict[int, str] = {}

    @property
    def failed(self) -> bool:
        return any(dig(each, "executionSuccessful") is False for each in list_at(self._run, "invocations"))

    def results(self) -> Iterator[ScanResult]:
        """The results, except those that report a pass or a problem that is gone."""
        for result in self._run["results"]:
            if result.get("kind") in ("pass", "notApplicable") or result.get("baselineState") == "absent":
                continue
            rule_id = text_at(result, "ruleId") or text_at(result, "rule", "id")
            rule, component = self._rule(result, rule_id)
            if id(rule) not in self._cwes:
                self._cwes[id(rule)] = _cwe(rule)
            places = (dig(location, "physicalLocation") for location in list_at(result, "locations"))
            physical = next(filter(None, places), None)
            start = _line_number(dig(physical, "region", "startLine"))
            yield ScanResult(
                _short_name(rule_id or dig(rule, "id")),
                _message(result, rule, component),
                _severity(result, rule),
                _cwe(result) or self._cwes[id(rule)],
                self._place(dig(physical, "artifactLocation") or result.get("analysisTarget")),
                start,
                start and max(start, _line_number(dig(physical, "region", "endLine"))),
                text_at(physical, "region", "snippet"),
            )

    def _rule(self, result: dict[str, Any], rule_id: str) -> tuple[object, object]:
        reference = dig(result, "rule", "toolComponent")
        component = (
            _item(list_at(self._run, "tool", "extensions"), dig(reference, "index"))
            or (reference and self._extensions.get(text_at(reference, "name")))
            or self._driver
        )
        rules = list_at(component, "rules")
        rule = _item(rules, dig(result, "rule", "index")) or _item(rules, result.get("ruleIndex"))
        parent = rule_id.rpartition("/")[0]
        # Files that were merged or filtered often keep indexes that now point at another rule.
        if rule and (not rule_id or text_at(rule, "id") in (rule_id, parent)):
            return rule, component
        return self._rules.get(rule_id) or self._rules.get(parent) or (None, component)

    def _place(self, location: object) -> Written:
        if not text_at(location, "uri"):
            location = dig(_item(list_at(self._run, "artifacts"), dig(location, "index")), "location")
        uri = text_at(location, "uri")[:MAX_URI_CHARS]
        for _ in range(_MAX_BASES):
            location = dig(self._run, "originalUriBaseIds", text_at(location, "uriBaseId"))
            base = text_at(location, "uri")[:MAX_URI_CHARS]
            if not uri or not location or is_absolute(uri):
                break
            if is_absolute(base):
                return Written(uri, base)
            if base:
                uri = f"{base.removesuffix('/')}/{uri}"[:MAX_URI_CHARS]
        return Written(uri)


def _message(result: dict[str, Any], rule: object, component: object) -> str:
    message = result.get("message")
    key, arguments = text_at(message, "id"), list_at(message, "arguments")
    own = text_at(message, "text") or text_at(message, "markdown") or text_at(message)
    text = (
        own
        or text_at(rule, "messageStrings", key, "text")
        or text_at(component, "globalMessageStrings", key, "text")
        or text_at(rule, "shortDescription", "text")
        or text_at(rule, "fullDescription", "text")
        or "The scanner gave no message."
    )[: MAX_MESSAGE_CHARS * 2]

    def fill(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0][0]
        argument = _item(arguments, int(match[1]))
        return str(argument)[:MAX_NAME_CHARS] if isinstance(argument, str | int) else match[0]

    # Scanners quote templates such as `{{ name }}` as they are, so plain text keeps its braces.
    if arguments or not own:
        text = _PLACEHOLDER.sub(fill, text)[: MAX_MESSAGE_CHARS * 2]
    text = _LINK.sub(lambda match: match[1] or match[2], text)
    # The target can silence a scanner with a comment, so a suppressed result is still a lead.
    suppressed = any(dig(item, "status") != "rejected" for item in list_at(result, "suppressions"))
    return valid_unicode(one_line(f"(suppressed) {text}" if suppressed else text, MAX_MESSAGE_CHARS))


def _severity(result: dict[str, Any], rule: object) -> Severity:
    rated = (
        _rating(dig(result, "properties", "security-severity"))
        or _rating(dig(rule, "properties", "security-severity"))
        or _rating(dig(result, "properties", "issue_severity"))
        or _level(result)
    )
    if rated is None and result.get("kind") == "informational":
        return "info"
    return rated or _level(dig(rule, "defaultConfiguration")) or "medium"


def _level(owner: object) -> Severity | None:
    return _LEVELS.get(text_at(owner, "level")[:20].strip().lower())


def _rating(value: object) -> Severity | None:
    """Return the severity for a CVSS score or a rating word."""
    if not isinstance(value, str | int | float):
        return None
    text = str(value)[:20].strip().lower()
    try:
        score = float(text.replace(",", "."))
    except ValueError:
        return _WORDS.get(text)
    return next((severity for least, severity in _SCORES if score >= least), None)


def _cwe(owner: object) -> str:
    """The first CWE that a result or a rule names."""
    related = [dig(relation, "target") for relation in list_at(owner, "relationships")[:_MAX_TAGS]]
    taxa = [
        f"{text_at(taxon, 'toolComponent', 'name')[:20]}-{text_at(taxon, 'id')[:20]}"
        for taxon in [*list_at(owner, "taxa")[:_MAX_TAGS], *related]
    ]
    stated = [dig(owner, "properties", "cwe"), *list_at(owner, "properties", "cwe")[:_MAX_TAGS]]
    for label in (*taxa, *stated, *list_at(owner, "properties", "tags")[:_MAX_TAGS]):
        if match := _CWE.search(text_at(label)[:MAX_NAME_CHARS]):
            return f"CWE-{match[1]}"
    return ""


def _line_number(value: object) -> int:
    if isinstance(value, str) and len(value) < 10 and value.strip().isdecimal():
        value = int(value.strip())
    return int(value) if isinstance(value, int | float) and 1 <= value < 10**9 else 0


def _short_name(value: object) -> str:
    return valid_unicode(one_line(text_at(value), MAX_NAME_CHARS))


def _item(items: list[object], index: object) -> object:
    return items[index] if type(index) is int and 0 <= index < len(items) else None
