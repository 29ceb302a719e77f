"""The `locac` command in a process of its own, with the test's cleared environment."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.terminal import Terminal


class Locac:
    def __init__(self, cwd, program=None):
        self.cwd = cwd
        self.program = str(program or Path(sys.executable).with_name("locac"))

    def __call__(self, *arguments, **options):
        """Run it off a terminal, to its end."""
        options = {"cwd": self.cwd, "stdin": subprocess.DEVNULL, "timeout": 120, **options}
        return subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True, **options)

    def start(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([self.program, *map(str, arguments)], cwd=self.cwd, text=True, **pipes)

    def terminal(self, *arguments, size=(120, 40), **variables):
        env = {**os.environ, "TERM": "xterm-256color", **variables}
        return Terminal([self.program, *map(str, arguments)], env=env, cwd=self.cwd, size=size)

    def session_ids(self):
        """Most recently updated first."""
        return [line.split()[0] for line in self("sessions").stdout.splitlines()]
