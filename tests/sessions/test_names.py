"""What sessions are called, and what a comparison counts."""

from locac_tui.core import log
from locac_tui.core.usage import Usage, cost
from locac_tui.service.names import name_of, names_of
from locac_tui.sessions.comparison import line_up
from tests.store.logs import answer, create
from tests.support.api import broken, call, http_error, reply
from tests.support.app import audited
from tests.support.audits import repository_of, sql_finding, tar_finding


async def names(*sessions):
    project = sessions[0].project
    listed = names_of(await project.overviews())
    found = [await name_of(project, each.info) for each in sessions]
    assert found == [listed[each.info.id] for each in sessions]
    return found


async def test_a_fork_goes_by_its_title_else_its_hint_else_the_step_that_it_retries(audits):
    root = await audited(audits)
    titled, hinted, repeated, calls = [await audits.fork(root, seq) for seq in (5, 5, 5, 1)]
    await audits.run(titled, "Done.", prompt="a hint too")
    await titled.rename("My idea")
    await audits.run(hinted, "Done.", prompt="only the search")
    await audits.run(repeated, "Done.", prompt="look for flaws")
    assert await names(root, titled, hinted, repeated, calls) == [
        "map the routes",
        "My idea",
        "only the search",
        "retry 6: look for flaws",
        "retry 3: read_file unpack.py and 1 more",
    ]
    assert hinted.info.title == "fork @5 of map the routes"


async def test_only_attempts_that_would_share_a_name_are_numbered(audits):
    root = await audited(audits)
    first, hinted, second, elsewhere = [await audits.fork(root, seq) for seq in (5, 5, 5, 11)]
    await audits.run(hinted, "Done.", prompt="again")
    await audits.run(elsewhere, "Done.", prompt="again")
    assert await names(first, second, hinted, elsewhere) == [
        "attempt 1 of 2 · retry 6: look for flaws",
        "attempt 2 of 2 · retry 6: look for flaws",
        "again",
        "again",
    ]


async def test_neither_a_later_prompt_nor_a_title_renumbers_attempts(audits):
    root = await audited(audits)
    attempts = answered, failed, titled = [await audits.fork(root, 6) for _ in range(3)]
    for attempt, turn in ((answered, "Done."), (failed, http_error(400))):
        audits.api.script(turn)
        await attempt.go_on()
        await attempt.wait()
        await audits.run(attempt, "Deeper.", prompt="go deeper")
    await titled.rename("Mine")
    assert [name[:14] for name in await names(*attempts)] == ["attempt 1 of 3", "attempt 2 of 3", "Mine"]


async def test_a_fork_is_not_named_after_a_note(audits):
    assert await names(await audits.fork(await audited(audits), 0)) == ["after step 0"]


async def test_a_retried_step_may_be_inherited_and_a_fork_at_the_end_retries_nothing(audits):
    root = await audited(audits)
    child = await audits.fork(root, 11)
    await audits.run(root, "Later.", prompt="written after the fork")
    assert await names(child, await audits.fork(child, 5)) == ["after step 11", "retry 6: look for flaws"]


async def test_a_root_with_an_automatic_title_goes_by_its_first_prompt(audits):
    project = await audits.project()
    assert await name_of(project, project.new_session("ask", "interactive").info) == "new session"
    for title in ("interactive", "fork @18 of fork @24 of interactive"):
        session = await create(repository_of(project), log.prompt("find the flaws"), answer())
        await project.rename(session, title)
        assert await name_of(project, await project.resolve(session.id)) == "find the flaws"


def paid(*blocks, output):
    return reply(*blocks, usage=Usage(0, 0, 0, output))


async def test_cost_is_counted_from_the_split_through_ancestors_and_challenges(audits):
    root = await audits.new()
    await audits.run(root, paid(tar_finding(), output=100_000), paid("One.", output=200_000))
    audits.api.script(paid("No view.", output=400_000))
    await root.triage.challenge("F1")
    child = await audits.fork(root, root.length - 1)
    await audits.run(root, paid("More.", output=1_000))
    audits.api.script(paid("No view.", output=2_000))
    await root.triage.challenge("F1")
    await audits.run(child, paid("Mine.", output=4_000))
    grandchild = await audits.fork(child, child.length - 1)
    await audits.run(child, paid("Not inherited.", output=8_000))
    await audits.run(grandchild, paid("Deeper.", output=16_000))
    found = await grandchild.compare(root.info)
    prices = root.project.settings.prices
    assert [found.mine.cost, found.theirs.cost] == [
        cost({root.info.model: Usage(output=tokens)}, prices) for tokens in (20_000, 3_000)
    ]


async def test_a_discarded_reply_counts_towards_the_cost_since_the_split(audits):
    root = await audited(audits)
    fork = await audits.fork(root, 5)
    await audits.run(fork, broken(reply("Lost. " * 40, usage=Usage(50_000, 0, 0, 10))), "Kept.")
    assert (await fork.compare(root.info)).mine.cost == fork.cost and fork.cost.amount > 0.1


async def test_attempts_line_up_by_flaw_and_adopting_is_not_finding(audits):
    root = await audits.new()
    await audits.run(root, "Ready.")
    one, two, three = [await audits.fork(root, root.length - 1) for _ in range(3)]
    await audits.calls(one, tar_finding())
    refute = call("set_verdict", finding="F1", verdict="refuted", reason="It is bound.")
    await audits.calls(two, sql_finding(), tar_finding(severity="low"), refute)
    await audits.calls(three, sql_finding())
    await three.triage.adopt(one.info, one.state.case("F1"), "one")
    flaws = line_up([await root.compare(each.info) for each in (one, two, three)])
    assert [[case and case.finding.label for case in flaw.cases] for flaw in flaws] == [
        [None, None, "F1", "F1"],
        [None, "F1", "F2", "F2"],
    ]
    assert [(flaw.severity, flaw.differences, flaw.found_by(one.info.boundary)) for flaw in flaws] == [
        ("critical", ["presence", "verdict"], 2),
        ("high", ["presence", "severity"], 2),
    ]
