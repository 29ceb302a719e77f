"""Guesses where the risk is, from a file's path and text. It only orders the parts, and leaves nothing out."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from locac_tui.core.facts import Part
from locac_tui.coverage.contents import Content

_RISKY = re.compile(
    r"auth|login|passw|token|session|secur|crypt|sign|permis|acl|admin|csrf|cors|cookie|upload|download|file|"
    r"archive|extract|pars|serial|pickle|xml|templat|sql|quer|exec|shell|command|view|rout|handler|controller|"
    r"middleware|api|http|request|url|server|socket|hook|form"
)
_TAME = re.compile(
    r"(^|/)(tests?|specs?|docs?|examples?|fixtures|locales?|migrations|benchmarks?)/|"
    r"(^|/)test_|[._](test|spec)\.|\.(md|rst|txt|css)$"
)
_MOST_WORDS = 3
_TAME_RISK = -1
_TABLE_RISK = -2


def riskiest_first(parts: Iterable[Part], leads: Counter[str], contents: Mapping[str, Content]) -> list[Part]:
    """By the leads in each file, and then by its entry points and the words in its path."""

    def risk(part: Part) -> tuple[int, float]:
        by_name = 0
        entry_points = 0.0
        for span in part.spans:
            content = contents[span.path]
            of_file = _risk_of(content)
            by_name += of_file * span.lines
            # A test calls routes and a manual shows them, and neither serves one.
            if of_file >= 0:
                entry_points += content.entry_points * span.lines / (content.lines or 1)
        # Entry points are added and not averaged, so that dull neighbours cannot bury a file of routes.
        score = by_name / max(part.lines, 1) + math.log2(1 + entry_points)
        return sum(leads[span.path] for span in part.spans), score

    return sorted(parts, key=risk, reverse=True)


def _risk_of(content: Content) -> int:
    if content.is_table:
        return _TABLE_RISK
    path = content.path.lower()
    if _TAME.search(path):
        return _TAME_RISK
    return min(len(_RISKY.findall(path)), _MOST_WORDS)
