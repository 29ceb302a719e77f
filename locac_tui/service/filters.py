"""What a filter finds a flaw by, in the app's list and in the viewer's."""

from locac_tui.core.flaw import Flaw, is_flaw_id
from locac_tui.reports.weaknesses import cwe_title


def words_of(flaw: Flaw) -> str:
    """The title, weakness and place of each of its claims, and who judged it."""
    words = [flaw.judge]
    for claim in (flaw.finding, *flaw.other_claims):
        words += [claim.title, cwe_title(claim.cwe, in_full=True), claim.citation.place]
    if flaw.is_disputed:
        words.append("disputed")
    return " ".join(words)


def passes_filter(query: str, id: str, words: str) -> bool:
    """Each word of the query must be among the words. An id means that flaw alone, so `V1` is not `V10`."""
    whole = f"{id} {words}".casefold()
    for word in query.casefold().split():
        if is_flaw_id(word):
            if word != id.casefold():
                return False
        elif word not in whole:
            return False
    return True
