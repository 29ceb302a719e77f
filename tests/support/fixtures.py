"""Fixtures that many tests share."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.api import ApiServer
from tests.support.audits import SAMPLE, Audits, write_files
from tests.support.command import Locac
from tests.support.sandbox import needs_sandbox  # noqa: F401


@pytest.fixture
def api(home, monkeypatch):
    """The strict server, with this process pointed at it. A test fails if it leaves a rejected request."""
    with ApiServer() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
    assert server.rejected == []


@pytest.fixture
def target(tmp_path):
    return write_files(tmp_path / "shop", SAMPLE)


@pytest.fixture
def guarddog(tmp_path):
    source = os.environ.get("LOCAC_TEST_GUARDDOG", "")
    if not os.path.isdir(source):
        pytest.skip("LOCAC_TEST_GUARDDOG does not name the unpacked guarddog 0.1.4 wheel")
    return Path(shutil.copytree(source, tmp_path / "guarddog"))


@pytest.fixture
async def audits(api, target, monkeypatch):
    monkeypatch.setattr("locac_tui.agent.requests.FIRST_DELAY", 0.001)
    opened = Audits(api, target)
    yield opened
    await opened.close()


@pytest.fixture
def locac(api, target):
    return Locac(target)
