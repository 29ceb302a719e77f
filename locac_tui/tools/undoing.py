"""Which change `undo` takes back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Change
from locac_tui.domain.log import Event
from locac_tui.domain.text import listing, plural
from locac_tui.tools.changing import tellable
from locac_tui.workspace.snapshots.repository import Snapshots
from locac_tui.workspace.target import Target


class Undoing(NamedTuple):
    seq: int
    before: str
    paths: list[str]


def in_force(made: Sequence[tuple[int, Change]], events: Sequence[Event]) -> list[tuple[int, Change]]:
    """The changes that no undo or restore has taken back, oldest first."""
    steps: list[tuple[int, Change | Event]] = [*made, *_unrecorded(made, events)]
    steps += [(event.seq, event) for event in events]
    standing: list[tuple[int, Change]] = []
    at_snapshot: dict[str, list[tuple[int, Change]]] = {}
    for seq, step in sorted(steps, key=lambda step: step[0]):
        if isinstance(step, Change):
            kept = [each for each in standing if each[0] != step.undoes]
            standing = [*kept, (seq, step)] if step.undoes is None else kept
        elif step.data["reason"] != "after":  # that one precedes the result that records its change
            if step.data["reason"] == "restored":
                standing = at_snapshot.get(step.data.get("label", ""), standing)
            at_snapshot[step.data["id"]] = standing
    return standing


def latest_to_undo(
    snapshots: Snapshots, target: Target, standing: Sequence[tuple[int, Change]], now: str
) -> Undoing:
    """A change that someone has reverted by hand is passed over; one that cannot be undone is not."""

    def differing(old: str, new: str) -> list[str]:
        return [each.path for each in snapshots.changes(old, new)]

    for seq, change in reversed(standing):
        refusal = f"The change of step {seq} was not undone"
        if snapshots.has(change.before) and not change.after:
            raise LocacError(
                f"{refusal}: it was cut short, so what it changed is unknown. Edit it back, or ask for a rollback."
            )
        if not (snapshots.has(change.before) and snapshots.has(change.after)):
            raise LocacError(
                f"{refusal}: its snapshots are unavailable. Edit it back, or ask for a rollback."
            )
        if not (paths := differing(change.before, change.after)):
            raise LocacError(f"{refusal}: snapshots leave out its files. Edit them back instead.")
        if set(paths).isdisjoint(differing(change.before, now)):
            continue
        if edited := set(paths).intersection(differing(change.after, now)):
            names = tellable(target, sorted(edited))
            names += [plural(len(edited) - len(names), "excluded file")] if len(names) < len(edited) else []
            raise LocacError(
                f"{refusal}, since this was edited after it: {listing(names)}. "
                "Edit it back instead, or ask the auditor for a rollback."
            )
        return Undoing(seq, change.before, paths)
    raise LocacError("There is no change to undo.")


def _unrecorded(made: Sequence[tuple[int, Change]], events: Sequence[Event]) -> list[tuple[int, Change]]:
    """Calls that were cut short with files changed. An undo must not take an earlier change for the latest."""
    recorded = {change.before for _, change in made}
    return [
        (event.seq + 1, Change((), event.data["id"]))
        for event, following in pairwise(events)
        if event.data["reason"] == "before"
        and event.data["id"] not in recorded
        and event.data["tree"] != following.data["tree"]
    ]
