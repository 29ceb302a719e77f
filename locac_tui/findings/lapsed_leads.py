"""A fresh store has no flaw that could count again when a triage file's dismissal lapses, so that becomes a lead."""

from collections.abc import Collection, Sequence

from locac_tui.core.facts import Anchor, Filed, Lead
from locac_tui.core.opinions import CLEARING
from locac_tui.core.state import highest_number
from locac_tui.core.text import one_line
from locac_tui.findings.register import Register

SCANNER = "the triage file"


async def lapsed_leads(register: Register, changed: Collection[str], known: Sequence[Lead]) -> list[Lead]:
    """One for each cleared flaw whose grounds lie in these files and no longer hold, unless it is on record."""
    recorded = await _fingerprints_on_record(register, known)
    decisions = [
        filed
        for filed in register.filed.file.decisions
        if filed.verdict.ruling in CLEARING and filed.fingerprint not in recorded
    ]
    anchors = {each for filed in decisions for each in filed.verdict.rests_on if each.path in changed}
    broken = (await register.code.survey((), anchors)).broken
    # Somebody may have judged the same flaw again, on the new code.
    renewed = {filed.fingerprint for filed in decisions if broken.isdisjoint(filed.verdict.rests_on)}
    lapsed = {filed.fingerprint: filed for filed in decisions if filed.fingerprint not in renewed}

    leads = []
    for number, filed in enumerate(lapsed.values(), highest_number(known, "L") + 1):
        anchor = next(each for each in filed.verdict.rests_on if each in broken)
        leads.append(await _lead_on(register, f"L{number}", filed, anchor))
    return leads


async def _fingerprints_on_record(register: Register, known: Sequence[Lead]) -> set[str]:
    recorded = {lead.details for lead in known if lead.scanner == SCANNER}
    for flaw in await register.flaws():
        for sighting in flaw.sightings:
            recorded.update(sighting.fingerprints)
    return recorded


async def _lead_on(register: Register, label: str, filed: Filed, anchor: Anchor) -> Lead:
    """It is placed in the code that changed, since a review is given that."""
    verdict = filed.verdict
    message = one_line(filed.title, 200)
    if filed.cited:
        message += f" (at {filed.cited.place})"
    message += (
        f" was {verdict.ruling}: {one_line(verdict.reason, 500)} But {anchor.breach}. Does the flaw hold now?"
    )

    path = anchor.path
    line = 0
    if (home := await register.code.function_of(anchor)) and home[1].lines:
        path = home[0]
        line = min(home[1].lines)
    return Lead(
        label,
        SCANNER,
        filed.key,
        message,
        verdict.severity or "medium",
        path,
        start_line=line,
        end_line=line,
        cwe=filed.cwe,
        details=filed.fingerprint,
    )
