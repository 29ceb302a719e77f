"""`/rollback`."""

from locac_tui.domain.errors import LocacError
from locac_tui.service import restoring
from locac_tui.service.drift import present_files
from locac_tui.ui.commands.switching import may_stop, tell_of_problems
from locac_tui.ui.dialogs.questions import confirm
from locac_tui.ui.dialogs.rollback import RollbackPicker
from locac_tui.ui.main import MainScreen
from locac_tui.ui.previews.files import preview_lines


async def rollback(screen: MainScreen, argument: str) -> None:
    live = screen.live
    if live.read_only:
        raise LocacError(f"{live.read_only} Its files can be rolled back only from there.")
    points = await restoring.points_of(live)
    if argument:
        restoring.find_point(points, argument)  # refuse before any run is stopped
    if not await may_stop(screen):
        return
    points = await restoring.points_of(live)
    async with present_files(live) as now:
        point = (
            restoring.find_point(points, argument)
            if argument
            else await RollbackPicker(live, points, now).ask(screen.app)
        )
        if point is None:
            return
        preview = await restoring.preview(live, point, now)
    if not (preview.changes or preview.unrestorable):
        screen.say(f"The files are already as they were in snapshot {point.id[:8]}.")
    elif await confirm(
        screen.app,
        f"Roll back to {point.id[:8]}, before “{point.label}”?",
        preview_lines(preview),
        "roll back",
        "cancel",
    ):
        tell_of_problems(screen, await restoring.roll_back(live, point))
