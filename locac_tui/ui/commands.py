"""Every slash command. The palette, ctrl+p, F1 and the manual's test all read this one list."""

import os
from pathlib import Path

from msgspec import Struct

from locac_tui.core.errors import LocacError
from locac_tui.core.text import nearest, one_line


class SlashCommand(Struct, frozen=True):
    name: str
    arguments: str
    about: str
    module: str  # the `ui` module with a function of the command's name, imported on first use

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()

    @property
    def needs_argument(self) -> bool:
        return bool(self.arguments) and not self.arguments.startswith("[")


COMMANDS = {
    command.name: command
    for command in (
        SlashCommand("fork", "[STEP]", "Retry from an earlier step", "branches.commands"),
        SlashCommand("retry", "[N]", "Do the last step again, in N forks; or go on", "retry"),
        SlashCommand("tree", "", "See each session under its parent", "branches.commands"),
        SlashCommand("resume", "[ID]", "Switch to another session", "branches.commands"),
        SlashCommand("compare", "[ID]", "Put this session beside another", "branches.commands"),
        SlashCommand("findings", "[ID]", "Confirm, refute, edit or add flaws", "findings.commands"),
        SlashCommand("challenge", "[ID]", "Get a second opinion on a flaw, or on each", "findings.commands"),
        SlashCommand("scan", "[FOCUS]", "Review the whole target; it shows the price first", "scan.commands"),
        SlashCommand("retest", "[ID]", "Check again each flaw whose code has changed", "retest.commands"),
        SlashCommand("fix", "ID", "Ask for the smallest fix and a test of it", "fixes"),
        SlashCommand("diff", "[BASE]", "See what the agent changed, or all since BASE", "fixes"),
        SlashCommand("review", "BASE [FOCUS]", "Review what changed since a branch or commit", "review"),
        SlashCommand("open", "[PATH[:LINE]]", "Read the code, with its flaws marked", "code.commands"),
        SlashCommand("grep", "PATTERN", "Search the code, with no model", "code.commands"),
        SlashCommand("coverage", "", "See what was read, and what was not", "coverage"),
        SlashCommand("brief", "", "Edit the scope, threat model and instructions", "brief"),
        SlashCommand("leads", "FILE", "Add a scanner's SARIF results to check", "findings.commands"),
        SlashCommand("report", "", "Edit the cover, and export the client's report", "report"),
        SlashCommand("export", "[all] [FORMAT] [FILE]", "Write a report, session or project", "export"),
        SlashCommand("rollback", "[N|ID]", "Take all or some files back to a snapshot", "rollback"),
        SlashCommand("search", "[TEXT]", "Find past work in any session, with no model", "search"),
        SlashCommand("historia", "[DATE] [TOPIC]", "Look up past work and continue from it", "historia"),
        SlashCommand("compact", "[FOCUS]", "Summarise the older steps now", "controls"),
        SlashCommand("skill", "[NAME]", "Add an audit playbook to the conversation", "controls"),
        SlashCommand("model", "[ID]", "Choose the model", "controls"),
        SlashCommand("effort", "[LEVEL]", "Choose how hard the model works", "controls"),
        SlashCommand("mode", "[MODE]", "Choose read-only, ask or auto", "controls"),
        SlashCommand("theme", "[NAME]", "Choose the colours", "controls"),
        SlashCommand("cost", "", "See what this session and the project have cost", "controls"),
        SlashCommand("revoke", "", "Take back what you allowed for the session", "controls"),
        SlashCommand("new", "", "Start a fresh session", "controls"),
        SlashCommand("rename", "TITLE", "Retitle this session", "controls"),
        SlashCommand("help", "[COMMAND]", "List every key and command, or explain one", "help"),
        SlashCommand("quit", "", "Leave; it asks first if anything is not saved", "controls"),
    )
}


def matching_commands(typed: str) -> list[SlashCommand]:
    """Return the exact match, then prefix matches, then substring matches."""
    wanted = typed.lower()
    found = [command for command in COMMANDS.values() if wanted in command.name]
    return sorted(found, key=lambda command: (command.name != wanted, not command.name.startswith(wanted)))


def parse_command(text: str) -> tuple[SlashCommand, str] | None:
    """Return None for a prompt, which includes a path like `/etc/passwd` or a leading space."""
    if not text.startswith("/"):
        return None
    head, *rest = text.split(maxsplit=1)
    name = head[1:].lower()
    argument = "".join(rest).strip()
    if name and not name.isalpha():
        return None
    if (command := COMMANDS.get(name)) is None:
        near = "quit" if name in ("exit", "q") else "new" if name == "clear" else nearest(name, COMMANDS)
        hint = f"Did you mean /{near}?" if near else "F1 lists them."
        raise LocacError(
            f"There is no command /{one_line(name, 40)}. {hint} To send it as a prompt, start with a space."
        )
    if bool(argument) != bool(command.arguments) and (argument or command.needs_argument):
        raise LocacError(f"Usage: {command.usage}")
    return command, argument


def path_argument(text: str) -> Path:
    """Parse a path that was typed, completed with `@`, or dropped in quotes."""
    if "\0" in text:
        raise LocacError("A file's name cannot hold a NUL character.")
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise LocacError("That name holds a character that no file's name can.") from None
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return Path(os.path.expanduser(text[1:-1] if quoted else text.removeprefix("@")))


def in_current_folder(path: Path) -> Path:
    try:
        return path.absolute()
    except OSError:
        raise LocacError(
            "The folder that locac was started in is gone. Give a full path, starting with / or ~."
        ) from None
