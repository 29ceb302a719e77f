"""Tells which findings were made on another git branch than the one that is checked out."""

from collections.abc import Sequence
from contextlib import suppress

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, Finding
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
    return {
        each for each in findings if not each.citation.revision or _has_removed_lines(target, each.citation)
    }


def _has_removed_lines(target: Target, removed: Citation) -> bool:
    with suppress(LocacError):
        return squeeze(removed.quote) in squeeze("\n".join(read_text(target, removed.path).lines))
    return False
