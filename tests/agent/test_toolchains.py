import json

import pytest

from tests.sessions.moves import last_request
from tests.sessions.test_own_commands import exported
from tests.support.api import call
from tests.support.audits import tar_finding, write_files

LIBRARY = "toolchain:venv/site-packages/untar.py"
FLAW = tar_finding(path=LIBRARY, start_line=2, end_line=2, quote="write(member.name)")


@pytest.fixture
def venv(tmp_path):
    files = {"site-packages/untar.py": "def extract(member):\n    write(member.name)\n"}
    secrets = ("pip.conf", "etc/.npmrc", "credentials", "a/server.key", "mine.secret", ".git/config")
    return write_files(tmp_path / "venv", files | dict.fromkeys(secrets, "TOKEN=1\n"))


async def test_dependency_source_is_read_and_cited_as_outside_the_target(audits, venv):
    live = await audits.new(toolchains=(str(venv),))
    read, by_real_path, found, listed, recorded = await audits.calls(
        live,
        call("read_file", path=LIBRARY),
        call("read_file", path=f"{venv}/site-packages/untar.py:2"),
        call("grep", pattern="member.name", path="toolchain:venv"),
        call("list_files", path="toolchain:venv/"),
        FLAW,
    )
    for result in (read, by_real_path, found, listed, recorded):
        assert not result.failed and "outside the target" in result.text and "toolchain:venv/" in result.text
    assert f"toolchain:venv/ is {venv}" in last_request(audits)
    assert (await live.project.coverage()).read == 0
    assert "no line of the target" in (await live.ending()).incomplete
    assert "**Outside the target:**" in await exported(live, "md")
    [run] = json.loads(await exported(live, "sarif"))["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]
    assert (place["uri"], place["uriBaseId"]) == ("site-packages/untar.py", "%toolchain:venv%")
    assert list(run["originalUriBaseIds"][place["uriBaseId"]]) == ["description"]
    assert result["properties"]["cautions"] == ["outside the target"]


async def test_credentials_and_what_lies_beyond_stay_closed(audits, venv, target, tmp_path, home):
    write_files(tmp_path, {"other/x": "TOKEN=1\n", "shop/.env": "TOKEN=1\n"})
    write_files(home, {"x": "TOKEN=1\n"})
    (venv / "out").symlink_to(tmp_path / "other")
    (venv / "in").symlink_to(target)
    (target / "link").symlink_to(tmp_path / "other")
    live = await audits.new(
        toolchains=(str(venv), str(home), str(target / "link")), exclude=("*.secret", "/.env")
    )
    names = (
        "pip.conf",
        "etc/.npmrc",
        "credentials",
        "a/server.key",
        "mine.secret",
        ".git/config",
        "out/x",
        "in/.env",
    )
    paths = [f"toolchain:venv/{name}" for name in (*names, "../other/x")]
    paths += [
        f"{venv}/pip.conf",
        f"{home}/x",
        f"toolchain:{home.name}/x",
        "toolchain:link/x",
        "toolchain:other/x",
    ]
    found, *reads = await audits.calls(
        live,
        call("grep", pattern="TOKEN", path="toolchain:venv"),
        *(call("read_file", path=path) for path in paths),
    )
    assert found.summary == "0 matches" and [each.call for each in reads if not each.failed] == []
    assert "TOKEN=1" not in last_request(audits)


async def test_the_target_cannot_pass_for_a_toolchain(audits, venv, target):
    write_files(target, {LIBRARY: "# planted\nwrite(member.name)\n"})
    live = await audits.new(toolchains=(str(venv),))
    planted, real, _ = await audits.calls(
        live, call("read_file", path=LIBRARY), call("read_file", path=LIBRARY.replace("venv", "venv-2")), FLAW
    )
    assert "planted" in planted.text and "def extract" in real.text
    assert not live.state.findings["F1"].citation.outside
