from dataclasses import dataclass

import pytest

from locac_tui.cli import main
from tests.support.api import call, reply
from tests.support.audits import tar_finding


@dataclass
class Ended:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(api, target, monkeypatch, capsys):
    """The command in this process, off a terminal, in the target."""
    monkeypatch.chdir(target)
    monkeypatch.setattr("locac_tui.agent.requests.FIRST_DELAY", 0.001)

    def run(*arguments):
        code = main(list(map(str, arguments)))
        ended = Ended(code, *capsys.readouterr())
        assert "Traceback" not in ended.err
        return ended

    return run


@pytest.fixture
def session(cli, api):
    """The id of a finished session: 0 prompt, 1 note, 2 calls, 3 and 4 results, 5 answer."""
    api.script(reply(call("grep", pattern="extractall"), tar_finding()), "One flaw.")
    assert cli("audit the unpacker").code == 0
    return cli("sessions").out.split()[0]
