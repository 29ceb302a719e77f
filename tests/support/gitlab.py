"""A stand-in for GitLab and its runner, for one merge request. It goes by GitLab's manual.

It raises `Refused` for what GitLab refuses, and for each keyword that it does not know, so none passes untried.
"""

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from tests.support.repositories import git
from tests.support.scripts import run_bash

_GLOBAL_KEYWORDS = {"include", "default", "stages", "variables", "workflow"}
_JOB_KEYWORDS = {"image", "tags", "stage", "inherit", "variables", "rules", "needs", "artifacts"}
_SCRIPTS = ("before_script", "script")
_STAGES = ["build", "test", "deploy"]
_DEPTH = "20"
_SEVERITIES = ("info", "minor", "major", "critical", "blocker")
_OPERAND = r'\$\w+|"[^"]*"'
_CONDITION = re.compile(rf"({_OPERAND})(?: (==|!=) ({_OPERAND})| =~ /(.*)/)?")
# No package is installed, since `locac` is this process's. Like the real pip, it fills the cache that it is given.
_PIP = """\
pip() {
  test -n "$2"
  if [ -n "$PIP_CACHE_DIR" ]; then mkdir -p "$PIP_CACHE_DIR" && echo cached > "$PIP_CACHE_DIR/entry"; fi
}
"""


class Refused(Exception):
    pass


@dataclass
class Job:
    status: str = "skipped"
    exit_code: int | None = None
    log: str = ""
    artifacts: Path | None = None
    access: str = "all"


@dataclass
class Pipeline:
    jobs: dict[str, Job] = field(default_factory=dict)
    code_quality: list[dict] | None = None
    sarif: dict | None = None

    @property
    def statuses(self):
        return {name: job.status for name, job in self.jobs.items()}

    @property
    def has_passed(self):
        return "failed" not in self.statuses.values()


