"""The findings that locac refused to workers. Each goes to the next worker of its file, until one settles it."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.facts import Gap, Refusal
from locac_tui.core.refusals import refusal_line
from locac_tui.store import scans as stored
from locac_tui.store.rows import RunQuery


class Unsettled(NamedTuple):
    refusal: Refusal  # with its `origin`
    workers: set[str]  # that have had it
    paths: list[str]  # the one that it names, then those that its first worker was given


async def unsettled_refusals(run: RunQuery) -> list[Unsettled]:
    handed = dict[tuple[str, str], str]()
    found = dict[str, Unsettled]()
    settled = set[str]()
    written = await stored.refusals_of_workers(run)
    given = await stored.paths_given(run, {first_pass for _, first_pass, _ in written}) if written else {}
    for worker, first_pass, refusal in written:
        if refusal.origin:  # it is in the opening, which all passes share
            handed[first_pass, refusal.label] = refusal.origin
        origin = handed.get((first_pass, refusal.label), f"{worker}:{refusal.label}")
        workers, paths = (
            found[origin][1:] if origin in found else (set(), [refusal.path, *given.get(first_pass, ())])
        )
        # Its subject is a label of the first worker's, which means nothing to the next.
        anew = replace(refusal, origin=origin, subject="", reminded=False)
        found[origin] = Unsettled(anew, workers | {worker}, paths)
        if refusal.settled:
            settled.add(origin)
    return [each for origin, each in found.items() if origin not in settled]


def by_file(
    unsettled: Iterable[Unsettled], files: Container[str], but_for: Collection[str]
) -> dict[str, list[Refusal]]:
    """Those that belong to one of `files`, unless one of the workers in `but_for` has them."""
    found = defaultdict[str, list[Refusal]](list)
    for refusal, workers, paths in unsettled:
        if workers.isdisjoint(but_for) and (path := next((each for each in paths if each in files), "")):
            found[path].append(refusal)
    return dict(found)


async def refusal_gaps(run: RunQuery, files: Container[str], *, but_for: Collection[str]) -> list[Gap]:
    """A gap for each that belongs to one of `files`, unless one of the workers in `but_for` has it."""
    gaps = []
    for path, refusals in by_file(await unsettled_refusals(run), files, but_for).items():
        for refusal in refusals:
            why = f"locac refused a finding that no worker has recorded or withdrawn: {refusal_line(refusal)}"
            gaps.append(Gap(path, why))
    return gaps
