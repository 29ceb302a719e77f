"""What commands find of the machine: the toolchains' settings, and git."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from locac_tui.sandbox.etc import EtcCopy
from locac_tui.sandbox.mounts import Layout
from tests.sessions.moves import bash, on_disk
from tests.support.audits import write_files

GIT = "git -c user.name=a -c user.email=a@example.invalid"
COMMIT = f"git init -q; git add -A; {GIT} commit -qm first"


async def result_of(audits, command):
    [result] = await audits.calls(await audits.new("auto"), bash(command))
    return result.text


@pytest.mark.skipif(not shutil.which("javac", path="/usr/bin"), reason="no JDK is installed")
async def test_java_runs(audits, target, needs_sandbox):
    body = "System.out.println(javax.net.ssl.SSLContext.getDefault().getProtocol() + 6 * 7);"
    write_files(
        target, {"T.java": f"class T {{ public static void main(String[] a) throws Exception {{ {body} }} }}"}
    )
    assert await result_of(audits, "java T.java") == "Default42\n[exit 0]"


async def test_the_machine_s_public_tables_are_there_and_read_only(audits, needs_sandbox):
    names = [
        path for name in ("os-release", "services", "protocols") if (path := Path("/etc", name)).exists()
    ]
    command = (
        f"cat {' '.join(map(str, names))} /dev/null | wc -c; touch /etc/x /etc/hosts 2>&1 | grep -c Read-only"
    )
    size = sum(len(path.read_bytes()) for path in names)
    assert await result_of(audits, command) == f"{size}\n2\n[exit 0]"


async def test_commands_run_where_the_copy_cannot_be_written(audits, needs_sandbox):
    write_files((await audits.project()).locations.project, {"sandbox": ""})
    assert await result_of(audits, "grep -c ^root: /etc/passwd") == "1\n[exit 0]"


def test_the_copy_holds_no_secret_and_follows_an_installation(tmp_path):
    public = {"services": b"1", "java-17-openjdk/security/java.security": b"2", "maven/m2.conf": b"3"}
    secret = ["shadow", "pip.conf", "npmrc", "maven/settings.xml", "ssl/private/a.pem", "java/closed"]
    secret += ["java/shut/a", "java-17-openjdk/management/jmxremote.password"]
    etc = write_files(tmp_path / "etc", public | dict.fromkeys(secret, "secret"))
    subprocess.run("chmod -R a+rX .; chmod o= java/closed java/shut", shell=True, cwd=etc, check=True)
    (etc / "java/link").symlink_to("../shadow")
    copy = EtcCopy(tmp_path / "own", etc)
    assert on_disk(copy.current()).keys() == {*public, "hosts"}
    assert EtcCopy(tmp_path / "own", etc).current() == copy.current()
    (etc / "protocols").touch()
    (etc / "protocols").chmod(0o644)
    os.utime(etc, (1, 1))
    assert (copy.current() / "protocols").exists() and len(list((tmp_path / "own").iterdir())) == 1
    shutil.rmtree(tmp_path / "own")
    assert (copy.current() / "services").read_bytes() == b"1"


def test_a_target_in_etc_is_not_mounted_inside_the_read_only_copy(tmp_path):
    assert str(tmp_path) in Layout(Path("/srv/shop"), [], []).mounts(tmp_path, sized=False)
    assert str(tmp_path) not in Layout(Path("/etc/shop"), [], []).mounts(tmp_path, sized=False)


@pytest.mark.parametrize("command", ["git log", "git log 2>/dev/null | head", "sh show.sh"])
@pytest.mark.parametrize("kind", ["subfolder", "linked worktree"])
async def test_the_result_says_why_git_cannot_work(audits, tmp_path, needs_sandbox, kind, command):
    files = {"api/show.sh": "git show HEAD:outside", "show.sh": "git show HEAD:outside", "outside": "SECRET"}
    root = write_files(tmp_path / "repository", files)
    subprocess.run(["sh", "-ec", f"{COMMIT}; git worktree add -q ../linked"], cwd=root, check=True)
    audits.target = root / "api" if kind == "subfolder" else tmp_path / "linked"
    text = await result_of(audits, command)
    assert "the `history`" in text and "SECRET" not in text
