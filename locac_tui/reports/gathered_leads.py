"""The leads of a report, each given once however many sessions had it, and what became of them."""

from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Lead, Verdict
from locac_tui.core.flaw import flaw_number, is_flaw_id
from locac_tui.core.session import SessionInfo
from locac_tui.core.state import last_word
from locac_tui.findings.register import Register
from locac_tui.store.history import History
from locac_tui.store.sightings import flaws_of

_WORST_FIRST = ("confirmed", "unproven")


class Log(NamedTuple):
    """A session's history, from the first step that a report takes of it."""

    session: SessionInfo
    history: History
    start: int


class _Key(NamedTuple):
    """A label, with the session that first wrote it."""

    session: str
    label: str


class GatheredLeads:
    def __init__(self, register: Register, *, names_sessions: bool) -> None:
        """A label is unique only within one line of sessions. With `names_sessions`, it says whose it is."""
        self.by_flaw: dict[str, list[Lead]] = {}  # The leads that each flaw was made of, by its id.
        self._register = register
        self._names_sessions = names_sessions
        self._leads: dict[Lead | str, Lead] = {}
        self._written_at: dict[_Key, int] = {}
        self._lead_of: dict[_Key, Lead] = {}
        self._rulings: dict[str, dict[str, list[Verdict]]] = {}  # by lead, then by session

    @property
    def leads(self) -> list[Lead]:
        return list(self._leads.values())

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By label. Where sessions disagree on a lead, it is not dismissed."""
        return {
            label: min(filter(None, map(last_word, by_session.values())), key=_rank)
            for label, by_session in self._rulings.items()
        }

    async def add(self, log: Log) -> None:
        """A parent must come before its forks."""
        history = log.history
        for seq, lead in await history.facts(Lead, log.start):
            key = self._known(history, lead.label) or _Key(history.stretches[-1].session, lead.label)
            self._written_at.setdefault(key, seq)
            self._add_lead(key, lead)
        if not self._lead_of:
            return
        confirmed = []
        for _, verdict in await history.facts(Verdict, log.start):
            if judged := self._known(history, verdict.finding):
                lead = self._lead_of[judged]
                self._rulings.setdefault(lead.label, {}).setdefault(log.session.id, []).append(verdict)
                if verdict.became:
                    confirmed.append((lead, verdict.became))
        if confirmed:
            await self._add_confirmed(history, confirmed)

    def _add_lead(self, key: _Key, lead: Lead) -> None:
        identity: Lead | str = replace(lead, label="", source="")
        if lead.came_from != "scanner":
            identity = lead.origin or ":".join(key)
        label = lead.label
        if self._names_sessions:
            label += f" of {key.session[:8]}"
        first = self._leads.setdefault(identity, replace(lead, label=label))
        if not lead.origin:  # A second try replaces the first.
            self._leads[identity] = replace(lead, label=first.label)
        self._lead_of[key] = first

    async def _add_confirmed(self, history: History, confirmed: list[tuple[Lead, str]]) -> None:
        """Each lead comes with what it became: a finding's label or, in a scan's own session, a flaw's id."""
        numbers = await flaws_of(self._register.repository.database.read, history)
        for lead, became in confirmed:
            number = flaw_number(became) if is_flaw_id(became) else numbers.get(became)
            if number and (flaw := self._register.group_of(number)):
                leads = self.by_flaw.setdefault(flaw.id, [])
                if lead not in leads:
                    leads.append(lead)

    def _known(self, history: History, label: str) -> _Key | None:
        for stretch in history.stretches:
            key = _Key(stretch.session, label)
            if key in self._written_at and self._written_at[key] <= stretch.last:
                return key
        return None


def _rank(verdict: Verdict) -> int:
    if verdict.ruling in _WORST_FIRST:
        return _WORST_FIRST.index(verdict.ruling)
    return len(_WORST_FIRST)
