"""`locac fork`."""

from contextlib import aclosing

from locac_tui.console.printing import say, show
from locac_tui.domain.errors import LocacError
from locac_tui.domain.session import boundary_name
from locac_tui.domain.text import listing, plural
from locac_tui.service import restoring
from locac_tui.service.invocation import Invocation, require_project
from locac_tui.service.live import LiveSession
from locac_tui.service.project import parse_step


async def fork(invocation: Invocation) -> int:
    if len(invocation.words) != 2:
        raise LocacError("fork needs an id and a step: locac fork <id> <seq> [--restore-files]")
    async with aclosing(await require_project(invocation, say)) as project:
        source = await project.repository.resolve(invocation.words[0])
        branch = await project.repository.fork(source, parse_step(invocation.words[1], source.length))
        show(f"Forked {source.id} @seq {boundary_name(branch.boundary)} → {branch.id}")
        show("Resume it: " + invocation.command_line(f'resume {branch.id} "<your corrected next step>"'))
        live = await LiveSession.open(project, branch, "read-only")
        try:
            return await _files(live, restore=invocation.restore_files)
        finally:
            await live.close()


async def _files(live: LiveSession, *, restore: bool) -> int:
    try:
        offer = await restoring.offer_on_fork(live, only_if_changed_later=False)
    except LocacError as error:
        say(f"locac cannot tell whether the files differ from that step's. {error}")
        return int(restore)
    if offer is None:
        if unprotected := await restoring.tell_of_unprotected(live):
            say(f"{unprotected}.")
            return int(restore)
        if restore:
            say("No file was changed: no snapshot of that step differs from the files as they are.")
        return 0
    names = listing([change.path for change in offer.changes])
    if not restore:
        count = plural(len(offer.changes), "file differs", "files differ")
        say(
            f"The files stay as they are, and {count} from that step: {names}. --restore-files takes them back."
        )
        return 0
    try:
        restored = await restoring.accept(live, offer)
    except LocacError as error:
        raise LocacError(f"The fork was made, but its files were not restored. {error}") from None
    say(
        f"Restored {plural(len(restored.changed), 'file')}: {listing([each.path for each in restored.changed])}."
    )
    if restored.problems:
        say(restoring.problems_in_words(restored))
    return 0
