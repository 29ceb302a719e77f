"""Reads a scanner's SARIF file. Scanners bend the schema, so a value of the wrong type counts as absent."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from locac_tui.core.choices import Severity
from locac_tui.core.errors import LocacError, reason_of
from locac_tui.core.paths import escape_name
from locac_tui.core.text import one_line, plural, valid_unicode, visible
from locac_tui.findings.sarif_paths import Written, is_absolute
from locac_tui.findings.sarif_ratings import RuleRatings
from locac_tui.system.decoding import to_text
from locac_tui.system.untyped import dig, item_at, list_at, text_at

MAX_FILE_BYTES = 100_000_000
MAX_JSON_VALUES = 10_000_000
MAX_RESULTS = 100_000
MAX_RUNS = 1_000
MAX_FLOWS = 4  # of one result
MAX_STEPS = 30  # of one flow, and of a result's related places
MAX_STEPS_IN_ALL = 1_000_000  # of one file

_BULKY = {"contextRegion", "fixes", "graphs"}
_SNIPPET_CHARS = 200
_SMALLER = "Scan fewer folders or rules at a time."
_AS_SARIF = "Have the scanner write SARIF 2.1.0, as `semgrep --sarif` and `bandit -f sarif` do."
MAX_MESSAGE_CHARS = 1_000
MAX_NAME_CHARS = 200
MAX_URI_CHARS = 4_096
_MAX_BASES = 8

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
    if sum(_most_steps(result) for run in runs for result in run["results"]) > MAX_STEPS_IN_ALL:
        raise LocacError(f"The code flows of {name} have more than {MAX_STEPS_IN_ALL:,} steps. {_SMALLER}")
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


class ScanStep(NamedTuple):
    place: Written
    line: int
    note: str


class ScanResult(Struct, frozen=True):
    rule: str
    message: str
    severity: Severity
    cwe: str
    place: Written
    start_line: int
    end_line: int
    snippet: str  # how its first line began when the scanner saw it
    column: int
    flows: list[list[ScanStep]]
    related: list[ScanStep]
    details: str

    @property
    def places(self) -> list[Written]:
        return [self.place, *(step.place for steps in (*self.flows, self.related) for step in steps)]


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
        self._ratings: dict[int, RuleRatings] = {}
        self._levels = {
            id(self._rule({"rule": named}, text_at(named, "id"))[0]): text_at(each, "configuration", "level")
            for invocation in list_at(run, "invocations")
            for each in list_at(invocation, "ruleConfigurationOverrides")
            if (named := dig(each, "descriptor"))
        }

    @property
    def failed(self) -> bool:
        return any(dig(each, "executionSuccessful") is False for each in list_at(self._run, "invocations"))

    def results(self) -> Iterator[ScanResult]:
        """The results, except those that report a pass or a problem that is gone."""
        for result in self._run["results"]:
            if result.get("kind") in ("pass", "notApplicable") or result.get("baselineState") == "absent":
                continue
            yield self._result(result)

    def _result(self, result: dict[str, Any]) -> ScanResult:
        rule_id = text_at(result, "ruleId") or text_at(result, "rule", "id")
        rule, component = self._rule(result, rule_id)
        if (ratings := self._ratings.get(id(rule))) is None:
            level = self._levels.get(id(rule), "") if rule else ""
            ratings = self._ratings[id(rule)] = RuleRatings(rule, list_at(self._run, "taxonomies"), level)
        locations = list_at(result, "locations")
        main = next((each for each in locations if dig(each, "physicalLocation")), None)
        region = dig(main, "physicalLocation", "region")
        place = self._place(dig(main, "physicalLocation", "artifactLocation") or result.get("analysisTarget"))
        start = _line_number(dig(region, "startLine"))
        message = _message(result, rule, component)
        others = [each for each in locations if each is not main] + list_at(result, "relatedLocations")
        related = []
        # With no line, a name or an offset is all that says where the flaw is.
        if not start and (note := _note(main)):
            related.append(_remark(note))
        end = max(start, _line_number(dig(region, "endLine"))) if start else 0
        return ScanResult(
            rule=_short_name(rule_id or dig(rule, "id")),
            message=message,
            severity=ratings.severity(result),
            cwe=ratings.cwe(result, rule_id, message),
            place=place,
            start_line=start,
            end_line=end,
            snippet=text_at(region, "snippet"),
            column=_line_number(dig(region, "startColumn")),
            flows=self._flows(result),
            related=related + self._steps(others),
            details=_details(result, main, place, start),
        )

    def _flows(self, result: dict[str, Any]) -> list[list[ScanStep]]:
        given = _flows_in(result)
        flows = [steps for flow in given[:MAX_FLOWS] if (steps := self._steps(flow))]
        if len(given) > MAX_FLOWS:
            flows.append([_remark(f"{plural(len(given) - MAX_FLOWS, 'more flow')} left out")])
        return flows

    def _steps(self, given: list[object]) -> list[ScanStep]:
        """A long list keeps both its ends, which hold the source and the sink."""
        if len(given) <= MAX_STEPS:
            return [step for step in map(self._step, given) if step.place.uri or step.note]
        half = MAX_STEPS // 2
        gap = _remark(f"{plural(len(given) - MAX_STEPS, 'place')} left out")
        return [*self._steps(given[:half]), gap, *self._steps(given[-half:])]

    def _step(self, given: object) -> ScanStep:
        """Read a location, or a flow's step or a stack's frame, which holds one or gives its index."""
        shared = item_at(list_at(self._run, "threadFlowLocations"), dig(given, "index"))
        location = dig(given, "location") or dig(shared, "location") or given
        physical = dig(location, "physicalLocation")
        line = _line_number(dig(physical, "region", "startLine"))
        return ScanStep(self._place(dig(physical, "artifactLocation")), line, _note(location))

    def _rule(self, result: dict[str, Any], rule_id: str) -> tuple[object, object]:
        reference = dig(result, "rule", "toolComponent")
        component = (
            item_at(list_at(self._run, "tool", "extensions"), dig(reference, "index"))
            or (reference and self._extensions.get(text_at(reference, "name")))
            or self._driver
        )
        rules = list_at(component, "rules")
        rule = item_at(rules, dig(result, "rule", "index")) or item_at(rules, result.get("ruleIndex"))
        parent = rule_id.rpartition("/")[0]
        # Files that were merged or filtered often keep indexes that now point at another rule.
        if rule and (not rule_id or text_at(rule, "id") in (rule_id, parent)):
            return rule, component
        return self._rules.get(rule_id) or self._rules.get(parent) or (None, component)

    def _place(self, location: object) -> Written:
        if not text_at(location, "uri"):
            location = dig(item_at(list_at(self._run, "artifacts"), dig(location, "index")), "location")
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
    key = text_at(message, "id")
    arguments = list_at(message, "arguments")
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
        argument = item_at(arguments, int(match[1]))
        return str(argument)[:MAX_NAME_CHARS] if isinstance(argument, str | int) else match[0]

    # Scanners quote templates such as `{{ name }}` as they are, so plain text keeps its braces.
    if arguments or not own:
        text = _PLACEHOLDER.sub(fill, text)[: MAX_MESSAGE_CHARS * 2]
    text = _LINK.sub(lambda match: match[1] or match[2], text)
    # The target can silence a scanner with a comment, so a suppressed result is still a lead.
    suppressed = any(dig(item, "status") != "rejected" for item in list_at(result, "suppressions"))
    return valid_unicode(one_line(f"(suppressed) {text}" if suppressed else text, MAX_MESSAGE_CHARS))


def _flows_in(result: dict[str, Any]) -> list[list[object]]:
    """The steps of each code flow and call stack, from where it starts."""
    threads = (each for flow in list_at(result, "codeFlows") for each in list_at(flow, "threadFlows"))
    stacks = (list_at(stack, "frames")[::-1] for stack in list_at(result, "stacks"))
    return [steps for steps in (*(list_at(thread, "locations") for thread in threads), *stacks) if steps]


def _most_steps(result: dict[str, Any]) -> int:
    others = list_at(result, "locations")[1:] + list_at(result, "relatedLocations")
    return sum(min(len(steps), MAX_STEPS) for steps in (*_flows_in(result)[:MAX_FLOWS], others))


def _remark(note: str) -> ScanStep:
    return ScanStep(Written(""), 0, note)


def _note(location: object) -> str:
    region = dig(location, "physicalLocation", "region")
    words = [text_at(location, "message", "text") or text_at(region, "snippet")]
    if not dig(region, "startLine"):
        logical = item_at(list_at(location, "logicalLocations"), 0)
        words.append(text_at(logical, "fullyQualifiedName") or text_at(logical, "name"))
        offsets = {"character": dig(region, "charOffset"), "byte": dig(region, "byteOffset")}
        words += [f"at {unit} {offset}" for unit, offset in offsets.items() if type(offset) is int]
    return _short_name(" ".join(word[:MAX_MESSAGE_CHARS] for word in words))


def _details(result: dict[str, Any], main: object, place: Written, line: int) -> str:
    """Digest what a lead does not keep whole, so that results which differ only there stay apart."""
    details = [result.get(key) for key in ("message", "fingerprints", "partialFingerprints", "webRequest")]
    details += [dig(main, "physicalLocation", key) for key in ("region", "address")]
    if flows := _flows_in(result):
        details.append(
            [[dig(step, "location", "physicalLocation", "region") for step in flow] for flow in flows]
        )
    if not line:
        details += [result.get("properties"), dig(main, "logicalLocations"), place.uri]
    if not place.uri:
        details.append(result.get("locations"))
    return hashlib.sha256(json.dumps(details, sort_keys=True).encode()).hexdigest()[:16]


def _line_number(value: object) -> int:
    if isinstance(value, str) and len(value) < 10 and value.strip().isdecimal():
        value = int(value.strip())
    return int(value) if isinstance(value, int | float) and 1 <= value < 10**9 else 0


def _short_name(value: object) -> str:
    return valid_unicode(one_line(text_at(value), MAX_NAME_CHARS))
