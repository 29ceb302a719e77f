"""Runs a shell script whose `locac` is this process's, since a launch for each command would take seconds."""

import os
import subprocess
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from locac_tui.cli import main

# It leaves its arguments and its environment in files, asks on one pipe, and reads the exit code from another.
_FUNCTION = """\
locac() {{
  printf '%s\\0' "$@" > {folder}/arguments
  env -0 > {folder}/environment
  echo > /dev/fd/{asking}
  read -r code < /dev/fd/{hearing}
  cat {folder}/out
  cat {folder}/err >&2
  return "$code"
}}
"""


def run_bash(script, cwd, env):
    """With the options that GitHub and GitLab give a job's shell."""
    folder = Path(tempfile.mkdtemp(dir=cwd.parent))
    questions, asking = os.pipe()
    hearing, answers = os.pipe()
    function = _FUNCTION.format(folder=folder, asking=asking, hearing=hearing)
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", function + script]
    with open(folder / "stdout", "w+") as stdout, open(folder / "stderr", "w+") as stderr:
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        shell = subprocess.Popen(command, cwd=cwd, env=env, pass_fds=(asking, hearing), **streams)
    os.close(asking)
    os.close(hearing)
    with open(questions) as asked, open(answers, "w") as answering:
        while asked.readline():
            print(_run_locac(folder), file=answering, flush=True)
    code = shell.wait()
    return subprocess.CompletedProcess(
        command, code, *((folder / name).read_text() for name in ("stdout", "stderr"))
    )


def _run_locac(folder):
    arguments = (folder / "arguments").read_text().split("\0")[:-1]
    env = dict(each.split("=", 1) for each in (folder / "environment").read_text().split("\0")[:-1])
    with (
        open(folder / "out", "w") as out,
        open(folder / "err", "w") as err,
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.dict(os.environ, env, clear=True),
        chdir(env["PWD"]),
    ):
        return main(arguments)
