"""The scripts of docs/examples, each run in a fresh clone and a fresh store."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from locac_tui.cli import main
from tests.support.api import http_error, reply
from tests.support.audits import SAMPLE, tar_finding, write_files
from tests.support.github import PULL, REPOSITORY, GitHub
from tests.support.gitlab import GitLab, Refused, code_quality_in
from tests.support.repositories import commit, git, start_branch
from tests.support.scripts import run_bash

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
WORKFLOW = yaml.safe_load((EXAMPLES / "github.yml").read_text())
PIPELINE = yaml.safe_load((EXAMPLES / "gitlab.yml").read_text())
TRIAGE = "locac-triage.toml"
RECIPE = ".gitlab/locac.yml"
# The cache is where GitLab's own template for Python puts it.
PROJECT = {
    "include": RECIPE,
    "variables": {"PIP_CACHE_DIR": "$CI_PROJECT_DIR/.cache/pip"},
    "default": {"before_script": ["echo The project prepares."]},
    "unit-tests": {"script": ["test ! -e broken"]},
}


@pytest.fixture(autouse=True)
def pull_request(target):
    """The branch `work` adds unpack.py."""
    (target / "unpack.py").unlink()
    start_branch(target)
    commit(target, SAMPLE)


@pytest.fixture
def github(target):
    with GitHub(target) as server:
        yield server


def run_script(script, folder, variables, shell="bash"):
    env = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "TMPDIR": str(folder.parent), **variables}
    if shell == "bash":
        return run_bash(script, folder, env)
    assert shell == "python -I {0}"
    command = [sys.executable, "-I", "-c", script]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)


def checkout(target, commit_id):
    clone = Path(tempfile.mkdtemp(dir=target.parent)) / "clone"
    git(target, "clone", "-q", "--no-checkout", target, clone)
    git(clone, "checkout", "-q", "--detach", commit_id)
    return clone


def run_step(github, job, name, folder, variables, key=""):
    """The step gets a secret or a token only where the workflow gives it one, and the token has its job's scope."""
    job = WORKFLOW["jobs"][job]
    [step] = [each for each in job["steps"] if each.get("name") == name]
    context = {
        "${{ secrets.ANTHROPIC_API_KEY }}": key,
        "${{ github.token }}": github.token_with(job["permissions"]),
        "${{ github.event.pull_request.number }}": str(PULL),
        "${{ github.event.pull_request.head.sha }}": github.head,
    }
    given = {variable: context[value] for variable, value in step["env"].items()}
    always = {"GITHUB_API_URL": github.url, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_BASE_REF": "main"}
    return run_script(step["run"], folder, always | variables | given, step["shell"])


def publish(github, folder):
    ended = run_step(github, "publish", "Post what is new", folder, {})
    assert ended.returncode == 0, ended.stderr


def run_workflow(github, api, *, has_secrets=True):
    clone = checkout(github.root, github.head)
    temporary = clone.parent
    variables = api.env | {
        "RUNNER_TEMP": str(temporary),
        "GITHUB_OUTPUT": str(output := temporary / "output"),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
    }
    key = api.env["ANTHROPIC_API_KEY"] if has_secrets else ""
    ended = run_step(github, "review", "Review the change", clone, variables, key)
    if output.exists() and "reported=true" in output.read_text():
        assert "extractall" in (temporary / "summary").read_text()
        publish(github, temporary / "reports")
    return ended


@pytest.fixture
def gitlab(target, api):
    variables = api.env | {"LOCAC_SOURCE": "git+https://example.org/acme/locac.git@0123456"}
    return GitLab(target, {".gitlab-ci.yml": PROJECT, RECIPE: PIPELINE}, variables)


def gate_of(pipeline):
    """Return the gate's exit code, and the checks in the Code Quality report."""
    return pipeline.jobs["locac-gate"].exit_code, [issue["check_name"] for issue in pipeline.code_quality]


@pytest.fixture
def dismissal(api, target, tmp_path):
    """The triage file, as a maintainer makes it on their own machine."""

    def locac(*arguments):
        assert main(["--cwd", str(target), *arguments]) == 0

    api.script(tar_finding(), "One flaw.")
    locac("config", "set", "auditor", "Tester")
    locac("--no-tui", "--diff", "main")
    locac("findings", "set", "V1", "refuted", "Only our own build uploads archives.")
    locac("export", "--all", "--format", "triage", "-o", str(tmp_path / TRIAGE))
    return {TRIAGE: (tmp_path / TRIAGE).read_text()}


def commit_to_the_base(target, files):
    git(target, "checkout", "-q", "main")
    commit(target, files)
    git(target, "checkout", "-q", "work")


def test_on_github_a_flaw_fails_the_gate_until_the_base_holds_its_dismissal(api, github, target, dismissal):
    commit(target, dismissal)  # The change's own copy clears nothing.
    api.script(tar_finding(), "One flaw.")
    assert run_workflow(github, api).returncode == 3
    assert [(each["path"], each["line"]) for each in github.comments] == [("unpack.py", 8)]
    assert "1 flaw counts" in github.reviews[0]["body"]

    commit_to_the_base(target, dismissal)
    api.script(tar_finding(), "One flaw.")
    ended = run_workflow(github, api)
    assert ended.returncode == 0, ended.stderr
    assert "no flaw in this report counts" in github.reviews[0]["body"]
    assert (len(github.reviews), len(github.comments)) == (2, 1)
    assert set(github.refused) == {("GET", "code-scanning/analyses", 403)}


def test_on_gitlab_a_flaw_fails_the_gate_until_the_base_holds_its_dismissal(api, gitlab, target, dismissal):
    commit(target, {"locac-reports/status": "0\n"})
    api.script(tar_finding(), "One flaw.")
    pipeline = gitlab.merge_request_pipeline()
    assert gate_of(pipeline) == (3, ["locac.CWE-22"])
    assert pipeline.statuses == {"locac-review": "success", "locac-gate": "failed", "unit-tests": "success"}
    review = pipeline.jobs["locac-review"]
    for name in ("locac.log", "locac.md", "locac.sarif"):
        assert "Tar member" in (review.artifacts / "locac-reports" / name).read_text()
    assert review.access == "developer"
    assert not any("Tar member" in job.log for job in pipeline.jobs.values())
    # The project's own scripts and variables stay out of the review.
    assert "The project prepares" not in review.log
    assert ".cache/pip" not in (review.artifacts / "locac-reports/locac.md").read_text()

    commit_to_the_base(target, dismissal)
    gitlab.variables["GIT_DEPTH"] = "1"  # The merge base is not in such a clone.
    gitlab.is_ultimate = True
    api.script(tar_finding(), "One flaw.")
    pipeline = gitlab.merge_request_pipeline()
    assert gate_of(pipeline) == (0, [])
    assert pipeline.has_passed
    assert (pipeline.sarif["runs"][0]["results"], pipeline.jobs["locac-sarif"].access) == ([], "developer")


def test_on_gitlab_an_incomplete_review_fails_and_leaves_no_sarif(api, gitlab):
    gitlab.is_ultimate = True
    api.script(http_error(400))
    pipeline = gitlab.merge_request_pipeline()
    assert gate_of(pipeline) == (1, ["locac.incomplete"])
    assert (pipeline.statuses["locac-sarif"], pipeline.sarif) == ("success", None)


def test_on_gitlab_a_merge_request_with_no_key_fails_and_says_why(api, gitlab):
    del gitlab.variables["ANTHROPIC_API_KEY"]
    pipeline = gitlab.merge_request_pipeline()
    assert pipeline.statuses == {"locac-review": "failed", "locac-gate": "skipped", "unit-tests": "success"}
    assert "A fork gets none" in pipeline.jobs["locac-review"].log
    assert api.heard == []


def test_on_gitlab_the_projects_own_tests_stay_in_its_merge_gate(gitlab, target):
    commit(target, {"broken": ""})
    finds_nothing = {"script": ["mkdir locac-reports", "echo 0 > locac-reports/status"]}
    gitlab.files[".gitlab-ci.yml"] = PROJECT | {"locac-review": finds_nothing}
    statuses = gitlab.merge_request_pipeline().statuses
    assert statuses == {"locac-review": "success", "locac-gate": "success", "unit-tests": "failed"}

    # Without the recipe's workflow, the broken change would be merged.
    gitlab.files[RECIPE] = PIPELINE | {"workflow": {}}
    assert gitlab.merge_request_pipeline().has_passed


def test_on_gitlab_a_branch_has_one_pipeline_and_the_base_a_report_to_compare_with(api, gitlab):
    assert gitlab.branch_pipeline("work") is None
    gitlab.has_merge_request = False
    assert gitlab.branch_pipeline("work").statuses == {"unit-tests": "success"}
    of_base = gitlab.branch_pipeline("main")
    assert of_base.statuses == {"locac-baseline": "success", "unit-tests": "success"}
    assert (of_base.code_quality, api.heard) == ([], [])


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"stages": ["check"]}, "stage test does not exist"),
        ({"locac-gate": {"needs": ["locac-baseline"]}}, "does not exist in the pipeline"),
        ({"locac-gate": {"rule": []}}, "unknown keys: rule"),
        ({"locac-gate": {"rules": [{"if": "$CI = true"}]}}, "Invalid expression"),
        ({"locac-review": {"script": ["true"], "artifacts": {"paths": ["../reports"]}}}, "outside"),
    ],
)
def test_the_stand_in_for_gitlab_refuses_a_wrong_recipe(gitlab, change, refusal):
    gitlab.files[".gitlab-ci.yml"] = PROJECT | change
    with pytest.raises(Refused, match=refusal):
        gitlab.merge_request_pipeline()


