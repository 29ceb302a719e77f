"""Plans the review of a change that is too large for one session, as a scan whose parts are its pieces."""

import asyncio

from msgspec.structs import replace

from locac_tui.domain.estimate import estimate_of
from locac_tui.domain.facts import Gap, Part, Review
from locac_tui.domain.parts import FIXED_TOKENS, MAX_PART_TOKENS, name_of, part_tokens, source_tokens
from locac_tui.domain.scan import Handout, ScanOptions, ScanPlan, terms_of
from locac_tui.service.resources import Resources
from locac_tui.service.scan.planning import past_of
from locac_tui.store.briefs import briefs_of
from locac_tui.workspace.git.change import compare_with
from locac_tui.workspace.hunks import hunks_of
from locac_tui.workspace.pieces import pieces

_SHARE = 0.5  # of the free window; the rest is for what the model reads and writes
_MOST_TOKENS = 4 * MAX_PART_TOKENS  # past this, one long context costs more than workers do


async def plan_change(
    resources: Resources, change: Review, focus: str, model: str, window: int, within: str
) -> ScanPlan | None:
    """None if one session can hold the change."""
    workspace, repository = resources.workspace, resources.repository
    versions = {file.path: file.version for file in change.files}
    now = await asyncio.to_thread(lambda: compare_with(workspace.target, change.base, workspace.exports()))
    found = await hunks_of([each for each in now.files if each.path in versions], workspace.target.encoding)
    hunks = [each for each in found if each.file.version == versions[each.file.path]]
    text = "\n".join(row.text for each in hunks for hunk in each.hunks for row in hunk.rows)
    whole = source_tokens(text)
    if whole <= min((window - FIXED_TOKENS) * _SHARE, _MOST_TOKENS):
        return None
    terms = terms_of(await briefs_of(resources.repository), focus, model, of_change=True)
    options = ScanOptions(focus, challenge=False, survey=False)
    past = await past_of(repository, terms, options, model, within)
    parts, refusals = past.going_on(versions), past.refusals(versions)
    reviews = (each.covered for each in past.finished if not each.covered.refused)
    shown = [span.shown for covered in reviews for span in covered.spans if span.path not in refusals]
    shown += [span.shown for part in parts for span in part.spans]
    tokens, handouts = part_tokens(window), {}
    for piece in await asyncio.to_thread(pieces, hunks, len(text) * tokens // whole, shown):
        spans = piece.spans
        parts.append(Part(name_of(spans), spans, source_tokens(piece.text)))
        handouts[spans] = Handout(piece.text, tuple(piece.reads))
    spending, rows = past.spending, sum(file.rows for file in change.files)
    budget = resources.settings.new_budget()
    plan = ScanPlan(
        options,
        model,
        terms,
        tokens,
        parts,
        len(change.files),
        rows,
        sum(each.file.rows for each in hunks) - sum(part.lines for part in parts),
        estimate_of(parts, model, budget, spending, survey=False, challenge=False),
    )
    obstacles = [Gap(file.path, file.obstacle) for file in change.files if file.obstacle]
    earlier = past.resumes and await (await repository.history(past.resumes.id)).last_fact(Review)
    is_same = earlier and (earlier[1].base, earlier[1].files) == (change.base, change.files)
    return replace(
        plan,
        obstacles=obstacles,
        resumes=past.resumes if is_same else None,
        versions=versions,
        change=change,
        handouts=handouts,
        refusals=refusals,
    )
