"""Highlighting of code and diffs."""

from functools import cache

from locac_tui.system.lexing import lexed
from locac_tui.ui.render.rows import Styled
from locac_tui.ui.render.safe import clean

_TOKEN_STYLES = {
    ("Comment",): "dim italic",
    ("Comment", "Preproc"): "$text-accent",
    ("Comment", "PreprocFile"): "$text-success",
    ("Keyword",): "$text-accent",
    ("Keyword", "Type"): "$text-primary",
    ("Operator", "Word"): "$text-accent",
    ("Name", "Function"): "$text-primary",
    ("Name", "Class"): "bold $text-primary",
    ("Name", "Decorator"): "$text-primary",
    ("Name", "Tag"): "$text-primary",
    ("Name", "Attribute"): "$text-secondary",
    ("Name", "Builtin"): "$text-secondary",
    ("Literal", "String"): "$text-success",
    ("Literal", "Number"): "$text-warning",
    ("Generic", "Inserted"): "$text-success",
    ("Generic", "Deleted"): "$text-error",
    ("Generic", "Heading"): "bold",
    ("Generic", "Subheading"): "$text-primary",
    ("Generic", "Prompt"): "dim",
}
_DIFF_STYLES = (
    (("+++ ", "--- ", "diff "), "bold"),
    (("@@",), "$text-primary"),
    (("+",), "$text-success"),
    (("-",), "$text-error"),
    (("\\",), "dim"),
)


def diff_runs(diff: str) -> list[list[Styled]]:
    return [
        [(line, next((style for starts, style in _DIFF_STYLES if line.startswith(starts)), ""))]
        for line in clean(diff).split("\n")
    ]


def code_runs(code: str, *, language: str = "", path: str = "") -> list[list[Styled]]:
    """The runs of each line. With no known language or file name it is left plain."""
    return lexed(clean(code).split("\n"), _token_style, language=language, path=path)


@cache
def _token_style(token: tuple[str, ...]) -> str:
    return _TOKEN_STYLES.get(token[:2]) or _TOKEN_STYLES.get(token[:1], "")
