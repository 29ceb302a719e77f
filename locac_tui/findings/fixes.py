"""What a verdict of `fixed` records of the files, and whether the fix is still in them."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Citation, Verdict
from locac_tui.findings.citations import locate
from locac_tui.workspace.files import read_bytes
from locac_tui.workspace.target import Target


def content_digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()[:32]


def is_gone(target: Target, citation: Citation) -> bool:
    return locate(target, citation, 0).state == "stale"


def with_state_of_files(target: Target, verdict: Verdict, citations: Iterable[Citation]) -> Verdict:
    """A fix may leave the cited lines as they are, and then their being there reopens nothing."""
    return replace(verdict, lines_gone=all(is_gone(target, each) for each in citations))


def fix_holds(target: Target, verdict: Verdict, citation: Citation) -> bool:
    """False once lines that the fix removed are back, or a file is again as it was before the fix."""
    if verdict.lines_gone and not is_gone(target, citation):
        return False
    unfixed = set(verdict.unfixed)
    for path in {path for path, _ in unfixed}:
        with suppress(LocacError):
            if (path, content_digest(read_bytes(target, target.resolve(path)))) in unfixed:
                return False
    return True
