"""The words that flags and settings choose from. Every command imports this, so it holds nothing else."""

from typing import Literal, get_args

Severity = Literal["critical", "high", "medium", "low", "info"]
Mode = Literal["read-only", "ask", "auto"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # worst first
MODES: tuple[Mode, ...] = get_args(Mode)
EFFORTS = ("low", "medium", "high", "xhigh", "max")
