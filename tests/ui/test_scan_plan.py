"""What the auditor can change in a scan's plan."""

import re

from tests.support import scans
from tests.support.app import on_screen
from tests.ui.test_scan import four_parts
from tests.ui.test_snapshots import LARGE


async def test_a_part_is_dropped_and_the_budget_and_effort_are_changed(audits, api, target):
    four_parts(target)
    api.respond = scans.scripted()
    async with on_screen(await audits.new(context_window=scans.SMALL), LARGE) as ui:
        await ui.enter("/scan", "4 parts to review")
        await ui.press("left")
        await ui.see(re.compile("Brief +none"))
        await ui.type("Effort")
        await ui.press("enter")
        await ui.see(re.compile("Effort +low"))
        await ui.press("ctrl+u")
        await ui.enter("in tokens", "done")
        await ui.enter("lots")
        await ui.toast("a whole number of tokens")
        await ui.press("enter")
        await ui.enter("5M", "The budget of 5M tokens")
        await ui.press("ctrl+u")
        await ui.type("two/")
        await ui.see("1 of")
        await ui.press("ctrl+x")
        await ui.see("3 parts to review", "Dropped: two/code.py", "it will be incomplete")
        await ui.press("ctrl+y")
        await ui.see("Board of")
        await ui.main.scan.wait()
        assert {body["output_config"]["effort"] for body in scans.openings(api)} == {"low"}
        assert ui.live.meter.budget.tokens == 5_000_000
        assert "dropped from the plan" in await scans.digest(ui.live)
        assert not ui.main.scan_options.dropped
