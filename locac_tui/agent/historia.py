"""A read-only, deterministic search over all of a project's sessions."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.agent.recent import recent_state, standing_of, still_changed
from locac_tui.core.clock import local, stamp
from locac_tui.core.facts import Plan, Verdict
from locac_tui.core.flaw import Flaw, flaw_number, is_flaw_id
from locac_tui.core.log import Entry
from locac_tui.core.lookup import Answer, Section
from locac_tui.core.search import (
    FIELDS,
    Hit,
    SearchField,
    finding_passage,
    match_expression,
    plan_passage,
    snippet,
    terms_of,
    verdict_passage,
)
from locac_tui.core.session import short_title
from locac_tui.core.text import one_line, plural
from locac_tui.findings.register import Register
from locac_tui.store.repository import Repository
from locac_tui.store.search import RANKED_MATCHES, Scope, matches, newest
from locac_tui.workspace.workspace import Workspace

MAX_ANSWER = 16_000
DEFAULT_HITS = 20
MAX_HITS = 100
_SNIPPET = 500
_LIKE_A_DATE = re.compile(r"[0-9]{1,4}[-/.][0-9]{1,2}([-/.][0-9]{1,4})?")
_DATES = "A date is written 2026-08-10, 2026-08, today or yesterday."
_FRAME = 400  # room for the heading and the closing line
_SHORTEST_HIT = 155  # a heading and a minimal snippet
_SECTION_END = 20  # room for the count of what a section leaves out
_REMARK = 300
_WITH_REPEATS = 3  # times as many hits are read as are wanted, since some repeat others
# A chance match in a path or an error never outranks what was asked, planned or answered.
_LOWER_TIER = ("files", "problems", "status")
_WEIGHTS: dict[SearchField, float] = {"requests": 2.0, "plans": 2.0}
_DATE = re.compile(r"([12][0-9]{3})-([0-9]{2})(?:-([0-9]{2}))?")
# These words are too common to count as a match.
_FILLER = frozenset(
    "a about an and are at be did do does for from had happened has have how i in is it of on or our that the this to "  # noqa: SIM905
    "was we were what when where which who why with you".split()
)


class Found(Struct, frozen=True):
    hits: list[Hit]  # best first
    terms: list[str]
    caveat: str  # sentences, each after a space
    has_more: bool


async def look_up(
    repository: Repository,
    text: str = "",
    field: SearchField | None = None,
    limit: int | None = None,
    *,
    room: int = MAX_ANSWER,
    workspace: Workspace | None = None,
) -> Answer:
    words, period, _ = _parse_query(text, field)
    if text.strip() and not (words or period):
        return Answer("Nothing found: the query holds no letter or digit.")
    room = min(room, MAX_ANSWER) - _FRAME
    if not (text.strip() or field):
        return _recent_answer(await recent_state(repository, workspace), room)
    limit = max(1, min(limit or DEFAULT_HITS, MAX_HITS, room // _SHORTEST_HIT))
    subject = one_line(" ".join(filter(None, [*words, period])), 100)
    about = (f" for “{subject}”" if subject else "") + (f" in {field}" if field else "")
    found = await find_hits(repository, text, field, limit, workspace=workspace)
    lines = _format_hits(found.hits, found.terms, room)
    if not lines:
        hint = f" {_DATES}" if any(map(_LIKE_A_DATE.fullmatch, words)) else ""
        return Answer(f"Nothing found{about} in this project's sessions.{hint}")
    has_more = found.has_more or len(found.hits) > len(lines)
    more = ["There is more: narrow the query, or name a field or a date."] if has_more else []
    return Answer(
        f"{plural(len(lines), 'hit')}{about}.{found.caveat} Times are local.",
        len(lines),
        [*lines, *more],
        sections=[Section("", found.hits[: len(lines)])],
        terms=found.terms,
        has_more=has_more,
    )


def _recent_answer(sections: list[Section], room: int) -> Answer:
    """Each section gets its share of the room, and counts the hits that it leaves out."""
    total = sum(len(section.hits) for section in sections)
    if not total:
        return Answer("Nothing found in this project's sessions.")
    heads = [
        "\n  ".join([f"{section.title}:", *(one_line(remark, _REMARK) for remark in section.remarks)])
        for section in sections
    ]
    room -= sum(len(head) + _SECTION_END for head in heads)
    paragraphs = []
    named: set[str] = set()
    shown = 0
    for head, section in zip(heads, sections, strict=True):
        lines = _format_hits(section.hits, [], room * len(section.hits) // total, named)
        shown += len(lines)
        paragraphs += [head if section.hits or section.remarks else f"{head} nothing.", *lines]
        if more := len(section.hits) - len(lines) + section.left_out:
            paragraphs.append(f"And {more:,} more.")
    return Answer("The recent state of this project. Times are local.", shown, paragraphs, sections)


async def find_hits(
    repository: Repository,
    text: str,
    field: SearchField | None = None,
    limit: int = MAX_HITS,
    *,
    workspace: Workspace | None = None,
    unfinished: bool = False,
) -> Found:
    """With `unfinished`, a last word that matches nothing is taken as the start of a word."""
    words, period, scope = _parse_query(text, field)
    terms = _telling(words) or words
    caveat = ""
    is_cut = False
    names_flaws = bool(terms) and all(map(is_flaw_id, terms))
    if terms:
        wanted = limit * _WITH_REPEATS
        hits, caveat = await _search(repository, terms, scope, wanted, unfinished and not names_flaws)
        is_cut = len(hits) >= wanted
    elif field or period:
        hits = await _browse(repository, scope, limit)
    else:
        sections = [] if text.strip() else await recent_state(repository, workspace)
        hits = [hit for section in sections for hit in section.hits]
        return Found(hits, terms, caveat, any(section.left_out for section in sections))
    if workspace:
        hits = await still_changed(repository, workspace, hits)
    hits = _shared_fairly(_distinct(hits), limit * _WITH_REPEATS)
    if workspace:
        register = Register(repository, workspace.target)
        hits = await _with_standing(repository, register, hits)
        if names_flaws and field in (None, "answers") and not period:
            hits = [*await _flaws_named(repository, register, terms), *hits]
    hits = await _without_repeats(repository, hits)
    chosen = [await _mark_dropped(repository, hit) for hit in _shared_fairly(hits, limit)]
    return Found(chosen, terms, caveat, is_cut or len(hits) > len(chosen))


async def _flaws_named(repository: Repository, register: Register, ids: list[str]) -> list[Hit]:
    """Where each was first found. The index cannot tell, since no log holds a flaw's id."""
    numbers = set(map(flaw_number, ids))
    hits = []
    for flaw in await register.flaws():
        if flaw.number in numbers:
            found = flaw.found_by[0].remarks[0]
            title = (await repository.resolve(found.session)).title
            passage = finding_passage(flaw.finding, flaw.id)
            hits.append(Hit(found.session, title, found.seq, found.time, passage, standing=standing_of(flaw)))
    return hits


