"""A search as evidence. locac runs it, and keeps what it could not search along with what it found."""

from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Citation, Search, SearchGap, SearchHit
from locac_tui.core.text import clip
from locac_tui.findings.findings import Findings
from locac_tui.target.grep import GrepResult, LineMatch
from locac_tui.target.target import Target
from locac_tui.target.walk import in_reach
from locac_tui.workspace.searching import grep_for_model

MAX_HITS = 50
_NAMED = 5


async def run_search(
    findings: Findings, target: Target, pattern: str, path: str, glob: str, claim: Citation | None
) -> Search:
    """`claim` holds the lines of what it is evidence about, as they stand today."""
    prefix, root, path = target.locate(path)
    found = await grep_for_model(root, pattern, path, glob, limit=MAX_HITS)
    hits = [await _hit(findings, match, prefix, claim) for match in found.matches]
    place = root.resolve(path)
    changed = [] if prefix else in_reach(root, place, glob, await findings.changed_files())
    return Search(
        found.read_as or pattern,
        glob,
        prefix + ("" if place == "." else place),
        found.searched,
        found.total,
        tuple(hits),
        tuple(_gaps(found, prefix)),
        tuple(found.doubts) if not found.total else (),
        outside=bool(prefix),
        changed=tuple(sorted(changed)),
    )


async def _hit(findings: Findings, match: LineMatch, prefix: str, claim: Citation | None) -> SearchHit:
    path = prefix + match.path
    line = match.line
    hit = (path, line, clip(match.text.strip(), 300))
    if claim and claim.path == path and claim.start_line <= line <= claim.end_line:
        return SearchHit(*hit, "claim")
    if not await findings.changes_to(path):
        return SearchHit(*hit)
    try:
        written = (await findings.cite(path, line, line, None)).agent_written
    except LocacError:  # a blank line, in a file that the agent changed
        written = True
    return SearchHit(*hit, "agent" if written else "")


def _gaps(found: GrepResult, prefix: str) -> list[SearchGap]:
    def gap(why: str, paths: list[str], *, unsound: bool = False) -> SearchGap:
        return SearchGap(why, len(paths), tuple(prefix + clip(path, 200) for path in paths[:_NAMED]), unsound)

    gaps = [
        SearchGap("not reached in time", found.unreached, unsound=True),
        gap("too slow", found.too_slow, unsound=True),
        gap("too large", found.too_large, unsound=True),
        gap("unreadable", found.unreadable, unsound=True),
        gap("in an encoding that was guessed", found.guessed, unsound=True),
        gap("with a match in a notebook's outputs or prose, or in encoded data", found.in_left_out),
        gap("with a match, but untracked and ignored", found.ignored),
        gap("binary", found.binary),
        gap("symlinks", found.links),
        gap("skipped", found.skipped),
        gap("withheld as credential files", found.withheld),
        SearchGap("excluded", len(found.excluded)),  # even their names may be secret
    ]
    gaps = [each for each in gaps if each.count]
    if found.truncated or (found.timed_out and not (found.unreached or found.too_slow)):
        gaps.append(SearchGap("not listed to the end", 0, unsound=True))
    return gaps
