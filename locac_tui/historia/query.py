"""A query as people type it: words, and perhaps a date."""

import re
from datetime import date, datetime, time, timedelta

from locac_tui.domain.clock import stamp
from locac_tui.domain.frozen import frozen
from locac_tui.domain.search import terms_of

_DATE = re.compile(r"([12][0-9]{3})-([0-9]{2})(?:-([0-9]{2}))?")
# A question that shares only these words with an entry has found nothing.
_FILLER = frozenset(
    "a about an and are at be did do does for from had happened has have how i in is it of on or our that the this to "  # noqa: SIM905
    "was we were what when where which who why with you".split()
)


@frozen
class Query:
    terms: list[str]
    period: str = ""  # as it was typed
    since: str = ""
    until: str = ""

    @property
    def telling_terms(self) -> list[str]:
        return [term for term in self.terms if term.lower().strip("?.,!") not in _FILLER]


def parse_query(text: str) -> Query:
    """The first word that is a date becomes a filter, in local time. All else is searched for."""
    terms = terms_of(text)
    for term in terms:
        if days := _days(term.lower().strip("?.,!")):
            since, until = (stamp(datetime.combine(day, time())) for day in days)
            # “What did we do yesterday?” asks for the whole day.
            others = Query([other for other in terms if other != term]).telling_terms
            return Query(others, term, since, until)
    return Query(terms)


def _days(word: str) -> tuple[date, date] | None:
    """The first day of the period, and the day after it."""
    if word in ("today", "yesterday"):
        day = date.today() - timedelta(days=word == "yesterday")
        return day, day + timedelta(days=1)
    if not (match := _DATE.fullmatch(word)):
        return None
    try:
        first = date(int(match[1]), int(match[2]), int(match[3] or 1))
    except ValueError:
        return None  # no date, so perhaps a version or an identifier
    return first, first + timedelta(days=1) if match[3] else (first + timedelta(days=31)).replace(day=1)
