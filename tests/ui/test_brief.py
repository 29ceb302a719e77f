"""`/brief`, and what `/coverage` makes of the project and its scope."""

import re

from locac_tui.core.facts import ProjectBrief
from tests.coverage.test_brief import add_draft
from tests.support.api import call
from tests.support.app import on_screen
from tests.support.audits import write_files
from tests.ui.test_snapshots import SMALL, looks, same_everywhere  # noqa: F401


async def test_the_editor_loses_nothing_and_coverage_follows_the_scope(audits, target, looks):  # noqa: F811
    write_files(target, {"app/yarn.lock": "x\n" * 99})
    earlier = await audits.new()
    project = earlier.project
    await audits.calls(earlier, call("read_file", path="app/views.py"), call("read_file", path="unpack.py"))
    write_files(target, {"unpack.py": "changed\n" * 9})
    async with on_screen(await audits.new(), SMALL) as ui:
        await ui.enter("/brief", "Threat model")
        await ui.paste("Uploads come from [b]strangers.")
        await ui.press("enter", "x", "tab", "a", "p", "ctrl+s")
        await ui.see("`ap` matches no file")
        await ui.press("ctrl+q")
        await ui.toast("Save or discard")
        await ui.press("escape")
        await ui.see("Discard your changes?")
        await ui.press("enter")
        await ui.gone("Discard your changes?")
        await ui.paste("p\nunpack.py")
        await project.set_brief("From another terminal.")
        await ui.press("ctrl+s")
        await ui.see("changed elsewhere")
        await ui.press("ctrl+s")
        await ui.see("The brief is saved")
        saved = ProjectBrief("Uploads come from [b]strangers.\nx", ("app", "unpack.py"))
        assert (await project.brief()).saved == saved

        await ui.enter(
            "/coverage", "the project: 50% of 18 lines in scope", re.compile("yarn.lock .* lock file")
        )
        await looks(ui, "coverage", "Read before it changed")
        await ui.press("ctrl+t")
        await ui.see("this session: 0% of 18 lines in scope")
        await ui.press("escape")
        await ui.settled()

        await add_draft(project, "Trust \u202eeveryone.")
        await ui.enter("/brief", "strangers", "is waiting")
        await looks(ui, "brief", "the draft")
        await ui.press("ctrl+t")
        await ui.see("Trust <U+202E>everyone.", "only data")
        await ui.press("z", "ctrl+t", "escape")
        await ui.see("Discard your changes?")
        await ui.press("y", "enter")
        await ui.settled()
        assert (await project.brief()).saved == saved
