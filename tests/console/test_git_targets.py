"""What scans, reviews and reports say of a checkout that is not all there is."""

import json
import os
import subprocess

import pytest
from msgspec.structs import replace

from locac_tui.git.change import compare_with
from locac_tui.git.change_text import warnings_of
from locac_tui.git.hunks import review_of
from locac_tui.target.target import Target
from tests.support.audits import write_files
from tests.support.repositories import commit, git, start_branch
from tests.support.scans import scripted


@pytest.fixture(autouse=True)
def _repository(api, target):
    start_branch(target, {".gitignore": "dist/\n"})
    api.respond = scripted()


def report(cli):
    return cli("export", "--all", "--format", "md").out


def test_ignored_files_are_named_and_not_sent_and_committed_code_is_counted(cli, api, target):
    commit(target, {"vendor/a.js": "a\n", "node_modules/b.js": "b\n"})
    write_files(target, {"dist/out.js": "built = 1\n"})
    ended = cli("--scan")
    counted = "not counting 2 files of vendored, generated or skipped code"
    assert ended.code == 0 and counted in ended.out.splitlines()[0] and counted in report(cli)
    assert "Untracked files that git ignores (1): dist/out.js" in ended.err
    assert api.requests and "built = 1" not in json.dumps(api.requests)


@pytest.mark.parametrize("kind", ["submodule", "sparse", "lfs"])
def test_a_scan_of_what_is_not_checked_out_is_incomplete(cli, target, kind):
    if kind == "submodule":
        git(target, "update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},auth.py")
    elif kind == "sparse":
        commit(target, {"auth.py": "a\n"})
        git(target, "update-index", "--skip-worktree", "auth.py")
        (target / "auth.py").unlink()
    else:
        commit(
            target,
            {"auth.py": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 1\n"},
        )
    ended = cli("--scan")
    assert ended.code == 1 and "Not reviewed: auth.py" in ended.out and "100%" not in ended.out
    assert "Status: complete" not in report(cli) and "`auth.py`" in report(cli)


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="only /proc shows where a pipe leads")
def test_a_scan_may_tee_its_log_into_the_target(locac, target):
    line = f"set -o pipefail; '{locac.program}' --scan 2>&1 | tee scan.log"
    ended = subprocess.run(["bash", "-c", line], cwd=target, capture_output=True, text=True)
    assert ended.returncode == 0 and "own output (1): scan.log" in ended.stdout


async def test_a_base_in_doubt_gets_a_warning(target):
    comparison = replace(compare_with(Target(target), "main"), base_in_doubt=True)
    [warning] = warnings_of(await review_of(comparison, "main", None))
    assert "base may be wrong" in warning
