from locac_tui.sandbox.mounts import SCRATCH
from tests.sessions.moves import on_disk, write
from tests.support.api import call
from tests.support.audits import write_files


async def test_the_file_tools_point_to_bash_unless_the_target_has_such_a_folder(audits, target):
    live, before = await audits.new("auto"), on_disk(target)
    calls = [
        each
        for folder in ("$SCRATCH", "${SCRATCH}", SCRATCH)
        for each in (
            write(f"{folder}/w.py", "1\n"),
            call("read_file", path=f"{folder}/w.py"),
            call("list_files", path=folder),
            call("grep", pattern="a", path=folder),
        )
    ]
    for result in await audits.calls(live, *calls):
        assert result.failed and "Use `bash`" in result.text
    assert on_disk(target) == before
    write_files(target, {"$SCRATCH/real.py": "hidden()\n"})
    assert "hidden()" in (await audits.calls(live, call("read_file", path="$SCRATCH/real.py")))[0].text
