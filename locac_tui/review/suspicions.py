"""Where each suspicion stands. It is derived from the logs, so none is lost when a scan is killed.

A suspicion is copied to each session that is given it. All the copies have its `origin`, and a verdict on any counts.
"""

from collections.abc import Collection, Container, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from locac_tui.core.facts import Lead, Verdict
from locac_tui.core.opinions import Voice, voice_of
from locac_tui.core.state import highest_number, last_word, settles
from locac_tui.store import suspicions as stored
from locac_tui.store.rows import RunQuery

# Where models disagree, a suspicion is not dismissed.
_WEIGHTS = {"confirmed": 2, "unproven": 1}


class Suspicion(Struct):
    lead: Lead  # As it was first recorded.
    sessions: set[str] = set()  # Those that have had it, and their parents.
    verdict: Verdict | None = None
    judged_in: str = ""  # The session that gave the verdict.
    was_asked: bool = False  # A follow-up has ended on it, or a model declined work that held it.

    @property
    def is_open(self) -> bool:
        return not settles(self.verdict)

    @property
    def is_due(self) -> bool:
        """Whether a worker should be given it. One that a worker could not settle is left to the auditor."""
        return not self.was_asked and (self.verdict is None or self.verdict.ruling == "open")


async def suspicions_of(run: RunQuery, sessions: Collection[str], files: Container[str]) -> list[Suspicion]:
    """Those that these sessions or their children have had, and any other open one in `files`."""
    return [
        each
        for each in await _all_suspicions(run)
        if not each.sessions.isdisjoint(sessions) or (each.is_open and each.lead.path in files)
    ]


async def _all_suspicions(run: RunQuery) -> list[Suspicion]:
    found: dict[str, Suspicion] = {}
    origins: dict[tuple[str, str], str] = {}
    for copy in await stored.copies(run):
        suspicion = found.setdefault(copy.lead.origin, Suspicion(copy.lead))
        suspicion.sessions.update((copy.session, copy.parent))
        if copy.lead.reminded or copy.was_declined:
            suspicion.was_asked = True
        origins[copy.session, copy.lead.label] = copy.lead.origin
    if not found:
        return []

    judged = await stored.verdicts_on_leads(run)
    for session in {said.session for said in judged if (said.session, said.label) not in origins}:
        for label, inherited in (await stored.inherited_origins(run, session)).items():
            origins[session, label] = inherited
    for said in judged:
        origin = origins.get((said.session, said.label), "")
        verdict = last_word(said.verdicts)
        if verdict and origin in found and _weight(verdict) > _weight(found[origin].verdict):
            found[origin].verdict = verdict
            found[origin].judged_in = said.session
    return list(found.values())


def _weight(verdict: Verdict | None) -> tuple[bool, int]:
    if verdict is None:
        return False, -1
    return voice_of(verdict) == Voice.PERSON, _WEIGHTS.get(verdict.ruling, 0)


def copies_for(known: Sequence[Lead], leads: Iterable[Lead]) -> list[Lead]:
    """Those of `leads` that a session with the `known` ones lacks, under labels of its own."""
    origins = {lead.origin for lead in known}
    new = [lead for lead in leads if lead.origin not in origins]
    first = highest_number(known, "L") + 1
    return [replace(lead, label=f"L{number}") for number, lead in enumerate(new, first)]
