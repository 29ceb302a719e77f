import shlex
import sys

import pytest

from locac_tui import __version__
from locac_tui.console import arguments
from locac_tui.console.arguments import parse


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("audit the unpacker", {"prompt": "audit the unpacker", "in_app": False}),
        ("--db d sessions", {"command": "sessions", "db": "d"}),
        ("fork ab --cwd t 3 --restore-files", {"words": ("ab", "3"), "cwd": "t", "restore_files": True}),
        ("resume ab --json 'go on' --fail-on low", {"resume": "ab", "prompt": "go on", "fail_on": "low"}),
        ("go --leads a -c --leads b", {"prompt": "go", "continues": True, "leads": ("a", "b")}),
        ("'-check the -o flag'", {"prompt": "-check the -o flag", "continues": False}),
        ("'-o is unsafe'", {"prompt": "-o is unsafe"}),
        ("'--help me audit'", {"prompt": "--help me audit"}),
        ("-c -- --json", {"prompt": "--json", "json": False}),
        ("-- sessions", {"command": "run", "prompt": "sessions"}),
        ("'export it'", {"prompt": "export it"}),
        ("important things first", {"prompt": "important things first"}),
        ("sessions '--cwd=my shop' --db '-a b'", {"cwd": "my shop", "db": "-a b"}),
        (
            "sessions rename ab rm -rf --force --db d",
            {"words": ("rename", "ab", "rm", "-rf", "--force"), "db": "d"},
        ),
        ("-c --tui", {"continues": True, "in_app": True}),
    ],
)
def test_a_command_line_is_read_as_it_was_meant(line, fields):
    invocation = parse(shlex.split(line))
    assert {name: getattr(invocation, name) for name in fields} == fields


@pytest.mark.parametrize(
    ("line", "in_app"),
    [
        *[(line, True) for line in ("", "go", "-c", "resume ab", "--session f", "--demo")],
        *[(line, False) for line in ("go --no-tui", "go --json", "sessions")],
    ],
)
def test_on_a_terminal_a_run_opens_the_app(monkeypatch, line, in_app):
    monkeypatch.setattr(arguments, "can_draw", lambda *streams: True)
    assert parse(line.split()).in_app == in_app


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-c", 'continue needs a prompt (or --tui): locac -c "<prompt>"\n'),
        ("resume", 'resume needs an id and a prompt (or --tui): locac resume <id> "<prompt>"\n'),
        ("resume ab", 'resume needs an id and a prompt (or --tui): locac resume <id> "<prompt>"\n'),
        ("", "needs a prompt"),
        ("'  '", "needs a prompt"),
        ("-c /compact", "/compact are typed in the app"),
        ("resume 3f '/historia tar'", "/historia are typed in the app"),
        ("sesions", "Did you mean `locac sessions`?"),
        ("resmue 3f go", "Did you mean `locac resume`?"),
        ("improt a.jsonl", "Did you mean `locac import`?"),
        ("help", "Did you mean `locac --help`?"),
        ("go --port 80", "--port goes only with `locac web`"),
        ("go --runs 2", "--runs goes only with `locac eval`"),
        ("-rf", "goes after `--`"),
        ("go --model", "expected one argument"),
        ("go --max-tokens many", "--max-tokens must be a whole number"),
        ("go --mode yolo", "--mode must be one of read-only, ask, auto"),
        ("go --fail-on bad", "invalid choice"),
        ("go --tui --no-tui", "not allowed with"),
        ("go --tui --json", "cannot go together"),
        ("go -c --session f", "Choose one of"),
        ("go --format md", "--format goes only with `locac export`"),
        ("go --db ''", "--db needs a path"),
        ("go --cwd nowhere", "The target nowhere does not exist"),
        ("go --cwd README.md", "is not a folder"),
        ("-c go", "There is no session yet"),
        ("sessions --db nothing.db", "There is no database at"),
        (f"sessions --db {'x' * 300}", "File name too long"),
        ("sessions purge", "Usage: locac sessions"),
        ("fork ab", "fork needs an id and a step"),
        ("export", "export needs an id"),
        ("import", "import needs one or more files"),
        ("config set model", "Usage: locac config"),
        ("--demo", "needs a terminal"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_usage_exits_1_and_neither_spends_nor_stores(cli, api, home, line, message):
    ended = cli(*shlex.split(line))
    assert (ended.code, ended.out) == (1, "")
    assert message in ended.err
    assert len(ended.err.splitlines()) <= 2
    assert (api.requests, list(home.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("flag", "said"), [("--version", f"locac {__version__}\n"), ("--help", "fork ID STEP")]
)
def test_help_and_version_exit_0(cli, capsys, flag, said):
    with pytest.raises(SystemExit, match="0"):
        cli(flag)
    assert said in capsys.readouterr().out


def test_an_unsupported_platform_is_told_so_in_a_line(cli, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    ended = cli("sessions")
    assert (ended.code, ended.err.count("\n"), "WSL" in ended.err) == (1, 1, True)


@pytest.mark.parametrize("words", [["--", "/compact"], ["/admin has no login check"], ["/etc/passwd"]])
def test_a_prompt_may_start_with_a_slash(words):
    assert parse(words).prompt == words[-1]
