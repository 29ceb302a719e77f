from locac_tui.core.session import Overview, SessionInfo
from locac_tui.sessions.tree import as_tree
from tests.sessions.moves import tip, write
from tests.support.audits import repository_of, tar_finding


def overview(name, parent=None, boundary=0, updated=""):
    return Overview(
        SessionInfo(name, name, "model", "/shop", updated_at=updated, parent=parent, boundary=boundary)
    )


FAMILY = [
    overview("lone", updated="2"),
    overview("root", updated="1"),
    overview("late", "root", 9),
    overview("early", "root", 2),
    overview("chain", "early", 4),
    overview("x", "chain", 5, updated="3"),
    overview("y", "chain", 6),
]


def names(rows):
    return [row.overview.session.id for row in rows]


def test_sessions_hang_under_their_parents_with_the_active_family_first():
    rows = as_tree(FAMILY)
    assert [(r.overview.session.id, r.depth, r.continues(r.depth), r.descendants) for r in rows] == [
        ("root", 0, False, 5),
        ("early", 1, True, 3),
        ("chain", 2, False, 2),
        ("x", 3, True, 0),
        ("y", 3, False, 0),
        ("late", 1, False, 0),
        ("lone", 0, False, 0),
    ]
    assert [rows[4].continues(depth) for depth in (1, 2)] == [True, False]


def test_folding_hides_descendants_but_a_filter_shows_its_match_with_the_ancestors():
    assert names(as_tree(FAMILY, folded={"early"})) == ["root", "early", "late", "lone"]
    assert names(as_tree(FAMILY, {"early"}, matching={"y", "gone"})) == ["root", "early", "chain", "y"]
    assert as_tree(FAMILY, matching=()) == []


def test_a_session_whose_parent_is_not_listed_is_a_root():
    assert names(as_tree(FAMILY[4:])) == ["chain", "x", "y"]


def test_each_generation_of_a_chain_1000_deep_has_its_own_depth():
    chain = [overview("0"), *(overview(str(n), str(n - 1), n) for n in range(1, 1000))]
    assert [row.depth for row in as_tree(chain)] == list(range(1000))


async def test_previews_say_how_a_session_ended_and_what_a_fork_leaves_behind(audits):
    live = await audits.new("auto")
    await audits.run(live, "The zebra is harmless.", prompt="first look")
    step, repository = tip(live), repository_of(live.project)
    await audits.calls(live, tar_finding(), write("a", "1"))
    cut = await live.fork_preview(step)
    assert (cut.entries, cut.prompt_count, cut.files, [each.label for each in cut.findings]) == (
        5,
        1,
        ["a"],
        ["F1"],
    )
    ending = await (await live.project.view(live.info)).ending()
    assert (ending.incomplete, ending.held) == ("", True)
    overviews = await repository.overviews()
    assert "zebra" in (await live.project.matching_sessions(overviews, "zebr"))[live.info.id]
    assert await live.project.matching_sessions(overviews, '"NEAR( giraffe') == {}
