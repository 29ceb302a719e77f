"""`/diff`, `/fix` and `/export patch` in the app."""

from tests.support.api import call, reply
from tests.support.app import HOSTILE, SPELLED, on_screen
from tests.support.audits import tar_finding
from tests.ui.test_snapshots import LARGE, PATCH, looks, same_everywhere  # noqa: F401


async def test_a_fix_is_asked_for_read_and_exported(audits, api, looks, tmp_path):  # noqa: F811
    live = await audits.new()
    await audits.calls(live, tar_finding())
    test = f"# {HOSTILE}\n" + "".join(f"assert step({number})\n" for number in range(60))
    async with on_screen(live, LARGE) as ui:
        await ui.enter("/diff", "There are no changes")
        await ui.enter("/fix V1", "the mode is read-only")
        live.permissions.mode = "auto"
        await ui.press("ctrl+u")
        writing = call("write_file", path="tests/test_unpack.py", content=test)
        await ui.run(api, reply(PATCH, writing), "Done.", prompt="/fix V1")
        await ui.enter("/diff", "2 files, +62 -1", SPELLED)
        await ui.press("pagedown", "pagedown")
        await ui.see("61 + assert step(59)")
        await ui.press("down")
        await ui.see('filter="data"')
        await ui.press("escape")
        await ui.enter(f"/export {tmp_path}/fix.patch", "Wrote")
        assert "+++ b/unpack.py" in (tmp_path / "fix.patch").read_text()
    async with on_screen(await audits.reopen(live), LARGE) as ui:
        await ui.enter("/diff", "2 files")
        await ui.press("down")
        await looks(ui, "diff", 'filter="data"')
