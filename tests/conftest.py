"""Every test runs in a temporary home with a cleared environment, so none can find a real credential."""

import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell ignores ctrl+c in a background job, and the programs that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

KEPT = ("PATH", "TMPDIR", "LOCAC_TEST_", "PYTEST_", "TEXTUAL_SNAPSHOT_")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("TZ", "UTC")
    # After a commit, a recent git tidies up in the background, which would change files under a test.
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'maintenance.auto=false'")
    return folder
