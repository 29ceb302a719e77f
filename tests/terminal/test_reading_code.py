"""The code viewer in a real terminal."""

import json

from tests.terminal.driving import close, run


def test_a_cited_place_is_opened_and_a_finding_added_on_selected_lines(api, locac):
    api.script("The archive is opened at unpack.py:7, unchecked.")
    with locac.terminal() as terminal:
        terminal.wait_for("What should Claude audit")
        run(terminal, "where is the upload opened?", "unchecked.")
        rows = enumerate(terminal.text.split("\n"))
        terminal.click(*next((row.index("unpack.py:7"), y) for y, row in rows if "unpack.py:7" in row))
        terminal.wait_for("line 7 of 9")
        terminal.press("shift+down")
        terminal.wait_for("lines 7-8 of 9")
        terminal.press("a")
        terminal.wait_for("unpack.py:7-8")
        terminal.type("Members escape the folder")
        terminal.press("ctrl+s")
        terminal.wait_for("Added V1.")
        terminal.wait_for("V1●")
        close(terminal, "V1●")
        terminal.wait_for("The auditor added V1")
    flaw = json.loads(locac("findings", "--json").stdout)
    assert [flaw[key] for key in ("title", "path", "start_line", "end_line")] == [
        "Members escape the folder",
        "unpack.py",
        7,
        8,
    ]
