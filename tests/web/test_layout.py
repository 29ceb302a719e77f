"""The geometry of the lineage and of the map."""

from itertools import combinations, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.core.coverage import FileCoverage
from locac_tui.core.session import Overview, SessionInfo
from locac_tui.web import treemap
from locac_tui.web.lineage import lanes_of


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(-1, 3), st.booleans()), max_size=25))
def test_each_fork_is_joined_to_its_parent_by_a_line_that_crosses_none(choices):
    sessions = [SessionInfo("0", "", "", "")]
    for number, (choice, boundary, is_listed) in enumerate(choices, 1):
        listed = [each for each in sessions if each.profile.listed]
        lineage = {"parent": listed[choice % len(listed)].id, "boundary": boundary}
        sessions.append(
            SessionInfo(str(number), "", "", "", kind="audit" if is_listed else "challenge", **lineage)
        )
    lanes = lanes_of([Overview(each) for each in sessions])
    shown = [each.session for lane in lanes for each in (lane.overview, *lane.helpers)]
    assert sorted(shown, key=lambda each: int(each.id)) == sessions
    by_id = {lane.overview.session.id: lane for lane in lanes}
    for above, lane in pairwise(lanes):
        assert lane.start in by_id[lane.overview.session.parent].forks
        assert {*above.passing, *above.forks} == {*lane.passing, lane.start}
        assert all(x <= lane.start < lane.end <= 100 for x in lane.passing)
    assert not (lanes[-1].passing or lanes[-1].forks)


@settings(max_examples=40)
@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=20).filter(any))
def test_tiles_fill_the_map_in_proportion_and_do_not_overlap(sizes):
    files = [FileCoverage(f"{number}.py", size, 0) for number, size in enumerate(sizes)]
    tiles = list(treemap.tiles_of("", treemap.areas_in("", files)))
    assert len(tiles) == len(list(filter(None, sizes)))
    for area, box, _ in tiles:
        assert box.width * box.height / treemap.WIDTH / treemap.HEIGHT == pytest.approx(
            area.lines / sum(sizes)
        )
        assert box.x + box.width < treemap.WIDTH + 0.01 and box.y + box.height < treemap.HEIGHT + 0.01
    for (_, a, _), (_, b, _) in combinations(tiles, 2):
        assert a.x + a.width < b.x + 0.01 or a.y + a.height < b.y + 0.01
