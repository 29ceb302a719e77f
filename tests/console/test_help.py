"""Each command's own help, and shell completion."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from locac_tui.console import arguments
from locac_tui.console.command_help import EXAMPLES


def printed(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        arguments.parse(words)
    return capsys.readouterr().out


@pytest.mark.parametrize("command", arguments._NAMES)
def test_each_command_has_help_with_an_example_that_parses(capsys, command):
    text = printed(capsys, command, "--help")
    assert text == printed(capsys, "-h", command)
    assert EXAMPLES[command] in text
    example = arguments.parse(shlex.split(EXAMPLES[command])[1:])
    assert example.command == command or example.resume


def test_a_commands_help_has_only_its_own_flags(capsys):
    flags = set(re.findall(r"^  (?:-\w[^,]*, )?(--[\w-]+)", printed(capsys, "web", "--help"), re.MULTILINE))
    assert flags == {"--help", "--cwd", "--db", "--port", "--no-open"}
    assert "--fail-on" in printed(capsys, "resume", "--help")


def test_bash_completes_a_commands_flags_with_the_printed_script(capsys, locac):
    tab = 'COMP_LINE="locac --cwd . web --p"; COMP_POINT=${#COMP_LINE}; _python_argcomplete locac; echo $COMPREPLY'
    script = f"{printed(capsys, '--completion', 'bash')}\n{tab}${{COMPREPLY[1]}}"
    env = os.environ | {"PATH": f"{Path(locac.program).parent}:{os.environ['PATH']}"}
    ended = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert ended.stdout.split() == ["--port"]
