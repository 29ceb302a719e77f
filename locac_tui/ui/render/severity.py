"""How a severity looks wherever it is shown."""

from collections.abc import Mapping

from textual.content import Content

from locac_tui.ui.render.safe import line

SEVERITY_STYLES: Mapping[str, str] = {
    "critical": "bold underline $text-error",
    "high": "bold $text-error",
    "medium": "bold $text-warning",
    "low": "$text-primary",
    "info": "dim",
}


def severity_label(severity: str) -> Content:
    return line(severity.upper(), SEVERITY_STYLES.get(severity, ""))
