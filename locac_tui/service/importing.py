"""Bringing a JSONL session into the project."""

from pathlib import Path

from msgspec.structs import replace

from locac_tui.domain.errors import LocacError
from locac_tui.domain.facts import Citation
from locac_tui.domain.paths import escape_name
from locac_tui.domain.text import listing, plural
from locac_tui.findings import citations
from locac_tui.jsonl.importer import Imported, ImportProgress, import_file
from locac_tui.service.other_stores import leave_marker
from locac_tui.service.project import Project


async def import_session(project: Project, path: Path, progress: ImportProgress | None = None) -> Imported:
    target = project.bench.target

    def recheck(citation: Citation) -> Citation:
        """The quote must be the file's own text. Its recorded place is kept, so that a move shows as one."""
        located = citations.locate(target, citation, 0)
        now = located.citation
        try:
            citations.check(target, now.path, now.start_line, now.end_line, now.quote)
        except LocacError:
            return replace(citation, checked=False)
        return replace(citation, checked=located.state != "stale")

    here = escape_name(str(project.locations.target))
    imported = await import_file(
        project.repository,
        path,
        target=here,
        model=project.settings.model,
        recheck=recheck,
        progress=progress,
    )
    leave_marker(project.locations)
    return imported


def import_in_words(path: Path, imported: Imported) -> list[str]:
    added, session = plural(imported.added, "entry", "entries"), imported.session.short_id
    parent = (imported.session.parent or "")[:8]
    outcome = {
        "new": f"{added} stored as session {session}",
        "unchanged": f"session {session} already has all of its messages",
        "appended": f"{added} added to session {session}",
        "forked": f"it differs from the stored session, so {added} became session {session}, a fork of {parent}",
    }
    lines = [f"{path}: {outcome[imported.outcome]}."]
    for verb, remarks, total in (
        ("skipped", imported.skipped, imported.skipped_total),
        ("repaired", imported.repaired, imported.repaired_total),
    ):
        if total:
            named = listing([f"line {number} ({why})" for number, why in remarks], 10, "; ")
            lines.append(f"{path}: {plural(total, 'line')} {verb}: {named}.")
    return lines
