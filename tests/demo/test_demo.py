"""The demo, through the real tools, store and snapshots."""

import runpy
import sqlite3
import subprocess
import sys

import pytest

from locac_tui.config.settings import Settings
from locac_tui.core.log import CompactionEntry, PromptEntry
from locac_tui.core.model import SCRIPTED_MODEL
from locac_tui.core.updates import Decision, Delta
from locac_tui.core.usage import cost
from locac_tui.demo import scenes
from locac_tui.demo.scenes import BETTER_PROMPT, FIX_PROMPT, MISLEADING_PROMPT
from locac_tui.demo.tour import Tour, demo_project
from locac_tui.sessions.timeline import rollback_points
from tests.support.audits import history_of, repository_of

BOTH_CONFIRMED = {"CWE-22": "confirmed", "CWE-89": "confirmed"}


async def allow(approval):
    return Decision(True)


async def opened(project, session):
    live = await project.open_session(session, "ask")
    live.permissions.approver, live.project = allow, project
    return live


@pytest.fixture
async def live():
    async with demo_project(Settings(), paced=False) as project:
        session = await opened(project, await project.latest())
        yield session
        await session.close()


async def answer(live):
    assert (await live.wait()).status == "finished"
    return (await history_of(live).last_answer()).text


async def say(live, prompt):
    await live.send(prompt)
    return await answer(live)


async def scan(live):
    scans = live.project.scans
    started = await scans.start(await scans.plan(Tour.scan_options, live), live)
    assert (await started.wait()).status == "finished"
    return started


async def statuses(live):
    return {flaw.finding.cwe: flaw.status for flaw in await live.flaws()}


def source(live, name):
    return (live.project.locations.target / name).read_text()


async def test_the_tour_leads_from_a_wrong_turn_to_both_real_flaws(live):
    assert await statuses(live) == {"CWE-78": "open"}
    assert "size.replace" in source(live, "thumbnails.py")
    [misleading] = await history_of(live).latest(PromptEntry)
    assert misleading.text == MISLEADING_PROMPT

    fork = await opened(live.project, await repository_of(live.project).fork(live.info, misleading.seq - 1))
    await fork.files.accept(await fork.files.offer_of_step(None))
    assert "size.replace" not in source(live, "thumbnails.py")
    before = fork.meter.context
    await say(fork, BETTER_PROMPT)

    assert await statuses(fork) == BOTH_CONFIRMED
    assert all(flaw.evidence for flaw in await fork.flaws())
    assert fork.state.plan.steps and not fork.state.plan.open_steps
    assert fork.meter.context > before > 0
    assert cost(fork.spend, live.project.settings.prices) is None
    for format in ("md", "sarif", "jsonl"):
        assert "scripted" in "".join([text async for text in fork.export(format)]).lower()
    await fork.close()


async def test_the_better_prompt_works_from_every_step(live):
    line, repository = history_of(live), repository_of(live.project)
    for seq in sorted({await line.balanced_at(seq) for seq in range(-1, line.length)}):
        fork = await opened(live.project, await repository.fork(live.info, seq))
        await say(fork, BETTER_PROMPT)
        assert await statuses(fork) in (BOTH_CONFIRMED, BOTH_CONFIRMED | {"CWE-78": "refuted"})
        await fork.close()


@pytest.mark.parametrize(
    "prompt", ["trace the params", "Audit this repository", MISLEADING_PROMPT + BETTER_PROMPT]
)
async def test_near_variants_find_the_flaws_too(live, prompt):
    await say(live, prompt)
    assert await statuses(live) == BOTH_CONFIRMED | {"CWE-78": "refuted"}


async def test_the_flaws_are_real_and_the_fixes_close_them(live, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "uploads/1").mkdir(parents=True)
    (tmp_path / "uploads/1/own").write_bytes(b"own")
    (outside := tmp_path / "outside").write_bytes(b"outside")
    db = sqlite3.connect(":memory:")
    db.executescript(source(live, "schema.sql") + "INSERT INTO notes VALUES (1, 1, 'it''s mine', '')")

    def function(module, name):
        return runpy.run_path(str(live.project.locations.target / f"{module}.py"))[name]

    assert function("attachments", "read")(1, str(outside)) == b"outside"
    with pytest.raises(sqlite3.OperationalError):
        function("notes", "search")(db, 1, "it's")
    for image, size in (("1", "65x65"), ("one", "64x64")):
        with pytest.raises(ValueError):
            function("thumbnails", "make")(1, image, size)

    assert (await say(live, "fix it")).count("fixed.") == 2

    assert function("attachments", "read")(1, "own") == b"own"
    with pytest.raises(PermissionError):
        function("attachments", "read")(1, str(outside))
    assert function("notes", "search")(db, 1, "it's") == [{"id": 1, "title": "it's mine"}]
    db.close()


