"""The model reads the files of the skills that were added, and nothing else outside the target."""

import pytest

from locac_tui.config.locations import skills_folder
from locac_tui.config.skills import find_skill
from locac_tui.core import log
from tests.support.api import call
from tests.support.audits import journal_of, write_files

LIST = call("read_file", path="skill:hooks/references/list.md")


@pytest.fixture(autouse=True)
def skills(home):
    for name in ("hooks", "other"):
        files = {
            "SKILL.md": "---\ndescription: >- # note\n  Check\n---\nSee it.",
            "references/list.md": f"of {name}",
        }
        write_files(skills_folder() / name, files)
    (skills_folder() / "hooks/link").symlink_to("../other/references/list.md")


async def test_an_added_skills_files_are_read_after_a_restart_and_in_a_fork(audits):
    live = await audits.new()
    [before] = await audits.calls(live, LIST)
    early = live.length - 1
    await live.add_skill(find_skill("hooks"))
    live = await audits.reopen(live)
    fork = await audits.fork(live, live.length - 1)
    calls = [
        LIST,
        call("read_file", path="references/list.md"),
        call("grep", pattern="of", path="skill:hooks"),
    ]
    for result in await audits.calls(fork, *calls):
        assert result.text.startswith("skill:hooks/references/list.md") and "of hooks" in result.text
        assert not result.facts
    assert b"They are: references/list.md." in audits.api.raw[-1]
    [unadded] = await audits.calls(await audits.fork(live, early), LIST)
    assert before.failed and unadded.failed


async def test_nothing_outside_the_folder_is_read(audits):
    write_files(skills_folder(), {"hooks/.env": "of other"})
    live = await audits.new(exclude=(".env",))
    await live.add_skill(find_skill("hooks"))
    outside = ["link", "../other/references/list.md", f"{skills_folder()}/other/references/list.md", ".env"]
    paths = [*outside, *(f"skill:hooks/{path}" for path in outside), "skill:other/references/list.md"]
    results = await audits.calls(live, *(call("read_file", path=path) for path in paths))
    assert all(result.failed for result in results) and b"of other" not in audits.api.raw[-1]


async def test_an_imported_note_or_a_forged_name_grants_nothing(audits):
    live = await audits.new()
    await audits.run(live, "Hello.")
    notes = [log.note("skill", "Skill", skill="hooks", imported=True), log.note("skill", "Skill", skill="..")]
    await journal_of(live).append(*notes)
    results = await audits.calls(live, LIST, call("list_files", path="skill:.."))
    assert all(result.failed and "is added here" in result.text for result in results)
