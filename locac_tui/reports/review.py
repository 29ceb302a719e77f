"""What a report says of the change that was reviewed."""

from typing import Any

from locac_tui.core.facts import Citation
from locac_tui.core.flaw import Flaw
from locac_tui.core.text import plural, visible
from locac_tui.git.change_text import Reviewed, file_line, left_out, size_of, span_of
from locac_tui.reports.blocks import Code, Line, Section, Span, bullets, paragraph, section, strong
from locac_tui.reports.outside_text import plain

MAX_FILES = 200
_RULE = (
    "A flaw is in the change if it, or evidence for it, cites a line that was added or removed, or a line next to "
    "a removal."
)


def whereabouts(reviewed: Reviewed | None, flaw: Flaw) -> str:
    if reviewed is None:
        return ""
    return "in the change" if reviewed.holds(flaw) else "elsewhere"


def change_section(reviewed: Reviewed | None) -> list[Section]:
    if reviewed is None:
        return []
    review = reviewed.review
    unshown = {each.path for each in reviewed.unshown if not each.obstacle}
    # What was not reviewed comes first, so that the limit never cuts it in favour of what was.
    files = sorted(review.files, key=lambda each: not (each.obstacle or each.path in unshown))
    rows: list[Line] = []
    for file in files[:MAX_FILES]:
        row = list(plain(file_line(file)))
        if file.path in unshown:
            row += [" ", strong("not shown whole")]
        rows.append(row)
    if len(files) > MAX_FILES:
        rows.append([f"and {plural(len(files) - MAX_FILES, 'more file')}"])
    head: list[Span] = [Code(review.head)]
    if review.uncommitted:
        head.append(", with uncommitted changes")
    facts: list[Line] = [
        [strong("Base:"), " ", Code(review.base), ", the merge base with ", Code(review.named)],
        [strong("Head:"), " ", *head],
        [strong("Size:"), f" {size_of(review)}"],
        *map(plain, left_out(review)),
    ]
    shown = "" if reviewed.gaps else "The model was shown every changed line listed here. "
    return section("The change", [bullets(facts), paragraph(shown + _RULE), bullets(rows)])


def change_notice(reviewed: Reviewed) -> str:
    review = reviewed.review
    return " ".join(
        [f"This is a review of the change {span_of(review)}: {size_of(review)}.", *left_out(review)]
    )


def change_properties(reviewed: Reviewed, prefix: str) -> dict[str, Any]:
    review = reviewed.review
    gaps = sorted({*(each.path for each in reviewed.missed), *(path for _, path, _ in review.left_over)})
    return {
        "base": review.base,
        "baseNamed": visible(review.named),
        "head": review.head,
        "uncommitted": review.uncommitted,
        "files": len(review.files),
        "excludedFiles": review.excluded,
        "withheldFiles": [visible(prefix + path) for path in review.withheld[:MAX_FILES]],
        "notShown": {"count": len(gaps), "paths": [visible(prefix + path) for path in gaps[:MAX_FILES]]},
    }


def earlier_location(cited: Citation, reviewed: Reviewed | None) -> tuple[str, int]:
    """The path and line at which to show a citation of an earlier revision.

    Code hosts lay every location over today's file, so it goes where the lines were removed, or else at the top.
    """
    return (reviewed and reviewed.line_today(cited)) or (cited.path, 1)
