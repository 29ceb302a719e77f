"""What a switch or a fork offers after HEAD has moved."""

from tests.sessions.moves import fork, last_request, switch, write
from tests.support.repositories import commit, git, start_branch

RELEASE = {f"lib/{number}.py": "new\n" for number in range(5)}


def pull(target, files):
    """Commit only these files, as a pull leaves the uncommitted ones alone."""
    for path, text in files.items():
        (target / path).parent.mkdir(exist_ok=True)
        (target / path).write_text(text)
    git(target, "add", *files)
    git(target, "commit", "--quiet", "-m", "Release")


async def test_a_switch_offers_only_the_agents_own_changes(audits, target):
    start_branch(target)
    first = await audits.new("auto")
    await audits.calls(first, write("a.py", "first\n"))
    second = await fork(audits, first, 1)
    await audits.calls(second, write("a.py", "second\n"), write("shared.py", "second\n"))
    pull(target, {**RELEASE, "shared.py": "the client's\n"})
    live = second
    for session, text in ((first, "first\n"), (second, "second\n"), (first, "first\n")):
        live = await switch(audits, live, session.info)
        assert (target / "a.py").read_text() == text
        assert (target / "shared.py").read_text() == "the client's\n"
        assert all((target / path).exists() for path in RELEASE)
    await audits.run(live, "I see.")
    assert "added lib/0.py" in last_request(audits)


async def test_a_pull_alone_is_no_offer(audits, target):
    start_branch(target)
    older = await audits.new("auto")
    await audits.calls(older, write("a.py", "1\n"))
    await older.close()
    pull(target, RELEASE)
    move = await older.project.switch(older.info, await audits.new())
    assert await move.find_offer() is None
    assert move.session.files.head_move.new == git(target, "rev-parse", "HEAD")
    assert (await move.session.files.drift()).startswith("HEAD has moved from ")


async def test_an_edit_that_was_committed_can_still_be_retried(audits, target):
    start_branch(target)
    live = await audits.new("auto")
    await audits.calls(live, write("a.py", "1\n"))
    commit(target, RELEASE)
    await fork(audits, live, 1)
    assert not (target / "a.py").exists()
    assert all((target / path).exists() for path in RELEASE)
