"""What a flaw is known by from one push to the next, when each review starts with an empty store.

Neither mark holds a line number or the model's words, since those change while the flaw stays.
"""

import hashlib
from typing import NamedTuple

from locac_tui.core.flaw import Flaw
from locac_tui.core.grouping import family_of
from locac_tui.core.quotes import squeeze
from locac_tui.reports.report import Report


class Marks(NamedTuple):
    code: str  # of the cited text. It outlasts another CWE, and a new name for the function.
    place: str  # of the function and the kind of weakness. It outlasts an edit, and another choice of line.


def marks_by_flaw(report: Report) -> dict[str, Marks]:
    """For each flaw that counts, by its id. A renamed file is known by its path in the base."""
    files = report.reviewed.review.files if report.reviewed else ()
    old_paths = {each.path: each.old_path for each in files if each.old_path}
    marks = {}
    for flaw in report.standing:
        cited = flaw.finding.citation
        path = report.prefix + old_paths.get(cited.path, cited.path)
        marks[flaw.id] = Marks(
            code=digest_of(path, squeeze(cited.quote)),
            place=digest_of(path, _function_of(flaw), family_of(flaw.finding.cwe)),
        )
    return marks


def digest_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]


def _function_of(flaw: Flaw) -> str:
    site = flaw.finding.site
    return site.anchor.function if site else ""
