"""What the app and plain text both say of a plan, beside its headline."""

from locac_tui.core.brief import scope_in_words
from locac_tui.core.text import clip, listing, plural
from locac_tui.review.mentions import MAX_FOLLOWED_LINES, MAX_MENTIONING_FILES
from locac_tui.review.plan import ScanPlan

_NAMED = 5


def notes_on(plan: ScanPlan) -> list[str]:
    notes = []
    if plan.scope:
        notes.append(f"The scope is {scope_in_words(plan.scope)}.")
    if plan.resumes:
        notes.append(
            f"It goes on with the {plan.kind.job} of session {plan.resumes.short_id}, which was cut short."
        )
    if dropped := plan.options.dropped:
        notes.append(f"With {plural(len(dropped), 'part')} dropped, it will be incomplete.")
    if changed := sorted({clip(name, 60) for part in plan.parts for name in part.changed}):
        notes.append(f"Code that mentions a changed definition is due again: {listing(changed, _NAMED)}.")
    if plan.too_common:
        names = [
            f"{clip(name, 60)} ({plural(len(paths), 'file')})" for name, paths in plan.too_common.items()
        ]
        notes.append(
            f"A changed name that is in more than {MAX_MENTIONING_FILES} files makes none due. "
            f"Left out: {listing(names, _NAMED)}. --full reviews them."
        )
    if plan.today.code and plan.due > MAX_FOLLOWED_LINES:
        notes.append(f"A rescan will follow the definitions of only the first {MAX_FOLLOWED_LINES:,} lines.")
    return notes