async def _without_repeats(repository: Repository, hits: list[Hit]) -> list[Hit]:
    """A flaw is one hit, whoever found it. So are the words that forks of one session repeat."""
    roots = {}
    for session in {hit.session for hit in hits}:
        roots[session] = (await repository.history(session)).stretches[0].session
    flaws = set()
    first_said_in: dict[tuple[str, str], str] = {}
    kept = []
    for hit in hits:
        if hit.standing:
            is_new = hit.standing not in flaws  # It begins with the flaw's id.
            flaws.add(hit.standing)
        else:
            words = (roots[hit.session], hit.passage.text)
            is_new = first_said_in.setdefault(words, hit.session) == hit.session
        if is_new:
            kept.append(hit)
    return kept


async def _search(
    repository: Repository, terms: list[str], scope: Scope, limit: int, unfinished: bool
) -> tuple[list[Hit], str]:
    caveat = ""
    hits, capped = await matches(repository.database, match_expression(terms), scope, limit)
    if not hits and unfinished:
        hits, capped = await matches(repository.database, match_expression(terms, prefix=True), scope, limit)
    if not hits and len(terms) > 1:
        hits, capped = await matches(repository.database, match_expression(terms, joiner="OR"), scope, limit)
        caveat = " None holds all the words; these hold some."
    if capped:
        caveat += f" Only the newest {RANKED_MATCHES:,} matches were ranked."
    hits.sort(key=lambda hit: (hit.created_at, hit.seq), reverse=True)
    hits.sort(key=_rank)
    return hits, caveat


def _rank(hit: Hit) -> tuple[int, float]:
    field = hit.passage.field
    return field in _LOWER_TIER, -hit.relevance * _WEIGHTS.get(field, 1.0)


async def _browse(repository: Repository, scope: Scope, limit: int) -> list[Hit]:
    """Return the newest hits of each field in turn, for a query with no terms."""
    fields = [scope.field] if scope.field else FIELDS
    lists = []
    for field in fields:
        within = replace(scope, field=field)
        hits = await newest(repository.database, within, limit * 4)
        if len(hits) == limit * 4 and len({hit.session for hit in hits}) == 1:
            hits += await newest(repository.database, replace(within, other_than=hits[0].session), limit)
        lists.append(hits)
    return [hits[place] for place in range(limit * 5) for hits in lists if place < len(hits)]


