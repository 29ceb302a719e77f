"""What takes a process of its own: signals, pipes, terminals and imports."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec

from tests.support.api import call, reply

# Its second and third reads never end, so that a kill finds one result of three stored.
STUCK_READS = """
import asyncio, sys
from locac_tui.cli import main
from locac_tui.agent.tools import registry

answer = registry.answer
async def stuck(context):
    if context.call.input["path"] != "README.md":
        await asyncio.Event().wait()
    return await answer(context)
registry.answer = stuck
main(sys.argv[1:])
"""


def test_listing_sessions_imports_nothing_heavy(session, locac):
    ended = locac("sessions", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rsplit("|", 1)[-1].strip() for line in ended.stderr.splitlines()}
    assert session in ended.stdout and "aiosqlite" in imported
    unneeded = ("ui", "agent", "provider", "findings", "reports", "target.target", "sandbox")
    layers = {f"locac_tui.{name}" for name in unneeded}
    assert all(map(find_spec, layers))
    assert not imported & {"textual", "rich", "anthropic", "tomlkit", *layers}


def test_a_closed_or_full_stdout_is_no_crash(session, locac):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        for words in (["export", session], ["--help"]):
            ended = subprocess.run([locac.program, *words], stdout=closed, stderr=subprocess.PIPE, text=True)
            assert (ended.returncode, ended.stderr) == (0, "")
    with open(os.devnull) as unwritable:
        ended = subprocess.run(
            [locac.program, "sessions"], stdout=unwritable, stderr=subprocess.PIPE, text=True
        )
    assert (ended.returncode, ended.stderr.startswith("Cannot write the output")) == (1, True)


def test_a_run_whose_reader_has_gone_stops_spending(cli, api, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    api.script(call("list_files"), "Done.")
    with open(writer, "w") as closed, monkeypatch.context() as changed:
        changed.setattr(sys, "stdout", closed)
        ended = cli("audit", "--json")
    assert (ended.code, "its output could not be written" in ended.err, api.requests) == (130, True, [])


def test_a_held_session_is_refused_then_a_kill_keeps_the_stored_result(cli, api):
    api.script(reply(*(call("read_file", path=path) for path in ("README.md", "unpack.py", "app/views.py"))))
    command = [sys.executable, "-c", STUCK_READS, "audit", "--json"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while '"tool_result"' not in printed:
                printed += (line := process.stdout.readline())
                assert line
            session = json.loads(printed.splitlines()[0])["id"]
            held = cli("-c", "me too")
            assert (held.code, f"process {process.pid}" in held.err) == (1, True)
            assert held.err.endswith(f"fork it: locac fork {session[:8]} 3\n")
            assert cli("sessions", "delete", session).code == 1
        finally:
            process.kill()
    api.script("Done.")
    ended = cli("-c", "go on", "--json")
    assert (ended.code, "cut short" in ended.err, len(api.requests)) == (0, True, 2)
    blocks = [block for message in api.requests[1]["messages"] for block in message["content"]]
    first, *others = [block["content"] for block in blocks if block["type"] == "tool_result"]
    assert "# shop" in first
    assert ["outcome is unknown" in text for text in others] == [True, True]
    records = map(json.loads, (printed + ended.out).splitlines())
    assert [record["seq"] for record in records if record["type"] == "message"] == list(range(8))


def test_ask_mode_asks_on_the_terminal_and_ctrl_c_exits_130(locac, api, target):
    thinking = threading.Event()
    api.script(
        reply(call("write_file", path="denied.txt", content="x"), hold=thinking, chunk=4),
        call("write_file", path="allowed.txt", content="x"),
        call("write_file", path="stopped.txt", content="x"),
    )
    with locac.terminal("edit", "--no-tui", "--mode", "ask") as terminal:
        api.wait_for_requests(1)
        terminal.type("yes\n")  # before the question, so it answers nothing
        terminal.wait_for("yes")
        thinking.set()
        for name, answer in (("denied", "not that one\n"), ("allowed", "y\n"), ("stopped", "\x03")):
            terminal.wait_for(re.compile(rf"{name}\.txt.*y = yes"))
            terminal.type(answer)
        assert terminal.wait_exit() == 130
        assert "Run interrupted" in terminal.text
    assert [path.name for path in target.glob("*.txt")] == ["allowed.txt"]
    assert "not that one" in json.dumps(api.requests[1])


def test_a_hang_up_that_nohup_ignores_does_not_stop_the_run(cli, api):
    def hang_up(request):
        os.kill(os.getpid(), signal.SIGHUP)
        return call("list_files")

    api.script(hang_up, "Done.")
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert cli("audit").code == 0
    finally:
        signal.signal(signal.SIGHUP, before)
