"""What an import did to the register, told from the flaws before and after it."""

from collections.abc import Callable, Mapping, Sequence

from locac_tui.core.flaw import Flaw
from locac_tui.core.opinions import Voice
from locac_tui.core.text import listing, plural

_MOST_NAMED = 8


def changes_in_words(before: Sequence[Flaw], after: Sequence[Flaw]) -> list[str]:
    known = {flaw.number: flaw for flaw in before}
    after = sorted(after, key=lambda each: each.number)
    lines = _added_and_changed(known, after)
    if before and not lines:
        lines.append("No flaw's status or severity has changed.")

    def newly(holds: Callable[[Flaw], bool]) -> list[str]:
        held_before = {flaw.number for flaw in before if holds(flaw)}
        return [flaw.id for flaw in after if holds(flaw) and flaw.number not in held_before]

    if disputed := newly(lambda flaw: flaw.is_disputed):
        lines.append(f"People disagree on {listing(disputed, _MOST_NAMED)}. A disputed flaw counts.")
    if unheeded := newly(_has_unheeded_import):
        lines.append(f"Not taken: the verdicts that would clear {listing(unheeded, _MOST_NAMED)}.")
    if unrated := [flaw.id for flaw in after if _has_new_unheeded_rating(flaw, known.get(flaw.number))]:
        lines.append(f"Not taken: another severity for {listing(unrated, _MOST_NAMED)}.")
    return lines


def _added_and_changed(known: Mapping[int, Flaw], after: Sequence[Flaw]) -> list[str]:
    added = []
    changed = []
    for flaw in after:
        old = known.get(flaw.number)
        if old is None:
            added.append(flaw.id)
        elif _state(old) != _state(flaw):
            changed.append(f"{flaw.id} from {_state(old)} to {_state(flaw)}")

    lines = []
    if added:
        lines.append(f"Added {plural(len(added), 'flaw')}: {listing(added, _MOST_NAMED)}.")
    if changed:
        lines.append(f"Changed {listing(changed, _MOST_NAMED, '; ')}.")
    return lines


def _has_new_unheeded_rating(flaw: Flaw, old: Flaw | None) -> bool:
    if old is None or not flaw.decisions:
        return False
    return bool(_ratings(flaw) - _ratings(old) - {flaw.finding.severity})


def _state(flaw: Flaw) -> str:
    return f"{flaw.finding.severity}, {flaw.status}"


def _has_unheeded_import(flaw: Flaw) -> bool:
    return any(each.opinion.voice == Voice.FILE for each in flaw.standing.unheeded)


def _ratings(flaw: Flaw) -> set[str]:
    return {version.severity for each in flaw.sightings for version in each.versions}