def _distinct(hits: list[Hit]) -> list[Hit]:
    """A fork restates its parent's whole plan. Each step appears once, in its latest state."""
    steps = sorted(
        (hit for hit in hits if hit.passage.field == "plans"), key=lambda hit: (hit.created_at, hit.seq)
    )
    latest = {hit.passage.key: hit for hit in steps}
    return [hit for hit in hits if hit.passage.field != "plans" or latest[hit.passage.key] is hit]


async def _mark_dropped(repository: Repository, hit: Hit) -> Hit:
    """Mark an open plan step as dropped if a later plan left it out."""
    if hit.passage.field != "plans":
        return hit
    history = await repository.history(hit.session)
    then = await history.until(hit.seq).last_fact(Plan)
    latest = await history.last_fact(Plan)
    for step in then[1].open_steps if then and then != latest else ():
        if plan_passage(step.text, step.status) == hit.passage:
            return replace(hit, passage=plan_passage(step.text, "dropped"))
    return hit


async def _with_standing(repository: Repository, register: Register, hits: list[Hit]) -> list[Hit]:
    """The index holds a finding or a verdict as it was recorded. The register has its id, words and status today."""
    sessions = {hit.session for hit in hits if hit.passage.field == "answers"}
    histories = {session: await repository.history(session) for session in sessions}
    flaws = {session: await register.of_history(history) for session, history in histories.items()}
    shown = []
    for hit in hits:
        if hit.passage.field == "answers" and flaws[hit.session]:
            entry = await anext(histories[hit.session].until(hit.seq).entries(hit.seq, with_facts=True))
            hit = _as_of_today(hit, entry, flaws[hit.session])
        shown.append(hit)
    return shown


def _as_of_today(hit: Hit, entry: Entry, flaws_by_label: Mapping[str, Flaw]) -> Hit:
    if flaw := flaws_by_label.get(hit.passage.key):
        return replace(hit, passage=finding_passage(flaw.finding, flaw.id), standing=standing_of(flaw))
    for verdict in (fact for fact in entry.facts if isinstance(fact, Verdict)):
        judged = flaws_by_label.get(verdict.finding)
        if judged and hit.passage == verdict_passage(verdict, verdict.finding):
            return replace(hit, passage=verdict_passage(verdict, judged.id))
    return hit


def _shared_fairly(hits: list[Hit], limit: int) -> list[Hit]:
    """Return the best `limit` hits. One session gets at most half while others have hits."""
    taken: Counter[str] = Counter()
    over = []
    for place, hit in enumerate(hits):
        taken[hit.session] += 1
        over.append((taken[hit.session] > max(limit // 2, 1), place))
    return [hits[place] for place in sorted(place for _, place in sorted(over)[:limit])]


def _format_hits(
    hits: Sequence[Hit], terms: list[str], room: int, named: set[str] | None = None
) -> list[str]:
    """Snippets shrink so that the later hits have room too. A session's title is given once, and joins `named`."""
    if named is None:
        named = set()
    heads = []
    for hit in hits:
        parts = [f"[{hit.passage.field}] session {hit.session[:8]} seq {hit.seq}", local(hit.created_at)]
        if hit.session not in named:
            named.add(hit.session)
            parts.append(one_line(short_title(hit.title), 40))
        heads.append(" · ".join(filter(None, [*parts, hit.standing])))
    width = max(40, min(_SNIPPET, (room - sum(len(head) + 7 for head in heads)) // max(len(hits), 1)))
    lines = []
    for head, hit in zip(heads, hits, strict=True):
        # Reword quoted recall markers, whose seqs would be wrong in the reader's session.
        line = f"{head}\n  {snippet(hit.passage.text, terms, width).replace('recall seq=', 'its seq ')}"
        if (room := room - len(line) - 2) < 0:
            break
        lines.append(line)
    return lines


def _parse_query(text: str, field: SearchField | None) -> tuple[list[str], str, Scope]:
    """Return the words to search for, and the first date as typed and as a filter in local time."""
    terms = terms_of(text)
    for term in terms:
        if days := _days(term.lower().strip("?.,!")):
            since, until = (stamp(datetime.combine(day, time())) for day in days)
            # “What did we do yesterday?” asks for the whole day.
            return _telling([other for other in terms if other != term]), term, Scope(field, since, until)
    return terms, "", Scope(field)


def _telling(terms: list[str]) -> list[str]:
    return [term for term in terms if term.lower().strip("?.,!") not in _FILLER]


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
        return None  # not a date; perhaps a version or an id
    return first, first + timedelta(days=1) if match[3] else (first + timedelta(days=31)).replace(day=1)
