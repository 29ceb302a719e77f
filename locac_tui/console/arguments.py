"""The command line. Flags may stand before or after the command."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NoReturn

from msgspec.structs import replace

from locac_tui import __version__
from locac_tui.console.command_help import CommandLine, help_of
from locac_tui.console.output import can_draw, write
from locac_tui.core.choices import FORMATS, MODES, SEVERITIES
from locac_tui.core.errors import LocacError
from locac_tui.core.text import nearest, one_line
from locac_tui.service.invocation import Invocation

COMMANDS = {
    "[PROMPT]": "Start a session: the app on a terminal, plain text off one",
    "[PROMPT] -": "Send stdin too: as data after a prompt, or as the prompt",
    "--scan [FOCUS]": "Review the whole target, in parts, with parallel workers",
    "--retest [FOCUS]": "Check again each flaw whose code has changed",
    "-c [PROMPT]": "Continue the most recently updated session",
    "resume ID [PROMPT]": "Continue that session; any unique start of its id will do",
    "--session FILE [PROMPT]": "Import a JSONL session and continue it",
    "sessions": "List the sessions, most recently updated first",
    "sessions rename ID WORDS…": "Retitle a session",
    "sessions delete ID": "Delete a session that has no forks",
    "findings": "List the project's flaws, worst first",
    "findings set ID STATUS WHY…": "Give your verdict on a flaw",
    "findings merge ID INTO": "Join two flaws",
    "findings split ID": "Part flaws that were joined",
    "fork ID STEP": "Fork a session after that step, or at `start`",
    "export ID": "Write a session as JSONL, or a report of it",
    "export --all": "Write the whole project as JSONL, or a report of it",
    "import FILE…": "Store JSONL sessions or a project, and print their ids",
    "web": "Read the audit in a browser",
    "config": "Show each setting and where it comes from",
    "config set KEY VALUE": "Change a setting in the settings file",
    "config unset KEY": "Return a setting to its default",
    "skills": "List the audit playbooks",
    "selftest": "Check that this machine is set up",
    "eval": "Score locac, or any scanner, on known flaws",
    "eval show FILE": "Print a saved score",
    "eval compare FILE FILE": "Compare two saved scores, case by case",
}
_NAMES = (
    "resume",
    "sessions",
    "findings",
    "fork",
    "export",
    "import",
    "config",
    "skills",
    "selftest",
    "eval",
    "web",
)
_LIKE_AN_ARGUMENT = re.compile(r"rename|delete|(un)?set|[0-9a-f-]{4,}|[0-9a-f]*[0-9][0-9a-f]*|.*\.jsonl")
_WORD = "\0"  # no argument can hold it, so it can mark one that argparse must not take for a flag
_SETTINGS = ("model", "effort", "max_tokens", "max_cost", "context_window", "mode")
_ONLY_WITH = {
    "format": ("export", "eval"),
    "output": ("export", "eval"),
    **dict.fromkeys(("whole_project", "confirmed", "with_prompts", "cover"), ("export",)),
    "restore_files": ("fork",),
    "live": ("selftest",),
    **dict.fromkeys(("port", "no_open"), ("web",)),
    "branch": ("findings",),
    **dict.fromkeys(("cases", "only", "runs", "scanner", "scanner_timeout", "fresh"), ("eval",)),
    "json": ("run", "findings", "eval"),
    **dict.fromkeys(("continues", "session_file", "demo", "leads", "tui", "retest"), ("run",)),
    "fail_on": ("run", "findings"),
    "triage": ("run", "findings", "export"),
    "trust": ("import",),
    **dict.fromkeys(("brief", "scope", "diff", "verify"), ("run",)),
}
_OF_A_SCAN = ("jobs", "passes", "full", "no_challenge", "dry_run")
_ONLY_WITH |= dict.fromkeys(("scan", *_OF_A_SCAN), ("run", "eval")) | {"full": ("run",)}
# Without one of these, --brief alone only sets it.
_WANT_A_SESSION = ("continues", "session_file", "leads", "fail_on", "json", "scan", "retest")
_EXITS = (
    "exit codes: 0 finished; 1 error, bad usage, a refusal, or incomplete under --fail-on, --diff or --scan;\n"
    "2 budget spent; 3 --fail-on; 130 interrupted"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would exit with 2, which here means a spent budget.
        hint = " A prompt that starts with a dash goes after `--`." if "unrecognized" in message else ""
        raise LocacError(f"{one_line(message.replace(_WORD, ''), 300)}. See `locac --help`.{hint}")

    @property
    def flags(self) -> dict[str, str]:
        """Each spelling of each flag, with the name of its value."""
        return {flag: action.dest for action in self._actions for flag in action.option_strings}

    @property
    def options(self) -> list[argparse.Action]:
        return [action for action in self._actions if action.option_strings]


def build_parser() -> _Parser:
    commands = "\n".join(f"  locac {usage:<29}{about}" for usage, about in COMMANDS.items())
    parser = _Parser(
        prog="locac",
        usage="locac [FLAGS] [PROMPT | COMMAND …]",
        description=f"Audit a repository for security flaws with Claude.\n\ncommands:\n{commands}",
        epilog=_EXITS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add("-h", "--help", action="store_true", help="show this help; with a command, only its flags")
    add("--completion", choices=("bash", "zsh", "fish"), help="print a completion script for that shell")
    add("--version", action="version", version=f"locac {__version__}")
    add("--demo", action="store_true", help="try the app on a sample project, with no key")
    add("-c", "--continue", dest="continues", action="store_true", help="continue the latest session")
    add("--session", dest="session_file", metavar="FILE", help="import a JSONL session and continue it")
    add("--cwd", metavar="DIR", help="the target (default: the current folder)")
    add("--db", metavar="PATH", help="the database (default: under LOCAC_HOME)")
    add("--model", metavar="ID", help="a resumed session keeps its model unless this is given")
    add("--effort", metavar="LEVEL", help="low, medium, high, xhigh or max")
    add("--max-tokens", metavar="N", help="the budget of one run (default: 2,000,000)")
    add("--max-cost", metavar="DOLLARS", help="the estimated cost at which one run stops")
    add("--context-window", metavar="N", help="a smaller window, or that of a server which reports none")
    add(
        "--mode",
        metavar="|".join(MODES),
        help="for edits and commands (default: ask in the app, else read-only)",
    )
    add("--no-sandbox", action="store_true", help="let auto mode run commands where no sandbox works")
    front = parser.add_mutually_exclusive_group().add_argument
    front("--tui", action="store_true", help="force the app")
    front("--no-tui", action="store_true", help="force plain text: the answer on stdout, progress on stderr")
    add("--json", action="store_true", help="print JSONL: records as they are stored, or the flaws")
    add("--branch", metavar="ID", help="findings: only the flaws that this session has")
    add("--diff", metavar="BASE", help="review what changed since the merge base with BASE")
    add("--leads", action="append", metavar="FILE", help="add a scanner's SARIF results as leads to check")
    add("--brief", metavar="FILE", help="set the project's threat model and standing instructions")
    add("--scope", action="append", metavar="GLOB", help="set what the project audits; it can be repeated")
    add("--scan", action="store_true", help="review the whole target; the prompt is a focus")
    add("--retest", action="store_true", help="check again each flaw whose code has changed")
    add("--jobs", type=int, metavar="N", help="scan, eval: workers at once (default: 4)")
    add("--passes", type=int, metavar="N", help="scan, eval: reviews of each part (default: 1)")
    add("--no-challenge", action="store_true", help="scan: get no second opinions")
    add("--verify", action="store_true", help="scan, diff: second opinions may run tests, on a copy")
    add("--full", action="store_true", help="scan: review unchanged files again")
    add("--dry-run", action="store_true", help="scan, eval: only print the plan and the estimate")
    add("--fail-on", choices=SEVERITIES, metavar="SEVERITY", help="exit 3 if a flaw at or above it counts")
    add("--triage", type=_not_blank, metavar="FILE", help="let the decisions in this file count")
    add("--trust", action="store_true", help="import: let the file's decisions count, under their names")
    add("--restore-files", action="store_true", help="fork: take the files back to the step too")
    add(
        "--format",
        choices=FORMATS,
        help="export: the format (default: by -o's ending, or jsonl)",
    )
    add("-o", "--output", metavar="FILE", help="export: write here instead of to stdout")
    add("--all", dest="whole_project", action="store_true", help="export: the whole project")
    add("--confirmed", action="store_true", help="export: for the client, with only the flaws you signed")
    add("--with-prompts", action="store_true", help="export --all: add the prompts, brief and working detail")
    add("--cover", metavar="FILE", help="export --all: Markdown for the front of the report")
    add("--live", action="store_true", help="selftest: also try the model, with two small requests")
    add("--port", type=_up_to(65_535, least=0), metavar="N", help="web: the port (default: a free one)")
    add("--no-open", action="store_true", help="web: do not open a browser")
    add("--cases", type=_not_blank, metavar="FILE", help="eval: another corpus")
    add(
        "--only",
        action="append",
        metavar="ID",
        help="eval: one case, or PyPI, npm or large; it can be repeated",
    )
    add("--runs", type=_up_to(100), metavar="N", help="eval: how often to run each case (default: 1)")
    add("--fresh", action="store_true", help="eval: do finished audits again")
    add("--scanner", type=_not_blank, metavar="COMMAND", help="eval: score the SARIF that this prints")
    add("--scanner-timeout", type=_up_to(86_400), metavar="SECONDS", help="for each release (default: 600)")
    return parser


def _not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it cannot be empty")
    return text


def _up_to(most: int, least: int = 1) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not (re.fullmatch("[0-9]{1,9}", text) and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"it must be a whole number from {least} to {most:,}")
        return int(text)

    return count


def parse(argv: Sequence[str]) -> Invocation:
    parser = build_parser()
    line = CommandLine(parser, parser.options, COMMANDS, _ONLY_WITH)
    if "_ARGCOMPLETE" in os.environ:
        from locac_tui.console.completion import answer_the_shell

        answer_the_shell(line)
    # What follows `--` is never a flag; and with nothing before it, never a command.
    cut = list(argv).index("--") if "--" in argv else len(argv)
    given = _parse_flags(parser, argv[:cut])
    literal = list(argv[cut + 1 :])
    words = given.pop("words")
    command = _command(words, continuing=bool(given["continues"] or given["session_file"]))
    if given.pop("help"):
        write(help_of(command, line))
        parser.exit()
    if shell := given.pop("completion"):
        from locac_tui.console.completion import completion_script

        write(completion_script(shell))
        parser.exit()
    words = words[1:] if command else words
    is_run = command in ("", "resume")
    if is_run:
        _refuse_slash_command(" ".join(words[command == "resume" :]))
    words += literal
    _check_flags(parser, given, "run" if is_run else command)

    tui = given.pop("tui")
    no_tui = given.pop("no_tui")
    invocation = _invocation_of(given)
    if not is_run:
        return replace(invocation, command=command, words=tuple(words))
    _check_scan(invocation, words, resuming=command == "resume", tui=tui)
    if invocation.brief or invocation.scope:
        if invocation.demo:
            raise LocacError(
                "--demo has its own temporary target and store, so it takes no --brief or --scope."
            )
        if not (command or words or any(given[name] for name in _WANT_A_SESSION) or tui):
            return replace(invocation, command="brief")
    invocation = _with_front_end(invocation, words, tui=tui, no_tui=no_tui)
    if invocation.reads_stdin:
        words.pop()
    return _run(invocation, words, resuming=command == "resume")


def _check_flags(parser: _Parser, given: dict[str, Any], command: str) -> None:
    """Refuse a flag that the command does not take, and one whose value is empty."""
    for name, wanted in _ONLY_WITH.items():
        if given[name] and command not in wanted:
            flag = {dest: flag for flag, dest in parser.flags.items()}[name]
            uses = " or ".join("a run" if each == "run" else f"`locac {each}`" for each in wanted)
            raise LocacError(f"{flag} goes only with {uses}.")
    for name in ("cwd", "db", "session_file", "output", "brief"):
        if given[name] == "":
            raise LocacError(f"--{name.removesuffix('_file')} needs a path, and was given an empty one.")
    if given["diff"] is not None and not given["diff"].strip():
        raise LocacError("--diff needs a branch, tag or commit, and was given an empty one.")


def _invocation_of(given: dict[str, Any]) -> Invocation:
    settings = {name: given[name] for name in _SETTINGS}
    fields = {name: value for name, value in given.items() if value is not None and name not in settings}
    for repeated in ("leads", "only", "scope"):
        fields[repeated] = tuple(given[repeated] or ())
    return Invocation(**fields, settings=settings)


def _with_front_end(invocation: Invocation, words: list[str], *, tui: bool, no_tui: bool) -> Invocation:
    """Choose between the app and plain text."""
    reads_stdin = words[-1:] == ["-"]
    if tui and invocation.json:
        raise LocacError("--tui and --json cannot go together. Choose one.")
    if tui and reads_stdin:
        raise LocacError("The app reads its keys from stdin, so --tui cannot go with `-`.")
    is_plain = no_tui or invocation.json or reads_stdin or invocation.dry_run
    in_app = tui or (can_draw(sys.stdin, sys.stdout) and not is_plain)
    return replace(invocation, in_app=in_app, reads_stdin=reads_stdin)


def _check_verify(invocation: Invocation, words: list[str]) -> None:
    if not (invocation.scan or invocation.diff or invocation.retest):
        raise LocacError("--verify goes only with --scan, --diff or --retest.")
    if invocation.no_challenge:
        raise LocacError("--verify lets second opinions run tests, and --no-challenge gets none. Choose one.")
    if invocation.diff and words[-1:] == ["-"]:
        raise LocacError(
            "With --verify, workers review the change, and they read no stdin. Use --brief FILE."
        )


def _check_retest(invocation: Invocation) -> None:
    if invocation.scan or invocation.diff or invocation.leads:
        raise LocacError("--retest checks the flaws on record, so it takes no --scan, --diff or --leads.")
    if invocation.passes is not None or invocation.no_challenge:
        raise LocacError("--retest gives each flaw to one worker, so it takes no --passes or --no-challenge.")


def _check_scan(invocation: Invocation, words: list[str], *, resuming: bool, tui: bool) -> None:
    if invocation.verify:
        _check_verify(invocation, words)
    if invocation.retest:
        _check_retest(invocation)
    if not (invocation.scan or invocation.retest):
        for name in _OF_A_SCAN:
            if (given := getattr(invocation, name)) is not None and given is not False:
                raise LocacError(f"--{name.replace('_', '-')} goes only with --scan.")
    elif invocation.diff:
        raise LocacError("--scan reviews the whole target, and --diff one change. Choose one.")
    elif words[-1:] == ["-"]:
        raise LocacError(
            "A scan reads no stdin. Give its focus as words, or a longer text with --brief FILE."
        )
    elif invocation.dry_run and (
        tui or resuming or invocation.continues or invocation.session_file or invocation.demo
    ):
        raise LocacError(
            "--dry-run only prints a plan, so it takes no --tui, --demo, -c, resume or --session."
        )


def _parse_flags(parser: _Parser, argv: Sequence[str]) -> dict[str, Any]:
    """Parse `argv`. In a sentence or title, a word with a dash is text unless it is a known flag."""
    flags = parser.flags
    marked = []
    in_title = False
    for previous, word in pairwise(["", *argv]):
        is_text = word.partition("=")[0] not in flags and (in_title or re.search(r"\s", word))
        marked.append(_WORD + word if word.startswith("-") and is_text else word)
        in_title |= (previous, word) in (("sessions", "rename"), ("findings", "set"))
    return {name: _unmarked(value) for name, value in vars(parser.parse_intermixed_args(marked)).items()}


def _unmarked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unmarked, value))
    return value.removeprefix(_WORD) if isinstance(value, str) else value


def _command(words: list[str], *, continuing: bool) -> str:
    """The command that the words start with, or "" if they are a prompt."""
    if not words or continuing:
        return ""
    first = words[0]
    if first in _NAMES:
        return first
    # `locac sesions` or `locac resmue 3f2a` must not start a paid run.
    like_a_command = len(first.split()) == 1 and (len(words) == 1 or _LIKE_AN_ARGUMENT.fullmatch(words[1]))
    if like_a_command and (near := nearest(first.lower(), (*_NAMES, "help", "demo", "version"), 0.75)):
        meant = near if near in _NAMES else f"--{near}"
        word = one_line(first, 40)
        raise LocacError(
            f"`{word}` is no command. Did you mean `locac {meant}`? To send it as a prompt: locac -- {word}"
        )
    return ""


def _refuse_slash_command(prompt: str) -> None:
    """`locac -c /compact` must not start a paid run. A whole sentence that starts with a path is a prompt."""
    if match := re.fullmatch(r"(/[a-z]{1,20})(\s+\S+){0,2}", prompt):
        raise LocacError(
            f"Slash commands such as {match[1]} are typed in the app. To send it as a prompt, put `--` before it."
        )


def _run(invocation: Invocation, words: list[str], *, resuming: bool) -> Invocation:
    session = ""
    if resuming and words:
        session = words.pop(0)
    prompt = " ".join(words)
    if not prompt.strip():
        prompt = f"Review the change since {invocation.diff}" if invocation.diff else ""
    invocation = replace(invocation, resume=session, prompt=prompt)

    ways_to_a_session = (resuming, invocation.continues, bool(invocation.session_file), invocation.demo)
    if sum(ways_to_a_session) > 1:
        raise LocacError("Choose one of -c, resume, --session and --demo.")
    if invocation.demo:
        _check_demo(invocation)
    _require_something_to_do(invocation, resuming=resuming)
    return invocation


def _check_demo(invocation: Invocation) -> None:
    if invocation.cwd or invocation.db:
        raise LocacError("--demo has its own temporary target and store, so it takes no --cwd or --db.")
    if not invocation.in_app:
        raise LocacError("The demo is the full-screen app, so it needs a terminal.")


def _require_something_to_do(invocation: Invocation, *, resuming: bool) -> None:
    has_task = any(
        (invocation.prompt, invocation.reads_stdin, invocation.in_app, invocation.scan, invocation.retest)
    )
    if resuming and not (invocation.resume and has_task):
        raise LocacError('resume needs an id and a prompt (or --tui): locac resume <id> "<prompt>"')
    if has_task:
        return
    if invocation.continues:
        raise LocacError('continue needs a prompt (or --tui): locac -c "<prompt>"')
    usage = "--session FILE " if invocation.session_file else ""
    raise LocacError(f'As plain text locac needs a prompt (or --tui): locac {usage}"<prompt>"')
