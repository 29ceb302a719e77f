"""The one rule for what a file defines, which rescans and re-tests share."""

import pytest

from locac_tui.target.bare_code import BareFile
from locac_tui.target.definitions import definitions_in
from locac_tui.target.outlines.outline import outlines_of

CODE = """\
HOSTS = ["a"]
HOSTS.append("b")
LIMIT = 1
LIMIT += 2

class Guard:
    def check(self):
        return True

print("started")
"""


async def defined(text):
    [outline] = await outlines_of([("guard.py", text)], bare=True)
    lines = text.split("\n")
    return {(code.name, code.digest, code.inside) for code in definitions_in(lines, BareFile(lines, outline))}


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ('"a"', '"*"', {("HOSTS", ())}),
        ('"b"', '"*"', {("HOSTS", ())}),
        ("+= 2", "+= 3", {("LIMIT", ())}),
        ("True", "False", {("Guard.check", ("Guard",))}),
        ("LIMIT = 1", "LIMIT=1  # at most", set()),
        ("started", "begun", set()),
    ],
)
async def test_an_edit_changes_only_the_definition_that_holds_it(old, new, changed):
    differing = await defined(CODE) ^ await defined(CODE.replace(old, new))
    assert {(name, inside) for name, _, inside in differing} == changed
