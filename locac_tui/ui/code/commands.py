"""`/open` and `/grep`, and the way into the viewer from any other screen."""

from collections.abc import Mapping, Sequence
from functools import partial

from locac_tui.core.errors import LocacError
from locac_tui.core.text import one_line
from locac_tui.sessions.source import Place
from locac_tui.ui.code.pickers import FilePicker, HitPicker, PlacePicker, search_remarks
from locac_tui.ui.code.viewer import CodeViewer
from locac_tui.ui.commands import path_argument
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.shell import Shell


async def open(screen: Shell, argument: str) -> None:
    source = screen.project.source
    place = source.place(str(path_argument(argument)))
    if (folder := source.folder(place.path)) is not None:
        with screen.doing("listing the files"):
            paths = await source.files(folder)
        await FilePicker(source, paths, partial(visit, screen)).ask(screen.app)
    elif not source.has(place.path) and (places := await source.places([[str(place)]])):
        await visit_one_of(screen, f"Files named {place.path}", dict.fromkeys(places, ""))
    else:
        await visit(screen, place)


async def grep(screen: Shell, argument: str) -> None:
    source = screen.project.source
    pattern = one_line(argument, 60)
    with screen.doing("searching"):
        found = await source.grep(argument)
    if found.matches:
        await HitPicker(pattern, source, found, partial(visit, screen)).ask(screen.app)
    else:
        said = f"No line matches {pattern} in the {found.searched:,} files that were searched."
        screen.say(" ".join([said, *search_remarks(found)]), "warning" if found.timed_out else "info")


async def visit(screen: Shell, place: Place) -> bool:
    """Show a place until the viewer is closed. Returns True if the auditor left it with a question for the model."""
    file = await screen.project.source.read(place.path)
    question = await CodeViewer(screen.project, screen.session, file, place).ask(screen.app)
    if question is None:
        return False
    prompt = f"About {question.place}: {question.text}"
    screen.transcript.follow()
    screen.prompt.focus()
    try:
        await screen.require_credential()
        await screen.session.show_lines(question.file, question.place)
        await screen.start(prompt)
    except LocacError as error:
        screen.prompt.put(prompt)
        screen.say(str(error), "error")
    return True


async def visit_one_of(screen: Shell, title: str, places: Mapping[Place, str]) -> bool:
    """As `visit`, with a list first if there are several. Each place has a few words about it."""
    if len(places) == 1:
        return await visit(screen, *places)
    picker = PlacePicker(title, screen.project.source, places, partial(visit, screen))
    return await picker.ask(screen.app) is not None


async def visit_written(screen: Shell, written: Sequence[Sequence[str]], step: int | None = None) -> bool:
    """As `visit`, for what looks like places in a text. Each is given by its readings.

    A place that `step` cites is followed to where its lines stand today.
    """
    source = screen.project.source
    triage = screen.session.triage
    if not (places := await source.places(written)):
        why = await source.why_closed(written)
        said = why or "That names no file that can be opened here. /open lists the files."
        screen.notify(one_line_content(said, limit=600).plain, markup=False)
        return False
    if step is not None:
        moved = {
            (then.path, then.start_line): Place(now.path, now.start_line, now.end_line)
            for then, found in (await triage.places(await triage.cited_at(step), 0)).items()
            if found.state == "moved" and (now := found.citation)
        }
        places = [moved.get((place.path, place.first), place) for place in places]
    return await visit_one_of(screen, "Places", dict.fromkeys(places, ""))
