"""What a search that is kept as evidence shows, in words shared by the UI, the reports and the model."""

from locac_tui.core.facts import Search, SearchGap
from locac_tui.core.text import listing, plural

_MARKS = {"": "", "claim": " (the claim's own lines)", "agent": " (written by the agent)"}
_NAMED = 20


def why_no_support(search: Search) -> str:
    """Why it cannot support a confirmation; "" if it can."""
    if search.changed:
        return "what it found or missed may be the agent's own doing"
    if search.total:
        is_new = any(not hit.origin for hit in search.hits)
        return "" if is_new else "it found only the claim's own lines, or lines that the agent wrote"
    if not search.searched:
        return "it searched no file"
    if any(gap.unsound for gap in search.gaps):
        return "it found nothing, but could not search all the text that it was given"
    return "it found nothing, but the pattern may have been misread" if search.doubts else ""


def search_terms(search: Search) -> str:
    terms = [search.pattern]
    if search.path:
        terms.append(f"in {search.path}")
    if search.glob:
        terms.append(f"in files like {search.glob}")
    return "  ".join(filter(None, terms))


def search_result(search: Search) -> str:
    found = plural(search.total, "matching line") if search.total else "no match"
    after = f", after the agent had changed {listing(search.changed, _NAMED)}" if search.changed else ""
    return f"{found} in {plural(search.searched, 'file')} searched{after}"


def search_outcome(search: Search, *, imported: bool) -> str:
    """Who ran it, what it found and what it left out, in sentences."""
    who = "locac did not run this search. The imported file says" if imported else "locac ran this search"
    result = search_result(search)
    if search.outside:
        result += ", outside the target"
    parts = [f"{who}: {result}."]
    if search.gaps:
        parts.append(f"Not searched: {'; '.join(map(_gap_text, search.gaps))}.")
    parts += search.doubts
    if why := why_no_support(search):
        parts.append(f"It settles nothing: {why}.")
    return " ".join(parts)


def hit_lines(search: Search, limit: int) -> list[str]:
    lines = [f"{hit.path}:{hit.line}{_MARKS[hit.origin]}: {hit.text}" for hit in search.hits[:limit]]
    if search.total > len(lines):
        lines.append(f"… and {search.total - len(lines):,} more")
    return lines


def _gap_text(gap: SearchGap) -> str:
    if not gap.count:
        return f"folders that were {gap.why}"
    if not gap.paths:
        return f"{gap.count:,} {gap.why}"
    names = listing(gap.paths)
    if gap.count > len(gap.paths):
        names += ", …"
    return f"{gap.count:,} {gap.why} ({names})"
