"""The code viewer, and the ways into it."""

import json
import re

from rich.cells import cell_len

from locac_tui.ui.code.colours import Colours
from tests.support.app import HOSTILE, SPELLED, audited, on_screen
from tests.support.audits import SAMPLE, tar_finding, write_files
from tests.ui.test_snapshots import SMALL, looks, same_everywhere  # noqa: F401


def at(line):
    return re.compile(rf"❯ +{line} [│┃]")


async def test_moving_through_the_code_and_acting_on_lines(audits, api, target, looks):  # noqa: F811
    live = await audited(audits)
    async with on_screen(live, SMALL) as ui:
        await ui.enter("/open unpack.py:7-8", "V1● ▌ 8 ┃", "lines 7-8 of 9", "100% read")
        await looks(ui, "viewer")
        await ui.press("]")
        await ui.see(at(8), "V1 HIGH open  Tar member")
        await ui.enter("/FOLDER", "is not in this file")
        await ui.enter("/folder", "line 8 of 9, column 28")
        await ui.type("nn")
        await ui.see(at(5), "On from the start")
        await ui.enter(":99", "There is no line 99", at(9))
        await ui.press("o")
        await looks(ui, "outline", "unpack function", "▶    5")
        await ui.press("enter", "m")
        await ui.enter("", "Mentions of unpack: 3 lines in 2 files", "in upload")
        await looks(ui, "mentions", "▶    1")
        await ui.press("down", "enter")
        await ui.see("app/views.py · 0% read", at(5), "V2●")

        await ui.press("e")
        await ui.enter("V2", "as evidence for V2")
        await ui.press("escape", "e")
        await ui.type("tar")
        await ui.press("ctrl+n")
        await ui.enter("Only staff reach it.", "Press ctrl+s to attach it")
        await ui.press("ctrl+s")
        await ui.see("Attached app/views.py:5 as evidence against V1")
        assert live.state.evidence["F1"][-1].note == "Only staff reach it."

        await ui.press("r")
        await ui.see("Mark app/views.py as reviewed by hand?")
        await ui.enter("y", "0% read · reviewed by hand")
        write_files(target, {"app/views.py": SAMPLE["app/views.py"] + "# more\n"})
        await ui.see("# more", "reviewed by hand before it changed")

        await ui.press("b")
        await ui.see("unpack.py · 100%", at(5))
        api.script("It unpacks.")
        await ui.press("shift+down", "enter")
        await ui.see("Ask about unpack.py:5-6")
        await ui.enter("who calls this?", "It unpacks.")
        sent = json.dumps(api.requests[-1]["messages"][-1])
        assert "About unpack.py:5-6: who calls this?" in sent and "6\\t    name = upload.filename" in sent


async def test_every_place_leads_there(audits):
    live = await audited(audits)
    await audits.run(live, "See views.py:4 and `unpack.py:6`, at 12:30.")
    async with on_screen(live, (120, 40)) as ui:

        async def leads_to(line, path, *, closes=1):
            await ui.see(at(line), f"─ {path} ·")
            await ui.press(*["escape"] * closes)

        await ui.click("views.py:4")
        await leads_to(4, "app/views.py")
        await ui.settled()
        ui.main.transcript.focus()
        await ui.press("end", "g")
        await ui.see("Places", "❯ app/views.py:4")
        await ui.press("down", "enter")
        await leads_to(6, "unpack.py", closes=2)
        await ui.main.transcript.jump(4)
        await ui.press("g")
        await ui.see("❯ app/views.py:4", "unpack.py:6", "1 of 4")
        await ui.press("escape", "escape")

        await ui.enter("/findings V1", "Evidence for")
        await ui.click("app/views.py:5")
        await leads_to(5, "app/views.py")
        await ui.press("g")
        await ui.see("Places of V1", "evidence for: The archive", "1 of 2")
        await ui.press("enter")
        await leads_to(8, "unpack.py", closes=3)

        await ui.enter("/coverage", "│ 2 files not read in full")
        await ui.pilot.pause()
        await ui.click("app/views.py")
        await ui.see(at(1), "─ app/views.py ·")
        await ui.press("r")
        await ui.enter("y", "Marked as")
        await ui.press("escape")
        await ui.see("47% reviewed by hand", "views.py  by hand")
        await ui.type("unpack")
        await ui.press("ctrl+o")
        await leads_to(1, "unpack.py", closes=2)

        await ui.enter(r"/grep execute\(", "1 line in 1 file")
        await ui.press("enter")
        await leads_to(9, "app/views.py", closes=2)
        await ui.enter("/grep (", "✗")
        await ui.enter("/grep absent", "No line matches absent in the 3 files")
        await ui.enter("/open", "Open a file")
        await ui.enter("read")
        await leads_to(1, "README.md")


