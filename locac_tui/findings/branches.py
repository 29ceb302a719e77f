"""Tells which findings were made on another git branch than the one that is checked out."""

import re
from collections.abc import Sequence
from contextlib import suppress

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import TOP_LEVEL, WHOLE_FILE, Citation, Finding
from locac_tui.core.quotes import squeeze
from locac_tui.target.files import read_text
from locac_tui.target.target import Target


def foreign_among(target: Target, absent: Sequence[Finding]) -> set[Finding]:
    """A rebased branch keeps its name, and a merged one is in the history. In doubt, none is foreign."""
    findings = [each for each in absent if each.commit]
    if not findings:
        return set()
    from locac_tui.git.repository import current_branch, is_ancestor

    branch = current_branch(target)
    findings = [each for each in findings if not branch or each.branch != branch]
    outside = {
        commit for commit in {each.commit for each in findings} if is_ancestor(target, commit) is False
    }
    findings = [each for each in findings if each.commit in outside]
    return {each for each in findings if _was_never_here(target, each)}


def _was_never_here(target: Target, finding: Finding) -> bool:
    """A squashed or picked commit brings the code without its history, and its lines may have been edited."""
    from locac_tui.git.commits import has_had_text

    cited = finding.citation
    if cited.revision:
        return _has_removed_lines(target, cited)
    signs = (_name_of_holder(finding), cited.quote)
    return not any(has_had_text(target, cited.path, sign, apart_from=finding.commit) for sign in signs)


def _name_of_holder(finding: Finding) -> str:
    """The own name of the function around the cited lines. If only the file held them, "", which any text has."""
    if finding.site is None or finding.site.anchor.function in (TOP_LEVEL, WHOLE_FILE):
        return ""
    words: list[str] = re.findall(r"\w+", finding.site.anchor.function)
    return words[-1] if words else ""


def _has_removed_lines(target: Target, removed: Citation) -> bool:
    with suppress(LocacError):
        return squeeze(removed.quote) in squeeze("\n".join(read_text(target, removed.path).lines))
    return False
