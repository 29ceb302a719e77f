"""What an import did to the register, told from the flaws before and after it."""

from collections.abc import Sequence

from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice
from locac_tui.core.text import listing, plural

_MOST_NAMED = 8


def changes_in_words(before: Sequence[Flaw], after: Sequence[Flaw]) -> list[str]:
    known = {flaw.number: flaw for flaw in before}
    added = []
    changed = []
    disputed = []
    unheeded = []
    unrated = []
    for flaw in sorted(after, key=lambda each: each.number):
        old = known.get(flaw.number)
        if old is None:
            added.append(flaw.id)
        elif _state(old) != _state(flaw):
            changed.append(f"{flaw.id} from {_state(old)} to {_state(flaw)}")
        if flaw.is_disputed and not (old and old.is_disputed):
            disputed.append(flaw.id)
        if _has_unheeded_import(flaw) and not (old and _has_unheeded_import(old)):
            unheeded.append(flaw.id)
        if old and flaw.decisions and _ratings(flaw) - _ratings(old) - {flaw.finding.severity}:
            unrated.append(flaw.id)

    lines = []
    if added:
        lines.append(f"Added {plural(len(added), 'flaw')}: {listing(added, _MOST_NAMED)}.")
    if changed:
        lines.append(f"Changed {listing(changed, _MOST_NAMED, '; ')}.")
    if before and not (added or changed):
        lines.append("No flaw's status or severity has changed.")
    if disputed:
        lines.append(f"People disagree on {listing(disputed, _MOST_NAMED)}. A disputed flaw counts.")
    if unheeded:
        lines.append(f"Not taken: the verdicts that would clear {listing(unheeded, _MOST_NAMED)}.")
    if unrated:
        lines.append(f"Not taken: another severity for {listing(unrated, _MOST_NAMED)}.")
    return lines


def _state(flaw: Flaw) -> str:
    return f"{flaw.finding.severity}, {flaw.status}"


def _has_unheeded_import(flaw: Flaw) -> bool:
    return any(each.opinion.voice == Voice.FILE for each in flaw.standing.unheeded)


def _ratings(flaw: Flaw) -> set[str]:
    return {version.severity for each in flaw.sightings for version in each.versions}