async def test_fixed_flaws_are_not_claimed_again_until_a_rollback(live):
    await say(live, FIX_PROMPT)
    assert "fixed." not in await say(live, FIX_PROMPT)
    await say(live, BETTER_PROMPT)
    assert await statuses(live) == {"CWE-78": "refuted"}
    await live.files.roll_back((await rollback_points(history_of(live)))[0])
    await say(live, "again")
    assert (await statuses(live)).items() >= BOTH_CONFIRMED.items()


async def test_a_denied_edit_is_not_claimed(live):
    async def only_notes(approval):
        return Decision("notes.py" in approval.question, reason="not now")

    live.permissions.approver = only_notes
    said = await say(live, FIX_PROMPT)
    assert "`attachments.py`: **not changed**" in said and "not now" in said and "`notes.py`: fixed" in said
    assert "resolve" not in source(live, "attachments.py")


async def test_a_failed_call_ends_the_scene_truthfully(live):
    (live.project.locations.target / "notes.py").unlink()
    assert "`read_file` did not succeed" in await say(live, BETTER_PROMPT)
    assert live.state.plan.open_steps


async def test_other_prompts_are_told_that_it_is_a_script(live):
    for prompt in ("What is the capital of Peru?", "go on", MISLEADING_PROMPT, "[locac] hello"):
        said = await say(live, prompt)
        assert "already strips" in said if prompt == MISLEADING_PROMPT else said == scenes.REPERTOIRE


async def test_challenge_compact_and_historia_have_answers(live):
    await live.triage.challenge()
    assert await statuses(live) == {"CWE-78": "refuted"}
    await live.compact("the routes")
    [compaction] = await history_of(live).latest(CompactionEntry)
    assert "the routes" in compaction.text and "list_files" in compaction.text
    assert await live.continue_from_history("injection") == ""
    assert BETTER_PROMPT in await answer(live)

    await say(live, BETTER_PROMPT)
    await say(live, "please fix the SQL injection")
    await live.triage.challenge()
    assert await statuses(live) == {"CWE-22": "confirmed", "CWE-89": "unproven", "CWE-78": "refuted"}
    await live.continue_from_history("")
    assert "V2 is still in the code" in await answer(live)


async def test_a_scan_has_several_parts_and_finds_both_flaws_in_each_pass(live):
    board = (await scan(live)).board
    assert len(board.parts) >= 3 and board.covered == board.lines and board.challenges == (2, 2)
    assert "paperclip is a notes service" in (await live.project.brief()).draft.text
    assert (await statuses(live)).items() >= BOTH_CONFIRMED.items()
    agreements = await live.project.scans.agreements(live, await live.flaws())
    assert sorted((each.found, each.of) for each in agreements.values()) == [
        (0, 2),
        (2, 2),
        (2, 2),
    ]


async def test_a_paced_reply_can_be_stopped_and_taken_up_again(live):
    live.project.provider.paced = True
    unsubscribe = live.subscribe(lambda update: isinstance(update, Delta) and live.stop())
    await live.send(BETTER_PROMPT)
    assert (await live.wait()).status == "interrupted"
    live.project.provider.paced = False
    unsubscribe()
    await say(live, "continue")
    assert (await statuses(live)).items() >= BOTH_CONFIRMED.items()


async def test_it_ignores_hostile_settings_and_leaves_nothing_behind(home):
    settings = Settings(max_tokens=1, context_window=8_000, mode="read-only", exclude=("*.py",), theme="nord")
    async with demo_project(settings) as project:
        [overview] = await project.with_tallies(await project.overviews())
        assert (overview.status, overview.gained, overview.session.model) == ("finished", 1, SCRIPTED_MODEL)
        assert project.settings.theme == "nord"
    assert not project.locations.target.parent.exists()
    assert list(home.iterdir()) == []


async def test_without_git_it_makes_no_edit_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with demo_project(Settings(), paced=False) as project:
        live = await opened(project, await project.latest())
        assert "edit was not made" in await answer(live)
        assert "size.replace" not in source(live, "thumbnails.py")
        await say(live, BETTER_PROMPT)
        assert (await statuses(live)).items() >= BOTH_CONFIRMED.items()
        await live.close()


def test_it_never_imports_the_sdk():
    program = """
import asyncio, sys
from locac_tui.config.settings import Settings
from locac_tui.demo.tour import demo_project
async def main():
    async with demo_project(Settings()):
        sys.exit("anthropic" in sys.modules)
asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


async def test_each_hint_names_the_next_step_in_a_few_short_lines(live):
    tour, fork = Tour(), (await live.project.fork(live.info, 0)).session
    steps = ["", "fork", "run", "tree", "compare", "findings", "fix", "rollback", "historia", "scan"]
    for count, wanted in enumerate(
        [{"run": BETTER_PROMPT, "fix": FIX_PROMPT}.get(step, f"/{step}") for step in steps[1:]] + ["real"]
    ):
        if steps[count] == "scan":
            assert tour.hint_after("scan", fork) == ""  # only its plan was looked at
            fork.project = live.project
            await scan(fork)
        text = tour.hint_after(steps[count], fork)
        assert wanted in text and ("discards" in text) == (count == 0)
        assert len(text.splitlines()) <= 3 and max(map(len, text.splitlines())) < 80
