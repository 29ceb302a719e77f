"""The allowed values of flags and settings."""

from collections.abc import Iterable
from typing import Literal, get_args

Severity = Literal["critical", "high", "medium", "low", "info"]
Mode = Literal["read-only", "ask", "auto"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # worst first
MODES: tuple[Mode, ...] = get_args(Mode)
FORMATS = ("md", "html", "sarif", "jsonl", "patch", "triage", "github", "gitlab")
EFFORTS = ("low", "medium", "high", "xhigh", "max")


def is_worse(one: Severity | None, other: Severity | None) -> bool:
    """Any known severity is worse than an unknown one."""
    return one is not None and (other is None or SEVERITIES.index(one) < SEVERITIES.index(other))


def format_of(name: str) -> str:
    """Return the format for the file's extension, or ""."""
    endings = {".md": "md", ".markdown": "md", ".sarif": "sarif", ".sarif.json": "sarif", ".jsonl": "jsonl"}
    endings |= {".patch": "patch", ".diff": "patch", ".html": "html", ".htm": "html", ".toml": "triage"}
    return next((format for ending, format in endings.items() if name.lower().endswith(ending)), "")


def worst_of(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)
