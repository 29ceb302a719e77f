"""What the prompt offers: the target's paths, and earlier prompts."""

import asyncio

from locac_tui.domain.errors import LocacError
from locac_tui.service.project import Project

_PAST_PROMPTS = 200


async def paths(project: Project) -> list[str]:
    """The target's files, and its folders with a slash at the end. Excluded files are not among them."""

    def walked() -> list[str]:
        from locac_tui.workspace.walk import walk

        files = [file.path for file in walk(project.bench.target).files]
        folders = {path[: at + 1] for path in files for at, character in enumerate(path) if character == "/"}
        return [*folders, *files]

    try:
        return await asyncio.to_thread(walked)
    except LocacError:
        return []


async def past_prompts(project: Project) -> list[str]:
    """Of all the project's sessions, newest first."""
    from locac_tui.store.search import Scope, newest

    try:
        return [
            hit.document.text
            for hit in await newest(project.repository.database, Scope("requests"), _PAST_PROMPTS)
        ]
    except LocacError:
        return []