async def test_awkward_files_behave(audits, target):
    lines = [f"\t名前 = '{HOSTILE}'", "safe()" + " " * 300 + "hidden()", "界" * 300_000 + " needle", "\0\x0c"]
    write_files(target, {"[b]odd.py": "\n".join(lines), "empty.py": "", "a.bin": bytes(range(256))})
    async with on_screen(await audits.new(), (100, 24)) as ui:
        await ui.enter("/open a.bin", "a.bin is a binary file")
        await ui.enter("/open empty.py:3", "The file is empty.")
        await ui.press("end", "right", "n", "v", "y", "a")
        await ui.toast("has only 0 lines")
        await ui.press("escape", "escape")
        await ui.enter("/open [b]odd.py", "─ [b]odd.py", f"│     名前 = '{SPELLED}'", "<U+0000><U+000C>")
        assert re.search(r"safe\(\) +›", ui.text) and re.search("界 ?›", ui.text) and "hidden" not in ui.text
        assert {cell_len(row) for row in ui.text.split("\n")} == {100}
        await ui.press("down", "right", "right")
        await ui.see("hidden()", "column 307")
        await ui.enter("/needle", "界 needle", "column 300,002")
        await ui.enter(":1", at(1))
        await ui.pilot.mouse_down(offset=(13, 1))
        await ui.pilot.hover(offset=(13, 3))
        await ui.pilot.mouse_up(offset=(13, 3))
        await ui.see("lines 1-3 of 4, column 3")


def test_a_string_that_spans_two_blocks_keeps_its_colour():
    lines = [*["x = 1"] * 490, "def f():", '    """', *["    if words"] * 20, '    """', "    return 1"]
    colours = Colours("a.py", lines)
    assert [style for _, style in colours.runs(505)] == ["$text-success"]
    assert ("return", "$text-accent") in colours.runs(513)


async def test_links_to_moved_excluded_and_outside_lines(audits, target, tmp_path):
    library = write_files(tmp_path / "tc", {"lib.py": "a = 1\nb = 2\n"})
    write_files(target, {".env": "KEY=1\n", "long.py": f"x = {'padding + ' * 12}needle(1) + more\n"})
    live = await audits.new(toolchains=(str(library),), exclude=(".env",))
    await audits.calls(live, tar_finding())
    await audits.run(live, "See toolchain:tc/lib.py:2 and .env:1 too.")
    write_files(target, {"unpack.py": "# a\n# b\n" + SAMPLE["unpack.py"]})
    async with on_screen(live, SMALL) as ui:
        await ui.click("toolchain:tc/lib.py:2")
        await ui.see(at(2), "lib.py · outside the target")
        await ui.press("f1")
        await ui.see("y copy")
        assert "% read" not in ui.text and "r reviewed" not in ui.text
        await ui.press("r")
        await ui.toast("is outside the target")
        await ui.press("escape")
        await ui.click("unpack.py:8")
        await ui.see(at(10))
        await ui.press("escape")
        await ui.click(".env:1")
        await ui.toast(".env is excluded")
        assert ui.main.prompt.has_focus
        await ui.enter("/grep needle", re.compile(r"long.py:1  ….*needle\(1\)"))