def test_the_stand_in_for_gitlab_refuses_a_wrong_report():
    place = {"path": "a.py", "lines": {"begin": 1}}
    issue = {
        "description": "A",
        "check_name": "a",
        "fingerprint": "1",
        "severity": "major",
        "location": place,
    }
    assert code_quality_in(json.dumps([issue, issue]).encode()) == [issue]
    for wrong in ({"severity": "high"}, {"fingerprint": ""}, {"location": place | {"path": "./a.py"}}):
        with pytest.raises(Refused):
            code_quality_in(json.dumps([issue | wrong]).encode())
    with pytest.raises(Refused, match="byte order mark"):
        code_quality_in("[]".encode("utf-8-sig"))


def test_a_pull_request_with_no_secrets_fails_and_says_why(api, github):
    ended = run_workflow(github, api, has_secrets=False)
    assert (ended.returncode, api.heard, github.reviews) == (1, [], [])
    assert "A fork gets no secrets" in ended.stdout


@pytest.fixture
def reports_of(audits, tmp_path, monkeypatch):
    """Review the change in a fresh store, and return a folder with what the job that publishes is given."""

    async def review(*findings, ending="Done."):
        folder = Path(tempfile.mkdtemp(dir=tmp_path))
        monkeypatch.setenv("LOCAC_HOME", str(folder / "store"))
        live = await audits.new(max_tokens=1_000_000)
        await live.review(await live.change_since("main"))
        await audits.run(live, reply(*findings), ending)
        await live.export_to("github", folder / "review.json")
        await live.export_to("sarif", folder / "locac.sarif")
        return folder

    return review


