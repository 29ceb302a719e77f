"""A SARIF result's severity and CWE. The standard has a field for neither, so each scanner has its own."""

import re

from locac_tui.core.choices import SEVERITIES, Severity
from locac_tui.system.untyped import dig, item_at, list_at, text_at

_MAX_LABELS = 100
_MAX_TEXT_CHARS = 2_000

_LEVELS: dict[str, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "info"}
_WORDS: dict[str, Severity] = {
    "blocker": "critical",
    "important": "high",
    "moderate": "medium",
    "minor": "low",
    "negligible": "info",
    "informational": "info",
    **{severity: severity for severity in SEVERITIES},
}
_SCORES: tuple[tuple[float, Severity], ...] = (
    (9, "critical"),
    (7, "high"),
    (4, "medium"),
    (0.1, "low"),
    (0, "info"),
)
# Names of properties, as `_properties` spells them, in order of trust.
_CVSS = (
    *("cvssv4basescore", "cvssv3basescore", "cvssv3score", "cvssv3baseseverity", "cvssbasescore"),
    *("cvssscore", "cvss", "cvssv2score", "cvssv2severity"),
)
_RATINGS = ("issueseverity", "severity")
_CWES = ("cwe", "cwes", "cweid", "cweids", "issuecwe")

_SEPARATORS = str.maketrans("", "", "-_. ")
_SEVERITY_TAG = re.compile(r"(?i:severity[:/=] ?([a-z]+))|([A-Z]+)")
_CWE = re.compile(
    r"(?<![a-z0-9])cwe(?:[-_:/ ]{0,2}|\.mitre\.org/data/definitions/)0*([1-9][0-9]{0,4})(?![a-z0-9])",
    re.IGNORECASE,
)


class RuleRatings:
    """Rates the results of one rule. `level` is the level that the scan's settings gave the rule, if any."""

    def __init__(self, rule: object, taxonomies: list[object], level: str) -> None:
        properties = _properties(rule)
        self._taxonomies = taxonomies
        self._score = _score(properties.get("securityseverity"))
        self._rating = _rating(properties)
        self._level = _level(level) or _level(text_at(rule, "defaultConfiguration", "level"))
        self._cwe = (
            self._stated_cwe(rule, properties)
            or _only_cwe(text_at(rule, "helpUri"))
            or _only_cwe(text_at(rule, "id"), text_at(rule, "name"))
        )
        texts = (text_at(rule, key, "text") for key in ("shortDescription", "fullDescription", "help"))
        self._mentioned_cwe = _only_cwe(*texts)

    def severity(self, result: object) -> Severity:
        """The level comes last, since it has no `critical` and some scanners give every result the same."""
        properties = _properties(result)
        informs = dig(result, "kind") == "informational"
        level = _level(text_at(result, "level")) or ("info" if informs else self._level)
        score = _score(properties.get("securityseverity")) or self._score
        # Scanners also write a score of 0 for a flaw that nobody has scored.
        if score and (score != "info" or level not in ("high", "medium")):
            return score
        return _rating(properties) or self._rating or level or "medium"

    def cwe(self, result: object, rule_id: str, message: str) -> str:
        stated = self._stated_cwe(result, _properties(result)) or self._cwe
        return stated or _only_cwe(rule_id) or _only_cwe(message) or self._mentioned_cwe

    def _stated_cwe(self, owner: object, properties: dict[str, object]) -> str:
        related = [dig(relation, "target") for relation in list_at(owner, "relationships")[:_MAX_LABELS]]
        labels = [*map(self._taxon_name, [*list_at(owner, "taxa")[:_MAX_LABELS], *related])]
        for stated in filter(None, map(properties.get, _CWES)):
            for each in list_at(stated)[:_MAX_LABELS] or [dig(stated, "id") or stated]:
                labels.append(f"CWE-{each}" if isinstance(each, str | int) else "")
        for label in (*labels, *list_at(properties, "tags")[:_MAX_LABELS]):
            if match := _CWE.search(text_at(label)[:200]):
                return f"CWE-{match[1]}"
        return ""

    def _taxon_name(self, taxon: object) -> str:
        component = dig(taxon, "toolComponent")
        guid = text_at(component, "guid")
        named = (each for each in self._taxonomies[:_MAX_LABELS] if guid and text_at(each, "guid") == guid)
        taxonomy = item_at(self._taxonomies, dig(component, "index")) or next(named, None)
        name = text_at(component, "name") or text_at(taxonomy, "name")
        number = text_at(taxon, "id") or text_at(
            item_at(list_at(taxonomy, "taxa"), dig(taxon, "index")), "id"
        )
        return f"{name[:20]}-{number[:20]}"


def _properties(owner: object) -> dict[str, object]:
    """The properties by name, in lower case and with no separators."""
    given = dig(owner, "properties")
    pairs = given.items() if isinstance(given, dict) else ()
    return {name.translate(_SEPARATORS).lower(): value for name, value in pairs}


def _rating(properties: dict[str, object]) -> Severity | None:
    if not properties:
        return None
    tags = (_SEVERITY_TAG.fullmatch(text_at(tag)[:40]) for tag in list_at(properties, "tags")[:_MAX_LABELS])
    # A number under `severity` is on an unknown scale, so only a word counts.
    found = (
        *(_word(properties[name]) for name in _RATINGS if name in properties),
        *(_score(properties[name]) for name in _CVSS if properties.get(name)),
        *(_word(tag[1] or tag[2]) for tag in tags if tag),
    )
    return next(filter(None, found), None)


def _word(value: object) -> Severity | None:
    return _WORDS.get(text_at(value)[:20].strip().lower())


def _level(text: str) -> Severity | None:
    return _LEVELS.get(text[:20].strip().lower()) or _word(text)


def _score(value: object) -> Severity | None:
    """Return the severity for a CVSS score or a rating word."""
    if type(value) not in (str, int, float):
        return None
    try:
        score = float(str(value)[:20].replace(",", "."))
    except ValueError:
        return _word(value)
    return next((severity for least, severity in _SCORES if score >= least), None)


def _only_cwe(*texts: str) -> str:
    """The CWE that the texts mention, unless they mention several."""
    numbers = {number for text in texts for number in _CWE.findall(text[:_MAX_TEXT_CHARS])}
    return f"CWE-{numbers.pop()}" if len(numbers) == 1 else ""
