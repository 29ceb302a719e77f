"""Shell completion. The script asks locac at each Tab, so it stays right when locac is upgraded."""

import argparse

import argcomplete
from argcomplete.completers import ChoicesCompleter

from locac_tui.console.command_help import EXAMPLES, CommandLine

_PATHS = ("FILE", "DIR", "PATH")


def completion_script(shell: str) -> str:
    return argcomplete.shellcode(["locac"], shell=shell)


def answer_the_shell(line: CommandLine) -> None:
    """Write the completions where the script expects them, and end the process."""
    argcomplete.autocomplete(_with_subcommands(line), always_complete_options=False)


def _with_subcommands(line: CommandLine) -> argparse.ArgumentParser:
    """locac's own parser takes a command as a word like any other, which would leave nothing to offer."""
    root = argparse.ArgumentParser(prog="locac", add_help=False)
    for flag in line.flags:
        _add_flag(root, flag)
    commands = root.add_subparsers()
    for command in EXAMPLES:
        usages = line.usages_of(command)
        parser = commands.add_parser(command, help=next(iter(usages.values())), add_help=False)
        for flag in line.flags_of(command):
            _add_flag(parser, flag)
        verbs = [word for usage in usages for word in usage.split()[1:2] if word.isalpha() and word.islower()]
        if verbs:
            parser.add_argument("verb", choices=verbs)
        if any("FILE" in usage for usage in usages):
            parser.add_argument("files", nargs="*")
    return root


def _add_flag(parser: argparse.ArgumentParser, flag: argparse.Action) -> None:
    """argcomplete offers a value's choices, or else the names of files."""
    if flag.nargs == 0:
        parser.add_argument(*flag.option_strings, action="store_true", help=flag.help)
        return
    added = parser.add_argument(*flag.option_strings, choices=flag.choices, help=flag.help)
    if not flag.choices and flag.metavar not in _PATHS:
        vars(added)["completer"] = ChoicesCompleter({})
