import re

from tests.sessions.test_own_commands import exported
from tests.support.audits import tar_finding


async def test_markdown_numbers_evidence_as_the_findings_tool_does(audits):
    live = await audits.new()
    await audits.calls(live, tar_finding())
    for line, against in ((5, False), (6, True), (7, False)):
        await live.triage.attach_lines("V1", f"unpack.py:{line}", "Seen.", against=against)
    numbered = re.findall(r"\*\*(\d)\.\*\* `unpack.py:(\d)`", await exported(live, "md"))
    assert numbered == [("1", "5"), ("3", "7"), ("2", "6")]
