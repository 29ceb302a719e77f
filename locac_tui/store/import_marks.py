"""Notes in the project's own log around the import of a project, so that a part never passes for the whole."""

from locac_tui.core import log
from locac_tui.store.rows import PROJECT, RunQuery

_BEGUN = "import begun"
_ENDED = "import ended"


def import_mark(project: str, *, ended: bool) -> log.Entry:
    return log.note(_ENDED if ended else _BEGUN, project)


async def unfinished_imports(run: RunQuery) -> set[str]:
    rows = await run(
        "SELECT json_extract(e.meta, '$.headline'), json_extract(e.meta, '$.topic') AS topic FROM sessions s "
        "CROSS JOIN entries e ON e.session = s.key WHERE s.id = ? AND topic IN (?, ?) ORDER BY e.seq",
        (PROJECT, _BEGUN, _ENDED),
    )
    return {project for project, topic in dict(rows).items() if topic == _BEGUN}
