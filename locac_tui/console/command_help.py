"""`locac COMMAND --help`: one command's part of the tables in `arguments`, with an example."""

import argparse
from collections.abc import Mapping, Sequence
from typing import NamedTuple

EXAMPLES = {
    "resume": 'locac resume 3f2a "now check the upload handler"',
    "sessions": "locac sessions rename 3f2a Upload handler",
    "findings": 'locac findings set V3 refuted "Only admins reach this route."',
    "fork": "locac fork 3f2a 12 --restore-files",
    "export": "locac export --all -o report.html",
    "import": "locac import project.jsonl",
    "config": "locac config set effort high",
    "skills": "locac skills",
    "selftest": "locac selftest --live",
    "eval": "locac eval --dry-run",
    "web": "locac web --port 8080 --no-open",
}
# Any command accepts a flag that is tied to none. Most of those set up the model, which only these commands heed.
_USING_THE_MODEL = ("resume", "config", "selftest", "eval")
_FOR_EVERY_COMMAND = ("cwd", "db", "help")
_FOR_NO_COMMAND = ("version", "completion", "continues", "session_file", "demo")


class CommandLine(NamedTuple):
    parser: argparse.ArgumentParser
    flags: Sequence[argparse.Action]
    usages: Mapping[str, str]  # Each way to call locac, with what it does.
    only_with: Mapping[str, Sequence[str]]  # The commands that a flag is tied to, by the name of its value.

    def usages_of(self, command: str) -> dict[str, str]:
        return {usage: about for usage, about in self.usages.items() if usage.split()[0] == command}

    def flags_of(self, command: str) -> list[argparse.Action]:
        return [flag for flag in self.flags if self._bears_on(flag.dest, command)]

    def _bears_on(self, name: str, command: str) -> bool:
        if name in _FOR_NO_COMMAND:
            return False
        if name not in self.only_with:
            return name in _FOR_EVERY_COMMAND or command in _USING_THE_MODEL
        if command == "resume":
            return "run" in self.only_with[name]
        return command in self.only_with[name]


def help_of(command: str, line: CommandLine) -> str:
    """With no command, the help of the whole program."""
    if not command:
        return line.parser.format_help()
    usages = line.usages_of(command)
    width = max(map(len, usages)) + 2
    rows = "\n".join(f"  locac {usage:<{width}}{about}" for usage, about in usages.items())
    formatter = argparse.RawDescriptionHelpFormatter("locac")
    formatter.add_text(f"usage:\n{rows}")
    formatter.start_section("flags, before or after the command")
    formatter.add_arguments(line.flags_of(command))
    formatter.end_section()
    formatter.add_text(f"example:\n  {EXAMPLES[command]}")
    return formatter.format_help()
