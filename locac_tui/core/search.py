"""Defines which parts of a log are searchable, and splits text into words."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

from msgspec import Struct

from locac_tui.core.events import Event, RunEnd
from locac_tui.core.facts import Change, Finding, Plan, Verdict
from locac_tui.core.log import Entry, PromptEntry, ResultEntry
from locac_tui.core.text import clip_middle, valid_unicode

SearchField = Literal["requests", "answers", "plans", "files", "problems", "status"]
FIELDS: tuple[SearchField, ...] = get_args(SearchField)
MAX_TERMS = 32
MAX_QUERY = 4_000
_MAX_DOCUMENT = 100_000
_MAX_PROBLEM = 1_000
_MAX_FILES = 500

_CJK = "([\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff])"
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_HUMPED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z0-9][a-z0-9]*+[A-Z][A-Za-z0-9]*+")
_WORD = re.compile(r"[A-Za-z0-9]+")


class Passage(Struct, frozen=True):
    field: SearchField
    text: str
    key: str = ""  # a later passage of the session with the same key replaces this one


class Hit(Struct, frozen=True):
    session: str
    title: str
    seq: int
    created_at: str
    passage: Passage
    relevance: float = 0.0  # higher is better
    standing: str = ""  # of a finding, what the register holds of it today


def passages_of(entry: Entry) -> Iterator[Passage]:
    if isinstance(entry, PromptEntry) and _is_request(entry):
        yield Passage("requests", clip_middle(entry.text, _MAX_DOCUMENT))
    elif entry.kind == "reply" and entry.text.strip():
        yield Passage("answers", clip_middle(entry.text, _MAX_DOCUMENT))
    elif isinstance(entry, ResultEntry) and entry.failed and entry.tool != "historia":
        yield Passage("problems", f"{entry.call or 'tool'}: {clip_middle(entry.text, _MAX_PROBLEM)}")
    for fact in entry.facts:
        match fact:
            case Finding():
                yield finding_passage(fact, fact.name)
            case Verdict():
                yield verdict_passage(fact, fact.finding)
            case Plan():
                for text, status in {step.text: step.status for step in fact.steps}.items():
                    yield plan_passage(text, status)
            case Change():
                for path in fact.paths[:_MAX_FILES]:
                    yield Passage("files", path, f"file {path}")


def _is_request(prompt: PromptEntry) -> bool:
    """Whether it holds the auditor's own words. A bare command has none, nor has what locac asks of a worker."""
    if not prompt.command:
        return True
    if prompt.text.startswith("/historia"):  # A lookup would otherwise find itself the next time.
        return False
    return prompt.text.startswith("/") and len(prompt.text.split(maxsplit=1)) > 1


def finding_passage(finding: Finding, name: str) -> Passage:
    rating = f"{finding.severity} {finding.cwe}".rstrip()
    head = f"Finding {name} ({rating}) {finding.citation.place}"
    return Passage("answers", f"{head}: {finding.title}. {finding.description} {finding.fix}", finding.label)


def verdict_passage(verdict: Verdict, name: str) -> Passage:
    return Passage("answers", f"Verdict on {name}: {verdict.ruling}. {verdict.reason}")


def plan_passage(step: str, status: str) -> Passage:
    return Passage("plans", f"[{status}] {step}", f"step {step}")


def passage_of(event: Event) -> Passage | None:
    if not isinstance(event, RunEnd):
        return None
    return Passage("status", f"Run {event.status}" + (f": {event.reason}" if event.reason else ""))


def index_form(text: str) -> str:
    """`text` as it is indexed: each camelCase word stands whole, and again in its parts at the end."""
    text = _split_cjk(text)
    words = dict.fromkeys(word for word in _HUMPED.findall(text) if not word.isupper())
    return " ".join([text, *(parts for word in words if (parts := _HUMP.sub(" ", word)) != word)])


def terms_of(query: str) -> list[str]:
    words = valid_unicode(query[:MAX_QUERY]).replace("\0", " ").split()
    return list(dict.fromkeys(word for word in words if any(map(str.isalnum, word))))[:MAX_TERMS]


def match_expression(terms: list[str], *, joiner: str = "AND", prefix: bool = False) -> str:
    """An FTS5 query in which no term can act as syntax. With `prefix`, the last term may be unfinished."""
    groups = []
    for term in terms:
        star = "*" if prefix and term is terms[-1] else ""
        forms = dict.fromkeys([_split_cjk(term), _HUMP.sub(" ", _split_cjk(term))])
        groups.append("(" + " OR ".join('"' + form.replace('"', '""') + '"' + star for form in forms) + ")")
    return f" {joiner} ".join(groups)


def snippet(text: str, terms: list[str], width: int) -> str:
    """About `width` characters of `text` on one line, around the first term that it holds."""
    text = " ".join(text.split())
    found = _first_place(text, terms) if len(text) > width else 0
    start = max(0, min(found - width // 4, len(text) - width))
    return ("…" if start else "") + text[start : start + width] + ("…" if start + width < len(text) else "")


def _first_place(text: str, terms: list[str]) -> int:
    """Find where a term, or else a part of one, starts a word: `tar` must not match `start`."""
    folded = _folded(text)
    whole = [_folded(term).strip("?.,!\"'`") for term in terms]
    parts = [part for term in terms for part in re.findall(r"[^\W_]+", _folded(_HUMP.sub(" ", term)))]
    # A stemmed match ("extracting" for "extracted") shares only its start with the term.
    for stem in filter(None, dict.fromkeys([*whole, *parts, *(part[:5] for part in parts)])):
        at = -1
        while (at := folded.find(stem, at + 1)) >= 0:
            if not (at and stem.isascii() and _WORD.match(folded[at - 1])) or _HUMP.match(text, at):
                return at
    return 0


def _folded(text: str) -> str:
    """Lower the case and drop accents, keeping the length."""
    return text.lower() if text.isascii() else "".join(map(_base_letter, text))


@lru_cache(maxsize=8_192)
def _base_letter(character: str) -> str:
    base = unicodedata.normalize("NFKD", character)[0]
    return (base if base.isascii() else character).lower()[0]


def _split_cjk(text: str) -> str:
    """CJK has no spaces, so each character becomes a word."""
    return text if text.isascii() else re.sub(_CJK, r" \1 ", unicodedata.normalize("NFKC", text))
