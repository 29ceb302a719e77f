"""The names of CWE entries, from MITRE's catalogue, so that a reader need not know them by number."""

import re
from functools import cache
from pathlib import Path

CATALOGUE = Path(__file__).with_name("cwe.tsv")

_CWE = re.compile(r"CWE-([1-9][0-9]{0,4})")
_COMMON_NAME = re.compile(r"\('(.+)'\)$")


def cwe_number(cwe: str) -> int:
    """Return 0 for a malformed id."""
    return int(match[1]) if (match := _CWE.fullmatch(cwe)) else 0


def cwe_title(cwe: str, *, in_full: bool = False) -> str:
    """`Path Traversal (CWE-22)`, or the id alone. The common name stands for the whole, where there is one."""
    name = _names().get(cwe_number(cwe), "")
    if not in_full and (common := _COMMON_NAME.search(name)):
        name = common[1]
    return f"{name} ({cwe})" if name else cwe


@cache
def _names() -> dict[int, str]:
    rows = (line.split("\t") for line in CATALOGUE.read_text("utf-8").splitlines() if line[0] != "#")
    return {int(number): name for number, name in rows}
