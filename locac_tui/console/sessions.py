"""`locac sessions`, with `rename` and `delete`."""

from contextlib import aclosing

from locac_tui.console.printing import say, show
from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import flatten
from locac_tui.service.invocation import Invocation, open_project, require_project


async def sessions(invocation: Invocation) -> int:
    match invocation.words:
        case ():
            await _list(invocation)
        case ("rename", prefix, *words) if words:
            async with aclosing(await require_project(invocation, say)) as project:
                session = await project.repository.resolve(prefix)
                show(f"Renamed {session.id} to {await project.rename(session, ' '.join(words))}")
        case ("delete", prefix):
            async with aclosing(await require_project(invocation, say)) as project:
                session = await project.repository.resolve(prefix)
                await project.delete(session)
                show(f"Deleted {session.id} ({session.name})")
        case _:
            raise LocacError(
                "Usage: locac sessions | locac sessions rename ID WORDS… | locac sessions delete ID"
            )
    return 0


async def _list(invocation: Invocation) -> None:
    if project := await open_project(invocation, say):
        async with aclosing(project):
            found = await project.repository.sessions()
        if found:
            show("\n".join(f"{each.id}  {each.updated_at}  {flatten(each.name)}" for each in found))
            return
    say('There are no sessions here yet. Start one: locac "<prompt>"')