class GitLab:
    """The merge request is from `work` to `main` in the repository at `root`, which is on the free tier."""

    def __init__(self, root, files, variables):
        """`files` are the parsed YAML files by path, and `variables` those of the project's settings."""
        self.root = root
        self.files = files
        self.variables = variables
        self.is_ultimate = False
        self.has_merge_request = True

    def merge_request_pipeline(self):
        variables = {
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_MERGE_REQUEST_IID": "7",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "work",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": git(self.root, "merge-base", "main", "work"),
        }
        return self._pipeline("work", variables)

    def branch_pipeline(self, branch):
        return self._pipeline(branch, {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": branch})

    def _pipeline(self, branch, of_its_kind):
        """Run it to its end. Return None if GitLab would create none."""
        predefined = of_its_kind | {
            "CI": "true",
            "GITLAB_CI": "true",
            "GITLAB_FEATURES": "audit_events,security_dashboard" if self.is_ultimate else "",
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_REF_NAME": branch,
            "CI_COMMIT_REF_PROTECTED": str(branch == "main").lower(),
            "CI_COMMIT_SHA": git(self.root, "rev-parse", branch),
        }
        if branch == "work" and self.has_merge_request:
            predefined["CI_OPEN_MERGE_REQUESTS"] = "acme/shop!7"
        config = self._config()
        jobs = self._chosen_jobs(config, predefined)
        if not jobs:
            return None
        git(self.root, "update-ref", "refs/pipelines/1", branch)
        pipeline = Pipeline()
        stages = _stages_of(config)
        for name in sorted(jobs, key=lambda name: stages.index(jobs[name]["stage"])):
            job = jobs[name]
            earlier = [
                each for each in jobs if stages.index(jobs[each]["stage"]) < stages.index(job["stage"])
            ]
            awaited = [pipeline.jobs[each] for each in job.get("needs", earlier)]
            pipeline.jobs[name] = Job()
            if all(each.status == "success" for each in awaited):
                pipeline.jobs[name] = self._run(job, predefined, awaited, pipeline)
        return pipeline

    def _config(self):
        own = self.files[".gitlab-ci.yml"]
        if "include" not in own:
            return own
        return _merged(self.files[own["include"]], own)

    def _chosen_jobs(self, config, predefined):
        names = [name for name in config if name not in _GLOBAL_KEYWORDS and not name.startswith(".")]
        jobs = {name: _job_in(config, name) for name in names}
        workflow = config.get("workflow", {}).get("rules")
        if workflow and not _admits(workflow, predefined | config.get("variables", {}) | self.variables):
            return {}
        chosen = {}
        for name, job in jobs.items():
            if "rules" in job:
                is_chosen = _admits(job["rules"], predefined | job["variables"] | self.variables)
            else:  # Unless the workflow has rules, such a job is only for branches and tags.
                is_chosen = bool(workflow) or "CI_COMMIT_BRANCH" in predefined
            if is_chosen:
                chosen[name] = job
        for name, job in chosen.items():
            for needed in job.get("needs", ()):
                if needed not in chosen:
                    raise Refused(f"'{name}' job needs '{needed}' job, but it does not exist in the pipeline")
        return chosen

    def _run(self, job, predefined, awaited, pipeline):
        build = Path(tempfile.mkdtemp(dir=self.root.parent))
        folder = build / "shop"
        folder.mkdir()
        variables = predefined | {"CI_PROJECT_DIR": str(folder)}
        for name, value in job["variables"].items():
            variables[name] = Template(value).safe_substitute(variables)
        variables |= self.variables  # The project's settings outrank the file.
        if variables.get("GIT_STRATEGY") not in ("none", "empty"):
            self._clone(folder, variables)
        for each in awaited:
            if each.artifacts:
                shutil.copytree(each.artifacts, folder, dirs_exist_ok=True)

        script = "\n".join(line for key in _SCRIPTS for line in job.get(key, ()))
        image = {"HOME": os.environ["HOME"], "PATH": os.environ["PATH"], "TMPDIR": str(build)}
        ended = run_bash(_PIP + script, folder, image | variables)
        status = "failed" if ended.returncode else "success"
        done = Job(status, ended.returncode, ended.stdout + ended.stderr)
        self._upload(job.get("artifacts", {}), folder, done, pipeline)
        return done

    def _clone(self, folder, variables):
        """The runner fetches the pipeline's ref and its branch, if it has one. It makes no local branch."""
        refs = ["+refs/pipelines/1:refs/pipelines/1"]
        if branch := variables.get("CI_COMMIT_BRANCH"):
            refs.append(f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        if depth := int(variables.get("GIT_DEPTH", _DEPTH)):
            refs.append(f"--depth={depth}")
        git(folder, "init", "--quiet", "--template=")
        git(folder, "remote", "add", "origin", self.root.as_uri())
        git(folder, "fetch", "--quiet", "origin", *refs)
        git(folder, "checkout", "--quiet", "--detach", variables["CI_COMMIT_SHA"])

    def _upload(self, artifacts, folder, job, pipeline):
        """A file that is missing is only a warning. Reports are uploaded whatever the job's result."""
        job.access = artifacts.get("access", "all")
        if job.status == "success" and "paths" in artifacts:
            job.artifacts = folder.parent / "artifacts"
            for name in artifacts["paths"]:
                if path := _artifact(folder, name):
                    shutil.copytree(path, job.artifacts / name)
        for kind, name in artifacts.get("reports", {}).items():
            path = _artifact(folder, name)
            if path and kind == "codequality":
                pipeline.code_quality = [*(pipeline.code_quality or ()), *code_quality_in(path.read_bytes())]
            elif path and job.status == "success":
                if not self.is_ultimate:
                    raise Refused("Only Ultimate takes SARIF")
                pipeline.sarif = json.loads(path.read_bytes())


def code_quality_in(data):
    """The issues that a merge request would show, which is one for each fingerprint."""
    if not data.startswith(b"["):
        raise Refused("A Code Quality report is one JSON array, with no byte order mark")
    issues = {}
    for issue in json.loads(data):
        _require(issue, "description", "check_name", "fingerprint", "severity", "location")
        location = issue["location"]
        _require(location, "path", "lines")
        if issue["severity"] not in _SEVERITIES:
            raise Refused(f"{issue['severity']} is no severity")
        if location["path"].startswith(("/", "./")):
            raise Refused(f"The path {location['path']} is not relative to the repository")
        if location["lines"]["begin"] < 1:
            raise Refused("Lines are counted from 1")
        issues.setdefault(issue["fingerprint"], issue)
    return list(issues.values())


def _require(record, *keys):
    for key in keys:
        if not record.get(key):
            raise Refused(f"An issue lacks its {key}")


def _artifact(folder, name):
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise Refused(f"The artifact {name} is outside the project's folder")
    return path if path.exists() else None


def _merged(base, over):
    """As `include` and `extends` merge: maps key by key, and anything else is replaced."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = _merged(base[key], value)
        merged[key] = value
    return merged


def _stages_of(config):
    return config.get("stages", _STAGES)


def _job_in(config, name):
    """The job with all that it extends and inherits."""
    job = dict(config[name])
    if parent := job.pop("extends", None):
        job = _merged(config[parent], job)
    inherit = job.get("inherit", {})
    job = {"stage": "test"} | _inherited(config.get("default", {}), inherit.get("default", True)) | job
    variables = _inherited(config.get("variables", {}), inherit.get("variables", True))
    job["variables"] = variables | job.get("variables", {})

    artifacts = job.get("artifacts", {})
    _refuse_unknown(job, {*_JOB_KEYWORDS, *_SCRIPTS})
    _refuse_unknown(artifacts, {"paths", "reports", "access", "expire_in"})
    _refuse_unknown(artifacts.get("reports", {}), {"codequality", "sarif"})
    if "script" not in job:
        raise Refused(f"{name} job: it has no script")
    if job["stage"] not in _stages_of(config):
        raise Refused(f"{name} job: chosen stage {job['stage']} does not exist")
    return job


def _inherited(values, wanted):
    if wanted is True:
        return values
    return {key: value for key, value in values.items() if key in (wanted or ())}


def _refuse_unknown(record, known):
    if unknown := record.keys() - known:
        raise Refused(f"The config contains unknown keys: {', '.join(sorted(unknown))}")


def _admits(rules, variables):
    """The first rule that matches decides, and with none the answer is no."""
    for rule in rules:
        _refuse_unknown(rule, {"if", "when"})
        if rule.get("when", "always") not in ("always", "never"):
            raise Refused(f"The stand-in does not know when: {rule['when']}")
        if "if" not in rule or all(_holds(each, variables) for each in rule["if"].split(" && ")):
            return rule.get("when") != "never"
    return False


def _holds(condition, variables):
    if not (match := _CONDITION.fullmatch(condition)):
        raise Refused(f"Invalid expression syntax: {condition}")
    left, operator, right, pattern = match.groups()
    value = _value_of(left, variables)
    if pattern is not None:
        return bool(re.search(pattern, value or ""))
    if operator is None:
        return bool(value)
    return (value == _value_of(right, variables)) == (operator == "==")


def _value_of(operand, variables):
    if operand.startswith("$"):
        return variables.get(operand[1:])
    return operand.strip('"')
