"""Random edits, undos, forks, switches and rollbacks, against a model made of dictionaries."""

import random
from dataclasses import dataclass, field

import pytest

from locac_tui.sessions.timeline import rollback_points
from tests.sessions.moves import fork, on_disk, roll_back, switch, tip, write
from tests.support.api import call
from tests.support.audits import history_of, repository_of, write_files


@dataclass
class Branch:
    session: object
    files: dict
    steps: dict = field(default_factory=dict)  # the files at each seq where a run or a rollback ended
    points: list = field(default_factory=list)  # the seq and the files before each of those that changed any
    undo: list = field(default_factory=list)  # the files before each change that is in force


async def test_the_files_of_a_step_hold_through_forks_of_forks(audits, target):
    live, steps = await audits.new("auto"), []
    for version in "123":
        await audits.calls(live, write("a", version))
        steps.append(tip(live))
    live = await fork(audits, live, steps[1])
    await audits.calls(live, write("a", "4"))
    own = tip(live)
    await audits.calls(live, write("a", "5"))
    for seq, version in ((own, "4"), (steps[1], "2"), (steps[0], "1")):
        live = await fork(audits, live, seq)
        assert (target / "a").read_text() == version
    await fork(audits, live, -1)
    assert not (target / "a").exists()


@pytest.mark.parametrize("seed", range(3))
async def test_each_branch_keeps_its_files_whatever_the_moves(audits, target, seed):
    chance, live = random.Random(seed), await audits.new("auto")
    await audits.run(live, "Ready.")
    now = Branch(live.info, on_disk(target))
    now.steps[tip(live)] = (now.files, [])
    branches = [now]
    for turn in range(22):
        move = chance.choice(["edit", "edit", "edit", "undo", "fork", "fork", "switch", "switch", "rollback"])
        start, before = tip(live), (now.files, now.undo)
        if move == "edit":
            path = chance.choice(["a", "b", "app/views.py", "new/c"])
            await audits.calls(live, write(path, str(turn)))
            now.files, now.undo = {**now.files, path: str(turn).encode()}, [*now.undo, now.files]
        elif move == "undo" and now.undo:
            await audits.calls(live, call("undo"))
            now.files, now.undo = now.undo[-1], now.undo[:-1]
        elif move == "rollback" and now.points:
            number = chance.randint(1, len(now.points))
            await roll_back(live, str(number))
            now.files, now.undo = now.points[-number][1]
        elif move == "fork":
            seq = chance.choice(list(now.steps))
            live = await fork(audits, live, seq)
            steps = {at: state for at, state in now.steps.items() if at <= seq}
            now = Branch(
                live.info, steps[seq][0], steps, [p for p in now.points if p[0] < seq], steps[seq][1]
            )
            branches.append(now)
        elif move == "switch" and (others := [each for each in branches if each is not now]):
            now = chance.choice(others)
            live = await switch(audits, live, now.session)
        if move in ("edit", "undo", "rollback") and tip(live) > start:
            now.points.append((start, before))
            now.steps[tip(live)] = (now.files, now.undo)
        assert on_disk(target) == now.files, (turn, move)
        numbered = [each for each in await rollback_points(history_of(live)) if each.number]
        assert len(numbered) == len(now.points), (turn, move)


@pytest.mark.parametrize("seed", range(2))
async def test_hand_edits_belong_to_the_branch_that_was_live(audits, target, seed):
    chance, live = random.Random(seed), await audits.new("auto")
    await audits.calls(live, write("a", "start"))
    kept = {}
    for turn in range(16):
        move = chance.choice(["hand", "hand", "edit", "fork", "switch", "switch"])
        if move == "hand":
            write_files(target, {chance.choice("abc"): f"by hand {turn}"})
        elif move == "edit":
            await audits.calls(live, write(chance.choice("abc"), str(turn)))
        else:
            others = [each for each in kept if each != live.info.id]
            kept[live.info.id] = on_disk(target)
            if move == "fork" or not others:
                live = await fork(audits, live, chance.choice([0, tip(live)]))
            else:
                live = await switch(
                    audits, live, await repository_of(live.project).get(chance.choice(others))
                )
                assert on_disk(target) == kept[live.info.id], turn