async def test_a_new_push_repeats_no_comment_and_holds_back_no_new_flaw(github, target, reports_of):
    first = await reports_of(tar_finding())
    [copied] = json.loads((first / "review.json").read_text())["comments"]
    github.comments += [{"user": {"login": "the-author"}, "body": copied["body"]}] * 150
    publish(github, first)
    assert len(github.comments) == 151

    moved = "# Archives.\n\n" + SAMPLE["unpack.py"]
    commit(target, {"unpack.py": moved})
    other_line = tar_finding(
        start_line=9, end_line=9, quote="tarfile.open(name)", cwe="CWE-23", title="Zip slip"
    )
    publish(github, await reports_of(other_line))
    assert len(github.comments) == 151
    assert "Zip slip" in github.reviews[0]["body"]

    second = "    open(upload.path)\n" + "\n" * 6
    commit(target, {"unpack.py": moved.replace("    name =", f"{second}    name =")})
    new = tar_finding(start_line=8, end_line=8, quote="open(upload.path)", title="Any file is opened")
    publish(github, await reports_of(new, tar_finding(start_line=17, end_line=17, cwe="CWE-502")))
    assert [each["body"].split("\n")[0] for each in github.comments[151:]] == ["**High: Any file is opened**"]
    assert sum("locac summary" in each["body"] for each in github.reviews) == 1


async def test_a_line_that_github_refuses_costs_no_comment(github, reports_of):
    folder = await reports_of(tar_finding(), tar_finding(start_line=1, end_line=1, quote="import os"))
    review = json.loads((folder / "review.json").read_text())
    review["comments"][0]["line"] = 99
    write_files(folder, {"review.json": json.dumps(review)})
    publish(github, folder)
    assert [each.get("subject_type", "line") for each in github.comments] == ["file", "line"]


async def test_sarif_is_uploaded_where_it_can_be_taken_and_only_of_a_complete_review(github, reports_of):
    github.has_code_scanning = True
    publish(github, await reports_of(tar_finding(), ending=http_error(400)))
    assert github.analyses == []
    assert github.reviews[0]["body"].startswith("**This review is incomplete**")
    publish(github, await reports_of(tar_finding()))
    [analysis] = github.analyses
    assert (analysis["ref"], len(analysis["sarif"]["runs"][0]["results"])) == (f"refs/pull/{PULL}/head", 1)


def test_the_job_that_reads_the_code_cannot_write_and_the_other_has_no_code_or_key():
    review, publishing = WORKFLOW["jobs"].values()
    assert (WORKFLOW["permissions"], review["permissions"]) == ({}, {"contents": "read"})
    [checking_out] = [each["with"] for each in review["steps"] if "checkout" in each.get("uses", "")]
    assert checking_out["ref"] == "${{ github.event.pull_request.head.sha }}"
    assert checking_out["persist-credentials"] is False
    assert "contents" not in publishing["permissions"]
    assert not re.search(r"checkout|secrets\.", json.dumps(publishing))


def test_the_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    ended = subprocess.run(["actionlint", EXAMPLES / "github.yml"], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout
