"""`locac export` and `locac import`."""

from contextlib import aclosing
from pathlib import Path

from locac_tui.console.printing import say, show, show_progress, write
from locac_tui.domain.errors import LocacError
from locac_tui.interchange.importing import parents_first
from locac_tui.service.importing import import_in_words, import_session
from locac_tui.service.invocation import Invocation, require_project
from locac_tui.service.reporting import export_to, exported, format_of


async def export(invocation: Invocation) -> int:
    if len(invocation.words) != 1:
        raise LocacError("export needs an id: locac export <id> --format jsonl|md|sarif [-o FILE]")
    format = invocation.format or format_of(invocation.output) or "jsonl"
    async with aclosing(await require_project(invocation, say)) as project:
        session = await project.repository.resolve(invocation.words[0])
        if invocation.output not in ("", "-"):
            await export_to(project, session, format, Path(invocation.output))
            say(f"Wrote {invocation.output}")
        else:
            async for text in exported(project, session, format):
                write(text)
    return 0


async def import_files(invocation: Invocation) -> int:
    """One bad file does not keep the others out."""
    if not invocation.words:
        raise LocacError("import needs one or more files: locac import FILE…")
    failed = False
    async with aclosing(await require_project(invocation, say)) as project:
        for path in parents_first(map(Path, invocation.words)):
            try:
                imported = await import_session(project, path, show_progress)
            except LocacError as error:
                failed = True
                say(str(error))
            else:
                say("\n".join(import_in_words(path, imported)))
                show(imported.session.id)
    return int(failed)
