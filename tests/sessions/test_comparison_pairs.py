"""Which findings `/compare` sets beside each other."""

from locac_tui.core import log
from locac_tui.core.facts import Citation, Finding
from tests.support.audits import journal_of


async def paired(audits, mine, theirs):
    sessions = []
    for quotes in (mine, theirs):
        sessions.append(live := await audits.new())
        facts = [
            Finding(f"F{number}", "t", "high", Citation("a.js", 1, 1, quote), "d", "CWE-79")
            for number, quote in enumerate(quotes, 1)
        ]
        await journal_of(live).append(log.prompt("go"), log.note("finding", "found", "found", facts))
    comparison = await sessions[0].compare(sessions[1].info)
    sides = ((pair.mine, pair.theirs) for pair in comparison.findings)
    return [tuple(case and case.finding.citation.quote for case in pair) for pair in sides]


async def test_an_exact_twin_comes_before_a_near_one(audits):
    pairs = await paired(audits, ["run(a)", "x = f(b)"], ["run(a);", "run(a)", "f(b)"])
    assert pairs == [("run(a)", "run(a)"), ("x = f(b)", "f(b)")]


async def test_no_finding_of_a_crowded_line_is_lost(audits):
    mine, theirs = ([f"f({number})" for number in range(first, first + 100)] for first in (0, 50))
    pairs = await paired(audits, mine, theirs)
    assert sorted(one for one, _ in pairs) == sorted(mine)
    assert sorted(other for _, other in pairs) == sorted(theirs)
    assert sum(one == other for one, other in pairs) == 50
